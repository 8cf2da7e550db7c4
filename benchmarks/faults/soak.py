"""Soak test: many short calls of every kind, after which resource use must be at its baseline."""

import itertools
import time
from collections import Counter, deque
from collections.abc import Iterator

from benchmarks.faults import tenant
from benchmarks.faults.footprint import Footprint, measure_footprint
from benchmarks.faults.harness import (
    RECOVERY_TIMEOUT_SECONDS,
    FaultHarness,
    ScenarioContext,
    start_harness,
    wait_until,
)
from benchmarks.faults.results import CheckResult
from benchmarks.load.generator import NO_ANSWER_NUMBER, CallLeg
from hub.audio.g711 import SILENCE

# Called number, expected outcome, and number of calls in every twenty.
CALL_MIX = (
    (tenant.REALTIME_NUMBER, "answered", 4),
    (tenant.CASCADE_NUMBER, "answered", 2),
    (NO_ANSWER_NUMBER, "cancelled", 4),
    (tenant.UNASSIGNED_NUMBER, "refused", 4),
    (tenant.TRANSFER_AGENT_NUMBER, "transferred", 2),
    (tenant.EXTENSION_NUMBER, "bridged", 3),
    (tenant.RECORDED_EXTENSION_NUMBER, "bridged", 1),
)
TALK_FRAMES = 25
RING_SECONDS = 0.3
WARM_UP_SECONDS = 35  # A process keeps its peak memory, so the baseline must follow a period of load.
COOLDOWN_SECONDS = 40  # SIP keeps each transaction for 32 s, which would hide a leak.
METRIC_LABELS = {
    "memory": "Memory, in MB",
    "blocks": "Media's Python memory blocks",
    "sockets": "Sockets",
    "descriptors": "Descriptors",
    "ports": "RTP ports",
    "greenlets": "Greenlets",
    "spool": "Spool directories",
    "keys": "Redis keys",
}
# Permitted growth per process. Connection pools keep one or two idle connections.
GROWTH_TOLERANCES = {"memory": 8, "blocks": 5000, "sockets": 2, "descriptors": 2}


class ShortCaller:
    """Sends `TALK_FRAMES` of speech and hangs up, or sends silence if it expects a transfer."""

    is_last_turn = False

    def __init__(self, utterance: list[bytes], expects_transfer: bool) -> None:
        self._frames = itertools.repeat(SILENCE, 1000) if expects_transfer else iter(utterance[:TALK_FRAMES])

    def get_next_frame(self, now: float) -> bytes | None:
        return next(self._frames, None)

    def receive_frame(self, frame: bytes, arrived_at: float) -> None:
        pass


def run_soak_test(context: ScenarioContext) -> Iterator[CheckResult]:
    with start_harness(context) as harness:
        warm_up_outcomes = _place_calls(harness, WARM_UP_SECONDS * harness.options.soak_rate)
        _wait_for_ingest(harness)
        baseline = measure_footprint(harness)
        started_at = time.monotonic()
        outcomes = _place_calls(harness, harness.options.soak_calls)
        seconds = time.monotonic() - started_at
        _wait_for_ingest(harness)
        final = measure_footprint(harness)
        outcome_summary = ", ".join(f"{count:,} {outcome}" for outcome, count in outcomes.items())
        yield CheckResult(
            "Every call has its expected outcome",
            f"{outcome_summary}, in {seconds:.0f} s",
            not outcomes["unexpected"],
        )
        all_outcomes = outcomes + warm_up_outcomes
        cdr_counts = Counter(cdr["caller"] for cdr in harness.list_cdrs())
        expected_cdrs = all_outcomes.total() - all_outcomes["refused"]
        measurement = f"{len(cdr_counts):,} of {expected_cdrs:,}, including the warm-up"
        yield CheckResult(
            "Every CDR is ingested once", measurement, len(cdr_counts) == cdr_counts.total() == expected_cdrs
        )
        yield from compare_footprints(baseline, final)


def _place_calls(harness: FaultHarness, call_count: int) -> Counter[str]:
    """Place `call_count` calls within the rate and concurrency limits, and count their outcomes."""
    [pbx] = harness.pbxs
    outcomes = Counter[str]()
    active_calls: deque[tuple[CallLeg, str]] = deque()

    def reap_ended_calls() -> int:
        """Cancel calls that have rung long enough, count ended ones, and return the active count."""
        for _ in range(len(active_calls)):
            leg, outcome = active_calls.popleft()
            if outcome == "cancelled" and time.monotonic() > leg.opened_at + RING_SECONDS:
                pbx.hang_up(leg)
            if leg.ended_at:
                outcomes[outcome if _has_outcome(leg, outcome) else "unexpected"] += 1
            else:
                active_calls.append((leg, outcome))
        return len(active_calls)

    mix = itertools.cycle((number, outcome) for number, outcome, weight in CALL_MIX for _ in range(weight))
    due_at = time.monotonic()
    for number, outcome in itertools.islice(mix, call_count):
        assert wait_until(
            60, lambda: reap_ended_calls() < harness.options.calls, poll_interval_seconds=0.01
        ), "No call ended within 60 s."
        party = ShortCaller(harness.speech.utterances[0], expects_transfer=outcome == "transferred")
        active_calls.append((pbx.place_call(next(harness.caller_numbers), number, party), outcome))
        due_at = max(due_at + 1 / harness.options.soak_rate, time.monotonic() - 0.1)
        time.sleep(max(due_at - time.monotonic(), 0))
    assert wait_until(60, lambda: not reap_ended_calls()), (
        f"{len(active_calls)} calls did not end within 60 s."
    )
    return outcomes


def _has_outcome(leg: CallLeg, outcome: str) -> bool:
    if outcome == "refused":
        return leg.session.failure_status == 404
    end_reason = "transferred" if outcome == "transferred" else "completed"
    return leg.end_reason == end_reason and bool(leg.answered_at) == (outcome != "cancelled")


def _wait_for_ingest(harness: FaultHarness) -> None:
    wait_until(
        RECOVERY_TIMEOUT_SECONDS + harness.options.soak_calls / 50,
        lambda: not harness.count_spooled_calls(),
        poll_interval_seconds=1,
    )
    time.sleep(COOLDOWN_SECONDS)


def compare_footprints(baseline: Footprint, final: Footprint) -> Iterator[CheckResult]:
    for metric, label in METRIC_LABELS.items():
        before = baseline[metric]
        after = final[metric]
        leaking_names = [
            name for name in after if after[name] > before[name] + GROWTH_TOLERANCES.get(metric, 0)
        ]
        reported_names = list(after) if metric == "memory" else leaking_names
        breakdown = ", ".join(f"{name} {before[name]} → {after[name]}" for name in reported_names)
        measurement = f"{before.total()} → {after.total()}" + (f" ({breakdown})" if breakdown else "")
        yield CheckResult(f"No leak: {label}", measurement, not leaking_names)
