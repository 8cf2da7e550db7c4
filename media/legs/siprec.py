"""A SIPREC leg, with an RTP port for each recorded stream. It sends RTCP, but never RTP."""

from collections.abc import Callable
from functools import partial

from media.legs.passive import PassiveLeg
from media.legs.rtcp_session import (
    MAX_PACKET_BYTES,
    MEDIA_TIMEOUT_MESSAGE,
    PROBE_FAILED_MESSAGE,
    RtcpSession,
    apply_negotiated_media,
)
from media.legs.sip import CHECK_INTERVAL_TICKS, MAX_TRACED_MESSAGES
from media.rtp.media_timeout import RtpLiveness, RtpTimeoutMonitor
from media.rtp.mos import build_quality_event
from media.rtp.rtcp import is_rtcp
from media.rtp.stream import RtpStream
from media.runtime.media_clock import MediaClock
from media.sip import events
from media.sip.exceptions import SdpNegotiationError
from media.sip.flow import Flow
from media.sip.sdp import SdpRemoteMedia
from media.sip.siprec_session import SiprecSession
from media.sip.trace import SipDirection, build_trace_event
from media.transports.udp_ports import RtpPortPool, RtpSocketPair


class SiprecReceiver:
    """Receives the RTP and RTCP of one recorded stream."""

    def __init__(
        self,
        sockets: RtpSocketPair,
        clock: MediaClock,
        peer: Flow,
        on_frame: Callable[[bytes], None],
        on_error: Callable[[], None],
    ) -> None:
        self.sockets = sockets
        self.handle_error = on_error
        self._clock = clock
        self._peer = peer
        self.codec = ""
        self.number = ""  # The number of the party that sends this stream.
        # DTMF is discarded, because it may be a payment card number.
        self.stream = RtpStream(peer.remote.host, on_frame, lambda digit: None)
        self.timeout_monitor = RtpTimeoutMonitor(self.stream)
        self.rtcp_session = RtcpSession(sockets, clock, on_error)
        self.rtcp_reporter = self.rtcp_session.start_reports(self.stream)

    def apply_media(self, media: SdpRemoteMedia) -> None:
        self.codec = media.codec
        apply_negotiated_media(
            self.stream, self.rtcp_reporter, media, self._peer, is_on_hold=not media.is_sending
        )

    def read_socket(self) -> None:
        try:
            data, source = self.sockets.rtp.recvfrom(MAX_PACKET_BYTES)
        except OSError:
            return
        receiver = self.rtcp_reporter if self.rtcp_reporter.is_muxed and is_rtcp(data) else self.stream
        receiver.receive_data(data, source[:2], self._clock.now)


class SiprecLeg(PassiveLeg):
    def __init__(
        self,
        session: SiprecSession,
        port_pool: RtpPortPool,
        clock: MediaClock,
        on_close: Callable[[SiprecLeg], None],
    ) -> None:
        super().__init__()
        self.session = session
        self.receivers: dict[int, SiprecReceiver] = {}  # Keyed by SDP media line index.
        self.on_frame: Callable[[int, bytes], None] = lambda index, frame: None
        # Called when the streams or the metadata change, with any metadata error.
        self.on_change: Callable[[str], None] = lambda error_message: None
        self._port_pool = port_pool
        self._clock = clock
        self._on_close = on_close
        self._traced_count = 0
        self._tick_count = 0
        session.sdp.allocate_port = self._allocate_port

    def answer(self) -> None:
        self.session.answer(0)  # The port is unused, because each stream has its own.

    def hang_up(self, status: int = 503) -> None:
        if self.is_closed:
            return
        self.is_closed = True
        self._on_close(self)
        self.session.reject(status)
        self.session.hang_up()
        for receiver in self.receivers.values():
            receiver.rtcp_session.send_report(bye=True)
            for sock in receiver.sockets:
                self._clock.remove_reader(sock)
            self._port_pool.release_sockets(receiver.sockets)
            if self.party and receiver.codec:
                self.party.log_event(
                    build_quality_event(
                        receiver.number, receiver.codec, receiver.stream, receiver.rtcp_reporter
                    )
                )

    def tick(self, up_to_date: bool) -> None:
        if self.is_closed or not self.party:
            return
        self.party.get_next_frame()
        self._tick_count += 1
        for receiver in self.receivers.values():
            receiver.stream.tick(up_to_date)
        if self._tick_count % CHECK_INTERVAL_TICKS == 0 and not self.is_closed:
            self._check_media_timeout()

    def trace_message(self, direction: SipDirection, data: bytes, flow: Flow) -> None:
        self._traced_count += 1
        if self.party and self._traced_count <= MAX_TRACED_MESSAGES:
            self.party.log_event(build_trace_event(direction, data, flow))

    def handle_session_event(self, event: events.SipEvent) -> None:
        match event:
            case events.MediaNegotiated():
                self.apply_media()
                self.on_change("")
            case events.MetadataUpdated(error_message):
                self.on_change(error_message)
            case events.ReferReceived():
                self.session.respond_to_refer(event, 603)
            case events.ProbeFailed() if self._timeout_monitor.is_idle_since_probe:
                self.disconnect("system", PROBE_FAILED_MESSAGE)
            case events.SessionTerminated(error_message):
                self.disconnect("system" if error_message else "caller", error_message)

    def apply_media(self) -> None:
        for index, receiver in self.receivers.items():
            if sdp_stream := self.session.sdp.streams.get(index):
                receiver.apply_media(sdp_stream.media)
            receiver.timeout_monitor.expect_audio(bool(sdp_stream and sdp_stream.media.is_sending))

    @property
    def _timeout_monitor(self) -> RtpTimeoutMonitor:
        """The monitor of the stream with the latest packet. One live stream shows that the call is up."""
        latest_receiver = min(
            self.receivers.values(),
            key=lambda receiver: receiver.stream.ticks - receiver.stream.last_packet_tick,
        )
        return latest_receiver.timeout_monitor

    def _check_media_timeout(self) -> None:
        for receiver in self.receivers.values():
            receiver.rtcp_session.send_report()
        liveness = self._timeout_monitor.check_liveness()
        if liveness is RtpLiveness.PROBE:
            self.session.send_probe()
        elif liveness is RtpLiveness.DEAD:
            self.disconnect("system", MEDIA_TIMEOUT_MESSAGE)

    def _allocate_port(self, index: int) -> int:
        if index not in self.receivers:
            try:
                sockets = self._port_pool.acquire_sockets()
            except OSError as error:
                raise SdpNegotiationError(
                    f"No port could be opened for the audio: {error.strerror}.", 503
                ) from None
            on_frame = partial(self._forward_frame, index)
            receiver = self.receivers[index] = SiprecReceiver(
                sockets, self._clock, self.session.peer, on_frame, self.handle_error
            )
            self._clock.add_reader(sockets.rtp, receiver)
            self._clock.add_reader(sockets.rtcp, receiver.rtcp_session)
        return int(self.receivers[index].sockets.rtp.getsockname()[1])

    def _forward_frame(self, index: int, frame: bytes) -> None:
        self.on_frame(index, frame)
