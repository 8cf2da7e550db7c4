from hub.schema.provider_scopes import ProviderCapability
from tests.contracts.cases import ContractCase
from tests.doubles.openai import OpenAIServer

CASES = [
    ContractCase(
        "hosted_whisper",
        ProviderCapability.STT,
        OpenAIServer,
        {"model": "our/whisper"},
        expected_request_parts=["'language': 'de'", "Acme, Zed", "our/whisper"],
    )
]
