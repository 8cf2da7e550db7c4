"""The implicit subscription of a REFER that we sent (RFC 3515)."""

import re
from collections.abc import Callable

from sipmessage import Request, Response

from media.sip.events import ReferFailed, ReferSucceeded
from media.sip.message import get_header_token
from media.sip.timers import SipTimerQueue

FIRST_NOTIFY_TIMEOUT_SECONDS = 10
FINAL_NOTIFY_TIMEOUT_SECONDS = 60

_STATUS_LINE = re.compile(rb"\s*SIP/2\.0 +([1-6]\d\d)\b")
_EVENT_ID = re.compile(r";\s*id\s*=\s*(\d{1,10})", re.ASCII)


class SipReferSubscription:
    """Follows the response and NOTIFYs for the REFER with `cseq`, and passes the result to `on_result`."""

    def __init__(
        self, cseq: int, timers: SipTimerQueue, on_result: Callable[[ReferSucceeded | ReferFailed], None]
    ) -> None:
        self.is_accepted = False
        self.is_pending = True
        self._cseq = cseq
        self._timers = timers
        self._on_result = on_result
        self._has_progress_notify = False
        self._timeout_timer = timers.call_later(FIRST_NOTIFY_TIMEOUT_SECONDS, self._fail_without_result)

    def receive_response(self, response: Response) -> None:
        if response.code >= 300:
            self._fail(
                f"The phone system refused the transfer with status {response.code}.",
                caller_may_be_gone=False,
            )
        elif response.code >= 200:
            self.is_accepted = True

    def receive_notify(self, notify: Request) -> None:
        event_id = _EVENT_ID.search(notify.headers["Event"])
        if event_id and int(event_id[1]) != self._cseq:
            return  # It belongs to an earlier REFER.
        self.is_accepted = True  # A NOTIFY can arrive before the 202.
        status_line = _STATUS_LINE.match(notify.body)
        status = int(status_line[1]) if status_line else 100
        if 200 <= status < 300:
            self.stop()
            self._on_result(ReferSucceeded())  # Even after a timeout, because the caller has left.
        elif status >= 300:
            # Asterisk moves the caller off this leg before it dials, unless the number does not exist.
            self._fail(
                f"The transfer's destination answered with status {status}.", caller_may_be_gone=status != 404
            )
        elif get_header_token(notify, "Subscription-State") == "terminated":
            self._fail_without_result()
        elif not self._has_progress_notify:
            self._has_progress_notify = True
            self._timeout_timer.cancel()
            self._timeout_timer = self._timers.call_later(
                FINAL_NOTIFY_TIMEOUT_SECONDS, self._fail_without_result
            )

    def stop(self) -> None:
        self.is_pending = False
        self._timeout_timer.cancel()

    def _fail_without_result(self) -> None:
        missing_step = "say how the transfer went" if self.is_accepted else "respond to the transfer"
        self._fail(f"The phone system did not {missing_step}.", caller_may_be_gone=self.is_accepted)

    def _fail(self, reason: str, *, caller_may_be_gone: bool) -> None:
        if self.is_pending:
            self.stop()
            self._on_result(ReferFailed(reason, caller_may_be_gone))
