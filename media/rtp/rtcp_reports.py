"""RTCP sender and receiver reports for one RTP stream."""

import random
import secrets
from dataclasses import dataclass

from media.rtp import rtcp
from media.rtp.latching import SocketAddress
from media.rtp.receiver_stats import CLOCK_RATE_HZ
from media.rtp.stream import RtpStream

REPORT_INTERVAL_SECONDS = 5
NTP_EPOCH_OFFSET_SECONDS = 2_208_988_800  # From 1900 to 1970.
MAX_TRACKED_REPORTS = 8
UINT32_MASK = 0xFFFFFFFF


@dataclass
class RunningMean:
    total: float = 0
    count: int = 0

    def add(self, value: float) -> None:
        self.total += value
        self.count += 1

    @property
    def value(self) -> float | None:
        return self.total / self.count if self.count else None


class RtcpReporter:
    """Builds our reports, and derives remote loss, jitter and round-trip time from the peer's."""

    def __init__(self, stream: RtpStream, now: float, unix_time: float) -> None:
        self.remote_loss = RunningMean()
        self.remote_jitter_seconds = RunningMean()
        self.round_trip_seconds = RunningMean()
        self.next_report_at = now + _get_random_interval() / 2
        self.is_muxed = False
        self._stream = stream
        self._ntp_offset = unix_time + NTP_EPOCH_OFFSET_SECONDS - now
        self._cname = secrets.token_urlsafe(12).encode()  # Random, as RFC 7022 recommends.
        self._signalled_port: int | None = None
        # The RTP source, and the RTCP source that was learned while it was latched.
        self._learned_addresses: tuple[SocketAddress | None, SocketAddress] | None = None
        self._sender_report_times: dict[int, float] = {}  # Send time of our recent reports, by LSR value.
        self._last_remote_report = -1, 0, 0.0  # SSRC, LSR value and arrival time of the peer's last one.
        # Counters at the time of our previous report.
        self._prior_packets_sent = 0
        self._prior_packets_received = 0
        self._prior_packets_lost = 0
        self._reported_ssrc = -1
        self._lost_before_ssrc = 0  # Loss under the peer's earlier SSRCs.

    def configure(self, signalled_port: int | None, *, muxed: bool) -> None:
        """Apply the peer's `a=rtcp` port and `a=rtcp-mux` attribute."""
        self._signalled_port = signalled_port
        self.is_muxed = muxed

    @property
    def destination(self) -> SocketAddress | None:
        """The address for our reports: always on the latched RTP host, and None until RTP has arrived."""
        latch = self._stream.latch
        if latch.source is None or self.is_muxed:
            return latch.source
        if self._learned_addresses and self._learned_addresses[0] == latch.source:
            return self._learned_addresses[1]
        host, port = latch.source
        if self._signalled_port and latch.source == latch.signalled_address:
            return host, self._signalled_port
        return (host, port + 1) if port < 0xFFFF else None

    def receive_data(self, data: bytes, source: SocketAddress, now: float) -> None:
        """Handle the RTCP packet `data`, unless `source` is not on the latched RTP host."""
        stream = self._stream
        expected = self.destination
        if not expected or source[0] != expected[0] or (self.is_muxed and source != expected):
            return
        for report in rtcp.parse_rtcp_packet(stream.srtp.unprotect_rtcp(data) if stream.srtp else data):
            local_blocks = [block for block in report.blocks if block.ssrc == stream.ssrc]
            if source != expected:  # Either a NAT mapped the port, or the packet is from another call.
                if not local_blocks and report.ssrc != stream.receiver_stats.ssrc:
                    continue
                self._learned_addresses = stream.latch.source, source
            if report.sender_info:
                self._last_remote_report = (
                    report.ssrc,
                    _get_middle_32_bits(report.sender_info.ntp_timestamp),
                    now,
                )
            if local_blocks:
                self._record_report_block(local_blocks[0], now)

    def build_report_packet(self, now: float, *, include_bye: bool = False) -> bytes:
        """Build the next compound packet, and schedule the following one in `next_report_at`."""
        stream = self._stream
        self.next_report_at = now + _get_random_interval()
        report = rtcp.RtcpReport(stream.ssrc, self._build_sender_info(now), self._build_report_blocks(now))
        packet = rtcp.serialize_rtcp_packet(report, self._cname, include_bye=include_bye)
        return stream.srtp.protect_rtcp(packet) if stream.srtp else packet

    def _record_report_block(self, block: rtcp.RtcpReportBlock, now: float) -> None:
        self.remote_loss.add(block.fraction_lost / 256)
        if block.jitter < CLOCK_RATE_HZ:  # A larger value comes from a timestamp jump.
            self.remote_jitter_seconds.add(block.jitter / CLOCK_RATE_HZ)
        if block.lsr in self._sender_report_times:
            round_trip_seconds = now - self._sender_report_times[block.lsr] - block.dlsr / 65536
            if round_trip_seconds > -0.02:  # Coarse clocks can make a short round trip slightly negative.
                self.round_trip_seconds.add(max(round_trip_seconds, 0))

    def _build_sender_info(self, now: float) -> rtcp.RtcpSenderInfo | None:
        stream = self._stream
        if stream.sent_packets in (0, self._prior_packets_sent):
            return None
        self._prior_packets_sent = stream.sent_packets
        ntp_timestamp = int((now + self._ntp_offset) * 2**32) % 2**64
        report_times = [*self._sender_report_times.items(), (_get_middle_32_bits(ntp_timestamp), now)]
        self._sender_report_times = dict(report_times[-MAX_TRACKED_REPORTS:])
        return rtcp.RtcpSenderInfo(
            ntp_timestamp,
            stream.timestamp & UINT32_MASK,
            self._prior_packets_sent & UINT32_MASK,
            stream.sent_bytes & UINT32_MASK,
        )

    def _build_report_blocks(self, now: float) -> list[rtcp.RtcpReportBlock]:
        stats = self._stream.receiver_stats
        interval_received = stats.packets_received - self._prior_packets_received
        interval_lost = max(stats.packets_lost - self._prior_packets_lost, 0)
        if not interval_received:
            return []
        if stats.ssrc != self._reported_ssrc:
            self._reported_ssrc = stats.ssrc
            self._lost_before_ssrc = self._prior_packets_lost
        self._prior_packets_received = stats.packets_received
        self._prior_packets_lost = stats.packets_lost
        sender_ssrc, lsr, received_at = self._last_remote_report
        is_same_source = sender_ssrc == stats.ssrc
        block = rtcp.RtcpReportBlock(
            ssrc=stats.ssrc,
            fraction_lost=256 * interval_lost // (interval_lost + interval_received),
            packets_lost=min(stats.packets_lost - self._lost_before_ssrc, 0x7FFFFF),
            highest_sequence=stats.highest_sequence & UINT32_MASK,
            jitter=int(stats.jitter),
            lsr=lsr if is_same_source else 0,
            dlsr=int((now - received_at) * 65536) & UINT32_MASK if is_same_source else 0,
        )
        return [block]


def _get_random_interval() -> float:
    return REPORT_INTERVAL_SECONDS * random.uniform(0.5, 1.5)  # Avoids synchronized reports (RFC 3550 6.2).


def _get_middle_32_bits(ntp_timestamp: int) -> int:
    return ntp_timestamp >> 16 & UINT32_MASK
