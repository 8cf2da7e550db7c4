"""RTP packet parsing (RFC 3550 5)."""

from struct import Struct

RTP_HEADER = Struct("!BBHII")
VERSION_2 = 0x80
MARKER_BIT = 0x80

# Payload type, sequence number, timestamp, SSRC and payload. A plain tuple, because one is built per frame.
type RtpPacket = tuple[int, int, int, int, bytes]


def parse_rtp_packet(data: bytes) -> RtpPacket | None:
    """Parse `data`, dropping CSRCs, any header extension and padding. Return None if it is invalid."""
    if len(data) < RTP_HEADER.size:
        return None
    flags, marker_and_type, sequence, timestamp, ssrc = RTP_HEADER.unpack_from(data)
    if flags == VERSION_2:
        return marker_and_type & 0x7F, sequence, timestamp, ssrc, data[12:]
    if flags >> 6 != 2:
        return None
    start = RTP_HEADER.size + 4 * (flags & 0x0F)  # Skip the CSRC list.
    if flags & 0x10:  # Skip the header extension.
        start += 4 + 4 * int.from_bytes(data[start + 2 : start + 4])
    end = len(data) - (data[-1] if flags & 0x20 else 0)  # Strip the padding.
    return (marker_and_type & 0x7F, sequence, timestamp, ssrc, data[start:end]) if start <= end else None
