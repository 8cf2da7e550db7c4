"""Findings from the errors that the media node logged for a call, and from its outcome."""

from collections import defaultdict
from collections.abc import Iterator

from hub.cdr.events import FaultKind, NoteEvent
from hub.db.tables import CallRow
from hub.services.call_diagnostics.findings import (
    CallFinding,
    FindingCause,
    FindingSeverity,
    format_repeat_count,
)
from hub.services.call_diagnostics.pbx import PBX_LOG_HINT

OPERATOR_HINT = "Give the operator this call's ID."
BACKUP_HINT = "With a working backup provider, the call would have gone on."
LIMIT_HINT = "Reports → Usage shows the limits. A system admin can raise them."
# The severity, cause, summary and hint of each fault. The note's own text has any further hint.
FAULT_DESCRIPTIONS: dict[FaultKind, tuple[FindingSeverity, FindingCause, str, str]] = {
    "leg_lost": (
        "failed",
        "pbx",
        "The hub lost the call to a fault at the PBX, or in the network to it.",
        PBX_LOG_HINT,
    ),
    "pbx_transfer": ("impaired", "pbx", "The PBX failed a transfer.", PBX_LOG_HINT),
    "transfer": ("impaired", "unknown", "A transfer did not go through.", ""),
    "provider_full": ("failed", "provider", "A provider was full.", BACKUP_HINT),
    "live_transcription": ("impaired", "unknown", "Live transcription had a problem.", ""),
    "tool_server": ("impaired", "tool", "The MCP server {} failed.", ""),
    "tenant_limit": ("failed", "hub", "A limit of the tenant's stopped this call.", LIMIT_HINT),
    "setting": ("impaired", "hub", "A setting got in the way.", ""),
    "disk": ("impaired", "hub", "The hub's disk was full.", OPERATOR_HINT),
    "node_stopped": ("failed", "hub", "The hub could not keep the call.", OPERATOR_HINT),
    "hub": ("failed", "hub", "The hub itself failed.", OPERATOR_HINT),
    "other": ("impaired", "unknown", "Something went wrong on this call.", ""),
}


def iter_logged_error_findings(call: CallRow) -> Iterator[CallFinding]:
    notes = [event for event in call.entries if isinstance(event, NoteEvent) and event.problem]
    groups: dict[tuple[FindingSeverity, str], list[CallFinding]] = defaultdict(list)
    for note in (event for event in notes if event.fault != "harmless"):
        finding = _build_provider_finding(call, note) if note.provider else _build_fault_finding(note)
        groups[finding.harm, finding.summary].append(finding)
    findings = [
        first_finding._replace(evidence=first_finding.evidence + format_repeat_count(1 + len(repeats)))
        for first_finding, *repeats in groups.values()
    ]
    if call.outcome == "failed" and not any(candidate.harm == "failed" for candidate in findings):
        outcome_finding = _build_outcome_finding(call, notes)
        findings = [
            outcome_finding,
            *(
                candidate
                for candidate in findings
                if not candidate.evidence.startswith(outcome_finding.evidence)
            ),
        ]
    if call.outcome_detail == "unavailable":
        findings.append(_build_unreachable_finding(call))
    yield from findings


def _build_provider_finding(call: CallRow, note: NoteEvent) -> CallFinding:
    """Describe a provider failure. One with a stage (`lap`) was recovered; one without may be fatal."""
    provider_label = f"The provider {note.provider}"
    if note.lap:
        summary = (
            f"{provider_label} failed, and {'a backup took over' if note.backup else 'was asked again'}."
        )
        return CallFinding("impaired", "provider", note.provider, summary, note.text, "", note.at)
    last_note = [event for event in call.entries if isinstance(event, NoteEvent) and event.provider][-1]
    if call.outcome_detail == "provider_failed" and note is last_note:
        summary = f"{provider_label} made this call fail."
        return CallFinding("failed", "provider", note.provider, summary, note.text, BACKUP_HINT, note.at)
    return CallFinding(
        "impaired", "provider", note.provider, f"{provider_label} failed.", note.text, "", note.at
    )


def _build_fault_finding(note: NoteEvent) -> CallFinding:
    severity, cause, summary, hint = FAULT_DESCRIPTIONS[note.fault or "other"]
    name = note.tool_server
    return CallFinding(severity, cause, name, summary.format(name), note.text, hint, note.at)


def _build_outcome_finding(call: CallRow, notes: list[NoteEvent]) -> CallFinding:
    """Describe a failed call that no note attributes to a cause."""
    evidence = notes[-1].text if notes else f"It ended as {call.outcome_detail.replace('_', ' ')}."
    match call.outcome_detail:
        case "provider_failed":
            return CallFinding(
                "failed", "provider", "", "A provider made this call fail.", evidence, BACKUP_HINT
            )
        case "interrupted":
            evidence = "The record stops before the call's end, as when a media process dies."
            return CallFinding(
                "failed", "hub", "", "The hub was cut off in mid-call.", evidence, OPERATOR_HINT
            )
        case "agent_unavailable":
            return CallFinding("failed", "hub", "", "The agent could not take this call.", evidence, "")
    return CallFinding("failed", "unknown", "", "This call failed.", evidence, OPERATOR_HINT)


def _build_unreachable_finding(call: CallRow) -> CallFinding:
    texts = [event.text for event in call.entries if isinstance(event, NoteEvent)]
    evidence = texts[-1] if texts else "The call was missed as unavailable."
    hint = "Check that the phones are registered, and that their trunk is up."
    return CallFinding("impaired", "unknown", "", "No phone could be reached.", evidence, hint)
