"""The built-in provider, which needs no account."""

from hub.providers.base import AiProvider, ProviderInfo
from hub.providers.builtin.client import BuiltinClient
from hub.providers.builtin.llm import BuiltinLlm
from hub.providers.builtin.models import LANGUAGES, LLM_MODELS, MAX_CONCURRENT_CALLS
from hub.providers.builtin.stt import BuiltinStt
from hub.providers.builtin.tts import BuiltinTts
from hub.providers.openai.compatible_provider import OpenAICompatibleProvider


class BuiltinProvider(OpenAICompatibleProvider):
    info = ProviderInfo(
        key="builtin",
        label="Built-in",
        note=(
            "The built-in answering model retrieves and does not reason: it picks a tool by meaning, or "
            "reads out the best passage of the knowledge base. It ignores the prompt, and speaks English "
            f"only. The language model {LLM_MODELS[0]} follows prompts, but is slower and may invent things."
        ),
        scopes=OpenAICompatibleProvider.info.scopes,
        accepts_url=False,
        default_url="/v1",
        languages=LANGUAGES,
        max_concurrent_calls=MAX_CONCURRENT_CALLS,
    )
    client_class = BuiltinClient
    stt_class = BuiltinStt
    tts_class = BuiltinTts
    llm_class = BuiltinLlm

    list_models = AiProvider.list_models  # There is nothing to fetch: `get_models` lists them by scope.
