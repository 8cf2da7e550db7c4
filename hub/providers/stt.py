"""The speech-to-text (STT) interface: single utterances, chunks of recordings, and streams."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Protocol

from hub.audio.g711 import SAMPLE_RATE
from hub.core.speech_types import FinalTranscript
from hub.providers.events import SttEvent
from hub.providers.model_api import BaseModelApi
from hub.schema.base import ConfigModel, ValidationIssue
from hub.schema.model_configs import BatchSttConfig, StreamingSttConfig, SttConfig
from hub.schema.provider_scopes import ProviderCapability


@dataclass(frozen=True, kw_only=True)
class SttCapabilities:
    """The features and limits of a vendor's STT that do not depend on the model or the settings."""

    supports_streaming: bool = False  # Otherwise it is sent complete utterances.
    # Fast and cheap enough to transcribe a partial utterance while the caller is still speaking.
    supports_mid_speech_transcription: bool = False
    settings_model: type[ConfigModel] = ConfigModel  # The schema of `SttConfig.settings`.
    live_only_settings: tuple[str, ...] = ()  # Fields of `settings_model` that have no effect on an agent.
    max_stream_seconds: float = 3600
    max_chunk_seconds: float = 30  # Of a recording, in one request.
    max_concurrent_chunks: int = 4
    accepts_prompt: bool = False  # Names and terms to expect in a recording.
    detects_language: bool = False  # Of a recording.


class ChunkTranscript(NamedTuple):
    """The transcript of one chunk of a recording."""

    segments: list[FinalTranscript]  # As fine-grained as the vendor's timestamps: often single words.
    language: str = ""  # Empty unless the vendor detected it.


class SttStream(Protocol):
    """A streaming transcription of one speaker. Only `iter_events` blocks or raises."""

    def iter_events(self) -> Iterator[SttEvent]:
        """Yield the transcript events in audio order.

        Iteration ends after `close`, or with the last final transcript after `end_input`. Raise
        `ProviderError` if the stream ends in any other way.
        """

    def send_audio(self, ulaw: bytes) -> None:
        """Send `ulaw`, which may have any length."""

    def end_input(self) -> None:
        """Signal that no more audio follows."""

    def close(self) -> None: ...


class Stt(Protocol):
    """The STT requests of one account. Each raises `ProviderError` on failure."""

    def transcribe(self, config: SttConfig, ulaw: bytes) -> str:
        """Transcribe one complete utterance."""

    def transcribe_chunk(self, config: BatchSttConfig, ulaw: bytes) -> ChunkTranscript:
        """Transcribe a chunk of one speaker's channel of a recording."""

    def open_stt_stream(self, config: StreamingSttConfig) -> SttStream:
        """Open a stream, and block until it accepts audio."""


class BaseStt(BaseModelApi):
    """Base class for a vendor's `Stt`. Override `open_stt_stream`, `transcribe` or both."""

    capabilities: ClassVar[SttCapabilities] = SttCapabilities()
    streaming_models: ClassVar[tuple[str, ...]] = ()  # Like `models`, for the `realtime_stt` scope.

    @classmethod
    def get_models(cls, scope: ProviderCapability) -> tuple[str, ...]:
        return cls.streaming_models if scope == ProviderCapability.REALTIME_STT else cls.models

    @classmethod
    def validate_config(cls, config: StreamingSttConfig) -> Iterator[ValidationIssue]:
        """Yield the conflicts between the settings, model and language of `config`.

        Raise `InvalidInputError` if `config.settings` does not parse.
        """
        for issue in cls.capabilities.settings_model.parse(config.settings).iter_issues():
            yield issue.with_prefix("settings")

    @classmethod
    def has_endpointing(cls, config: StreamingSttConfig) -> bool:
        """Return whether the vendor does the endpointing. If not, the hub opens a stream per utterance."""
        return cls.capabilities.supports_streaming

    @classmethod
    def has_redaction(cls, config: StreamingSttConfig) -> bool:
        return False

    @classmethod
    def has_interim_results(cls, config: StreamingSttConfig) -> bool:
        """Return whether a stream yields text before the sentence is final."""
        return not cls.has_redaction(config)

    @classmethod
    def is_streaming_for_agents(cls, config: SttConfig) -> bool:
        """Return whether an agent streams the caller's audio instead of sending complete utterances."""
        return cls.capabilities.supports_streaming

    @classmethod
    def has_timestamps(cls, config: BatchSttConfig) -> bool:
        """Return whether chunk transcripts have timestamps.

        If so, a chunk may pack several turns of one speaker, with the silence between them removed.
        """
        return False

    def transcribe(self, config: SttConfig, ulaw: bytes) -> str:
        with closing(self.open_stt_stream(config.streaming_config)) as stream:
            stream.send_audio(ulaw)
            stream.end_input()
            return " ".join(
                event.text
                for event in stream.iter_events()
                if isinstance(event, FinalTranscript) and event.text
            )

    def transcribe_chunk(self, config: BatchSttConfig, ulaw: bytes) -> ChunkTranscript:
        text = self.transcribe(config, ulaw)
        return ChunkTranscript([FinalTranscript(text, 0, len(ulaw) / SAMPLE_RATE)] if text else [])

    def open_stt_stream(self, config: StreamingSttConfig) -> SttStream:
        raise NotImplementedError(f"{self.client.label} has no streaming STT")
