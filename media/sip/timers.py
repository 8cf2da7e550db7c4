"""Timers driven by an injected clock."""

import heapq
from collections.abc import Callable
from dataclasses import dataclass, field

PURGE_INTERVAL_SECONDS = 30


@dataclass(order=True, slots=True)
class SipTimer:
    due_at: float = 0
    callback: Callable[[], object] | None = field(default=None, compare=False)

    def cancel(self) -> None:
        self.callback = None


class SipTimerQueue:
    def __init__(self, now: float) -> None:
        self.now = now
        self._heap: list[SipTimer] = []
        self._purged_at = now

    def call_later(self, delay_seconds: float, callback: Callable[[], object]) -> SipTimer:
        timer = SipTimer(self.now + delay_seconds, callback)
        heapq.heappush(self._heap, timer)
        return timer

    def advance_time(self, now: float) -> None:
        """Set the time to `now`, and run the callbacks that are due."""
        self.now = now
        # Every call leaves a cancelled session timer, which would stay in the heap for half an hour.
        if now - self._purged_at > PURGE_INTERVAL_SECONDS:
            self._heap = [timer for timer in self._heap if timer.callback]
            self._purged_at = now
            heapq.heapify(self._heap)
        while self._heap and self._heap[0].due_at <= now:
            timer = heapq.heappop(self._heap)
            callback = timer.callback
            timer.callback = None
            if callback:
                callback()
