"""Azure OpenAI's LLMs. A config's `model` is the name of a deployment."""

from collections.abc import Generator, Sequence

from hub.core.errors import ProviderError
from hub.providers.events import ChatMessage, LlmEvent, ToolDefinition
from hub.providers.openai.llm import LARGE_CONTEXT_TOKENS, OpenAILlm
from hub.schema.model_configs import LlmConfig


class AzureOpenAILlm(OpenAILlm):
    models = ()

    @classmethod
    def get_context_tokens(cls, config: LlmConfig) -> int:
        return LARGE_CONTEXT_TOKENS

    def stream_chat(
        self, config: LlmConfig, messages: Sequence[ChatMessage], tools: Sequence[ToolDefinition]
    ) -> Generator[LlmEvent]:
        if not config.model:
            raise ProviderError(f"{self.client.label} needs a deployment's name. Enter it as the model.")
        yield from super().stream_chat(config, messages, tools)
