"""The Speechmatics provider."""

from hub.providers.base import API_KEY_FIELD, AiProvider, ModelCatalog, ProviderInfo
from hub.providers.credential_checks import check_stt
from hub.providers.speechmatics.client import SpeechmaticsClient
from hub.providers.speechmatics.stt import SpeechmaticsStt
from hub.schema.provider_scopes import ProviderCapability


class SpeechmaticsProvider(AiProvider):
    info = ProviderInfo(
        key="speechmatics",
        label="Speechmatics",
        scopes=(ProviderCapability.REALTIME_STT,),
        credential_fields=(API_KEY_FIELD,),
        default_url="https://eu2.rt.speechmatics.com/v2",
    )
    client_class = SpeechmaticsClient
    stt_class = SpeechmaticsStt

    client: SpeechmaticsClient

    def check_credentials(self) -> str:
        return check_stt(self)

    def list_models(self, scope: ProviderCapability) -> ModelCatalog:
        with self.client.error_translator.translate_errors():
            features = self.client.request_json("GET", self.client.discovery_url, headers={})
            codes = features["realtime"]["transcription"][0]["languages"]
            # Codes such as `ar_en` are bilingual packs, not language tags.
            return ModelCatalog(
                languages=["zh" if code == "cmn" else code for code in codes if code.isalpha()]
            )
