"""Findings about a PBX that rejected or dropped a call, or sent no audio."""

import re
from collections.abc import Iterator

from hub.cdr.events import LegAnsweredEvent, NoteEvent
from hub.db.tables import CallRow
from hub.services.call_diagnostics.findings import CallFinding
from hub.services.calls.sip_ladder import LadderRow

NO_AUDIO_THRESHOLD_SECONDS = 3
# The Q.850 causes that indicate a fault, as opposed to a normal hangup.
Q850_FAULT_CAUSES = {
    27: "destination out of order",
    34: "no circuit available",
    38: "network out of order",
    41: "temporary failure",
    42: "switching equipment congestion",
    44: "requested channel not available",
    47: "resource unavailable",
    102: "recovery on timer expiry",
    111: "protocol error",
}
_Q850_REASON = re.compile(r"^Reason\s*:[^\r\n]*?Q\.850\s*;[^\r\n,]*?cause\s*=\s*([0-9]{1,3})\b", re.I | re.M)
PBX_LOG_HINT = "Look up this call in the phone system's log."


def iter_pbx_findings(call: CallRow, ladder: list[LadderRow]) -> Iterator[CallFinding]:
    yield from _iter_dropped_call_findings(ladder)
    yield from _iter_rejection_findings(ladder)
    yield from _iter_no_audio_findings(call)


def _iter_dropped_call_findings(ladder: list[LadderRow]) -> Iterator[CallFinding]:
    for row in ladder:
        is_remote_bye = row.title == "BYE" and row.message.direction == "received"
        if (
            is_remote_bye
            and (cause := _Q850_REASON.search(row.message.text))
            and (fault := Q850_FAULT_CAUSES.get(int(cause[1])))
        ):
            evidence = f"Its BYE gave the cause {cause[1]}, {fault}."
            yield CallFinding(
                "failed", "pbx", "", "The PBX dropped the call.", evidence, PBX_LOG_HINT, row.message.at
            )
            return


def _iter_rejection_findings(ladder: list[LadderRow]) -> Iterator[CallFinding]:
    """Report a rejected INVITE, unless another leg answered. Busy, decline and no answer are not faults."""
    responses = [row for row in ladder if row.side == "callee" and row.request_method == "INVITE"]
    responses = [row for row in responses if row.message.direction == "received"]
    rejections = [row for row in responses if row.title.startswith(("5", "403", "404", "488"))]
    if rejections and not any(row.title.startswith("2") for row in responses):
        last_rejection = rejections[-1]
        summary = "The PBX or phone that the hub called refused the call."
        evidence = f"{last_rejection.message.peer} answered the INVITE with {last_rejection.title[:100]}."
        hint = "Check the number, and that system's routes, permissions and codecs."
        yield CallFinding("impaired", "pbx", "", summary, evidence, hint, last_rejection.message.at)


def _iter_no_audio_findings(call: CallRow) -> Iterator[CallFinding]:
    """Report parties that sent no RTP. That is normal in a very short call or one that was on hold."""
    if any(isinstance(event, NoteEvent) and event.held for event in call.entries):
        return
    answer_times = [event.at for event in call.entries if isinstance(event, LegAnsweredEvent)]
    for quality in call.quality:
        joined_at = 0.0
        if quality.party != call.caller:
            joined_at = max((time for time in answer_times if time <= quality.at), default=0)
        seconds = quality.at - joined_at
        if quality.packets or seconds < NO_AUDIO_THRESHOLD_SECONDS:
            continue
        summary = f"No audio came from the PBX or phone of {quality.party or 'the caller'}."
        evidence = f"Not one packet of it reached the hub in {seconds:.0f} s."
        hint = "Check its NAT and direct media settings, and that no firewall blocks the hub's RTP ports."
        yield CallFinding("failed", "pbx", quality.party, summary, evidence, hint)
