"""AWS's event stream encoding."""

import struct
from contextlib import suppress
from zlib import crc32

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hub.providers.aws.event_stream import decode_messages, encode_message, pack_headers
from tests.doubles.aws import decode_event

HEADERS = st.dictionaries(st.text(min_size=1, max_size=20), st.text(max_size=40), max_size=4)
FRAMES = st.tuples(HEADERS, st.binary(max_size=100))


@given(st.lists(FRAMES, max_size=3))
def test_encoded_frames_round_trip(frames):
    encoded_frames = [encode_message(pack_headers(headers), payload) for headers, payload in frames]
    assert (
        list(map(decode_event, encoded_frames)) == list(decode_messages(b"".join(encoded_frames))) == frames
    )


@given(FRAMES, st.integers(min_value=0), st.integers(1, 255))
def test_corrupt_or_truncated_frame_is_rejected(frame, position, xor_mask):
    data = encode_message(pack_headers(frame[0]), frame[1])
    index = position % len(data)
    for invalid_data in (
        data[:index] + bytes([data[index] ^ xor_mask]) + data[index + 1 :],
        data[: index or 1],
    ):
        with pytest.raises(ValueError, match="frame"):
            list(decode_messages(invalid_data))


@given(st.binary(max_size=40))
def test_arbitrary_headers_are_decoded_or_rejected(headers):
    with suppress(ValueError):
        assert [message.payload for message in decode_messages(encode_message(headers, b"payload"))] == [
            b"payload"
        ]


def test_non_string_headers_are_skipped():
    values = {
        0: b"",
        1: b"",
        2: b"1",
        3: b"12",
        4: b"1234",
        5: b"8" * 8,
        6: b"\0\1x",
        8: b"8" * 8,
        9: b"u" * 16,
    }
    other_headers = b"".join(
        b"\1%d%c%s" % (header_type, header_type, value) for header_type, value in values.items()
    )
    data = encode_message(other_headers + pack_headers({"a": "b"}), b"")
    assert len(decode_event(data)[0]) == 10
    assert list(decode_messages(data)) == [({"a": "b"}, b"")]


def test_zero_length_frame_does_not_loop():
    with pytest.raises(ValueError, match="lengths"):
        list(decode_messages(struct.pack(">III", 0, 0, crc32(bytes(8)))))
