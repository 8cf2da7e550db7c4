from functools import partial

from hub.schema.provider_scopes import ProviderCapability
from tests.contracts.cases import ContractCase
from tests.doubles.elevenlabs import AGENT_ID, ElevenLabsServer

build_case = partial(ContractCase, "elevenlabs", double=ElevenLabsServer, faults=["no_credit"])

CASES = [
    build_case(
        ProviderCapability.STS,
        config_fields={"model": AGENT_ID},
        unsupported=["usage", "grouped_calls", "cancel"],
    ),
    build_case(ProviderCapability.REALTIME_STT),
    build_case(ProviderCapability.TTS),
]
