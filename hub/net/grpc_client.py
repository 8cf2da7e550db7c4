"""A bidirectional streaming gRPC client on h2, for threads and greenlets.

Sending never blocks, so the audio clock can call it. The client starts no thread, unlike grpcio, which
would block a gevent process. It sends no HTTP/2 pings, because gRPC servers disconnect clients that do.
"""

import socket
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from urllib.parse import unquote, urlsplit

from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.exceptions import H2Error

from hub.net.buffered_socket import BufferedSocket
from hub.net.connect import connect_guarded
from hub.net.websocket_client import (
    MAX_MESSAGE_BYTES,
    MAX_WRITE_BUFFER_BYTES,
    TICK_SECONDS,
    HandshakeRejectedError,
)

ALPN = "h2"
WRITE_TIMEOUT_SECONDS = 20.0  # How long the server may leave pending data unread.

_STREAM_ID = 1
_PREFIX_BYTES = 5  # Each message starts with a 1-byte compression flag and a 4-byte length.


class GrpcStatusError(OSError):
    """The server ended the call with a status other than OK."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code


def pop_messages(buffer: bytearray) -> Iterator[bytes]:
    """Remove and yield each complete message at the start of `buffer`.

    Raises `ValueError` for a message that is compressed or longer than `MAX_MESSAGE_BYTES`.
    """
    while len(buffer) >= _PREFIX_BYTES:
        size = int.from_bytes(buffer[1:_PREFIX_BYTES])
        if buffer[0] or size > MAX_MESSAGE_BYTES:
            raise ValueError("a message is compressed or too long")
        if len(buffer) < _PREFIX_BYTES + size:
            return
        message = bytes(buffer[_PREFIX_BYTES : _PREFIX_BYTES + size])
        del buffer[: _PREFIX_BYTES + size]
        yield message


class GrpcCall(BufferedSocket):
    """One RPC on its own HTTP/2 connection."""

    def __init__(self, url: str, metadata: Mapping[str, str]) -> None:
        """Connect through the SSRF guard, or raise `OSError`. The path of `url` names the RPC method."""
        parts = urlsplit(url)
        tls = parts.scheme == "https"
        self._h2 = H2Connection(H2Configuration(client_side=True))
        self._h2.initiate_connection()
        headers = {":method": "POST", ":scheme": parts.scheme, ":path": parts.path}
        headers |= {":authority": parts.netloc, "content-type": "application/grpc", "te": "trailers"}
        self._h2.send_headers(_STREAM_ID, [*headers.items(), ("user-agent", "aihub"), *metadata.items()])
        self._send_buffer = bytearray()  # Data that waits for the server's flow-control window.
        self._receive_buffer = bytearray()
        self._messages: deque[bytes] = deque()
        self._last_write_at = time.monotonic()
        self._is_half_close_requested = False
        self._is_half_closed = False
        port = parts.port or (443 if tls else 80)
        super().__init__(connect_guarded(parts.hostname or "", port, tls=tls, alpn=ALPN))
        if hasattr(socket, "TCP_USER_TIMEOUT"):  # Detects a dead peer without pings.
            self._socket.setsockopt(
                socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, int(WRITE_TIMEOUT_SECONDS * 1000)
            )

    def send_message(self, message: bytes) -> None:
        """Queue `message`. Never blocks or raises: `iter_messages` raises any error."""
        with self._lock:
            if not (self._is_closed or self._is_half_close_requested):
                if not (self._send_buffer or self._write_buffer):
                    self._last_write_at = time.monotonic()
                self._send_buffer += len(message).to_bytes(_PREFIX_BYTES) + message
                self._flush()

    def half_close(self) -> None:
        """End the request stream once the queued messages are sent."""
        with self._lock:
            self._is_half_close_requested = True
            self._flush()

    def iter_messages(self, on_tick: Callable[[], None] = lambda: None) -> Iterator[bytes]:
        """Yield response messages until `close` is called or the server sends the status OK.

        `on_tick` is called at least every `TICK_SECONDS`, and may raise to abort the wait.
        Raises `OSError`, or `ValueError` if the server does not speak gRPC.
        """
        while True:
            with self._lock:
                message = self._messages.popleft() if self._messages else None
                is_closed = self._is_closed
                error = self._error
            if message is not None:
                yield message
            elif error:
                raise error
            elif is_closed:
                return
            else:
                on_tick()
                self._poll_socket(TICK_SECONDS)
                with self._lock:
                    self._read_frames()
                    self._flush()

    def close(self) -> None:
        with self._lock:
            self._close_socket(None)
            self._error = None
            self._messages = deque()

    def _read_frames(self) -> None:
        try:
            for data in self._iter_received():
                if not data:
                    raise ConnectionError("it closed in the middle of the call")
                if data.startswith(b"HTTP/1.") and not self._receive_buffer:
                    raise ValueError("it does not speak HTTP/2")
                for event in self._h2.receive_data(data):
                    if not self._is_closed:
                        self._handle_event(event)
        except H2Error as error:
            self._close_socket(ConnectionError(f"HTTP/2 failed: {error}"))
        except (OSError, ValueError) as error:
            self._close_socket(error)

    def _handle_event(self, event: events.Event) -> None:
        match event:
            case events.DataReceived():
                self._h2.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
                self._receive_buffer += event.data
                self._messages.extend(pop_messages(self._receive_buffer))
            case events.ResponseReceived() | events.TrailersReceived():
                self._handle_headers({bytes(name): bytes(value) for name, value in event.headers})
            case events.StreamEnded() | events.StreamReset() | events.ConnectionTerminated():
                raise ConnectionError("it ended the call without a status")

    def _handle_headers(self, headers: Mapping[bytes, bytes]) -> None:
        if b"grpc-status" in headers:
            if status_code := int(headers[b"grpc-status"]):
                raise GrpcStatusError(status_code, unquote(headers.get(b"grpc-message", b"")))
            self._close_socket(
                ConnectionError("its last message was cut short") if self._receive_buffer else None
            )
        elif (status := int(headers.get(b":status", 200))) != 200:
            raise HandshakeRejectedError(status, b"", headers.get(b"retry-after", b"").decode("latin-1"))

    def _flush(self) -> None:
        """Send what the flow-control window allows, and fail the call if the server stopped reading."""
        if self._is_closed:
            return
        while self._send_buffer and not self._write_buffer:
            size = min(
                len(self._send_buffer),
                self._h2.local_flow_control_window(_STREAM_ID),
                self._h2.max_outbound_frame_size,
            )
            if size <= 0:
                break
            self._h2.send_data(_STREAM_ID, bytes(self._send_buffer[:size]))
            del self._send_buffer[:size]
            self._write_frames()
        if self._is_half_close_requested and not (self._send_buffer or self._is_half_closed):
            self._is_half_closed = True
            self._h2.end_stream(_STREAM_ID)
        was_blocked = bool(self._write_buffer)
        self._write_frames()
        pending_bytes = len(self._send_buffer) + len(self._write_buffer)
        is_stalled = pending_bytes > 0 and time.monotonic() - self._last_write_at > WRITE_TIMEOUT_SECONDS
        if pending_bytes > MAX_WRITE_BUFFER_BYTES or is_stalled:
            self._close_socket(TimeoutError("the server stopped reading"))
        elif was_blocked and not self._write_buffer:
            self._flush()

    def _write_frames(self) -> None:
        if self._write_buffered(self._h2.data_to_send()):
            self._last_write_at = time.monotonic()
