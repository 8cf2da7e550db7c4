"""The language model (LLM) interface."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import ClassVar, Protocol

from hub.providers.events import ChatMessage, LlmEvent, ToolDefinition
from hub.providers.model_api import BaseModelApi
from hub.schema.model_configs import LlmConfig


@dataclass(frozen=True, kw_only=True)
class LlmCapabilities:
    """The features and limits of a vendor's LLMs, unless a `BaseLlm` method overrides them by model."""

    follows_instructions: bool = True
    # Request and reply together. The default is low because some servers silently truncate the excess.
    context_tokens: int = 4096
    summary_model: str = ""  # The default for summaries, if it differs from the default model.


class Llm(Protocol):
    """The LLM requests of one account."""

    def stream_chat(
        self, config: LlmConfig, messages: Sequence[ChatMessage], tools: Sequence[ToolDefinition]
    ) -> Generator[LlmEvent]:
        """Stream one reply, ending with `ReplyDone`. Raise `ProviderError` on failure."""


class BaseLlm(BaseModelApi):
    """Base class for a vendor's `Llm`. Override `stream_chat`."""

    capabilities: ClassVar[LlmCapabilities] = LlmCapabilities()

    @classmethod
    def is_instruction_model(cls, model: str) -> bool:
        """Return whether `model` follows a prompt. An empty `model` means the default."""
        return cls.capabilities.follows_instructions

    @classmethod
    def accepts_temperature(cls, config: LlmConfig) -> bool:
        """Return whether `config.temperature` takes effect, as far as is known without a request."""
        return cls.is_instruction_model(config.model)

    @classmethod
    def resolve_summary_config(cls, config: LlmConfig) -> LlmConfig:
        """Return a copy of `config` with an empty `model` replaced by the default for summaries."""
        model = config.model or cls.capabilities.summary_model or cls.resolve_model(config)
        return config.model_copy(update={"model": model})

    @classmethod
    def get_context_tokens(cls, config: LlmConfig) -> int:
        """Return the size of the context window, which holds the request and the reply."""
        return cls.capabilities.context_tokens

    def stream_chat(
        self, config: LlmConfig, messages: Sequence[ChatMessage], tools: Sequence[ToolDefinition]
    ) -> Generator[LlmEvent]:
        raise NotImplementedError(f"{self.client.label} has no LLM")
