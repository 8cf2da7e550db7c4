import random

import pytest

from media.rtp.packet import parse_rtp_packet

# The header after its first byte: marker, PCMA, sequence 258, timestamp 772 and SSRC 5.
HEADER_TAIL = bytes.fromhex("88 0102 00000304 00000005")


@pytest.mark.parametrize(
    "data",
    [
        b"\x80" + HEADER_TAIL + b"audio",
        b"\x82" + HEADER_TAIL + b"src1src2audio",
        b"\x90" + HEADER_TAIL + b"\xbe\xde\x00\x01ext1audio",
        b"\xa0" + HEADER_TAIL + b"audio\x00\x00\x03",
        b"\xb1" + HEADER_TAIL + b"src1\xbe\xde\x00\x00audio\x01",
    ],
)
def test_csrcs_extensions_and_padding_are_stripped(data):
    assert parse_rtp_packet(data) == (8, 258, 772, 5, b"audio")


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"\x80\x00",
        b"\x00" + HEADER_TAIL + b"stun",
        b"\x8f" + HEADER_TAIL,
        b"\x90" + HEADER_TAIL,
        b"\xa0" + HEADER_TAIL + b"\x09",
    ],
)
def test_invalid_packets_parse_as_none(data):
    assert parse_rtp_packet(data) is None


def test_any_bytes_are_none_or_hold_their_payload():
    rng = random.Random(0)
    for _ in range(5000):
        data = rng.randbytes(rng.randrange(80))
        assert (packet := parse_rtp_packet(data)) is None or packet[4] in data[12:]
