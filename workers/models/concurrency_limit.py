"""Admission control for inference requests."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Semaphore

from werkzeug.exceptions import TooManyRequests

from hub.providers.builtin.models import CORE_COUNT, MAX_CONCURRENT_CALLS

# Per limiter. A call can have an STT request and a TTS request in flight at the same time.
MAX_PENDING_REQUESTS = 2 * MAX_CONCURRENT_CALLS


class InferenceLimiter:
    """Runs one request on each core, queues up to MAX_PENDING_REQUESTS in all, and rejects the rest."""

    def __init__(self, request_type: str) -> None:
        self._request_type = request_type
        self._queue_slots = Semaphore(MAX_PENDING_REQUESTS)
        self._core_slots = Semaphore(CORE_COUNT)

    @contextmanager
    def acquire_slot(self) -> Iterator[None]:
        """Wait for a free core, or raise `TooManyRequests` immediately if the queue is full."""
        if not self._queue_slots.acquire(blocking=False):
            raise TooManyRequests(
                f"The built-in models are busy: they take {MAX_PENDING_REQUESTS} {self._request_type} "
                "requests at once.",
                retry_after=1,
            )
        try:
            with self._core_slots:
                yield
        finally:
            self._queue_slots.release()
