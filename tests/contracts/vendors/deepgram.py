from hub.schema.provider_scopes import ProviderCapability
from tests.contracts.cases import ContractCase
from tests.doubles.deepgram import DeepgramServer
from tests.doubles.deepgram_tts import DeepgramTtsServer

CASES = [
    ContractCase("deepgram", ProviderCapability.TTS, DeepgramTtsServer, faults=["no_credit"]),
    ContractCase("deepgram", ProviderCapability.REALTIME_STT, DeepgramServer),
    ContractCase(
        "deepgram",
        ProviderCapability.STT,
        DeepgramServer,
        expected_request_parts=["['de']", "'keyterm': ['Acme', 'Zed']", "nova-3"],
    ),
    ContractCase(
        "deepgram",
        ProviderCapability.STT,
        DeepgramServer,
        {"model": "nova-2"},
        expected_request_parts=["['de']", "'keywords': ['Acme', 'Zed']", "nova-2"],
    ),
]
