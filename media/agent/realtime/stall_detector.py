"""Detects a realtime provider that ignores caller speech while its socket stays open.

The response timeout does not cover this case, because no reply has been requested.
"""

from hub.audio.g711 import FRAME_BYTES, FRAME_SECONDS, SAMPLE_RATE
from hub.audio.vad import WINDOW_SECONDS, VadStream
from hub.config.agent.turn_handling import VadConfig

MIN_SPEECH_SECONDS = 0.4  # A provider may legitimately ignore shorter speech.
MIN_WAIT_PAUSE_SECONDS = 1  # A longer pause means that the caller is waiting for a reply.
LONG_TURN_SECONDS = 5  # Within an open turn, audio is analyzed only after this long without an event.
VAD_START_DELAY_SECONDS = 1.5  # Most callers have started by then, and the provider's event avoids the VAD.
VAD_BATCH_FRAMES = 3  # Frames analyzed per tick. The entire backlog at once would delay the media clock.
MAX_ENDPOINTING_SECONDS = 9  # The longest pause that a provider may wait before it ends a turn.


class StallDetector:
    """Runs local VAD only during long pauses and long turns, because VAD is CPU-intensive."""

    def __init__(self, settings: VadConfig) -> None:
        self._confidence = settings.confidence
        self._vad_stream = VadStream(self._on_vad_window, settings.min_volume_dbfs)
        self._unprocessed_audio = bytearray()
        self._seconds_since_event = 0.0
        self._seconds_since_speech = 0.0
        self._speech_seconds = 0.0
        self._waited_seconds = 0.0

    def reset(self) -> None:
        if self._seconds_since_event:
            self._unprocessed_audio.clear()
            self._seconds_since_event = 0
            self._seconds_since_speech = 0
            self._speech_seconds = 0
            self._waited_seconds = 0

    def detect_stall(self, frame: bytes, timeout_seconds: float, *, turn_open: bool) -> bool:
        """Process the next caller `frame`, and return whether the caller has waited beyond `timeout_seconds`.

        Waiting time accumulates across utterances, so that a repeated "Hello?" does not postpone
        detection.
        """
        self._seconds_since_event += FRAME_SECONDS
        if turn_open and self._seconds_since_event < LONG_TURN_SECONDS:
            return False
        self._unprocessed_audio += frame
        if self._seconds_since_event < VAD_START_DELAY_SECONDS:
            return False
        audio = self._unprocessed_audio[: VAD_BATCH_FRAMES * FRAME_BYTES]
        del self._unprocessed_audio[: len(audio)]
        self._vad_stream.feed(audio)
        seconds = len(audio) / SAMPLE_RATE
        self._seconds_since_speech += seconds
        if self._seconds_since_speech < MIN_WAIT_PAUSE_SECONDS:
            return False
        if turn_open or self._speech_seconds >= MIN_SPEECH_SECONDS:
            self._waited_seconds += seconds
        elif self._seconds_since_speech > MAX_ENDPOINTING_SECONDS:
            self._speech_seconds = 0  # Brief noises in a long silence must not add up to speech.
        limit_seconds = max(timeout_seconds, MAX_ENDPOINTING_SECONDS) if turn_open else timeout_seconds
        return self._waited_seconds > max(limit_seconds - MIN_WAIT_PAUSE_SECONDS, MIN_WAIT_PAUSE_SECONDS)

    def close(self) -> None:
        self._vad_stream.close()

    def _on_vad_window(self, _: bytes, probability: float) -> None:
        if probability >= self._confidence:
            self._seconds_since_speech = 0
            self._speech_seconds += WINDOW_SECONDS
