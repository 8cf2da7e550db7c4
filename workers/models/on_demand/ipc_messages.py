"""The messages between a model server and the subprocess that runs an on-demand model."""

from collections.abc import Sequence
from typing import NamedTuple

from hub.providers.events import ChatMessage, ToolDefinition
from workers.models.onnx_runtime import FloatArray


class TranscribeCommand(NamedTuple):
    """An STT request. The response is one `ChunkTranscript`."""

    samples: FloatArray  # At 16 kHz.
    language: str = ""
    prompt: str = ""


class GenerateCommand(NamedTuple):
    """An LLM request. The responses are `TextDelta`s, at most one `ToolCall`, and `GenerationFinished`."""

    messages: Sequence[ChatMessage]
    tools: Sequence[ToolDefinition]
    temperature: float
    max_tokens: int


class GenerationFinished(NamedTuple):
    reason: str
    input_tokens: int
    output_tokens: int


class InvalidModelRequestError(Exception):
    """The model cannot serve this request. It becomes HTTP 400."""


class ModelFailureError(Exception):
    """The model failed to load or to run. It becomes HTTP 500."""
