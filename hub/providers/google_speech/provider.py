"""The Google Speech provider."""

from collections.abc import Iterator, Mapping
from contextlib import closing

from hub.providers.base import AiProvider, ModelCatalog, ProviderInfo
from hub.providers.credential_checks import check_stt_and_tts, transcribe_silence
from hub.providers.google_speech.auth import InvalidGoogleKeyError, is_service_account, validate_key
from hub.providers.google_speech.client import GoogleSpeechClient, finish_call
from hub.providers.google_speech.protobuf_messages import Empty, Voices
from hub.providers.google_speech.stt import GoogleStt
from hub.providers.google_speech.tts import GoogleTts, parse_voice_labels
from hub.schema.base import ValidationIssue
from hub.schema.credentials import CredentialField
from hub.schema.provider_scopes import ProviderCapability


class GoogleSpeechProvider(AiProvider):
    info = ProviderInfo(
        key="google_speech",
        label="Google Speech",
        scopes=(ProviderCapability.TTS, ProviderCapability.STT, ProviderCapability.REALTIME_STT),
        # One field for both kinds of key, so that entering either replaces the other.
        credential_fields=(CredentialField("api_key", "API key, or a service account's JSON key"),),
        default_url="https://speech.googleapis.com",
    )
    client_class = GoogleSpeechClient
    stt_class = GoogleStt
    tts_class = GoogleTts

    client: GoogleSpeechClient

    @classmethod
    def validate_credentials(cls, credentials: Mapping[str, str]) -> Iterator[ValidationIssue]:
        try:
            validate_key(credentials.get("api_key", ""))
        except InvalidGoogleKeyError as error:
            yield ValidationIssue(("api_key",), str(error))

    def check_credentials(self) -> str:
        return check_stt_and_tts(self, self._check_stt)

    def list_models(self, scope: ProviderCapability) -> ModelCatalog:
        if scope is not ProviderCapability.TTS:
            return ModelCatalog()
        call = self.client.start_call("ListVoices", Empty(), "texttospeech")
        with closing(call), self.client.error_translator.translate_errors():
            [response] = finish_call(call, Voices, self.client.timeout_seconds)
        return ModelCatalog(voices=parse_voice_labels(response))

    def _check_stt(self) -> str:
        transcribe_silence(self)
        key_type = "service account" if is_service_account(self.client.key) else "API key"
        return f"Google Speech took a moment of silence with the {key_type}."
