"""The result type of a check, and a concurrent runner."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Literal, NamedTuple

MAX_CONCURRENT_CHECKS = 8


class CheckResult(NamedTuple):
    status: Literal["passed", "warning", "failed"]
    subject: str
    detail: str  # What was observed, and the remedy if there is a fault. It never contains a secret.


DoctorCheck = Callable[[], CheckResult]


def run_checks(checks: Sequence[DoctorCheck]) -> Iterator[CheckResult]:
    """Run `checks` concurrently, and yield their results in order as they become available."""
    pool = ThreadPoolExecutor(MAX_CONCURRENT_CHECKS)
    try:
        yield from pool.map(lambda check: check(), checks)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
