"""Diagnosing whether the network, the PBX, a provider or a tool made a call slow or made it fail.

A diagnosis is computed from the CDR on each request, and reports only what the CDR shows.
"""

from typing import Literal, NamedTuple, get_args

from hub.db.tables import CallRow
from hub.services.call_diagnostics import latency, logged_errors, network, pbx, tools
from hub.services.call_diagnostics.findings import CallFinding, FindingSeverity
from hub.services.calls import sip_ladder

DiagnosisState = Literal["healthy", "unknown", "failed", "impaired", "slow"]


class CallDiagnosis(NamedTuple):
    state: DiagnosisState
    summary: str
    findings: list[CallFinding]  # Most severe first.


def diagnose_call(call: CallRow) -> CallDiagnosis:
    findings = [
        *logged_errors.iter_logged_error_findings(call),
        *pbx.iter_pbx_findings(call, _read_ladder(call)),
        *network.iter_network_findings(call),
        *tools.iter_tool_findings(call),
        *latency.iter_latency_findings(call),
    ]
    findings.sort(key=lambda finding: get_args(FindingSeverity).index(finding.harm))
    if findings:
        return CallDiagnosis(findings[0].harm, findings[0].summary, findings)
    if call.outcome_detail == "uploaded":
        return CallDiagnosis(
            "unknown", "Another system carried this call, so the hub cannot tell how it went.", []
        )
    return CallDiagnosis("healthy", " ".join(_describe_healthy_call(call)), [])


def _read_ladder(call: CallRow) -> list[sip_ladder.LadderRow]:
    try:
        return list(sip_ladder.iter_ladder_rows(sip_ladder.read_sip_messages(call)))
    except OSError:  # The call's page must still open while storage is unavailable.
        return []


def _describe_healthy_call(call: CallRow) -> list[str]:
    """Return the sentences that describe a healthy call. They state only what was measured."""
    if call.outcome == "answered":
        sentences = ["This call was healthy."]
    else:
        sentences = ["Nobody took this call, and its record shows no fault."]
    latencies = [
        reply.delay for leg in call.agent_legs for reply in latency.list_timed_replies(leg) if reply.delay
    ]
    if latencies:
        sentences.append(f"The slowest reply took {max(latencies):.1f} s.")
    if call.quality and all(map(network.is_good_quality, call.quality)):
        sentences.append("The network carried the audio well.")
    return sentences
