"""The SIP trace that is stored in a call's CDR."""

import re
from datetime import UTC, datetime
from typing import Literal

from hub.cdr.events import SipMessageEvent
from media.sip.flow import Flow

type SipDirection = Literal["sent", "received"]

_SECRET = re.compile(
    r"(^(?:(?:proxy-)?authorization|x-aihub-ticket)[ \t]*:[ \t]*).*(?:\n[ \t].*)*"
    r"|(inline:)[^\s|;]+"  # An SRTP key.
    r"|(sip:(?:line|relay)-|;back=)[\w.-]+",
    re.IGNORECASE | re.MULTILINE,
)


def build_trace_event(direction: SipDirection, data: bytes, flow: Flow) -> SipMessageEvent:
    """Build the CDR event for the raw message `data`, with credentials, keys and tokens redacted."""
    text = _SECRET.sub(r"\1\2\3[hidden]", data.decode(errors="replace").replace("\r\n", "\n"))
    return SipMessageEvent(
        time=datetime.now(UTC), direction=direction, peer=f"{flow.transport} {flow.remote}", text=text
    )
