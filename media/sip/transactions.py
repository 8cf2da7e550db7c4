"""The SIP transaction layer: retransmission, timeouts and duplicate detection (RFC 3261 17, RFC 6026)."""

import hashlib
import math
import secrets
from collections import deque
from collections.abc import Callable

from sipmessage import Request, Response

from media.sip.flow import Flow
from media.sip.message import (
    SipHeaders,
    create_response,
    get_header_values,
    get_parameter,
    get_top_via,
    set_headers_and_body,
)
from media.sip.timers import SipTimer, SipTimerQueue
from media.sip.trace import SipDirection

# RFC 3261's timer values, in seconds.
T1 = 0.5
T2 = 4.0
T4 = 5.0
TRANSACTION_TIMEOUT_SECONDS = 64 * T1  # Timers B, D, F, H, J, L and M.
MAX_SERVER_TRANSACTIONS = 5000  # Above this, final responses other than a 2xx to INVITE are stateless.

type TransactionKey = tuple[object, ...]
type ResponseCallback = Callable[[Response], None]
type SipMessageObserver = Callable[[SipDirection, str, bytes, Flow], None]  # The str is the Call-ID.


def get_transaction_key(message: Request | Response, method: str = "") -> TransactionKey:
    """Return the key of the transaction of `message`, or of the related one with `method`.

    It includes Call-ID and CSeq because some peers' branches are not unique.
    """
    via = get_top_via(message)
    cseq = message.cseq
    branch = get_parameter(via.parameters, "branch")
    return branch, via.host, via.port, message.call_id, cseq.sequence, method or cseq.method


class SipTransactionLayer:
    """A user agent's transactions, with their shared timer queue and outbox."""

    def __init__(self, now: float, on_message: SipMessageObserver) -> None:
        self.on_message = on_message
        self.timers = SipTimerQueue(now)
        self.outbox: deque[tuple[bytes, Flow]] = deque()
        self.server_transactions: dict[TransactionKey, SipServerTransaction] = {}
        self.client_transactions: dict[TransactionKey, SipClientTransaction] = {}
        self._salt = secrets.token_bytes(16)

    def send_message(self, message: Request | Response, flow: Flow) -> None:
        data = bytes(message)
        self.outbox.append((data, flow))
        self.on_message("sent", "".join(message.headers.getlist("Call-ID")), data, flow)

    def compute_to_tag(self, request: Request) -> str:
        """Return an unguessable To tag for `request`.

        Its retransmissions and its CANCEL get the same tag (RFC 3261 8.2.7 and 9.2).
        """
        call_id, from_header, cseq = (request.headers.get(name) or "" for name in ("Call-ID", "From", "CSeq"))
        identity = f"{call_id} {from_header} {cseq.partition(' ')[0]}"
        return hashlib.blake2s(identity.encode(), key=self._salt, digest_size=8).hexdigest()


class SipRetransmitter:
    """Sends a message immediately, then retransmits it with exponential backoff (timers A, E and G)."""

    def __init__(
        self, layer: SipTransactionLayer, message: Request | Response, flow: Flow, max_interval_seconds: float
    ) -> None:
        self._layer = layer
        self._message = message
        self._flow = flow
        self._max_interval_seconds = max_interval_seconds
        self.interval_seconds = T1
        self._transmit()

    def _transmit(self) -> None:
        self._layer.send_message(self._message, self._flow)
        # A 2xx is retransmitted on a reliable transport too, since a later hop may use UDP (13.3.1.4).
        is_2xx = isinstance(self._message, Response) and self._message.code < 300
        if is_2xx or not self._flow.is_reliable:
            self._timer = self._layer.timers.call_later(self.interval_seconds, self._transmit)
        else:
            self._timer = SipTimer()
        self.interval_seconds = min(2 * self.interval_seconds, self._max_interval_seconds)

    def stop(self) -> None:
        self._timer.cancel()


class SipServerTransaction:
    def __init__(self, layer: SipTransactionLayer, key: TransactionKey, request: Request, flow: Flow) -> None:
        self.request = request
        self.flow = flow
        self.tag = layer.compute_to_tag(request)
        self.response: Response | None = None
        self.on_ack_timeout: Callable[[], None] | None = None
        self._layer = layer
        self._key = key
        self._timer_g: SipRetransmitter | None = None
        self._is_acknowledged = False
        layer.server_transactions[key] = self

    @property
    def status(self) -> int:
        return self.response.code if self.response else 0

    def send_response(
        self, status: int, headers: SipHeaders | None = None, body: bytes = b"", *, stateless: bool = False
    ) -> None:
        """Send a response with `status`, and retransmit a final one as the transaction requires.

        With `stateless`, a final response is sent once and no state is kept, so a request with a spoofed
        source cannot cause amplification or use memory (26.3.2.4).
        """
        self.response = create_response(self.request, status, self.tag)
        set_headers_and_body(self.response, headers, body)
        is_invite = self.request.method == "INVITE"
        is_invite_2xx = is_invite and status < 300
        is_overloaded = len(self._layer.server_transactions) > MAX_SERVER_TRANSACTIONS
        if status < 200:
            self._layer.send_message(self.response, self.flow)
        elif stateless or (is_overloaded and not is_invite_2xx):
            self._layer.send_message(self.response, self.flow)
            self._terminate()
        else:
            if is_invite:  # RFC 3261 has the UAS core retransmit a 2xx, but on the same schedule.
                self._timer_g = SipRetransmitter(self._layer, self.response, self.flow, T2)
            else:
                self._layer.send_message(self.response, self.flow)
            self._layer.timers.call_later(TRANSACTION_TIMEOUT_SECONDS, self._terminate)  # Timer H, J or L.

    def receive_retransmission(self) -> None:
        if self.response and not self._is_acknowledged:
            self._layer.send_message(self.response, self.flow)

    def mark_acknowledged(self) -> None:
        self._is_acknowledged = True
        self.on_ack_timeout = None
        if self._timer_g:
            self._timer_g.stop()

    def _terminate(self) -> None:
        del self._layer.server_transactions[self._key]
        on_ack_timeout = self.on_ack_timeout
        self.mark_acknowledged()
        if on_ack_timeout:
            on_ack_timeout()


class SipClientTransaction:
    """Sends `request`, and passes its responses to `on_response`.

    Retransmitted final responses are absorbed, except a 2xx to an INVITE. A timeout is reported as a 408.
    """

    def __init__(
        self, layer: SipTransactionLayer, request: Request, flow: Flow, on_response: ResponseCallback
    ) -> None:
        self.request = request
        self.status = 0
        self._layer = layer
        self._flow = flow
        self._on_response = on_response
        self._key = get_transaction_key(request)
        self._is_invite = request.method == "INVITE"
        self._timer_a_or_e = SipRetransmitter(layer, request, flow, math.inf if self._is_invite else T2)
        self._timer_b_or_f: SipTimer = layer.timers.call_later(
            TRANSACTION_TIMEOUT_SECONDS, self._handle_timeout
        )
        layer.client_transactions[self._key] = self

    def receive_response(self, response: Response) -> None:
        is_invite_2xx = self._is_invite and 200 <= response.code < 300
        if self._is_invite and response.code >= 300:
            self._layer.send_message(
                self._create_same_branch_request("ACK", response.headers["To"]), self._flow
            )
        if self.status >= 200 and not is_invite_2xx:
            return
        if self.status < 200:
            self._update_state(response.code)
        self._on_response(response)

    def handle_connection_lost(self, flow: Flow, reason: str) -> None:
        """Fail with 503 if the transaction awaits its final response on `flow` (17.1.4)."""
        if flow == self._flow and self.status < 200:
            self._fail_locally(503, reason)

    def send_cancel(self) -> None:
        """Send CANCEL. The request must be an INVITE that has received a provisional response (9.1)."""
        cancel = self._create_same_branch_request("CANCEL", self.request.headers["To"])
        SipClientTransaction(self._layer, cancel, self._flow, lambda _: None)
        self._timer_b_or_f = self._layer.timers.call_later(TRANSACTION_TIMEOUT_SECONDS, self._handle_timeout)

    def _update_state(self, status: int) -> None:
        if status >= 200 or (self._is_invite and not self.status):
            self._timer_a_or_e.stop()
            self._timer_b_or_f.cancel()
        else:
            self._timer_a_or_e.interval_seconds = T2
        if status >= 200:
            timer_d_m_or_k = TRANSACTION_TIMEOUT_SECONDS if self._is_invite else T4
            self._layer.timers.call_later(
                timer_d_m_or_k, lambda: self._layer.client_transactions.pop(self._key)
            )
        self.status = status

    def _handle_timeout(self) -> None:
        self._fail_locally(408, "Request Timeout")

    def _fail_locally(self, status: int, phrase: str) -> None:
        self._update_state(status)
        self._on_response(Response(status, phrase))

    def _create_same_branch_request(self, method: str, to_header: str) -> Request:
        """Build an ACK or CANCEL that shares the branch of this transaction's request."""
        request = Request(method, self.request.uri)
        for name in ("Via", "Max-Forwards", "Route", "From", "Call-ID"):
            request.headers.setlist(name, get_header_values(self.request, name))
        set_headers_and_body(
            request, {"To": to_header, "CSeq": f"{self.request.cseq.sequence} {method}"}, b""
        )
        return request
