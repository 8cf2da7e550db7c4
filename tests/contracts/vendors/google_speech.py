from hub.schema.provider_scopes import ProviderCapability
from tests.contracts.cases import ContractCase
from tests.doubles.google_speech import GoogleSpeechServer
from tests.doubles.google_tts import GoogleTtsServer

CASES = [
    ContractCase("google_speech", ProviderCapability.TTS, GoogleTtsServer, unsupported=["retry_after"]),
    ContractCase("google_speech", ProviderCapability.REALTIME_STT, GoogleSpeechServer),
    ContractCase(
        "google_speech",
        ProviderCapability.STT,
        GoogleSpeechServer,
        {"model": "telephony"},
        expected_request_parts=["de-DE", 'phrases: "Zed"', "telephony"],
        unsupported=["retry_after"],
    ),
]
