"""The realtime (speech-to-speech) interface."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Protocol

from hub.providers.events import ChatMessage, RealtimeEvent, ToolDefinition
from hub.providers.model_api import BaseVoiceApi
from hub.schema.base import ConfigModel, ValidationIssue
from hub.schema.model_configs import RealtimeConfig


@dataclass(frozen=True, kw_only=True)
class RealtimeCapabilities:
    """The features of a vendor's realtime models."""

    # A session runs an agent whose prompt, voice and tools are configured at the vendor.
    hosts_agents: bool = False
    # Agent settings that it cannot apply, such as `prompt` or `realtime.voice`. Forms omit them, and an
    # agent that sets one fails validation and takes no calls.
    ignored_settings: frozenset[str] = frozenset()
    has_speech_events: bool = True  # It reports the start and end of the caller's speech without delay.
    has_semantic_turn_detection: bool = True  # It can end a turn by its content, and not only by silence.
    settings_model: type[ConfigModel] = ConfigModel  # The schema of `RealtimeConfig.settings`.


class SessionOptions(NamedTuple):
    """The vendor-neutral options of a realtime session."""

    instructions: str
    tools: Sequence[ToolDefinition] = ()
    language: str = ""
    endpointing_seconds: float | None = None  # Silence that ends a turn. None selects semantic detection.
    allow_interruptions: bool = True  # If False, the vendor neither cancels nor starts a reply by itself.
    audio_enabled: bool = True  # If False, replies are text only.


class RealtimeSession(Protocol):
    """A speech-to-speech session, in which the vendor detects the caller's turns and replies to them.

    Only `iter_events` blocks or raises.
    """

    def iter_events(self) -> Iterator[RealtimeEvent]:
        """Yield events until `close`. Raise `ProviderError` if the session ends in any other way."""

    def send_audio(self, ulaw: bytes) -> None: ...

    def send_message(self, message: ChatMessage) -> None:
        """Add text or a tool result to the conversation, without requesting a reply."""

    def request_reply(self, instructions: str = "", *, allow_tools: bool = True) -> None:
        """Request a reply while none is in progress. `instructions` apply to this reply only."""

    def update_tools(self, tools: Sequence[ToolDefinition]) -> None:
        """Replace the tools that the model may call."""

    def cancel_reply(self) -> None: ...

    def truncate_reply(self, reply_id: str, played_seconds: float) -> None:
        """Remove the audio after `played_seconds` from the model's context, after a barge-in."""

    def close(self) -> None: ...


class RealtimeModel(Protocol):
    """The realtime requests of one account. Each raises `ProviderError` on failure."""

    def open_realtime_session(self, config: RealtimeConfig, options: SessionOptions) -> RealtimeSession:
        """Open a session, and block until it accepts audio."""

    def synthesize(self, config: RealtimeConfig, text: str) -> Generator[bytes]:
        """Yield the speech for a fixed `text`, such as a greeting, in the voice of the sessions."""


class BaseRealtimeModel(BaseVoiceApi):
    """Base class for a vendor's `RealtimeModel`. Override both of its methods."""

    capabilities: ClassVar[RealtimeCapabilities] = RealtimeCapabilities()

    @classmethod
    def validate_config(cls, config: RealtimeConfig) -> Iterator[ValidationIssue]:
        """Yield the conflicts between `config.settings`, which must parse, and the model."""
        return iter(())

    def open_realtime_session(self, config: RealtimeConfig, options: SessionOptions) -> RealtimeSession:
        raise NotImplementedError(f"{self.client.label} has no realtime model")

    def synthesize(self, config: RealtimeConfig, text: str) -> Generator[bytes]:
        raise NotImplementedError(f"{self.client.label} has no realtime model")
