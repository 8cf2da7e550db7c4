"""Connection pools and network backends for the HTTP clients.

This module uses private APIs of httpx2 (`HTTPTransport._pool`) and httpcore2 (`SyncStream._sock`), so
pyproject.toml pins both to one minor version.
"""

from select import POLLIN
from typing import Any, Self
from weakref import WeakSet

import httpcore2
import httpx2
from gevent.monkey import get_original
from httpcore2._backends.sync import SyncStream

from hub.net.connect import CONNECT_TIMEOUT_SECONDS, connect_guarded, get_tls_context

_unpatched_poll = get_original("select", "poll")
_pools: WeakSet[httpcore2.ConnectionPool] = WeakSet()

KEEPALIVE_EXPIRY_SECONDS = 30


class PooledTransport(httpx2.HTTPTransport):
    """An `HTTPTransport` that builds its own pool, because its constructor takes no network backend."""

    def __init__(self, backend: httpcore2.NetworkBackend, unix_socket: str | None = None) -> None:
        self._pool = httpcore2.ConnectionPool(
            ssl_context=get_tls_context(""),
            max_connections=2000,
            max_keepalive_connections=250,
            keepalive_expiry=KEEPALIVE_EXPIRY_SECONDS,
            uds=unix_socket,
            network_backend=backend,
        )
        _pools.add(self._pool)


def close_idle_connections() -> None:
    """Close the pooled connections whose keep-alive has expired.

    A pool does this only on its next request, so a node that becomes idle would keep hundreds open.
    """
    for connection in [connection for pool in _pools for connection in pool.connections]:
        if connection.has_expired():
            connection.close()


class GuardedBackend(httpcore2.NetworkBackend):
    """A backend that connects through the SSRF guard, and with `tls` also performs the TLS handshake."""

    def __init__(self, *, tls: bool) -> None:
        self._tls = tls

    def connect_tcp(
        self, host: str, port: int, timeout: float | None = None, *_: Any, **__: Any
    ) -> httpcore2.NetworkStream:
        return _ConnectedStream(
            connect_guarded(host, port, tls=self._tls, timeout=timeout or CONNECT_TIMEOUT_SECONDS)
        )


class LocalBackend(httpcore2.SyncBackend):
    """A backend without the SSRF guard, for the hub's own services."""

    def connect_tcp(self, *arguments: Any, **options: Any) -> httpcore2.NetworkStream:
        return _PollingStream(super().connect_tcp(*arguments, **options).get_extra_info("socket"))

    def connect_unix_socket(self, *arguments: Any, **options: Any) -> httpcore2.NetworkStream:
        return _PollingStream(super().connect_unix_socket(*arguments, **options).get_extra_info("socket"))


class _PollingStream(SyncStream):
    """A stream whose readability check does not yield to gevent's event loop."""

    def get_extra_info(self, info: str) -> Any:
        if info != "is_readable":
            return super().get_extra_info(info)
        # The pool checks idle connections on each request, while it holds its lock. With gevent's `poll`,
        # each check would take an iteration of the event loop and block all other requests.
        if self._sock.fileno() < 0:
            return True
        poll = _unpatched_poll()
        poll.register(self._sock, POLLIN)
        return bool(poll.poll(0))


class _ConnectedStream(_PollingStream):
    def start_tls(self, *_: Any, **__: Any) -> Self:
        """Do nothing: `connect_guarded` has already performed the TLS handshake."""
        return self
