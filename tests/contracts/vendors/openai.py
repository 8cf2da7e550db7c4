from functools import partial

from hub.schema.provider_scopes import ProviderCapability
from tests.contracts.cases import ContractCase
from tests.doubles.openai import OpenAIServer

build_case = partial(ContractCase, "openai", double=OpenAIServer, faults=["no_credit", "garbage"])

CASES = [
    build_case(ProviderCapability.STS),
    build_case(ProviderCapability.REALTIME_STT),
    build_case(ProviderCapability.REALTIME_STT, config_fields={"model": "gpt-live-transcribe"}),
    build_case(ProviderCapability.REALTIME_STT, config_fields={"model": "gpt-realtime-whisper"}),
    build_case(
        ProviderCapability.STT, expected_request_parts=["'languages[]': 'de'", "Acme, Zed", "gpt-transcribe"]
    ),
    build_case(
        ProviderCapability.STT,
        config_fields={"model": "whisper-1"},
        expected_request_parts=["'language': 'de'", "Acme, Zed", "whisper-1"],
    ),
    build_case(ProviderCapability.TTS),
    build_case(ProviderCapability.TTS, config_fields={"model": "tts-1", "voice": "alloy"}),
    build_case(ProviderCapability.TEXT),
]
