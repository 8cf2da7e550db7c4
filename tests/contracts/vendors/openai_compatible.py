from functools import partial

from hub.schema.provider_scopes import ProviderCapability
from tests.contracts.cases import ContractCase
from tests.doubles.openai import OpenAIServer

build_case = partial(ContractCase, "openai_compatible", double=OpenAIServer, faults=["no_credit", "garbage"])

CASES = [
    build_case(ProviderCapability.REALTIME_STT, config_fields={"model": "ears"}),
    build_case(
        ProviderCapability.STT,
        config_fields={"model": "ears"},
        expected_request_parts=["'language': 'de'", "Acme, Zed", "ears"],
    ),
    build_case(ProviderCapability.TTS, config_fields={"model": "tts-1", "voice": "alloy"}),
    build_case(ProviderCapability.TEXT, config_fields={"model": "brain"}),
]
