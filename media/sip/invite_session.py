"""INVITE session behaviour that the UAC and UAS share: in-dialog requests, re-INVITEs and teardown."""

import random
import re
from collections import deque
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import partial
from urllib.parse import unquote

from sipmessage import URI, Address, Request, Response

from media.rtp.dtmf import MAX_QUEUED_DIGITS
from media.sip import dtmf_info, events
from media.sip.dialog import SipDialog
from media.sip.digest import DigestClient, DigestCredentials
from media.sip.events import SipEvent
from media.sip.exceptions import SdpNegotiationError
from media.sip.flow import Flow
from media.sip.message import ALLOW_HEADER, SDP_CONTENT_TYPE_HEADER, SipHeaders, extract_uri, get_header_token
from media.sip.refer import SipReferSubscription
from media.sip.sdp import SdpNegotiator, extract_sdp
from media.sip.session_refresh import SipSessionRefresh
from media.sip.session_timer import (
    MIN_SE_HEADER,
    SUPPORTED_HEADER,
    SipSessionTimer,
    validate_session_interval,
)
from media.sip.transactions import (
    ResponseCallback,
    SipClientTransaction,
    SipServerTransaction,
    SipTransactionLayer,
)

CAPABILITY_HEADERS = {**ALLOW_HEADER, **SUPPORTED_HEADER, "Accept": "application/sdp"}


def build_unsupported_header(request: Request) -> SipHeaders:
    """Build the Unsupported header for a 420, or {} if `request` requires only supported extensions."""
    unsupported = [
        option_tag for option_tag in request.require if option_tag.lower() not in ("timer", "siprec")
    ]
    return {"Unsupported": ", ".join(unsupported)} if unsupported else {}


class SipSessionState(Enum):
    EARLY = auto()
    ANSWERED = auto()  # We sent the 200 and await the first ACK.
    CONFIRMED = auto()
    ENDED = auto()


@dataclass
class SipUserAgentContext:
    """State shared by all sessions of one user agent."""

    transactions: SipTransactionLayer
    sessions: dict[tuple[str, str], SipInviteSession] = field(default_factory=dict)
    events: deque[tuple[SipInviteSession, SipEvent]] = field(default_factory=deque)


class SipInviteSession:
    """One call's dialog, SDP negotiation, session timer and transfers."""

    GLARE_BACKOFF_SECONDS = 0.0, 2.0  # Range of the random delay after a 491 (RFC 3261 14.1).

    def __init__(self, context: SipUserAgentContext, dialog: SipDialog, peer: Flow) -> None:
        self.dialog = dialog
        self.peer = peer  # The remote endpoint's flow, even if another node relays the signalling.
        self.failure_status = 0  # Final status of our initial INVITE, if it failed.
        self.state = SipSessionState.EARLY
        self.sdp = SdpNegotiator()
        self._context = context
        self._unacknowledged_invite: SipServerTransaction | None = None
        self._expects_answer_in_ack = False  # Our 200 carried the offer (late offer).
        self._is_bye_pending = False
        self._refer_subscription: SipReferSubscription | None = None
        self._dtmf_queue: deque[str] = deque()  # Digits to send. The first one's INFO is in flight.
        self._session_timer = SipSessionTimer(context.transactions.timers, self._start_refresh, self._fail)
        self._refresh: SipSessionRefresh | None = None
        self._credentials: DigestCredentials | None = None
        context.sessions[dialog.key] = self

    def hang_up(self) -> None:
        """End the session, and send BYE as soon as the dialog is confirmed."""
        if self.state is SipSessionState.ANSWERED:
            self._is_bye_pending = True  # The BYE must wait for the ACK to our 200 (RFC 3261 15).
        elif self.state is SipSessionState.CONFIRMED:
            self._send_request("BYE", lambda response: self._unregister() if response.code >= 200 else None)
        self._close()

    def discard(self) -> None:
        """Remove a session that has not sent any message."""
        self._unregister()

    def send_refer(self, number: str) -> None:
        """Ask the peer to transfer its caller to `number`. `ReferSucceeded` or `ReferFailed` follows."""
        peer = Address.parse(self.dialog.remote_party).uri
        host = f"{peer.host}:{peer.port}" if peer.port else peer.host
        if peer.host.lower() in ("", "anonymous.invalid"):  # A tel: URI, or a withheld number.
            host = str(self.dialog.flow.remote)
        headers = {
            "Refer-To": f"<{URI('sip', host, number)}>",
            "Referred-By": f"<{extract_uri(self.dialog.local_party)}>",
            **self.dialog.contact_header,
        }
        if self._refer_subscription:
            self._refer_subscription.stop()
        timers = self._context.transactions.timers
        self._refer_subscription = SipReferSubscription(
            self.dialog.local_cseq + 1, timers, self._handle_refer_result
        )
        self._send_request("REFER", self._refer_subscription.receive_response, headers)

    def respond_to_refer(self, refer: events.ReferReceived, status: int = 200) -> None:
        """Reject the peer's REFER with `status`, or for 200 accept it and report success in a NOTIFY."""
        if status != 200 or self.state is SipSessionState.ENDED:
            refer.transaction.send_response(603 if status == 200 else status)
            return
        refer.transaction.send_response(202, self.dialog.contact_header)
        headers = {
            "Event": f"refer;id={refer.transaction.request.cseq.sequence}",
            "Subscription-State": "terminated;reason=noresource",
            "Content-Type": "message/sipfrag",
            **self.dialog.contact_header,
        }
        self._send_request("NOTIFY", lambda _: None, headers, b"SIP/2.0 200 OK\r\n")

    def send_dtmf(self, digit: str) -> None:
        """Queue `digit` for an INFO request.

        One is in flight at a time, so packet loss cannot reorder digits.
        """
        if len(self._dtmf_queue) < MAX_QUEUED_DIGITS:
            self._dtmf_queue.append(digit)
            if len(self._dtmf_queue) == 1:
                self._send_next_dtmf()

    def send_probe(self) -> None:
        """Send an in-dialog OPTIONS, and emit `ProbeFailed` if the peer no longer has the dialog."""

        def handle_response(response: Response) -> None:
            if response.code in (408, 481):  # Any other status proves that it exists (RFC 3261 12.2.1.2).
                self._emit_event(events.ProbeFailed())

        self._send_request("OPTIONS", handle_response)

    def receive_request(self, transaction: SipServerTransaction) -> None:
        """Handle an in-dialog request other than ACK and CANCEL."""
        request = transaction.request
        if not self.dialog.accept_cseq(request):
            transaction.send_response(500)
        elif request.method == "BYE":
            transaction.send_response(200)
            self._receive_bye()
        elif self.state is SipSessionState.ENDED:
            transaction.send_response(200 if request.method == "NOTIFY" else 481)
        elif request.method in ("INVITE", "UPDATE"):
            self._renegotiate(transaction)
        elif request.method == "INFO":
            self._receive_info(transaction)
        elif request.method == "NOTIFY":
            self._receive_notify(transaction)
        elif request.method == "REFER":
            self._receive_refer(transaction)
        else:
            transaction.send_response(200, CAPABILITY_HEADERS)

    def receive_ack(self, ack: Request) -> None:
        if (
            not self._unacknowledged_invite
            or ack.cseq.sequence != self._unacknowledged_invite.request.cseq.sequence
        ):
            return
        self._confirm_invite()
        if self._expects_answer_in_ack and self.state is SipSessionState.CONFIRMED:
            self._expects_answer_in_ack = False
            self._receive_sdp_answer(ack)
        else:
            self._emit_media_event()

    def _accept_invite(
        self, invite: SipServerTransaction, *, has_offer: bool, headers: SipHeaders | None = None
    ) -> None:
        body = self.sdp.create_answer() if has_offer else self.sdp.create_offer()
        self._unacknowledged_invite = invite
        self._expects_answer_in_ack = not has_offer
        invite.on_ack_timeout = self._handle_ack_timeout
        response_headers = {
            **self.dialog.contact_header,
            **ALLOW_HEADER,
            **self._session_timer.receive_request(invite.request),
            **(headers or {}),
            **SDP_CONTENT_TYPE_HEADER,
        }
        invite.send_response(200, response_headers, body)

    def _confirm_invite(self) -> None:
        self._stop_retransmitting()
        if self.state is SipSessionState.ANSWERED:
            self.state = SipSessionState.CONFIRMED
        if self._is_bye_pending:
            self._is_bye_pending = False
            self.state = SipSessionState.CONFIRMED
            self.hang_up()

    def _stop_retransmitting(self) -> None:
        if self._unacknowledged_invite:
            self._unacknowledged_invite.mark_acknowledged()
            self._unacknowledged_invite = None

    def _handle_ack_timeout(self) -> None:
        self._confirm_invite()
        self._fail("The phone system never confirmed the answer. Check that it can reach the hub's address.")

    def _receive_sdp_answer(self, message: Request | Response) -> None:
        try:
            description = extract_sdp(message)
            if description or not self.sdp.media:  # A missing answer is tolerated once media is negotiated.
                self.sdp.receive_description(description, is_answer=True)
        except SdpNegotiationError as error:
            self._fail(str(error))
        self._emit_media_event()

    def _emit_media_event(self) -> None:
        if self.sdp.media:
            self._emit_event(events.MediaNegotiated(self.sdp.media))

    def _renegotiate(self, transaction: SipServerTransaction) -> None:
        """Handle a re-INVITE or UPDATE."""
        is_invite = transaction.request.method == "INVITE"
        try:
            offer = extract_sdp(transaction.request)
            starts_negotiation = is_invite or bool(offer)
            if starts_negotiation and self.state is SipSessionState.EARLY:
                transaction.send_response(500, {"Retry-After": "1"})  # RFC 3261 14.2 and RFC 3311 5.2.
                return
            has_pending_reinvite = self._refresh and self._refresh.is_pending and self._refresh.is_invite
            if starts_negotiation and (self._expects_answer_in_ack or has_pending_reinvite):
                transaction.send_response(491)  # Glare.
                return
            validate_session_interval(transaction.request)
            if offer:
                self.sdp.receive_description(offer)
        except SdpNegotiationError as error:
            headers = MIN_SE_HEADER if error.status == 422 else CAPABILITY_HEADERS
            transaction.send_response(error.status, headers)
            return
        self.dialog.refresh_target(transaction)
        if is_invite:
            self._confirm_invite()  # A re-INVITE proves that our last 200 arrived, even if its ACK was lost.
            self._accept_invite(transaction, has_offer=bool(offer))
        else:
            self._accept_update(transaction, has_offer=bool(offer))
        if offer and self.state is SipSessionState.CONFIRMED:
            self._emit_media_event()

    def _accept_update(self, update: SipServerTransaction, *, has_offer: bool) -> None:
        headers = dict(self.dialog.contact_header)
        body = b""
        if self.state is not SipSessionState.EARLY:
            headers |= self._session_timer.receive_request(update.request)
        if has_offer:
            headers |= SDP_CONTENT_TYPE_HEADER
            body = self.sdp.create_answer()
        update.send_response(200, headers, body)

    def _start_refresh(self, digest_client: DigestClient | None = None) -> None:
        if self._unacknowledged_invite or (self._refresh and self._refresh.is_pending):
            self._session_timer.schedule_refresh(1)
            return
        digest_client = digest_client or DigestClient(self._credentials)
        headers = {**self._session_timer.request_headers, **digest_client.headers}
        offer = b"" if self._session_timer.peer_allows_update else self.sdp.get_last_description()
        on_final_response = partial(self._handle_refresh_response, digest_client)
        self._refresh = SipSessionRefresh(
            self._context.transactions, self.dialog, headers, offer, on_final_response
        )

    def _handle_refresh_response(
        self, digest_client: DigestClient, refresh: SipSessionRefresh, response: Response
    ) -> None:
        if response.code < 300:
            self._session_timer.receive_response(response)
            if refresh.is_invite:
                self._receive_sdp_answer(response)
        elif response.code in (408, 481):
            self._fail("The phone system no longer has the call, or did not respond to its refresh.")
        elif response.code == 491:
            self._session_timer.schedule_refresh(random.uniform(*self.GLARE_BACKOFF_SECONDS))
        elif response.code in (405, 501) and not refresh.is_invite:
            self._session_timer.peer_allows_update = False
            self._start_refresh()
        elif self._session_timer.increase_interval(response):
            self._start_refresh()
        elif digest_client.answer_challenge(response, refresh.request):
            self._start_refresh(digest_client)
        else:
            self._session_timer.schedule_refresh()

    def _receive_bye(self) -> None:
        # Many PBXs end an accepted transfer with BYE instead of a final NOTIFY.
        subscription = self._refer_subscription
        is_transferred = subscription and subscription.is_pending and subscription.is_accepted
        self._emit_event(events.ReferSucceeded() if is_transferred else events.SessionTerminated())
        self._is_bye_pending = False
        self._stop_retransmitting()
        self._unregister()

    def _receive_info(self, transaction: SipServerTransaction) -> None:
        digit = dtmf_info.parse_dtmf_digit(transaction.request)
        if digit is None:
            transaction.send_response(415, {"Accept": dtmf_info.ACCEPTED_CONTENT_TYPES})
        else:
            transaction.send_response(200)
        if digit:
            self._emit_event(events.DtmfInfoReceived(digit))

    def _send_next_dtmf(self) -> None:
        def handle_response(response: Response) -> None:
            if response.code >= 200:
                self._dtmf_queue.popleft()
                self._send_next_dtmf()

        if self._dtmf_queue and self.state is not SipSessionState.ENDED:
            body = dtmf_info.build_dtmf_body(self._dtmf_queue[0])
            self._send_request("INFO", handle_response, dtmf_info.DTMF_RELAY_HEADER, body)

    def _receive_notify(self, transaction: SipServerTransaction) -> None:
        if get_header_token(transaction.request, "Event") != "refer":
            transaction.send_response(489)
        elif self._refer_subscription:
            transaction.send_response(200)
            self._refer_subscription.receive_notify(transaction.request)
        else:
            transaction.send_response(481)

    def _receive_refer(self, transaction: SipServerTransaction) -> None:
        try:
            uri, _, headers = extract_uri(transaction.request.headers["Refer-To"]).partition("?")
            target = URI.parse(uri)
        except KeyError, ValueError, TypeError:
            transaction.send_response(400)
        else:
            replaces = re.search(r"(?i)(?:^|&)replaces=([^&]*)", headers)
            replaced_dialog = re.sub(r"[^!-~]", "", unquote(replaces[1])) if replaces else ""
            self._emit_event(events.ReferReceived(target.user or "", replaced_dialog, transaction))

    def _handle_refer_result(self, result: events.ReferSucceeded | events.ReferFailed) -> None:
        self._emit_event(result)
        if isinstance(result, events.ReferSucceeded):
            self.hang_up()  # Asterisk would wait a minute before sending its own BYE.

    def _send_request(
        self, method: str, on_response: ResponseCallback, headers: SipHeaders | None = None, body: bytes = b""
    ) -> SipClientTransaction:
        request = self.dialog.create_request(method, headers, body)
        return SipClientTransaction(self._context.transactions, request, self.dialog.next_hop, on_response)

    def _emit_event(self, event: SipEvent) -> None:
        if self.state is not SipSessionState.ENDED:
            self._context.events.append((self, event))

    def _fail(self, error_message: str) -> None:
        self._emit_event(events.SessionTerminated(error_message))
        self.hang_up()

    def _close(self) -> None:
        self.state = SipSessionState.ENDED
        self._session_timer.stop()
        if self._refresh:
            self._refresh.abort()
        if self._refer_subscription:
            self._refer_subscription.stop()

    def _unregister(self) -> None:
        self._close()
        self._context.sessions.pop(self.dialog.key, None)
