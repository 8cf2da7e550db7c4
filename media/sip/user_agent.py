"""A sans-I/O SIP user agent.

Pass network input to `receive_data` and the time to `advance_time`. After each call, handle
`events_received` and transmit `data_to_send`.
"""

import re
from collections.abc import Callable, Iterator

from sipmessage import Request, Response

from media.sip import node_relay
from media.sip.dialog import SipDialog
from media.sip.events import SipEvent
from media.sip.exceptions import SipMalformedMessageError, SipParseError
from media.sip.flow import Flow, record_request_source
from media.sip.invite_session import (
    CAPABILITY_HEADERS,
    SipInviteSession,
    SipUserAgentContext,
    build_unsupported_header,
)
from media.sip.message import (
    ALLOW_HEADER,
    ALLOWED_METHODS,
    create_response,
    get_tag,
    parse_message,
    set_headers_and_body,
)
from media.sip.siprec_session import SiprecSession, is_siprec_invite
from media.sip.transactions import (
    SipMessageObserver,
    SipServerTransaction,
    SipTransactionLayer,
    TransactionKey,
    get_transaction_key,
)
from media.sip.uac import SipUacSession
from media.sip.uas import SipUasSession


class SipUserAgent:
    """Dispatches messages to transactions and sessions. `on_message` observes them for tracing."""

    def __init__(self, now: float, on_message: SipMessageObserver = lambda *_: None) -> None:
        self.transactions = SipTransactionLayer(now, on_message)
        self.on_register: Callable[[SipServerTransaction, Flow], None] | None = None
        self.on_connection_lost: Callable[[Flow], None] = lambda flow: None
        self.is_draining = False
        self.relayed_calls = node_relay.RelayedCalls()
        self._context = SipUserAgentContext(self.transactions)
        self.sessions = self._context.sessions

    def advance_time(self, now: float) -> None:
        self.transactions.timers.advance_time(now)

    def receive_data(self, data: bytes, flow: Flow, now: float) -> None:
        """Handle one complete message that arrived on `flow` at the time `now`."""
        self.advance_time(now)
        try:
            message = parse_message(data)
        except SipParseError:
            return  # This also discards CRLF keep-alives.
        except SipMalformedMessageError as error:
            self._reject_malformed(error.message, flow)
            return
        self.transactions.on_message("received", message.call_id, data, flow)
        if relay_flow := node_relay.rewrite_for_relay(message, flow):
            self.relayed_calls.track_message(message)
            self.transactions.send_message(message, relay_flow)
        elif isinstance(message, Request):
            self._receive_request(message, flow)
        elif transaction := self.transactions.client_transactions.get(get_transaction_key(message)):
            transaction.receive_response(message)

    def events_received(self) -> Iterator[tuple[SipInviteSession, SipEvent]]:
        """Yield and remove the pending events, each with its session."""
        while self._context.events:
            yield self._context.events.popleft()

    def data_to_send(self) -> Iterator[tuple[bytes, Flow]]:
        """Yield and remove the pending outbound messages, each with its flow."""
        while self.transactions.outbox:
            yield self.transactions.outbox.popleft()

    def handle_connection_lost(self, flow: Flow, reason: str) -> None:
        for transaction in list(self.transactions.client_transactions.values()):
            transaction.handle_connection_lost(flow, reason)
        self.on_connection_lost(flow)

    def create_uac_session(self, dialog: SipDialog, peer: Flow) -> SipUacSession:
        return SipUacSession(self._context, dialog, peer)

    def find_replaced_session(self, replaces: str) -> SipInviteSession | None:
        """Return the session that the Replaces header value `replaces` identifies (RFC 3891), or None."""
        tags = {
            name.lower(): tag for name, tag in re.findall(r"(?i);\s*(to|from)-tag\s*=\s*([^;\s]+)", replaces)
        }
        session = self.sessions.get((replaces.partition(";")[0].strip(), tags.get("to", "")))
        return session if session and session.dialog.remote_tag == tags.get("from") else None

    def _reject_malformed(self, message: Request | Response, flow: Flow) -> None:
        if isinstance(message, Request) and message.method != "ACK":
            flow = record_request_source(message, flow)
            response = create_response(message, 400, self.transactions.compute_to_tag(message))
            set_headers_and_body(response, None, b"")
            self.transactions.send_message(response, flow)

    def _receive_request(self, request: Request, source: Flow) -> None:
        key = get_transaction_key(request, "INVITE" if request.method == "ACK" else "")
        transaction = self.transactions.server_transactions.get(key)
        if request.method == "ACK":
            if transaction and transaction.status >= 300:
                transaction.mark_acknowledged()
            elif session := self._find_session(request):
                session.receive_ack(request)
        elif transaction:
            transaction.receive_retransmission()
        else:
            self._dispatch_request(key, request, source)

    def _dispatch_request(self, key: TransactionKey, request: Request, source: Flow) -> None:
        transaction = SipServerTransaction(
            self.transactions, key, request, record_request_source(request, source)
        )
        if request.method == "REGISTER" and self.on_register:
            self.on_register(transaction, source)
        elif request.method not in ALLOWED_METHODS:
            transaction.send_response(405, ALLOW_HEADER, stateless=True)
        elif request.method == "CANCEL":
            self._receive_cancel(transaction)
        elif request.method == "INVITE" and not get_tag(request.to_address):
            self._receive_invite(transaction, source)
        elif unsupported_header := build_unsupported_header(request):
            transaction.send_response(420, unsupported_header, stateless=True)
        elif session := self._find_session(request):
            session.receive_request(transaction)
        elif request.method == "OPTIONS" and not get_tag(request.to_address):
            transaction.send_response(503 if self.is_draining else 200, CAPABILITY_HEADERS, stateless=True)
        else:
            transaction.send_response(481, stateless=True)

    def _receive_invite(self, invite: SipServerTransaction, source: Flow) -> None:
        if (invite.request.call_id, invite.tag) in self.sessions:
            invite.send_response(482)  # A merged request: the same INVITE by another path (RFC 3261 8.2.2.2).
        elif is_siprec_invite(invite.request):
            SiprecSession(self._context, invite, source)
        else:
            SipUasSession(self._context, invite, source)

    def _receive_cancel(self, cancel: SipServerTransaction) -> None:
        invite = self.transactions.server_transactions.get(get_transaction_key(cancel.request, "INVITE"))
        if invite is None:
            cancel.send_response(481, stateless=True)
            return
        cancel.send_response(200)
        session = self.sessions.get((invite.request.call_id, invite.tag))
        if isinstance(session, SipUasSession) and invite.status < 200:
            session.receive_cancel()

    def _find_session(self, request: Request) -> SipInviteSession | None:
        session = self.sessions.get((request.call_id, get_tag(request.to_address)))
        return session if session and session.dialog.remote_tag == get_tag(request.from_address) else None
