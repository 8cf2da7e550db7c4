"""The heartbeat that keeps this process's entry in the process registry current."""

import resource
import time
from functools import cache
from importlib.metadata import version

from hub.core import host
from hub.monitoring import disk_usage, metrics, process_registry, provider_health
from hub.monitoring.process_registry import ErrorRecord, ProcessInfo, ProcessKind

HEARTBEAT_INTERVAL_SECONDS = 2
ERROR_RECORD_TTL_SECONDS = 600  # How long a crash or a lost CDR is reported as a health issue.

_lost_records = ErrorRecord(at=0, count=0)  # `at` is by this host's clock.


def report_lost_record(cause: str) -> None:
    """Count a CDR that has permanently lost data. This does no I/O; the next heartbeat publishes it."""
    metrics.records_lost.inc()
    if time.time() - _lost_records.at > ERROR_RECORD_TTL_SECONDS:
        _lost_records.count = 0
    _lost_records.at = time.time()
    _lost_records.cause = cause
    _lost_records.count += 1


@cache
def get_installed_version() -> str:
    return version("aihub")


class Heartbeat:
    def __init__(self, name: str, kind: ProcessKind) -> None:
        self.process = ProcessInfo(
            name=name, kind=kind, host=host.get_host_name(), version=get_installed_version()
        )

    def send(self) -> None:
        """Publish this process's status and provider health. Raise RedisError if Redis is unavailable."""
        process = self.process
        process.disks = disk_usage.measure_disks()
        process.seen_at, process.skew_seconds = process_registry.read_redis_clock()
        process.most_files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        process.samples = metrics.collect_samples(include_call_metrics=process.kind == "media")
        if _lost_records.count:
            at = _lost_records.at - process.skew_seconds
            process.lost_records = _lost_records.model_copy(update={"at": at})
        if not process.joined_at:
            # An existing entry with this name means that the previous process did not shut down cleanly.
            if predecessor := process_registry.find_process(process.name):
                lost_call_count = predecessor.load.calls if predecessor.load else 0
                process.crash = ErrorRecord(at=process.seen_at, count=lost_call_count)
            process.joined_at = process.seen_at
        is_new_entry = process_registry.register_process(process)
        if is_new_entry:
            # This also happens after Redis lost its data, when the other processes need time to reappear.
            process.joined_at = process.seen_at
            process_registry.register_process(process)
        provider_health.flush_provider_health(process.seen_at)

    def unregister(self) -> None:
        """Remove this process from the registry. Raise RedisError if Redis is unavailable."""
        process_registry.unregister_process(self.process.name)
