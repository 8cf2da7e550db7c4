"""The provider for any server that implements OpenAI's HTTP API."""

from hub.providers.base import AiProvider, ModelCatalog, ProviderInfo
from hub.providers.openai.client import OpenAICompatibleClient
from hub.providers.openai.embeddings import OpenAICompatibleEmbeddings
from hub.providers.openai.llm import OpenAICompatibleLlm
from hub.providers.openai.stt import OpenAICompatibleStt
from hub.providers.openai.tts import OpenAICompatibleTts
from hub.schema.credentials import CredentialField
from hub.schema.provider_scopes import ProviderCapability
from hub.text.pluralization import pluralize

OPTIONAL_API_KEY_FIELD = CredentialField("api_key", "API key", required=False)


class BaseOpenAIProvider(AiProvider):
    """Checks credentials and lists models with `GET /models`. Subclasses choose their interfaces."""

    client_class = OpenAICompatibleClient

    client: OpenAICompatibleClient

    def check_credentials(self) -> str:
        model_count = len(self.client.fetch_model_ids())
        return f"{self.info.label} answered, and offers {pluralize(model_count, 'model')}."

    def list_models(self, scope: ProviderCapability) -> ModelCatalog:
        """List all models, since the server does not say which scope each one serves."""
        return ModelCatalog(self.client.fetch_model_ids())


class OpenAICompatibleProvider(BaseOpenAIProvider):
    info = ProviderInfo(
        key="openai_compatible",
        label="OpenAI-compatible server",
        scopes=(
            ProviderCapability.TTS,
            ProviderCapability.STT,
            ProviderCapability.REALTIME_STT,
            ProviderCapability.TEXT,
        ),
        credential_fields=(OPTIONAL_API_KEY_FIELD,),
    )
    stt_class = OpenAICompatibleStt
    tts_class = OpenAICompatibleTts
    llm_class = OpenAICompatibleLlm
    embeddings_class = OpenAICompatibleEmbeddings
