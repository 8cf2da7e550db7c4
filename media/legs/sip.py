"""A SIP leg, inbound or outbound: one INVITE session and its RTP stream."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from gevent.event import AsyncResult

from hub.cdr.events import CallEvent, DisconnectedBy
from media.legs.base import UNEXPECTED_ERROR_MESSAGE, Party, TransferError, TransferRequest
from media.legs.rtcp_session import (
    MAX_PACKET_BYTES,
    MEDIA_TIMEOUT_MESSAGE,
    PROBE_FAILED_MESSAGE,
    RtcpSession,
    apply_negotiated_media,
)
from media.rtp.dtmf import DTMF_DIGITS
from media.rtp.media_timeout import RtpLiveness, RtpTimeoutMonitor
from media.rtp.mos import build_quality_event
from media.rtp.rtcp import is_rtcp
from media.rtp.rtcp_reports import RtcpReporter
from media.rtp.stream import RtpStream
from media.runtime.media_clock import MediaClock
from media.sip import events
from media.sip.caller_id import sanitize_number
from media.sip.flow import Flow
from media.sip.invite_session import SipInviteSession
from media.sip.sdp import SdpRemoteMedia
from media.sip.trace import SipDirection, build_trace_event
from media.sip.uas import SipUasSession
from media.transports.udp_ports import RtpSocketPair

CHECK_INTERVAL_TICKS = 50
MAX_TRACED_MESSAGES = 300


class _MediaState(NamedTuple):
    party: Party
    stream: RtpStream
    timeout_monitor: RtpTimeoutMonitor
    rtcp_reporter: RtcpReporter


class SipLeg:
    def __init__(
        self,
        session: SipInviteSession,
        sockets: RtpSocketPair,
        clock: MediaClock,
        caller: str,
        callee: str,
        on_close: Callable[[SipLeg], None],
    ) -> None:
        self.caller = caller
        self.callee = callee
        self.on_answer: Callable[[], None] = lambda: None
        self.session = session
        self.sockets = sockets
        self.socket = sockets.rtp
        self.rtcp_session = RtcpSession(sockets, clock, self.handle_error)
        self._clock = clock
        self._on_close = on_close
        self.party: Party | None = None
        self._pending_events: list[CallEvent] = []  # Logged before a party was attached.
        self._traced_count = 0
        self._media: _MediaState | None = None  # Set from media negotiation until the hangup.
        # Set during a transfer. It resolves to an error message, or to None on success.
        self._transfer_result: AsyncResult[str | None] | None = None
        self._was_receiving_rtp = False
        self._is_closed = False
        self._hangup_cause: tuple[DisconnectedBy, str] | None = None

    def __str__(self) -> str:
        return f"the call from {self.caller} to {self.callee}"

    # Called by the party.

    def attach_party(self, party: Party) -> None:
        self.party = party
        while self._pending_events:
            party.log_event(self._pending_events.pop(0))
        if isinstance(self.session, SipUasSession):
            self.session.send_ringing()
        if self._media:
            self._media = self._media._replace(party=party)
            self._media.stream.set_callbacks(party.receive_frame, party.receive_dtmf)
            party.set_hold(self._media.stream.is_on_hold)
        if self._hangup_cause:
            party.handle_hangup(*self._hangup_cause)

    def answer(self) -> None:
        if not self._is_closed and isinstance(self.session, SipUasSession):
            self.session.answer(self.socket.getsockname()[1])

    def send_frame(self, frame: bytes) -> None:
        if self._media and (packet := self._media.stream.build_audio_packet(frame)):
            try:  # noqa: SIM105, because `suppress` is too slow for the per-frame path.
                self.socket.sendto(packet, self._media.stream.latch.destination)
            except OSError:
                pass  # One packet is lost. The RTP timeout detects a dead peer.

    def send_dtmf(self, digit: str) -> None:
        media = self.session.sdp.media
        if not (self._media and media and len(digit) == 1 and digit in DTMF_DIGITS):
            return
        if media.dtmf_payload_type is None:
            self.session.send_dtmf(digit)
        else:
            self._media.stream.queue_dtmf(digit)

    def transfer(self, number: str) -> None:
        if not self._media:
            raise TransferError("The call is not connected.")
        self._was_receiving_rtp = self._media.timeout_monitor.is_audio_continuous
        transfer_result: AsyncResult[str | None] = AsyncResult()
        self._transfer_result = transfer_result
        self.session.send_refer(number)
        try:
            if error_message := transfer_result.get():
                raise TransferError(error_message, "pbx_transfer")
        finally:
            self._transfer_result = None

    def hang_up(self, status: int = 503) -> None:
        if not self._is_closed:
            self._is_closed = True
            media_state = self._media
            self._media = None
            self.rtcp_session.send_report(bye=True)
            self._on_close(self)
            if isinstance(self.session, SipUasSession):
                self.session.reject(status)
            self.session.hang_up()
            self._complete_transfer("The call ended before the transfer did.")
            if media_state:
                self._log_quality(media_state)

    # Called by the media clock.

    def tick(self, up_to_date: bool) -> None:
        if not self._media:
            return
        party, stream, timeout_monitor, _ = self._media
        if stream.dtmf_queue and (packet := stream.build_dtmf_packet()):
            with suppress(OSError):
                self.socket.sendto(packet, stream.latch.destination)
        if frame := party.get_next_frame():
            self.send_frame(frame)
        if self._media:
            stream.tick(up_to_date)
            if not stream.ticks % CHECK_INTERVAL_TICKS:
                self.rtcp_session.send_report()
                self._handle_media_timeout(timeout_monitor.check_liveness())

    def read_socket(self) -> None:
        try:
            data, source = self.socket.recvfrom(MAX_PACKET_BYTES)
        except OSError:
            return
        if media_state := self._media:
            receiver = (
                media_state.rtcp_reporter
                if media_state.rtcp_reporter.is_muxed and is_rtcp(data)
                else media_state.stream
            )
            receiver.receive_data(data, source[:2], self._clock.now)

    def handle_error(self) -> None:
        self._disconnect("system", UNEXPECTED_ERROR_MESSAGE)

    # Called for the remote end's SIP messages.

    def trace_message(self, direction: SipDirection, data: bytes, flow: Flow) -> None:
        self._traced_count += 1
        if self._traced_count > MAX_TRACED_MESSAGES:
            return
        event = build_trace_event(direction, data, flow)
        if self.party:
            self.party.log_event(event)
        else:
            self._pending_events.append(event)

    def handle_session_event(self, event: events.SipEvent) -> None:
        match event:
            case events.MediaNegotiated(media):
                self._apply_media(media)
            case events.DtmfInfoReceived(digit) if self._media:
                self._media.party.receive_dtmf(digit)
            case events.ReferReceived(number, replaces) if self.party:
                self.party.handle_refer(
                    TransferRequest(
                        sanitize_number(number), replaces, partial(self.session.respond_to_refer, event)
                    )
                )
            case events.ReferSucceeded() if self._transfer_result is not None:
                self._complete_transfer(None)
                self.hang_up()
            case events.ReferSucceeded():
                self._disconnect("transfer", "The phone system completed the transfer late.")
            case events.ReferFailed(reason, caller_may_be_gone):
                if caller_may_be_gone and self._was_receiving_rtp and self._media:
                    self._media.timeout_monitor.suspect_abandonment()
                self._complete_transfer(reason)
            case events.ProbeFailed() if self._media and self._media.timeout_monitor.is_idle_since_probe:
                self._disconnect("system", PROBE_FAILED_MESSAGE)
            case events.SessionTerminated(error_message):
                self._disconnect("system" if error_message else "caller", error_message)

    def _apply_media(self, media: SdpRemoteMedia) -> None:
        assert self.party, "attach_party() must be called before media is negotiated"
        if not self._media:
            stream = RtpStream(
                self.session.peer.remote.host, self.party.receive_frame, self.party.receive_dtmf
            )
            self._media = _MediaState(
                self.party, stream, RtpTimeoutMonitor(stream), self.rtcp_session.start_reports(stream)
            )
            self.on_answer()
        party, stream, timeout_monitor, rtcp_reporter = self._media
        is_on_hold = not media.is_receiving
        was_on_hold = stream.is_on_hold
        apply_negotiated_media(stream, rtcp_reporter, media, self.session.peer, is_on_hold=is_on_hold)
        timeout_monitor.expect_audio(media.is_sending and not is_on_hold)
        if is_on_hold != was_on_hold:
            party.set_hold(is_on_hold)

    def _log_quality(self, media_state: _MediaState) -> None:
        assert self.session.sdp.media
        number = self.caller if isinstance(self.session, SipUasSession) else self.callee
        media_state.party.log_event(
            build_quality_event(
                number, self.session.sdp.media.codec, media_state.stream, media_state.rtcp_reporter
            )
        )

    def _handle_media_timeout(self, liveness: RtpLiveness) -> None:
        if liveness is RtpLiveness.PROBE:
            self.session.send_probe()
        elif liveness is RtpLiveness.DEAD:
            self._disconnect("system", MEDIA_TIMEOUT_MESSAGE)
        elif liveness is RtpLiveness.ABANDONED:
            self._disconnect(
                "system", "The phone system did not give the caller back after the failed transfer."
            )

    def _complete_transfer(self, error_message: str | None) -> None:
        transfer_result = self._transfer_result
        # Clear it now, because more SIP events may arrive before the waiting greenlet runs.
        self._transfer_result = None
        if transfer_result is not None:
            transfer_result.set(error_message)

    def _disconnect(self, disconnected_by: DisconnectedBy, reason: str) -> None:
        if not self._is_closed:
            self._hangup_cause = disconnected_by, reason
            self.hang_up()
            if self.party:
                self.party.handle_hangup(disconnected_by, reason)
