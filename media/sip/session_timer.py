"""Session timers, which detect dead calls through periodic refreshes (RFC 4028)."""

import re
from collections.abc import Callable

from sipmessage import Message, Request, Response

from media.sip.exceptions import SdpNegotiationError
from media.sip.message import SipHeaders, get_header_values
from media.sip.timers import SipTimer, SipTimerQueue

SUPPORTED_HEADER = {"Supported": "timer, replaces"}
MIN_INTERVAL_SECONDS = 90
DEFAULT_INTERVAL_SECONDS = 1800
MAX_INTERVAL_SECONDS = 86_400
MIN_REFRESH_DELAY_SECONDS = 5
MIN_SE_HEADER = {"Min-SE": str(MIN_INTERVAL_SECONDS)}
MAX_INTERVAL_INCREASES = 3

_SECONDS = re.compile(r"\s*(\d{1,10})", re.ASCII)
_REFRESHER = re.compile(r";\s*refresher\s*=\s*(ua[cs])")


def validate_session_interval(request: Request) -> None:
    """Raise SdpNegotiationError (422) if Session-Expires is below `MIN_INTERVAL_SECONDS`."""
    seconds = _parse_seconds(request, "Session-Expires")
    if seconds is not None and seconds < MIN_INTERVAL_SECONDS:
        raise SdpNegotiationError(
            f"The session timer is too short. Set it to {MIN_INTERVAL_SECONDS} s or more.", 422
        )


class SipSessionTimer:
    """Negotiates one session's interval and refresher, and schedules its refresh and expiry."""

    def __init__(
        self, timers: SipTimerQueue, on_refresh_due: Callable[[], None], on_expired: Callable[[str], None]
    ) -> None:
        self.peer_allows_update = False
        self._timers = timers
        self._on_refresh_due = on_refresh_due
        self._on_expired = on_expired
        self._interval_seconds = DEFAULT_INTERVAL_SECONDS
        self._min_interval_seconds = MIN_INTERVAL_SECONDS
        self._increase_count = 0
        self._is_running = False
        self._is_refresher = False
        self._refresh_timer = SipTimer()
        self._expiry_timer = SipTimer()

    @property
    def request_headers(self) -> SipHeaders:
        """The session timer headers for our next INVITE or UPDATE."""
        interval = str(max(self._interval_seconds, self._min_interval_seconds))
        if self._is_running:
            interval += ";refresher=uac" if self._is_refresher else ";refresher=uas"
        return {**SUPPORTED_HEADER, "Session-Expires": interval, "Min-SE": str(self._min_interval_seconds)}

    def receive_request(self, request: Request) -> SipHeaders:
        """Apply the interval in the peer's INVITE or UPDATE, and return the headers for our 200 (9)."""
        self._read_allow_header(request)
        self._min_interval_seconds = max(self._min_interval_seconds, _parse_seconds(request, "Min-SE") or 0)
        seconds = _parse_seconds(request, "Session-Expires")
        if seconds is None:
            self.stop()
            return SUPPORTED_HEADER
        peer_supports_timer = "timer" in [
            *_get_header_tokens(request, "Supported"),
            *_get_header_tokens(request, "Require"),
        ]
        refresher = _parse_refresher(request) or ("uac" if peer_supports_timer else "uas")
        self._start(seconds, is_refresher=refresher == "uas")
        require_header = {"Require": "timer"} if peer_supports_timer or refresher == "uac" else {}
        return {
            **SUPPORTED_HEADER,
            **require_header,
            "Session-Expires": f"{self._interval_seconds};refresher={refresher}",
        }

    def receive_response(self, response: Response) -> None:
        """Apply the interval in the 2xx to our INVITE or UPDATE (7.2)."""
        self._read_allow_header(response)
        self._increase_count = 0
        if (seconds := _parse_seconds(response, "Session-Expires")) is not None:
            self._start(seconds, is_refresher=_parse_refresher(response) != "uas")
        elif self._is_running:  # A proxy requested the timer, and may still expect our refreshes.
            self._start(self._interval_seconds, is_refresher=True)

    def increase_interval(self, response: Response) -> bool:
        """Adopt the Min-SE of a 422 `response`. Return whether to resend the request with it."""
        min_seconds = _parse_seconds(response, "Min-SE") or 0
        if (
            response.code != 422
            or min_seconds <= max(self._interval_seconds, self._min_interval_seconds)
            or self._increase_count >= MAX_INTERVAL_INCREASES
        ):
            return False
        self._min_interval_seconds = min_seconds
        self._increase_count += 1
        return True

    def schedule_refresh(self, delay_seconds: float | None = None) -> None:
        """If we are the refresher, schedule a refresh after `delay_seconds`, by default halfway to expiry."""
        self._refresh_timer.cancel()
        if not (self._is_running and self._is_refresher):
            return
        if delay_seconds is None:
            remaining_seconds = self._expiry_timer.due_at - self._timers.now
            delay_seconds = max(remaining_seconds / 2, MIN_REFRESH_DELAY_SECONDS)
        self._refresh_timer = self._timers.call_later(delay_seconds, self._on_refresh_due)

    def stop(self) -> None:
        self._is_running = False
        self._refresh_timer.cancel()
        self._expiry_timer.cancel()

    def _read_allow_header(self, message: Message) -> None:
        if allowed_methods := _get_header_tokens(message, "Allow"):
            self.peer_allows_update = "update" in allowed_methods

    def _start(self, seconds: int, *, is_refresher: bool) -> None:
        self.stop()
        seconds = max(seconds, MIN_INTERVAL_SECONDS)
        self._interval_seconds = seconds
        self._is_refresher = is_refresher
        self._is_running = True
        if is_refresher:
            timeout_seconds = seconds
            error_message = "The phone system did not let the hub refresh the call's session timer."
        else:
            timeout_seconds = seconds - min(32, seconds // 3)  # The margin that section 10 recommends.
            error_message = "The phone system stopped refreshing the call."
        self._expiry_timer = self._timers.call_later(timeout_seconds, lambda: self._on_expired(error_message))
        self.schedule_refresh()


def _parse_seconds(message: Message, name: str) -> int | None:
    match = _SECONDS.match(message.headers.get(name) or "")
    return min(int(match[1]), MAX_INTERVAL_SECONDS) if match else None


def _parse_refresher(message: Message) -> str:
    match = _REFRESHER.search((message.headers.get("Session-Expires") or "").lower())
    return match[1] if match else ""


def _get_header_tokens(message: Message, name: str) -> list[str]:
    return [value.lower() for value in get_header_values(message, name)]
