"""The UAS side of an INVITE session: an inbound call, up to its final response."""

from hub.core.settings import Address
from media.sip import events
from media.sip.dialog import SipDialog
from media.sip.exceptions import SdpNegotiationError
from media.sip.flow import Flow
from media.sip.invite_session import (
    CAPABILITY_HEADERS,
    SipInviteSession,
    SipSessionState,
    SipUserAgentContext,
    build_unsupported_header,
)
from media.sip.message import SipHeaders
from media.sip.sdp import extract_sdp
from media.sip.session_timer import MIN_SE_HEADER, validate_session_interval
from media.sip.transactions import SipServerTransaction


class SipUasSession(SipInviteSession):
    def __init__(self, context: SipUserAgentContext, invite: SipServerTransaction, source: Flow) -> None:
        super().__init__(context, SipDialog.from_invite(invite), source)
        self.request = invite.request
        self.response_headers: dict[str, str] = {}  # Added by the application to the 180 and the 200.
        self._invite = invite
        self._emit_event(events.InviteReceived())

    @property
    def is_new(self) -> bool:
        """Whether no response to the INVITE has been sent yet."""
        return not self._invite.status

    def process_offer(self) -> None:
        """Validate the INVITE and apply its SDP offer. Raise SdpNegotiationError if it is unacceptable.

        If the INVITE has no offer, `answer` puts ours in the 200 (late offer).
        """
        if build_unsupported_header(self.request):
            raise SdpNegotiationError(
                "The phone system requires a SIP extension, such as 100rel. Turn that off.", 420
            )
        validate_session_interval(self.request)
        if offer := extract_sdp(self.request):
            self.sdp.receive_description(offer)

    def send_trying(self) -> None:
        self._invite.send_response(100)

    def send_ringing(self) -> None:
        if self.state is SipSessionState.EARLY:
            self._invite.send_response(180, {**self.dialog.contact_header, **self.response_headers})

    def answer(self, rtp_port: int) -> None:
        """Send the 200, with SDP for `rtp_port`. Does nothing if the session is answered or has ended."""
        if self.state is SipSessionState.EARLY:
            self.state = SipSessionState.ANSWERED
            self.sdp.local_address = Address(self.peer.local.host, rtp_port)
            has_offer = self.sdp.media is not None
            self._accept_invite(self._invite, has_offer=has_offer, headers=self.response_headers)

    def reject(self, status: int, headers: SipHeaders | None = None, *, stateless: bool = False) -> None:
        """Send the final failure `status`. Does nothing if the session is answered or has ended."""
        if self.state is SipSessionState.EARLY:
            default_headers = {
                415: CAPABILITY_HEADERS,
                420: build_unsupported_header(self.request),
                422: MIN_SE_HEADER,
            }
            self._invite.send_response(status, headers or default_headers.get(status), stateless=stateless)
            self._unregister()

    def hang_up(self) -> None:
        self.reject(503)  # Before the answer, 503 makes the PBX fail over to its next route.
        super().hang_up()

    def receive_cancel(self) -> None:
        if self.state is SipSessionState.EARLY:
            self._emit_event(events.SessionTerminated())
            self.reject(487)

    def _receive_bye(self) -> None:
        self.receive_cancel()  # A BYE in an early dialog also terminates the INVITE (RFC 3261 15.1.2).
        super()._receive_bye()
