# mypy: allow-untyped-calls
"""Checks shared by the scenarios. They use only what callers receive and what the API returns."""

import time
from collections import Counter

from benchmarks.faults.harness import RECOVERY_TIMEOUT_SECONDS, FaultHarness, TrackedCall, wait_until
from benchmarks.faults.results import CheckResult
from benchmarks.load.report import MIN_DELIVERY_RATIO, compute_ratio


def check_no_dropped_calls(
    harness: FaultHarness, calls: list[TrackedCall], name: str = "No call drops"
) -> CheckResult:
    """Check that `calls` completed. A call that missed a whole reply counts as dropped."""
    reply_frame_count = harness.speech.reply_frame_count
    intact_count = sum(
        leg.end_reason == "completed"
        and stats.frames_received > (stats.replies_expected - 1) * reply_frame_count
        for _, leg, stats in calls
    )
    delivery_ratio = compute_delivery_ratio(harness, calls)
    return CheckResult(
        name,
        f"{intact_count} of {len(calls)} completed, and received {delivery_ratio:.2%} of the replies",
        intact_count == len(calls),
    )


def compute_delivery_ratio(harness: FaultHarness, calls: list[TrackedCall]) -> float:
    frames_expected = sum(call.stats.replies_expected for call in calls) * harness.speech.reply_frame_count
    return compute_ratio(sum(call.stats.frames_received for call in calls), frames_expected)


def check_calls_answered(calls: list[TrackedCall]) -> CheckResult:
    answer_latencies = [leg.answered_at - leg.opened_at for _, leg, stats in calls if stats.frames_received]
    max_latency = max(answer_latencies, default=0)
    measurement = f"{len(answer_latencies)} of {len(calls)}, the slowest in {max_latency:.2f} s"
    return CheckResult("New calls are answered", measurement, len(answer_latencies) == len(calls))


def check_cdrs_ingested(harness: FaultHarness, calls: list[TrackedCall]) -> CheckResult:
    """Check that each call has one CDR with its audio. `calls` is all the scenario's calls, ended."""
    started_at = time.monotonic()
    wait_until(
        RECOVERY_TIMEOUT_SECONDS,
        lambda: len(harness.list_cdrs()) >= len(calls) and not harness.count_spooled_calls(),
        poll_interval_seconds=0.5,
    )
    seconds = time.monotonic() - started_at
    cdrs = harness.list_cdrs()
    cdr_counts = Counter(cdr["caller"] for cdr in cdrs)
    ingested_once = sum(cdr_counts[call.caller] == 1 for call in calls)
    frames_recorded = sum(
        harness.speech.count_caller_frames(harness.request_api(cdr["recording"]))
        for cdr in cdrs
        if cdr["recording"]
    )
    recorded_ratio = compute_ratio(frames_recorded, sum(call.stats.frames_sent for call in calls))
    max_lateness = max(max(pbx.lateness, default=0) for pbx in harness.pbxs)
    lateness_note = (
        f", from callers who ran up to {max_lateness * 1000:.0f} ms late"
        if recorded_ratio < MIN_DELIVERY_RATIO
        else ""
    )
    return CheckResult(
        "Every CDR is ingested once",
        f"{ingested_once} of {len(calls)} within {seconds:.0f} s of the last call, "
        f"with {recorded_ratio:.2%} of the speech" + lateness_note,
        ingested_once == len(calls) == len(cdrs) and recorded_ratio >= MIN_DELIVERY_RATIO,
    )


def check_summary_jobs(
    harness: FaultHarness, call_count: int, *, interrupted_requests: int = 0, request_count: int = 0
) -> CheckResult:
    """Check for one vendor request per summary, plus one per interrupted request.

    `request_count` is the number of requests already read from the vendor's statistics.
    """

    def count_summaries() -> int:
        return sum(bool(cdr["summary"]) for cdr in harness.list_cdr_details())

    wait_until(RECOVERY_TIMEOUT_SECONDS, lambda: count_summaries() >= call_count, poll_interval_seconds=1)
    summary_count = count_summaries()
    request_count = request_count + harness.vendors["writer"].get_stats().completion_requests
    measurement = f"{summary_count} of {call_count} summaries, from {request_count} requests to the vendor"
    if interrupted_requests:
        measurement += f", of which {interrupted_requests} were interrupted"
    return CheckResult(
        "Every job completes once",
        measurement,
        summary_count == call_count == request_count - interrupted_requests,
    )


def check_health_issue(harness: FaultHarness, text: str) -> CheckResult:
    """Check that a health issue contains `text`. Call it while the fault is active."""
    issues: list[str] = []

    def find_issues() -> list[str]:
        issues[:] = [issue for issue in harness.list_health_issues() if text in issue]
        return issues

    wait_until(20, find_issues, poll_interval_seconds=0.5)
    return CheckResult("An alert is raised", f"“{issues[0]}”" if issues else "No health issue", bool(issues))
