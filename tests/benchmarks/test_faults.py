"""Tests that the fault benchmark drives a hub and reports failed checks. They assert no speed."""

import sys
from collections import Counter
from types import SimpleNamespace

import pytest

from benchmarks.faults import checks, run, soak
from benchmarks.faults.harness import FaultOptions, TrackedCall
from benchmarks.faults.results import CheckResult, format_table_rows
from benchmarks.load.caller import CallerStats
from tests.support.programs import require_redis

SMALL_OPTIONS = FaultOptions(calls=2, outage_seconds=1, soak_calls=20, soak_rate=10)


@pytest.mark.skipif(sys.platform != "linux", reason="the fault benchmark needs Linux")
def test_small_scenario_passes_its_checks(speech):
    require_redis()
    results = run.run_scenario("429", SMALL_OPTIONS, speech)
    assert [result.name for result in results][:2] == [
        "Every call reaches its fallback",
        "An alert is raised",
    ]
    assert all(result.passed for result in results[:2]), results


def test_scenario_that_raises_is_reported_as_failed(speech, monkeypatch):
    def run_and_raise(_):
        yield CheckResult("It starts", "Started", True)
        raise TimeoutError("a | b")

    monkeypatch.setitem(run.SCENARIOS, "broken", run.FaultScenario("Broken", run_and_raise))
    assert format_table_rows("Broken", run.run_scenario("broken", SMALL_OPTIONS, speech)).splitlines() == [
        "| Broken | It starts | Started | Yes |",
        "|  | The row runs to its end | TimeoutError('a   b') | **No** |",
    ]


@pytest.mark.parametrize(
    ("end_reason", "frames_received", "expected"),
    [("completed", 399, True), ("completed", 200, False), ("hub_hangup", 400, False)],
)
def test_call_that_is_disconnected_or_misses_a_reply_counts_as_dropped(end_reason, frames_received, expected):
    harness = SimpleNamespace(speech=SimpleNamespace(reply_frame_count=200))
    call = TrackedCall(
        "100",
        SimpleNamespace(end_reason=end_reason),
        CallerStats(replies_expected=2, frames_received=frames_received),
    )
    assert checks.check_no_dropped_calls(harness, [call]).passed is expected


def test_one_process_that_grows_is_not_hidden_by_another_that_shrinks():
    baseline = {metric: Counter(media=100, web=100) for metric in soak.METRIC_LABELS}
    final = baseline | {"sockets": Counter(media=110, web=50)}
    [failed_check] = [result for result in soak.compare_footprints(baseline, final) if not result.passed]
    assert failed_check.measurement == "200 → 160 (media 100 → 110)"
