# mypy: allow-untyped-calls
"""Scenarios in which Redis, the database or the disk is temporarily unavailable."""

import errno
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from threading import Event, Thread

from benchmarks.faults import checks
from benchmarks.faults.harness import FaultHarness, ScenarioContext, TrackedCall, start_harness
from benchmarks.faults.results import CheckResult
from tests.support import postgres

DISK_MEGABYTES = 40
MEGABYTES_PER_CALL = 4


def run_redis_outage(context: ScenarioContext) -> Iterator[CheckResult]:
    with start_harness(context) as harness:
        yield from _run_calls_through_outage(harness, _suspend_then_kill_redis(harness))


def run_database_outage(context: ScenarioContext) -> Iterator[CheckResult]:
    with postgres.run_postgres_cluster() as cluster:
        url = cluster.create_database()
        with start_harness(context, DATABASE_URL=url) as harness:
            yield from _run_calls_through_outage(harness, cluster.simulate_outage(url))


def run_full_disk(context: ScenarioContext) -> Iterator[CheckResult]:
    disk = context.directory / "data"
    with (
        _mount_tmpfs(disk, DISK_MEGABYTES + MEGABYTES_PER_CALL * context.options.calls),
        start_harness(context) as harness,
    ):
        worker = harness.find_process("-m workers")
        spooled_calls = harness.dial_calls(2)
        worker.suspend()  # The worker then has calls to ingest when the disk is full.
        harness.finish_calls(spooled_calls)

        @contextmanager
        def simulate_outage() -> Iterator[None]:
            with _keep_disk_full(disk):
                worker.resume()
                harness.redis_process.kill()  # Redis must restart with no free space.
                yield

        yield from _run_calls_through_outage(
            harness, simulate_outage(), spooled_calls, expected_issue="is full"
        )


def _run_calls_through_outage(
    harness: FaultHarness,
    outage: AbstractContextManager[None],
    earlier_calls: Sequence[TrackedCall] = (),
    expected_issue: str = "",
) -> Iterator[CheckResult]:
    """Run calls that start during `outage`, end during it, do both, or span it.

    If `expected_issue` is set, also check that a health issue contains it.
    """
    existing_calls = harness.dial_calls(harness.options.calls)
    issue_results = []
    with outage:
        outage_ends_at = time.monotonic() + harness.options.outage_seconds
        new_calls = harness.dial_calls(harness.churn_call_count)
        harness.finish_calls(
            existing_calls[: harness.churn_call_count // 2] + new_calls[: harness.churn_call_count // 2]
        )
        if expected_issue:
            issue_results.append(checks.check_health_issue(harness, expected_issue))
        time.sleep(max(outage_ends_at - time.monotonic(), 0))
    calls = [*earlier_calls, *existing_calls, *new_calls]
    harness.finish_calls(calls)
    yield checks.check_no_dropped_calls(harness, calls)
    yield checks.check_calls_answered(new_calls)
    yield checks.check_cdrs_ingested(harness, calls)
    yield checks.check_summary_jobs(harness, len(calls))
    yield from issue_results


@contextmanager
def _suspend_then_kill_redis(harness: FaultHarness) -> Iterator[None]:
    """Suspend Redis, which is worse for clients than refusing them, and kill it on exit."""
    server = harness.redis_process
    server.suspend()
    try:
        yield
    finally:
        server.kill()


@contextmanager
def _mount_tmpfs(directory: Path, megabytes: int) -> Iterator[None]:
    directory.mkdir()
    command = ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m,mode=700", "tmpfs", str(directory)]
    if subprocess.run(command, check=False).returncode:
        raise PermissionError("This row mounts a tmpfs, which needs root.")
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", directory], check=True)


@contextmanager
def _keep_disk_full(disk: Path) -> Iterator[None]:
    """Fill `disk`, and keep filling any space that the hub frees during the block."""
    stop_event = Event()

    def fill_disk() -> None:
        try:
            while True:
                filler_file.write(bytes(1 << 20))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise

    def refill_until_stopped() -> None:
        while not stop_event.wait(0.02):
            fill_disk()

    with (disk / "filler").open("wb", buffering=0) as filler_file:
        fill_disk()
        refill_thread = Thread(target=refill_until_stopped)
        refill_thread.start()
        try:
            yield
        finally:
            stop_event.set()
            refill_thread.join()
    (disk / "filler").unlink()
