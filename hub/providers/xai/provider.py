"""The xAI provider."""

from hub.providers.base import API_KEY_FIELD, AiProvider, ModelCatalog, ProviderInfo
from hub.providers.xai.client import XaiClient
from hub.providers.xai.realtime import XaiRealtimeModel
from hub.schema.model_configs import RealtimeConfig
from hub.schema.provider_scopes import ProviderCapability


class XaiProvider(AiProvider):
    info = ProviderInfo(
        key="xai",
        label="xAI",
        scopes=(ProviderCapability.STS,),
        credential_fields=(API_KEY_FIELD,),
        default_url="https://api.x.ai/v1",
    )
    client_class = XaiClient
    realtime_class = XaiRealtimeModel

    def check_credentials(self) -> str:
        """Synthesize a word, since a key can be restricted to some models and endpoints."""
        list(self.realtime.synthesize(RealtimeConfig(provider=self.info.key), "Hello."))
        return f"{self.info.label} accepted the key, and said a word."

    def list_models(self, scope: ProviderCapability) -> ModelCatalog:
        """Return an empty catalog, since xAI's model list may omit the voice models."""
        return ModelCatalog()
