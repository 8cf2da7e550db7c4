"""Collects DTMF digits into one text input for the model."""

from collections.abc import Callable

from hub.config.agent.turn_handling import DtmfInputConfig
from media.runtime.call_timers import FrameTimer, Timeline


class DtmfAggregator:
    """Passes the digits to `on_entry` at the end key, the maximum length or the inter-digit timeout."""

    def __init__(
        self, settings: DtmfInputConfig, timeline: Timeline, on_entry: Callable[[str], None]
    ) -> None:
        self._settings = settings
        self._timeline = timeline
        self._on_entry = on_entry
        self.digits = ""
        self._timer: FrameTimer | None = None

    def receive_dtmf(self, digit: str) -> None:
        self._cancel_timer()
        self.digits += digit
        if digit == self._settings.end_key or len(self.digits) >= self._settings.max_digits:
            self._flush()
        else:
            self._timer = self._timeline.call_later(self._settings.timeout_seconds, self._flush)

    def close(self) -> None:
        self._cancel_timer()

    def _cancel_timer(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _flush(self) -> None:
        entry = f"{self._settings.prefix} {self.digits}"
        self.digits = ""
        self._on_entry(entry)
