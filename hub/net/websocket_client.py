"""A WebSocket client for threads and greenlets. Sending never blocks, so the audio clock can call it.

The client starts no thread: it answers pings and detects a dead peer only while `iter_messages` is read.
"""

import socket
import time
from collections.abc import Callable, Iterator, Mapping

from websockets.client import ClientProtocol
from websockets.exceptions import InvalidStatus, InvalidURI
from websockets.frames import DATA_OPCODES, Close, CloseCode, Frame, Opcode
from websockets.protocol import State
from websockets.uri import parse_uri

from hub.net.buffered_socket import READ_SIZE_BYTES, BufferedSocket
from hub.net.connect import UnreachableError, connect_guarded, connect_unguarded

HANDSHAKE_TIMEOUT_SECONDS = 10.0
# The peer is pinged after this long without data, and considered dead after twice as long.
PING_INTERVAL_SECONDS = 10.0
TICK_SECONDS = 1.0
MAX_MESSAGE_BYTES = 4_000_000
MAX_WRITE_BUFFER_BYTES = 1_000_000


class HandshakeRejectedError(OSError):
    """The server answered the WebSocket upgrade or gRPC request with an ordinary HTTP response."""

    def __init__(self, status: int, body: bytes, retry_after: str = "") -> None:
        super().__init__(f"HTTP {status}")
        self.status = status
        self.body = body
        self.retry_after = retry_after


class WebSocketClient(BufferedSocket):
    def __init__(self, url: str, headers: Mapping[str, str], *, guarded: bool = True) -> None:
        """Connect, or raise `OSError`. Pass `guarded=False` only for a `url` that the operator set."""
        try:
            uri = parse_uri(url)
        except InvalidURI, ValueError:
            raise UnreachableError("The URL is not valid.") from None
        self._protocol = ClientProtocol(uri, max_size=MAX_MESSAGE_BYTES)
        self.on_pong: Callable[[bytes], None] = lambda payload: None
        connect = connect_guarded if guarded else connect_unguarded
        sock = connect(uri.host, uri.port, tls=uri.secure)
        try:
            self._perform_handshake(sock, headers)
        except BaseException:
            sock.close()
            raise
        super().__init__(sock)
        self._handle_close()

    @property
    def close_frame(self) -> Close | None:
        """The peer's Close frame, with its code and reason, if one was received."""
        return self._protocol.close_rcvd

    def send_text(self, text: bytes) -> None:
        """Queue the UTF-8 `text`. Never blocks or raises: `iter_messages` raises any error."""
        with self._lock:
            if not self._is_closed:
                self._protocol.send_text(text)
                self._flush()

    def send_binary(self, data: bytes) -> None:
        with self._lock:
            if not self._is_closed:
                self._protocol.send_binary(data)
                self._flush()

    def send_ping(self, payload: bytes) -> None:
        """Send a ping, which the peer answers after it has read all earlier frames.

        `iter_messages` then calls `on_pong` with `payload`, so this serves as an acknowledgement.
        """
        with self._lock:
            if not self._is_closed:
                self._protocol.send_ping(payload)
                self._flush()

    def iter_messages(self, on_tick: Callable[[], None] = lambda: None) -> Iterator[bytes]:
        """Yield messages until `close` is called. Raise `OSError` if the connection ends in any other way.

        `on_tick` is called at least every `TICK_SECONDS`, and may raise to abort the wait.
        """
        message = bytearray()
        last_received_at = time.monotonic()
        is_ping_pending = False
        while True:
            for frame in self._protocol.events_received():
                if self._is_closed and not self._error:
                    return
                if isinstance(frame, Frame) and frame.opcode in DATA_OPCODES:
                    message += frame.data
                    if frame.fin:
                        yield bytes(message)
                        message.clear()
                elif isinstance(frame, Frame) and frame.opcode is Opcode.PONG and frame.data:
                    self.on_pong(bytes(frame.data))
            if self._error:
                raise self._error
            if self._is_closed:
                return
            on_tick()
            self._poll_socket(TICK_SECONDS)
            with self._lock:
                if self._is_closed:
                    continue
                idle_seconds = time.monotonic() - last_received_at
                if self._read_frames():
                    last_received_at = time.monotonic()
                    is_ping_pending = False
                elif is_ping_pending and idle_seconds > 2 * PING_INTERVAL_SECONDS:
                    self._close_socket(TimeoutError("the server stopped answering pings"))
                elif not is_ping_pending and idle_seconds > PING_INTERVAL_SECONDS:
                    self._protocol.send_ping(b"")
                    is_ping_pending = True
                self._flush()

    def close(self) -> None:
        """Send a Close frame if that does not block, and close the socket."""
        with self._lock:
            if not self._is_closed:
                self._protocol.send_close(CloseCode.NORMAL_CLOSURE)
                self._flush()
                self._close_socket(None)
            self._error = None

    def _perform_handshake(self, sock: socket.socket, headers: Mapping[str, str]) -> None:
        request = self._protocol.connect()
        request.headers.update(headers)
        self._protocol.send_request(request)
        sock.sendall(b"".join(self._protocol.data_to_send()))
        deadline = time.monotonic() + HANDSHAKE_TIMEOUT_SECONDS
        while self._protocol.state is State.CONNECTING and not self._protocol.handshake_exc:
            sock.settimeout(max(deadline - time.monotonic(), 0.001))
            self._feed_protocol(sock.recv(READ_SIZE_BYTES))
            if time.monotonic() > deadline:
                raise TimeoutError("the handshake did not end in time")
        error = self._protocol.handshake_exc
        if isinstance(error, InvalidStatus):
            response = error.response
            retry_after = next(iter(response.headers.get_all("Retry-After")), "")
            raise HandshakeRejectedError(response.status_code, bytes(response.body), retry_after)
        if error:
            raise ConnectionError(f"the handshake failed: {error}")

    def _read_frames(self) -> bool:
        """Feed readable data to the protocol. Return whether data arrived or the connection ended."""
        data = None
        for data in self._iter_received():
            self._feed_protocol(data)
            self._handle_close()
        return data is not None or self._is_closed

    def _feed_protocol(self, data: bytes) -> None:
        if data:
            self._protocol.receive_data(data)
        else:
            self._protocol.receive_eof()

    def _handle_close(self) -> None:
        """Close the socket if the peer sent a Close frame or invalid data."""
        close_frame = self._protocol.close_rcvd
        error = self._protocol.parser_exc
        if close_frame or error:
            self._flush()
            self._close_socket(ConnectionError(f"closed with {close_frame}" if close_frame else str(error)))

    def _flush(self) -> None:
        if self._is_closed:
            return
        self._write_buffered(b"".join(self._protocol.data_to_send()))
        if len(self._write_buffer) > MAX_WRITE_BUFFER_BYTES:
            self._close_socket(TimeoutError("the server stopped reading"))
