"""Code shared by SIP and SIPREC legs: applying negotiated media, and sending and receiving RTCP."""

import time
from collections.abc import Callable
from contextlib import suppress

from media.rtp.rtcp_reports import RtcpReporter
from media.rtp.stream import RtpStream
from media.runtime.media_clock import MediaClock
from media.sip.flow import Flow
from media.sip.sdp import SdpRemoteMedia
from media.transports.udp_ports import RtpSocketPair

MAX_PACKET_BYTES = 4096
PROBE_FAILED_MESSAGE = "The audio stopped, and the phone system no longer has the call."
MEDIA_TIMEOUT_MESSAGE = "No audio came from the phone system for too long."


def apply_negotiated_media(
    stream: RtpStream, rtcp_reporter: RtcpReporter, media: SdpRemoteMedia, peer: Flow, *, is_on_hold: bool
) -> None:
    """Configure `stream` and `rtcp_reporter` from the remote SDP `media`.

    If the SDP address is not plausible for `peer`, use the signalling address instead.
    """
    address = media.address
    if not peer.can_reach(address.host):
        address = address._replace(host=peer.remote.host)
    stream.configure(
        address, media.payload_type, media.dtmf_payload_type, alaw=media.is_alaw, held=is_on_hold
    )
    rtcp_reporter.configure(media.rtcp_port, muxed=media.rtcp_mux)
    if media.srtp_keys:
        stream.enable_srtp(media.srtp_keys)


class RtcpSession:
    """Sends and receives a stream's RTCP, on the port above RTP or multiplexed on it (RFC 5761)."""

    def __init__(self, sockets: RtpSocketPair, clock: MediaClock, on_error: Callable[[], None]) -> None:
        self.handle_error = on_error
        self.rtcp_reporter: RtcpReporter | None = None  # None until media is negotiated.
        self._sockets = sockets
        self._clock = clock

    def start_reports(self, stream: RtpStream) -> RtcpReporter:
        self.rtcp_reporter = RtcpReporter(stream, self._clock.now, time.time())
        return self.rtcp_reporter

    def read_socket(self) -> None:
        try:
            data, source = self._sockets.rtcp.recvfrom(MAX_PACKET_BYTES)
        except OSError:
            return
        if self.rtcp_reporter:
            self.rtcp_reporter.receive_data(data, source[:2], self._clock.now)

    def send_report(self, *, bye: bool = False) -> None:
        """Send a report if one is due. With `bye`, send it now and append an RTCP BYE."""
        rtcp_reporter = self.rtcp_reporter
        now = self._clock.now
        if (
            rtcp_reporter
            and (bye or now >= rtcp_reporter.next_report_at)
            and (destination := rtcp_reporter.destination)
        ):
            sock = self._sockets.rtp if rtcp_reporter.is_muxed else self._sockets.rtcp
            with suppress(OSError):
                sock.sendto(rtcp_reporter.build_report_packet(now, include_bye=bye), destination)
