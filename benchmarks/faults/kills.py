# mypy: allow-untyped-calls
"""Scenarios in which a process receives SIGKILL."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing

from benchmarks.faults import checks
from benchmarks.faults.harness import (
    RECOVERY_TIMEOUT_SECONDS,
    FaultHarness,
    ScenarioContext,
    TrackedCall,
    start_harness,
    wait_until,
)
from benchmarks.faults.results import CheckResult
from benchmarks.load.vendor import FaultMode
from hub.audio.g711 import SAMPLE_RATE
from hub.core.settings import DATABASE_FILE

MAX_ANSWER_SECONDS = 10
MAX_LOST_AUDIO_SECONDS = 2  # From the end of a dropped call's recording.


def run_web_kill(context: ScenarioContext) -> Iterator[CheckResult]:
    with start_harness(context) as harness:
        existing_calls = harness.dial_calls(harness.options.calls)
        web = harness.find_process("gunicorn")
        for process in (*web.children(), web):
            process.kill()
        killed_at = time.monotonic()
        is_ready = wait_until(RECOVERY_TIMEOUT_SECONDS, harness.hub.is_ready)
        yield CheckResult("Web restarts", f"Ready after {time.monotonic() - killed_at:.1f} s", is_ready)
        harness.finish_calls(existing_calls)
        yield checks.check_no_dropped_calls(harness, existing_calls)
        yield checks.check_cdrs_ingested(harness, existing_calls)
        yield checks.check_summary_jobs(harness, len(existing_calls))


def run_worker_kill(context: ScenarioContext) -> Iterator[CheckResult]:
    with start_harness(context) as harness:
        calls = harness.dial_calls(harness.options.calls + harness.churn_call_count)
        with harness.vendors["writer"].inject_fault(FaultMode.STALL):
            _kill_during_ingest(harness, calls[: harness.churn_call_count])
            request_count = _kill_during_summaries(harness)
        harness.finish_calls(calls)
        yield checks.check_no_dropped_calls(harness, calls)
        yield checks.check_cdrs_ingested(harness, calls)
        yield checks.check_summary_jobs(
            harness, len(calls), interrupted_requests=2, request_count=request_count
        )


def run_media_kill(context: ScenarioContext) -> Iterator[CheckResult]:
    with start_harness(context, node_count=2) as harness:
        dropped_calls = harness.dial_calls(harness.options.calls // 2, node=1)
        surviving_calls = harness.dial_calls((harness.options.calls + 1) // 2)
        wait_until(30, lambda: all(call.stats.response_latencies for call in dropped_calls))
        time.sleep(MAX_LOST_AUDIO_SECONDS)  # Each call then has speech older than the permitted loss.
        harness.find_process("-m media 1").kill()
        killed_at = time.monotonic()
        for call in dropped_calls:
            harness.pbxs[1].hang_up(call.leg)
        new_calls = [*harness.dial_calls(1), *harness.dial_calls(1, node=1)]
        harness.finish_calls(surviving_calls + new_calls)
        yield checks.check_no_dropped_calls(harness, surviving_calls, "The other node's calls continue")
        other_node_latency, restarted_node_latency = (
            call.leg.answered_at - killed_at if call.stats.frames_received else None for call in new_calls
        )
        yield CheckResult(
            f"A new call is answered within {MAX_ANSWER_SECONDS} s",
            f"By the other node after {_format_seconds(other_node_latency)}, "
            f"and by the restarted one after {_format_seconds(restarted_node_latency)}",
            all(
                latency is not None and latency <= MAX_ANSWER_SECONDS
                for latency in (other_node_latency, restarted_node_latency)
            ),
        )
        wait_until(RECOVERY_TIMEOUT_SECONDS, lambda: not harness.count_spooled_calls())
        yield _check_dropped_calls(harness, dropped_calls, killed_at)


def _kill_during_ingest(harness: FaultHarness, calls: list[TrackedCall]) -> None:
    """Kill the ingest worker between a call's files and its rows, by locking the database."""
    harness.wait_for_first_turn(calls)
    with closing(sqlite3.connect(harness.hub.data_dir / DATABASE_FILE, timeout=30)) as database:
        database.execute("BEGIN IMMEDIATE")
        for call in calls:
            call.leg.party.is_last_turn = True
        has_stored_recording = wait_until(30, lambda: any(harness.hub.data_dir.glob("files/**/*.wav")))
        assert has_stored_recording, "The ingest worker stored no recording within 30 s."
        harness.find_process("-m workers").kill()


def _kill_during_summaries(harness: FaultHarness) -> int:
    """Kill both job workers during a vendor request, and return the vendor's request count."""
    request_count = 0

    def has_received_requests(expected_count: int) -> bool:
        nonlocal request_count
        request_count += harness.vendors["writer"].get_stats().completion_requests
        return request_count >= expected_count

    assert wait_until(
        RECOVERY_TIMEOUT_SECONDS, lambda: has_received_requests(1) and len(harness.list_cdrs()) > 1
    ), "No summary began."
    pending_cdr = next(
        cdr for cdr in harness.list_cdr_details() if "Writing" not in str(cdr["progress"]["summary"])
    )
    harness.request_api(f"calls/{pending_cdr['id']}/summary", "POST")  # Makes the job interactive.
    assert wait_until(RECOVERY_TIMEOUT_SECONDS, lambda: has_received_requests(2)), (
        "The requested summary did not start."
    )
    for worker in [harness.find_process(f"-m workers {worker_kind}") for worker_kind in ("jobs", "batches")]:
        worker.kill()
    return request_count


def _check_dropped_calls(
    harness: FaultHarness, dropped_calls: list[TrackedCall], killed_at: float
) -> CheckResult:
    cdrs_by_caller = {cdr_details["caller"]: cdr_details for cdr_details in harness.list_cdr_details()}
    lost_seconds = []
    for call in dropped_calls:
        cdr = cdrs_by_caller.get(call.caller)
        if (
            cdr
            and cdr["recording"]
            and {"caller", "agent"} <= {utterance["speaker"] for utterance in cdr["transcript"]}
        ):
            recording = harness.request_api(cdr["recording"])
            if harness.speech.count_caller_frames(recording):
                lost_seconds.append(killed_at - call.leg.answered_at - len(recording) / (2 * SAMPLE_RATE))
    max_lost_seconds = max([0, *lost_seconds])
    return CheckResult(
        "Dropped calls are in the CDR",
        f"{len(lost_seconds)} of {len(dropped_calls)}, "
        f"each missing at most its last {max_lost_seconds:.1f} s",
        len(lost_seconds) == len(dropped_calls) and max_lost_seconds <= MAX_LOST_AUDIO_SECONDS,
    )


def _format_seconds(value: float | None) -> str:
    return "never" if value is None else f"{value:.1f} s"
