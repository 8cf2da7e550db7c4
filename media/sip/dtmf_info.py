"""DTMF digits in the body of SIP INFO requests."""

import re

from sipmessage import Request

from media.rtp.dtmf import DTMF_DIGITS
from media.sip.message import get_header_token

_SIGNAL_PATTERNS = {
    "application/dtmf-relay": re.compile(r"signal *= *(\d{1,2}|[*#A-D])", re.IGNORECASE | re.ASCII),
    "application/dtmf": re.compile(r"^\s*(\d{1,2}|[*#A-D])", re.IGNORECASE | re.ASCII),
}
ACCEPTED_CONTENT_TYPES = ", ".join(_SIGNAL_PATTERNS)
DTMF_RELAY_HEADER = {"Content-Type": "application/dtmf-relay"}


def build_dtmf_body(digit: str) -> bytes:
    return f"Signal={digit}\r\nDuration=160\r\n".encode()


def parse_dtmf_digit(info: Request) -> str | None:
    """Return the digit in `info`: "" if it holds none, or None if its content type is unsupported."""
    pattern = _SIGNAL_PATTERNS.get(get_header_token(info, "Content-Type"))
    if pattern is None:
        return None if info.body else ""
    match = pattern.search(info.body.decode("latin-1"))
    signal = match[1].upper() if match else ""
    # Some phones send RFC 4733 event codes, where 10 is * and 11 is #.
    return DTMF_DIGITS[int(signal) : int(signal) + 1] if signal.isdigit() else signal
