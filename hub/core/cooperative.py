"""Cooperative yielding for CPU-bound work that may run in a media process.

Media runs on gevent, so its audio clock advances only while the other greenlets sleep or wait for I/O.
"""

import time
from collections.abc import Iterable, Iterator

TIME_SLICE_SECONDS = 0.002
YIELD_SECONDS = 0.001


def yield_control(seconds: float = YIELD_SECONDS) -> None:
    """Sleep for `seconds`, so that the event loop runs its timers, including the audio clock."""
    time.sleep(seconds)


def iter_cooperatively[T](elements: Iterable[T]) -> Iterator[T]:
    """Iterate over `elements`, yielding control whenever the loop has run for TIME_SLICE_SECONDS."""
    slice_started_at = time.monotonic()
    for element in elements:
        yield element
        if time.monotonic() - slice_started_at > TIME_SLICE_SECONDS:
            yield_control()
            slice_started_at = time.monotonic()
