"""The process-wide Redis client."""

import time
from functools import cache
from typing import Any

from redis import ConnectionPool, Redis

from hub.core.settings import get_settings

IDLE_TIMEOUT_SECONDS = 5


class _IdleClosingPool(ConnectionPool):
    """Closes connections that have been idle for IDLE_TIMEOUT_SECONDS.

    redis-py would keep every connection that a load spike opened.
    """

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._idle_since: dict[Any, float] = {}

    def release(self, connection: Any) -> None:
        now = time.monotonic()
        self._idle_since[connection] = now
        super().release(connection)
        with self._lock:
            for idle_connection in self._available_connections:
                if now - self._idle_since.get(idle_connection, now) > IDLE_TIMEOUT_SECONDS:
                    del self._idle_since[idle_connection]
                    idle_connection.disconnect()


@cache
def get_redis() -> Redis:
    """Return the shared client. Its timeouts are short, because every process tolerates a Redis outage."""
    return Redis.from_pool(
        _IdleClosingPool.from_url(
            get_settings().redis_url, decode_responses=True, socket_connect_timeout=2, socket_timeout=2
        )
    )
