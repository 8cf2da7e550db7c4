"""AWS event stream framing. botocore decodes it, but has no encoder.

A frame holds its total length, the length of its headers, a CRC32 of those two, the headers, the payload,
and a CRC32 of everything before.
"""

import struct
from collections.abc import Iterator, Mapping
from typing import NamedTuple
from zlib import crc32

from botocore.eventstream import EventStreamBuffer, ParserError

_PRELUDE_BYTES = 12
_CHECKSUM_BYTES = 4
_STRING_HEADER_TYPE = 7


class EventStreamMessage(NamedTuple):
    headers: dict[str, str]  # Only the headers of type string.
    payload: bytes


def pack_headers(headers: Mapping[str, str]) -> bytes:
    """Encode `headers` for `encode_message`. A stream does this once, not for each audio frame."""
    packed = b""
    for name, value in headers.items():
        name_bytes = name.encode()
        value_bytes = value.encode()
        packed += bytes([len(name_bytes)]) + name_bytes
        packed += struct.pack(">BH", _STRING_HEADER_TYPE, len(value_bytes)) + value_bytes
    return packed


def encode_message(packed_headers: bytes, payload: bytes) -> bytes:
    frame_size = _PRELUDE_BYTES + len(packed_headers) + len(payload) + _CHECKSUM_BYTES
    prelude = _append_checksum(struct.pack(">II", frame_size, len(packed_headers)))
    return _append_checksum(prelude + packed_headers + payload)


def decode_messages(data: bytes) -> Iterator[EventStreamMessage]:
    """Yield the frames in `data`, one WebSocket message. Raise `ValueError` for an invalid frame."""
    offset = 0
    while offset < len(data):
        # botocore gets one frame at a time, because it copies the rest of its buffer after each.
        frame_size = int.from_bytes(data[offset : offset + 4])
        if frame_size < _PRELUDE_BYTES + _CHECKSUM_BYTES and len(data) - offset >= _PRELUDE_BYTES:
            raise ValueError("a frame's lengths are damaged")
        yield _decode_frame(data[offset : offset + frame_size])
        offset += frame_size


def _decode_frame(frame: bytes) -> EventStreamMessage:
    buffer = EventStreamBuffer()
    buffer.add_data(frame)
    try:
        message = next(buffer, None)
    except ParserError, KeyError, struct.error:  # The last two come from malformed headers.
        raise ValueError("a frame is damaged") from None
    if message is None:
        raise ValueError("a frame is cut short")
    if message.prelude.payload_length < 0:
        raise ValueError("a frame's lengths are damaged")
    headers = {name: value for name, value in message.headers.items() if isinstance(value, str)}
    return EventStreamMessage(headers, message.payload)


def _append_checksum(data: bytes) -> bytes:
    return data + crc32(data).to_bytes(_CHECKSUM_BYTES)
