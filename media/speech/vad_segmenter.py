"""Segmentation of audio into speech segments, by voice activity detection (VAD)."""

from collections.abc import Callable
from typing import NamedTuple

from hub.audio.g711 import SAMPLE_RATE
from hub.audio.vad import WINDOW_SECONDS, VadStream
from hub.config.agent.turn_handling import VadConfig
from hub.core import logging_config
from media.runtime.call_timers import Timeline

HYSTERESIS_RATIO = 0.7  # Scales the confidence threshold during speech, which may get quieter.
PRE_ROLL_SECONDS = 0.3  # Keeps a soft first syllable that precedes the detection.
MAX_SEGMENT_SECONDS = 25


class SpeechSegment(NamedTuple):
    ulaw: bytes
    started_at: float
    ended_at: float


class VadSegmenter:
    """Calls `on_start` when speech starts, and `on_stop` with the complete segment when it stops."""

    def __init__(
        self,
        vad_config: VadConfig,
        timeline: Timeline,
        on_start: Callable[[], None],
        on_stop: Callable[[SpeechSegment], None],
    ) -> None:
        self._vad_config = vad_config
        self._timeline = timeline
        self._on_start = logging_config.bind_log_context(on_start)
        self._on_stop = logging_config.bind_log_context(on_stop)
        self.vad_stream = VadStream(self._handle_vad_window, vad_config.min_volume_dbfs)
        self.is_speaking = False
        self.on_audio: Callable[[bytes], None] | None = None  # Receives the rest of the current segment.
        self._audio = bytearray()
        self._started_at = 0.0
        self._debounce_seconds = 0.0  # How long the VAD result has differed from `is_speaking`.

    @property
    def is_speech_pending(self) -> bool:
        """Whether voice is detected, but has not yet lasted long enough to start a segment."""
        return not self.is_speaking and self._debounce_seconds > 0

    def get_recent_audio(self, seconds: float = MAX_SEGMENT_SECONDS) -> bytes:
        """Return the last `seconds` of the current segment."""
        return bytes(self._audio[-round(seconds * SAMPLE_RATE) :])

    def end_segment(self) -> None:
        segment = SpeechSegment(bytes(self._audio), self._started_at, self._toggle_state())
        self._audio.clear()
        self.on_audio = None
        self.vad_stream.reset_state()
        self._on_stop(segment)

    def _handle_vad_window(self, ulaw: bytes, speech_probability: float) -> None:
        self._audio += ulaw
        if self.on_audio:
            self.on_audio(ulaw)
        vad_config = self._vad_config
        is_voiced = speech_probability >= vad_config.confidence * (
            HYSTERESIS_RATIO if self.is_speaking else 1
        )
        self._debounce_seconds = (
            0 if is_voiced == self.is_speaking else self._debounce_seconds + WINDOW_SECONDS
        )
        if self.is_speaking:
            if (
                self._debounce_seconds >= vad_config.stop_seconds
                or len(self._audio) > MAX_SEGMENT_SECONDS * SAMPLE_RATE
            ):
                self.end_segment()
        elif self._debounce_seconds >= vad_config.start_seconds:
            self._started_at = self._toggle_state()
            self._on_start()
        else:
            del self._audio[: -int((PRE_ROLL_SECONDS + self._debounce_seconds) * SAMPLE_RATE)]

    def _toggle_state(self) -> float:
        """Invert `is_speaking`, and return the call time of the change, before debouncing."""
        changed_at = max(0, round(self._timeline.now - self._debounce_seconds, 2))
        self.is_speaking = not self.is_speaking
        self._debounce_seconds = 0
        return changed_at
