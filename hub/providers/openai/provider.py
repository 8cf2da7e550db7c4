"""The OpenAI provider."""

from hub.providers.base import API_KEY_FIELD, ModelCatalog, ProviderInfo
from hub.providers.openai.compatible_provider import BaseOpenAIProvider
from hub.providers.openai.embeddings import OpenAIEmbeddings
from hub.providers.openai.llm import OpenAILlm
from hub.providers.openai.models import RETIREMENTS, is_model_for_scope
from hub.providers.openai.realtime import OpenAIRealtimeModel
from hub.providers.openai.stt import OpenAIStt
from hub.providers.openai.tts import OpenAITts
from hub.schema.provider_scopes import ProviderCapability


class OpenAIProvider(BaseOpenAIProvider):
    info = ProviderInfo(
        key="openai",
        label="OpenAI",
        scopes=tuple(ProviderCapability),
        credential_fields=(API_KEY_FIELD,),
        default_url="https://api.openai.com/v1",
        retirements=RETIREMENTS,
    )
    stt_class = OpenAIStt
    tts_class = OpenAITts
    llm_class = OpenAILlm
    realtime_class = OpenAIRealtimeModel
    embeddings_class = OpenAIEmbeddings

    def list_models(self, scope: ProviderCapability) -> ModelCatalog:
        return ModelCatalog(
            [model for model in self.client.fetch_model_ids() if is_model_for_scope(model, scope)]
        )
