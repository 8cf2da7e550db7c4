"""Framing of SIP messages and CRLF keep-alives on TCP and TLS (RFC 3261 18.3 and RFC 5626 4.4.1)."""

import re
from collections.abc import Iterator

from media.sip.exceptions import SipMessageTooLargeError
from media.sip.message import MAX_MESSAGE_BYTES

PING = b"\r\n\r\n"
PONG = b"\r\n"
_CONTENT_LENGTH = re.compile(rb"\r\n(?:content-length|l)[ \t]*:\s*(\d+)", re.IGNORECASE)


class SipStreamFramer:
    def __init__(self) -> None:
        self._buffer = b""
        self._message_bytes = 0  # Size of the next message, or 0 until its headers are complete.

    def receive_data(self, data: bytes) -> Iterator[bytes]:
        """Buffer `data`, and yield each complete message and each `PING`.

        Raise SipMessageTooLargeError if a message exceeds `MAX_MESSAGE_BYTES`.
        """
        self._buffer += data
        while size := self._get_next_message_size():
            message = self._buffer[:size]
            self._buffer = self._buffer[size:]
            self._message_bytes = 0
            yield message

    def _get_next_message_size(self) -> int:
        """Return the size of the message at the start of the buffer, or 0 if it is incomplete."""
        if self._buffer.startswith(PING):
            return len(PING)
        if not PING.startswith(self._buffer):
            self._buffer = self._buffer.lstrip(b"\r\n")
        if not self._message_bytes and (head_end := self._buffer.find(PING)) > 0:
            content_length = _CONTENT_LENGTH.search(self._buffer, 0, head_end)
            body_bytes = int(content_length[1][:10]) if content_length else 0
            self._message_bytes = head_end + len(PING) + body_bytes
        size = self._message_bytes or len(self._buffer)
        if size > MAX_MESSAGE_BYTES:
            raise SipMessageTooLargeError(f"SIP message has {size} bytes; the limit is {MAX_MESSAGE_BYTES}")
        return self._message_bytes if len(self._buffer) >= self._message_bytes else 0
