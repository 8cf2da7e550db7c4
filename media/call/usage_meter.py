"""Metering of a call's provider usage, which is written to its CDR as usage events."""

import time
from collections.abc import Callable

from hub.cdr.events import CallEvent, UsageEvent
from hub.cdr.usage_counter import LimitExceededError, UsageCounter, UsageFeature
from hub.config.snapshot import ConfigSnapshot
from media.runtime.call_timers import Timeline


class UsageMeter:
    def __init__(
        self, config: ConfigSnapshot, timeline: Timeline, write_event: Callable[[CallEvent], None]
    ) -> None:
        is_over_limit = config.stopped_until and time.time() < config.stopped_until.timestamp()
        # Counters copy this when they are created, so set it before the first `get_counter`.
        self.limit_error = LimitExceededError() if is_over_limit else None
        self._timeline = timeline
        self._write_event = write_event
        # Maps a feature to its counter and the call time at which that was created.
        self._counters: dict[UsageFeature, tuple[UsageCounter, float]] = {}

    def get_counter(self, feature: UsageFeature) -> UsageCounter:
        counter, _ = self._counters.setdefault(feature, (UsageCounter(self.limit_error), self._timeline.now))
        return counter

    def flush(self) -> None:
        now = self._timeline.now
        for feature, (counter, since) in self._counters.items():
            for source, counts in counter.drain():
                self._write_event(
                    UsageEvent(at=now, feature=feature, since=since, counts=counts, **source._asdict())
                )
