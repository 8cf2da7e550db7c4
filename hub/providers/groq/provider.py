"""The Groq provider."""

import re

from hub.providers.base import API_KEY_FIELD, ModelCatalog, ProviderInfo
from hub.providers.groq.client import GroqClient
from hub.providers.groq.llm import GroqLlm
from hub.providers.openai.compatible_provider import BaseOpenAIProvider
from hub.schema.provider_scopes import ProviderCapability

_NON_CHAT_MODEL_PATTERN = re.compile("whisper|tts|orpheus|guard")


class GroqProvider(BaseOpenAIProvider):
    info = ProviderInfo(
        key="groq",
        label="Groq",
        scopes=(ProviderCapability.TEXT,),
        credential_fields=(API_KEY_FIELD,),
        default_url="https://api.groq.com/openai/v1",
    )
    client_class = GroqClient
    llm_class = GroqLlm

    def list_models(self, scope: ProviderCapability) -> ModelCatalog:
        models = self.client.fetch_model_ids()
        return ModelCatalog([model for model in models if not _NON_CHAT_MODEL_PATTERN.search(model)])
