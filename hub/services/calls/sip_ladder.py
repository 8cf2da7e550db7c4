"""A call's SIP trace, as the rows of a ladder diagram."""

import re
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from hub import storage
from hub.cdr.events import CALL_EVENT_ADAPTER, SipMessageEvent
from hub.db.tables import CallRow

LadderSide = Literal["caller", "callee"]


class LadderRow(NamedTuple):
    message: SipMessageEvent
    seconds: float  # Since the first message.
    side: LadderSide
    title: str  # The method, or the status code and reason phrase.
    request_method: str  # For a response, the method in its CSeq.

    @property
    def is_error_response(self) -> bool:
        return self.title.startswith(("4", "5", "6"))


def read_sip_messages(call: CallRow) -> list[SipMessageEvent]:
    lines = storage.read_file_if_exists(call.sip_trace) if call.sip_trace else None
    events = map(CALL_EVENT_ADAPTER.validate_json, (lines or b"").splitlines())
    return [event for event in events if isinstance(event, SipMessageEvent)]


def iter_ladder_rows(trace: list[SipMessageEvent]) -> Iterator[LadderRow]:
    """Yield a row for each message. One PBX may be on both sides, so the dialog's initiator sets the side."""
    sides: dict[str, LadderSide] = {}
    for message in trace:
        start_line, *lines = re.split(r"\r?\n", message.text)
        first_word, _, remainder = start_line.partition(" ")
        is_response = first_word.startswith("SIP/")
        is_peer_request = (message.direction == "received") != is_response
        yield LadderRow(
            message,
            (message.time - trace[0].time).total_seconds(),
            sides.setdefault(_get_header(lines, "call-id", "i"), "caller" if is_peer_request else "callee"),
            remainder if is_response else first_word,
            _get_header(lines, "cseq").rpartition(" ")[2] if is_response else "",
        )


def _get_header(lines: Iterable[str], *names: str) -> str:
    pairs = (line.partition(":") for line in lines)
    return next((value.strip() for name, _, value in pairs if name.strip().lower() in names), "")
