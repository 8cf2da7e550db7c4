"""A non-blocking socket with a write buffer, for many writers and one polling reader."""

import select
import socket
import ssl
import threading
from collections.abc import Iterator
from contextlib import suppress

READ_SIZE_BYTES = 65_536
_WOULD_BLOCK_ERRORS = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)


class BufferedSocket:
    """Base class of the WebSocket and gRPC clients.

    `_poll_socket` acquires `_lock` itself. The other methods require the caller to hold it.
    """

    def __init__(self, sock: socket.socket) -> None:
        self._socket = sock
        self._lock = threading.Lock()  # Never held while polling.
        self._write_buffer = bytearray()
        self._is_closed = False
        self._is_polling = False
        self._error: Exception | None = None
        sock.setblocking(False)

    def _poll_socket(self, timeout_seconds: float) -> None:
        """Wait until the socket is readable, or writable while data is buffered, or the timeout expires."""
        with self._lock:
            if self._is_closed:
                return
            poll = select.poll()
            poll.register(self._socket, select.POLLIN | (select.POLLOUT if self._write_buffer else 0))
            self._is_polling = True
        try:
            poll.poll(timeout_seconds * 1000)
        finally:
            with self._lock:
                self._is_polling = False
                if self._is_closed:
                    self._socket.close()

    def _iter_received(self) -> Iterator[bytes]:
        """Yield the data that is readable now. `b""` means EOF: the caller must close the socket."""
        received_bytes = 0
        # A TLS `recv` returns one record. On a busy node the reader is scheduled too rarely to keep up
        # with one record per wake-up.
        while received_bytes < READ_SIZE_BYTES and not self._is_closed:
            try:
                data = self._socket.recv(READ_SIZE_BYTES)
            except _WOULD_BLOCK_ERRORS:
                return
            except OSError as error:
                self._close_socket(error)
            else:
                received_bytes += len(data)
                yield data

    def _write_buffered(self, data: bytes) -> bool:
        """Buffer `data`, send as much as possible, and return whether any bytes were sent."""
        self._write_buffer += data
        buffered_bytes = len(self._write_buffer)
        try:
            while self._write_buffer and (sent := self._socket.send(self._write_buffer)):
                del self._write_buffer[:sent]
        except _WOULD_BLOCK_ERRORS:
            pass
        except OSError:
            # The peer disconnected. The reader reports that after the last messages, which may give a reason.
            self._write_buffer = bytearray()
            return False
        return len(self._write_buffer) < buffered_bytes

    def _close_socket(self, error: Exception | None) -> None:
        """Close the connection and record `error` for the reader. Idempotent."""
        if self._is_closed:
            return
        self._error = error
        self._is_closed = True
        self._write_buffer = bytearray()
        if self._is_polling:
            # `close` does not interrupt a `poll`. `shutdown` does, and the reader then closes the socket.
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)
        else:
            self._socket.close()
