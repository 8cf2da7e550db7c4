"""The built-in text models: a retrieval bot that ignores prompts, and small LLMs."""

from collections.abc import Generator, Sequence

from hub.providers.builtin.client import BuiltinClient
from hub.providers.builtin.models import CONTEXT_TOKENS, LLM_MODELS, RETRIEVAL_MODEL
from hub.providers.client import discard_trace
from hub.providers.events import ChatMessage, LlmEvent, ToolDefinition
from hub.providers.llm import LlmCapabilities
from hub.providers.openai.llm import OpenAICompatibleLlm
from hub.schema.model_configs import LlmConfig


class BuiltinLlm(OpenAICompatibleLlm):
    capabilities = LlmCapabilities(
        follows_instructions=False, context_tokens=CONTEXT_TOKENS, summary_model=LLM_MODELS[0]
    )
    models = (RETRIEVAL_MODEL, LLM_MODELS[0])

    client: BuiltinClient

    @classmethod
    def is_instruction_model(cls, model: str) -> bool:
        return model in LLM_MODELS

    def stream_chat(
        self, config: LlmConfig, messages: Sequence[ChatMessage], tools: Sequence[ToolDefinition]
    ) -> Generator[LlmEvent]:
        # Only calls trace their requests, and only calls may run an LLM in the process that serves calls.
        is_batch = self.client.trace is discard_trace and self.is_instruction_model(config.model)
        llm = BuiltinLlm(self.client.create_batch_client()) if is_batch else self
        return OpenAICompatibleLlm.stream_chat(llm, config, messages, tools)
