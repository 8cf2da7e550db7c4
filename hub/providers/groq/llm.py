"""Groq's LLMs."""

from collections.abc import Generator, Sequence, Set

from hub.core.errors import ProviderError
from hub.providers.client import JsonDict
from hub.providers.events import ChatMessage, LlmEvent, ToolDefinition
from hub.providers.llm import LlmCapabilities
from hub.providers.openai.llm import LARGE_CONTEXT_TOKENS, OpenAICompatibleLlm
from hub.schema.model_configs import LlmConfig

MAX_TOOLS = 128


class GroqLlm(OpenAICompatibleLlm):
    capabilities = LlmCapabilities(context_tokens=LARGE_CONTEXT_TOKENS)
    models = ("openai/gpt-oss-120b", "openai/gpt-oss-20b", "qwen/qwen3.8-27b")

    def stream_chat(
        self, config: LlmConfig, messages: Sequence[ChatMessage], tools: Sequence[ToolDefinition]
    ) -> Generator[LlmEvent]:
        if len(tools) > MAX_TOOLS:
            raise ProviderError(
                f"{self.client.label} takes at most {MAX_TOOLS} tools, and the agent has {len(tools)}. "
                "Remove some."
            )
        yield from super().stream_chat(config, messages, tools)

    def _build_optional_parameters(self, config: LlmConfig, rejected: Set[str]) -> JsonDict:
        """Minimize reasoning. `stream_options` is omitted, since Groq always reports usage."""
        model = self.resolve_model(config)
        parameters: JsonDict = {"temperature": config.temperature}
        if model.startswith("qwen/"):
            if "include_reasoning" not in config.extra_options:
                parameters["reasoning_format"] = "hidden"  # Otherwise the reasoning is in the spoken reply.
            parameters["reasoning_effort"] = "none"
        elif model.startswith("openai/gpt-oss"):
            parameters["reasoning_effort"] = "low"
        return parameters

    def _normalize_chunk(self, chunk: JsonDict) -> JsonDict:
        groq_fields = chunk.get("x_groq") or {}
        return chunk | {name: groq_fields[name] for name in ("error", "usage") if groq_fields.get(name)}
