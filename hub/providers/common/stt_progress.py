"""Timestamp and timeout tracking, for STT streams whose vendor signals the end of the results."""

import time

from hub.audio.g711 import SAMPLE_RATE


class SttProgress:
    def __init__(self, timeout_seconds: float) -> None:
        self.is_input_ended = False
        self._timeout_seconds = timeout_seconds
        self._last_progress_at = 0.0
        self._sent_bytes = 0
        self._last_end_seconds = 0.0

    def record_audio(self, ulaw: bytes) -> None:
        self._sent_bytes += len(ulaw)

    def record_result(self) -> None:
        self._last_progress_at = time.monotonic()

    def end_input(self) -> None:
        self._last_progress_at = time.monotonic()
        self.is_input_ended = True

    def clamp_span(self, start: float, end: float) -> tuple[float, float]:
        """Clamp a sentence's times to after the previous sentence and within the audio sent.

        A reconnecting stream replays its audio from these times, so they must be monotonic.
        """
        previous_end = self._last_end_seconds
        end = max(previous_end, min(end, self._sent_bytes / SAMPLE_RATE))
        self._last_end_seconds = end
        return max(previous_end, min(start, end)), end

    def check_timeout(self) -> None:
        """Raise `TimeoutError` if the input has ended and no result has arrived within the timeout."""
        if self.is_input_ended and time.monotonic() - self._last_progress_at > self._timeout_seconds:
            raise TimeoutError
