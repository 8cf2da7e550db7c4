"""The Google Real-time (Gemini Live) provider."""

from hub.providers.base import API_KEY_FIELD, AiProvider, ModelCatalog, ProviderInfo
from hub.providers.google_realtime.client import GeminiClient
from hub.providers.google_realtime.realtime import GeminiRealtimeModel
from hub.schema.provider_scopes import ProviderCapability
from hub.text.pluralization import pluralize


class GoogleRealtimeProvider(AiProvider):
    info = ProviderInfo(
        key="google_realtime",
        label="Google Real-time",
        scopes=(ProviderCapability.STS,),
        credential_fields=(API_KEY_FIELD,),
        default_url="https://generativelanguage.googleapis.com/v1beta",
        beta_models=frozenset(GeminiRealtimeModel.models),
    )
    client_class = GeminiClient
    realtime_class = GeminiRealtimeModel

    client: GeminiClient

    def check_credentials(self) -> str:
        models = self.list_models(ProviderCapability.STS).models
        return f"{self.info.label} answered, and offers {pluralize(len(models), 'live model')}."

    def list_models(self, scope: ProviderCapability) -> ModelCatalog:
        with self.client.error_translator.translate_errors():
            return ModelCatalog(
                [
                    model["name"].removeprefix("models/")
                    for model in self.client.request_json("GET", self.client.models_url)["models"]
                    if "bidiGenerateContent" in model.get("supportedGenerationMethods", ())
                ]
            )
