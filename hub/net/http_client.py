"""HTTP clients that all tenants, threads and greenlets share, and limits on their responses.

A request raises `httpx2.HTTPError`, or `UnreachableError` if the guarded client could not connect.
"""

import time
from collections.abc import Callable, Iterator
from functools import cache
from http.cookiejar import CookieJar, DefaultCookiePolicy
from math import inf
from pathlib import Path
from typing import Any

import httpx2

from hub.core.cooperative import yield_control
from hub.core.errors import ToolError
from hub.net.connect import CONNECT_TIMEOUT_SECONDS
from hub.net.http_transport import GuardedBackend, LocalBackend, PooledTransport

MAX_SSE_EVENT_BYTES = 4_000_000
YIELD_INTERVAL_BYTES = 4096
YIELD_SECONDS = 0.002


@cache
def get_guarded_client() -> httpx2.Client:
    """Return the client for tenant-supplied URLs. It connects through the SSRF guard."""
    return _create_client(
        PooledTransport(GuardedBackend(tls=True)),
        mounts={"http://": PooledTransport(GuardedBackend(tls=False))},
    )


@cache
def get_local_client(socket_path: Path | None) -> httpx2.Client:
    """Return a client for the hub's own services, whose addresses the SSRF guard would block.

    With `socket_path`, it connects to that Unix socket, and a URL may be just a path.
    """
    transport = PooledTransport(LocalBackend(), str(socket_path) if socket_path else None)
    return _create_client(transport, base_url="http://localhost" if socket_path else "")


def warm_up_http_client() -> None:
    """Do the lazy imports and initialization that would otherwise delay the process's first request."""
    "localhost".encode("idna")
    files = {"file": ("speech.wav", b"")}
    get_guarded_client().build_request("POST", "https://localhost", files=files).read()


def limit_response(
    response: httpx2.Response,
    *,
    max_bytes: float = inf,
    timeout_seconds: float = inf,
    should_continue: Callable[[], bool] = lambda: True,
) -> None:
    """Limit the total size and duration of the streamed `response`.

    Reading it raises `httpx2.DecodingError` after `max_bytes`, and `httpx2.ReadTimeout` after
    `timeout_seconds` or once `should_continue` returns False. A compressed body is rejected, since it
    could expand past the limit.
    """
    if response.headers.get("content-encoding", "identity") != "identity":
        raise httpx2.DecodingError("it is compressed, which was not asked for")
    assert isinstance(response.stream, httpx2.SyncByteStream)
    response.stream = _LimitedStream(
        response.stream, max_bytes, time.monotonic() + timeout_seconds, should_continue
    )


def check_response_status(response: httpx2.Response, service_label: str) -> None:
    """Raise `ToolError` unless `response` has a 2xx status. The message starts with `service_label`."""
    status = response.status_code
    if status in (401, 403):
        raise ToolError(f"{service_label} refused the credentials (HTTP {status}).")
    if 300 <= status < 400:
        raise ToolError(
            f"{service_label} redirects to another address (HTTP {status}). Enter that one as the URL."
        )
    if not response.is_success:
        raise ToolError(f"{service_label} answered with HTTP {status}.")


def iter_sse_events(response: httpx2.Response) -> Iterator[httpx2.ServerSentEvent]:
    """Iterate over the server-sent events of `response`, yielding to other greenlets while parsing."""
    response.stream = _YieldingStream(response.stream)
    return iter(httpx2.EventSource(response, MAX_SSE_EVENT_BYTES))


def _create_client(transport: httpx2.BaseTransport, **options: Any) -> httpx2.Client:
    return httpx2.Client(
        transport=transport,
        trust_env=False,
        follow_redirects=False,
        cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
        headers={"User-Agent": "aihub", "Accept-Encoding": "identity"},
        timeout=httpx2.Timeout(30, connect=CONNECT_TIMEOUT_SECONDS, pool=CONNECT_TIMEOUT_SECONDS),
        **options,
    )


class _YieldingStream(httpx2.SyncByteStream):
    """A stream that sleeps after every `YIELD_INTERVAL_BYTES`, so that other greenlets can run.

    Reading from a server that sends continuously never blocks, and would starve a media process's calls.
    """

    def __init__(self, stream: object) -> None:
        assert isinstance(stream, httpx2.SyncByteStream)
        self._stream = stream

    def __iter__(self) -> Iterator[bytes]:
        bytes_since_sleep = 0
        for chunk in self._stream:
            for offset in range(0, len(chunk), YIELD_INTERVAL_BYTES):
                if bytes_since_sleep >= YIELD_INTERVAL_BYTES:
                    yield_control(YIELD_SECONDS)
                    bytes_since_sleep = 0
                data = chunk[offset : offset + YIELD_INTERVAL_BYTES]
                yield data
                bytes_since_sleep += len(data)

    def close(self) -> None:
        self._stream.close()


class _LimitedStream(httpx2.SyncByteStream):
    def __init__(
        self,
        stream: httpx2.SyncByteStream,
        max_bytes: float,
        deadline: float,
        should_continue: Callable[[], bool],
    ) -> None:
        self._stream = stream
        self._max_bytes = max_bytes
        self._deadline = deadline
        self._should_continue = should_continue

    def __iter__(self) -> Iterator[bytes]:
        received_bytes = 0
        for chunk in self._stream:
            received_bytes += len(chunk)
            if received_bytes > self._max_bytes:
                raise httpx2.DecodingError(f"it is longer than {self._max_bytes:,} bytes")
            if time.monotonic() > self._deadline or not self._should_continue():
                raise httpx2.ReadTimeout("the answer did not end in time")
            yield chunk

    def close(self) -> None:
        self._stream.close()
