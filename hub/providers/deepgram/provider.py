"""The Deepgram provider."""

from hub.providers.base import API_KEY_FIELD, AiProvider, ModelCatalog, ProviderInfo
from hub.providers.credential_checks import check_stt_and_tts
from hub.providers.deepgram.client import DeepgramApiClient
from hub.providers.deepgram.stt import DeepgramStt
from hub.providers.deepgram.tts import DeepgramTts, parse_voice_catalog
from hub.schema.provider_scopes import ProviderCapability


class DeepgramProvider(AiProvider):
    info = ProviderInfo(
        key="deepgram",
        label="Deepgram",
        scopes=(ProviderCapability.TTS, ProviderCapability.STT, ProviderCapability.REALTIME_STT),
        credential_fields=(API_KEY_FIELD,),
        default_url="https://api.deepgram.com/v1",
    )
    client_class = DeepgramApiClient
    stt_class = DeepgramStt
    tts_class = DeepgramTts

    client: DeepgramApiClient

    def check_credentials(self) -> str:
        return check_stt_and_tts(self)

    def list_models(self, scope: ProviderCapability) -> ModelCatalog:
        if scope is not ProviderCapability.TTS:
            return ModelCatalog()
        with self.client.error_translator.translate_errors():
            return parse_voice_catalog(self.client.http_api.list_models())
