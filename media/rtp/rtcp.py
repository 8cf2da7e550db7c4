"""RTCP packet parsing and serialization (RFC 3550 6)."""

from struct import Struct
from typing import NamedTuple

from media.rtp.packet import VERSION_2

# Packet types.
SENDER_REPORT = 200
RECEIVER_REPORT = 201
SOURCE_DESCRIPTION = 202
BYE = 203

CNAME = 1  # SDES item type.

_HEADER = Struct("!BBHI")
_SENDER_INFO = Struct("!QIII")
_REPORT_BLOCK = Struct("!IB3sIIII")


class RtcpSenderInfo(NamedTuple):
    ntp_timestamp: int
    rtp_timestamp: int
    packet_count: int
    octet_count: int


class RtcpReportBlock(NamedTuple):
    """Reception statistics for the source `ssrc` (6.4.1)."""

    ssrc: int
    fraction_lost: int  # In 1/256, since the previous report.
    packets_lost: int
    highest_sequence: int
    jitter: int
    lsr: int  # Last sender report: the middle 32 bits of its NTP timestamp.
    dlsr: int  # Delay since that report arrived, in 1/65536 s.


class RtcpReport(NamedTuple):
    ssrc: int
    sender_info: RtcpSenderInfo | None
    blocks: list[RtcpReportBlock]


def is_rtcp(data: bytes) -> bool:
    """Return whether `data`, from a port that multiplexes RTP and RTCP, is RTCP (RFC 5761 4)."""
    return len(data) > 1 and 192 <= data[1] <= 223


def parse_rtcp_packet(data: bytes) -> list[RtcpReport]:
    """Return the sender and receiver reports in a compound packet, or [] if it is malformed."""
    reports = []
    while len(data) >= _HEADER.size:
        flags, packet_type, length_words, ssrc = _HEADER.unpack_from(data)
        size = 4 + 4 * length_words
        if flags >> 6 != 2 or size > len(data):
            return []
        if packet_type in (SENDER_REPORT, RECEIVER_REPORT):
            start = _HEADER.size
            if packet_type == SENDER_REPORT:
                start += _SENDER_INFO.size
            end = start + _REPORT_BLOCK.size * (flags & 0x1F)
            if end > size:
                return []
            sender_info = None
            if packet_type == SENDER_REPORT:
                sender_info = RtcpSenderInfo(*_SENDER_INFO.unpack_from(data, _HEADER.size))
            blocks = [
                RtcpReportBlock(source_ssrc, fraction_lost, int.from_bytes(packets_lost, signed=True), *rest)
                for source_ssrc, fraction_lost, packets_lost, *rest in _REPORT_BLOCK.iter_unpack(
                    data[start:end]
                )
            ]
            reports.append(RtcpReport(ssrc, sender_info, blocks))
        data = data[size:]
    return reports


def serialize_rtcp_packet(report: RtcpReport, cname: bytes, *, include_bye: bool) -> bytes:
    """Serialize a compound packet: `report`, an SDES with `cname`, and optionally a BYE."""
    ssrc, sender_info, blocks = report
    body = _SENDER_INFO.pack(*sender_info) if sender_info else b""
    for source_ssrc, fraction_lost, packets_lost, *rest in blocks:
        body += _REPORT_BLOCK.pack(source_ssrc, fraction_lost, packets_lost.to_bytes(3, signed=True), *rest)
    sdes_item = bytes([CNAME, len(cname)]) + cname
    packet = _serialize_packet(SENDER_REPORT if sender_info else RECEIVER_REPORT, len(blocks), ssrc, body)
    packet += _serialize_packet(SOURCE_DESCRIPTION, 1, ssrc, sdes_item + bytes(4 - len(sdes_item) % 4))
    if include_bye:
        packet += _serialize_packet(BYE, 1, ssrc, b"")
    return packet


def _serialize_packet(packet_type: int, count: int, ssrc: int, body: bytes) -> bytes:
    return _HEADER.pack(VERSION_2 | count, packet_type, 1 + len(body) // 4, ssrc) + body
