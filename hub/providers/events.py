"""The vendor-neutral messages that models receive, and the events that they emit."""

from dataclasses import dataclass, field
from typing import Any, Literal, Self

from hub.core.speech_types import FinalTranscript

MAX_REPLY_CHARS = 8_000_000  # Text plus base64 audio: over twelve minutes of speech.
MAX_REPLY_TOKENS = 10**8  # Caps a reported count, so that a faulty server cannot overflow a database column.


@dataclass(frozen=True, slots=True)
class ToolDefinition:
    name: str
    description: str
    parameters: dict[str, Any] = field(default_factory=lambda: {"type": "object", "properties": {}})


@dataclass(frozen=True, slots=True)
class ToolCall:
    id: str
    name: str
    arguments: str  # JSON as the model wrote it, which may be malformed.


@dataclass(frozen=True, slots=True)
class ChatMessage:
    role: Literal["system", "user", "assistant", "tool"]
    text: str
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str = ""


@dataclass(frozen=True, slots=True)
class SpeechStarted:
    """The vendor's VAD detected the start of a caller utterance."""

    utterance_id: str


@dataclass(frozen=True, slots=True)
class SpeechStopped:
    utterance_id: str


@dataclass(frozen=True, slots=True)
class InputTranscript:
    """The transcript of a caller utterance. It may be empty, and may arrive after the reply."""

    utterance_id: str
    text: str


@dataclass(frozen=True, slots=True)
class ReplyStarted:
    """All text, audio and tool calls until the next `ReplyDone` belong to this reply."""

    reply_id: str


@dataclass(frozen=True, slots=True)
class TextDelta:
    """Text to append to the current reply, or in an STT stream to the current sentence."""

    text: str


@dataclass(frozen=True, slots=True)
class AudioDelta:
    ulaw: bytes


@dataclass(frozen=True, slots=True)
class ReplyDone:
    """The end of a reply. A cancelled reply has no `tool_calls`."""

    tool_calls: tuple[ToolCall, ...] = ()
    cancelled: bool = False


@dataclass(frozen=True, slots=True)
class HostedAgentHangup:
    """A vendor-hosted agent ended the call. This is the session's last event."""


@dataclass(frozen=True, slots=True)
class TokenUsage:
    """The vendor's token counts for one reply. `input_tokens` and `output_tokens` exclude audio tokens."""

    input_tokens: int
    output_tokens: int
    input_audio_tokens: int = 0
    output_audio_tokens: int = 0

    @classmethod
    def from_totals(
        cls, input_total: Any, output_total: Any, input_audio: Any = 0, output_audio: Any = 0
    ) -> Self:
        """Build from totals that include the audio tokens, as vendors report them. Any value may be None."""
        input_total = _clamp_count(input_total, MAX_REPLY_TOKENS)
        output_total = _clamp_count(output_total, MAX_REPLY_TOKENS)
        input_audio = _clamp_count(input_audio, input_total)
        output_audio = _clamp_count(output_audio, output_total)
        return cls(input_total - input_audio, output_total - output_audio, input_audio, output_audio)


@dataclass(frozen=True, slots=True)
class InterimTranscript:
    """The full text of the current sentence so far. A later event may revise it."""

    text: str


SttEvent = TextDelta | InterimTranscript | FinalTranscript
LlmEvent = TextDelta | TokenUsage | ReplyDone
RealtimeEvent = (
    SpeechStarted | SpeechStopped | InputTranscript | ReplyStarted | AudioDelta | HostedAgentHangup | LlmEvent
)


def _clamp_count(count: Any, maximum: int) -> int:
    return min(max(0, int(count or 0)), maximum)
