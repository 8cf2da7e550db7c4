"""The UAC side of an INVITE session: an outbound call, up to its final response."""

from sipmessage import Request, Response

from hub.core.settings import Address
from media.sip import events
from media.sip.dialog import SipDialog
from media.sip.digest import DigestClient, DigestCredentials
from media.sip.flow import Flow
from media.sip.invite_session import SipInviteSession, SipSessionState, SipUserAgentContext
from media.sip.message import ALLOW_HEADER, SDP_CONTENT_TYPE_HEADER, SipHeaders, get_tag
from media.sip.transactions import SipClientTransaction


class SipUacSession(SipInviteSession):
    GLARE_BACKOFF_SECONDS = 2.1, 4.0  # The owner of the Call-ID waits longer (RFC 3261 14.1).

    def __init__(self, context: SipUserAgentContext, dialog: SipDialog, peer: Flow) -> None:
        super().__init__(context, dialog, peer)
        self.responses: list[Response] = []  # To the initial INVITE, up to the final one.
        self._early_dialog = dialog
        self._acks: dict[str, tuple[Request, Flow]] = {}  # By the To tag of each 2xx.
        self._is_cancel_pending = False

    def send_invite(
        self, rtp_port: int, headers: SipHeaders, credentials: DigestCredentials | None = None
    ) -> None:
        """Send the initial INVITE with an offer for `rtp_port`. `credentials` answer any challenge."""
        self.sdp.local_address = Address(self.peer.local.host, rtp_port)
        self._credentials = credentials
        self._headers = {**self.dialog.contact_header, **ALLOW_HEADER, **headers, **SDP_CONTENT_TYPE_HEADER}
        self._digest_client = DigestClient(credentials)
        self._start_invite_transaction()

    def hang_up(self) -> None:
        if self.state is SipSessionState.EARLY:
            self._is_cancel_pending = True
            self._send_pending_cancel()
        super().hang_up()

    def _start_invite_transaction(self) -> None:
        headers = {**self._headers, **self._session_timer.request_headers, **self._digest_client.headers}
        self._invite = self._send_request("INVITE", self._receive_response, headers, self.sdp.create_offer())

    def _send_pending_cancel(self) -> None:
        """Send a requested CANCEL once the INVITE has received a provisional response (RFC 3261 9.1)."""
        if self._is_cancel_pending and self._invite.status:
            self._is_cancel_pending = False
            self._invite.send_cancel()

    def _receive_response(self, response: Response) -> None:
        is_early = self.state is SipSessionState.EARLY
        if is_early:
            self.responses.append(response)
        if response.code < 200:
            self._send_pending_cancel()
        elif response.code < 300:
            self._send_ack(response)
        elif is_early and self._digest_client.answer_challenge(response, self._invite.request):
            self._start_invite_transaction()
        elif is_early and self._session_timer.increase_interval(response):
            self._digest_client = DigestClient(self._credentials)  # A digest response is valid only once.
            self._start_invite_transaction()
        else:
            self.failure_status = response.code
            self._emit_event(events.SessionTerminated(f"{response.code} {response.phrase[:200]}"))
            self._unregister()

    def _send_ack(self, response: Response) -> None:
        transactions = self._context.transactions
        tag = get_tag(response.to_address)
        if tag in self._acks:
            transactions.send_message(*self._acks[tag])
            return
        dialog = self._early_dialog.derive_from_response(response)
        self._acks[tag] = dialog.create_request("ACK", self._digest_client.headers), dialog.next_hop
        transactions.send_message(*self._acks[tag])
        if self.state is SipSessionState.EARLY:
            self.dialog = dialog
            self.state = SipSessionState.CONFIRMED
            self._session_timer.receive_response(response)
            self._receive_sdp_answer(response)
            return
        # A second fork answered, or the 2xx crossed our CANCEL (RFC 3261 13.2.2.4).
        SipClientTransaction(transactions, dialog.create_request("BYE"), dialog.next_hop, lambda _: None)
        if self.dialog is self._early_dialog:
            self._unregister()
