"""Scenarios with a healthy hub and an overloaded vendor, or more calls than the node's capacity."""

import time
from collections.abc import Iterator

import numpy as np

from benchmarks.faults import checks
from benchmarks.faults.harness import ScenarioContext, start_harness, wait_until
from benchmarks.faults.results import CheckResult
from benchmarks.load.report import MIN_DELIVERY_RATIO, compute_percentile_ms
from benchmarks.load.vendor import FaultMode
from hub.audio.g711 import FRAME_SECONDS

FALLBACK_TIMEOUT_SECONDS = 40  # From the start of the fault, which affects a call only at its next turn.
MAX_JITTER_MS = 20  # At p99.


def run_vendor_failure(fault_mode: FaultMode, context: ScenarioContext) -> Iterator[CheckResult]:
    """Inject `fault_mode` until every call has left the agents, which have no backup provider."""
    with start_harness(context) as harness:
        calls = harness.dial_calls(harness.options.calls)
        harness.wait_for_first_turn(calls[:1])
        with (
            harness.vendors["realtime"].inject_fault(fault_mode),
            harness.vendors["cascade"].inject_fault(fault_mode),
        ):
            started_at = time.monotonic()
            calls += harness.dial_calls(harness.churn_call_count)
            wait_until(FALLBACK_TIMEOUT_SECONDS, lambda: all(call.leg.ended_at for call in calls))
            transfer_latencies = [
                leg.ended_at - max(started_at, leg.opened_at)
                for _, leg, _ in calls
                if leg.end_reason == "transferred"
            ]
            yield CheckResult(
                "Every call reaches its fallback",
                f"{len(transfer_latencies)} of {len(calls)} were transferred, "
                f"within {max(transfer_latencies, default=0):.0f} s",
                len(transfer_latencies) == len(calls),
            )
            yield checks.check_health_issue(harness, "realtime")
        recovery_calls = harness.dial_calls(2)
        wait_until(10, lambda: all(call.stats.frames_received for call in recovery_calls))
        yield checks.check_calls_answered(recovery_calls)._replace(name="Agents answer again after recovery")
        for call in calls + recovery_calls:
            harness.pbxs[0].hang_up(call.leg)


def run_overload(context: ScenarioContext) -> Iterator[CheckResult]:
    capacity = context.options.calls
    with start_harness(context, AIHUB_CALLS_PER_NODE=capacity) as harness:
        accepted = harness.dial_calls(capacity)
        excess = harness.dial_calls(capacity)
        harness.finish_calls(accepted + excess)
        rejection_latencies = [
            leg.ended_at - leg.opened_at for _, leg, _ in excess if leg.session.failure_status == 503
        ]
        max_latency_ms = compute_percentile_ms(rejection_latencies, 100)
        measurement = f"{len(rejection_latencies)} of {len(excess)}, the slowest in {max_latency_ms:.0f} ms"
        yield CheckResult("Excess calls get 503", measurement, len(rejection_latencies) == len(excess))
        gaps = np.concatenate([call.stats.packet_gaps for call in accepted])
        jitter_ms = compute_percentile_ms(abs(gaps - FRAME_SECONDS), 99)
        drop_check = checks.check_no_dropped_calls(harness, accepted)
        yield CheckResult(
            "Accepted calls lose no audio",
            f"{drop_check.measurement}, with jitter of {jitter_ms:.1f} ms at p99",
            drop_check.passed
            and checks.compute_delivery_ratio(harness, accepted) >= MIN_DELIVERY_RATIO
            and jitter_ms <= MAX_JITTER_MS,
        )
        yield checks.check_cdrs_ingested(harness, accepted)
