"""The Soniox provider."""

from hub.providers.base import API_KEY_FIELD, AiProvider, ModelCatalog, ProviderInfo
from hub.providers.credential_checks import check_stt
from hub.providers.error_mapping import get_text_field
from hub.providers.soniox.client import SonioxClient
from hub.providers.soniox.stt import SonioxStt
from hub.schema.provider_scopes import ProviderCapability


class SonioxProvider(AiProvider):
    info = ProviderInfo(
        key="soniox",
        label="Soniox",
        scopes=(ProviderCapability.REALTIME_STT,),
        credential_fields=(API_KEY_FIELD,),
        default_url="https://stt-rt.soniox.com",
    )
    client_class = SonioxClient
    stt_class = SonioxStt

    client: SonioxClient

    def check_credentials(self) -> str:
        return check_stt(self)

    def list_models(self, scope: ProviderCapability) -> ModelCatalog:
        with self.client.error_translator.translate_errors():
            all_models = self.client.request_json("GET", self.client.models_url)["models"]
            models = [model for model in all_models if model["transcription_mode"] == "real_time"]
            languages = {
                get_text_field(language, "code") for model in models for language in model["languages"]
            }
            return ModelCatalog(
                models=[get_text_field(model, "id") for model in models], languages=sorted(languages)
            )
