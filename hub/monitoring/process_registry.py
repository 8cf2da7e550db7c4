"""The registry of all hub processes, with each one's last heartbeat. A crashed process stays listed.

Timestamps are by the Redis server's clock, so that hosts with skewed clocks agree on which processes are
down.
"""

import time
from contextlib import suppress
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from hub.core.redis_client import get_redis
from hub.monitoring.disk_usage import DiskUsage
from hub.monitoring.metrics import MetricSample
from hub.monitoring.spool_backlog import SpoolBacklog

HEARTBEAT_TIMEOUT_SECONDS = 15
ENTRY_TTL_SECONDS = 24 * 3600
_REGISTRY_KEY = "roster"

ProcessKind = Literal["media", "web", "worker", "jobs", "batches"]  # The names in the Procfile.


class NodeLoad(BaseModel):
    """The call load of a media node."""

    sip_host: str
    sip_port: int
    calls: int
    capacity: int
    draining: bool = False
    lateness_ms: float = 0  # The audio clock's maximum lateness in the last minute.
    unwritten: str = ""  # The spool write error for which CDRs are buffered in memory.


class ErrorRecord(BaseModel):
    at: float
    count: int  # The number of affected calls.
    cause: str = ""


class ProcessInfo(BaseModel):
    name: str
    kind: ProcessKind
    host: str
    version: str
    most_files: int = 0  # The soft RLIMIT_NOFILE.
    joined_at: float = 0
    seen_at: float = 0
    gone: bool = False  # Whether its heartbeat has timed out. Set by `read_process_registry`.
    skew_seconds: float = 0  # How far its host's clock is ahead of the Redis server's.
    disks: list[DiskUsage] = []
    load: NodeLoad | None = None
    backlog: SpoolBacklog | None = None
    outages: dict[str, str] = {}  # The errors that keep it from using the database or the storage.
    crash: ErrorRecord | None = None  # The crash of the previous process with this name.
    lost_records: ErrorRecord | None = None
    samples: dict[str, list[MetricSample]] = {}


class ProcessRegistry(BaseModel):
    now: float
    processes: list[ProcessInfo]

    def list_running(self, *kinds: ProcessKind) -> list[ProcessInfo]:
        """Return the running processes of `kinds`, or all running processes if none is given."""
        return [
            process for process in self.processes if not process.gone and (process.kind in kinds or not kinds)
        ]

    @property
    def disks(self) -> list[tuple[str, DiskUsage]]:
        """The latest usage of each disk, as sorted `(host, usage)` pairs."""
        latest_usage = {
            (process.host, disk.folder): disk
            for process in self._list_by_last_seen()
            for disk in process.disks
        }
        return [(host, latest_usage[host, directory]) for host, directory in sorted(latest_usage)]

    @property
    def backlogs(self) -> dict[str, SpoolBacklog]:
        """The latest spool backlog of each host, sorted by host."""
        latest_backlogs = {
            process.host: process.backlog for process in self._list_by_last_seen() if process.backlog
        }
        return dict(sorted(latest_backlogs.items()))

    def _list_by_last_seen(self) -> list[ProcessInfo]:
        return sorted(self.list_running(), key=lambda process: process.seen_at)


def read_redis_clock() -> tuple[float, float]:
    """Return the Redis server's time and this host's clock skew, which is positive if the host is ahead.

    The skew counts only the part that the round trip cannot explain.
    """
    request_time = time.time()
    seconds, microseconds = get_redis().time()
    now = seconds + microseconds / 1e6
    return now, max(request_time - now, 0) + min(time.time() - now, 0)


def register_process(process: ProcessInfo) -> bool:
    """Store `process` in the registry. Return whether its entry is new."""
    return bool(get_redis().hset(_REGISTRY_KEY, process.name, process.model_dump_json()))


def unregister_process(name: str) -> None:
    get_redis().hdel(_REGISTRY_KEY, name)


def find_process(name: str) -> ProcessInfo | None:
    return _parse_process(get_redis().hget(_REGISTRY_KEY, name))


def read_process_registry() -> ProcessRegistry:
    """Read all entries, marking those that timed out and deleting those older than ENTRY_TTL_SECONDS."""
    now, _ = read_redis_clock()
    processes = []
    for process in filter(None, map(_parse_process, get_redis().hvals(_REGISTRY_KEY))):
        process.gone = now - process.seen_at > HEARTBEAT_TIMEOUT_SECONDS
        if now - process.seen_at > ENTRY_TTL_SECONDS:
            unregister_process(process.name)
        else:
            processes.append(process)
    return ProcessRegistry(now=now, processes=sorted(processes, key=lambda process: process.name))


def _parse_process(document: Any) -> ProcessInfo | None:
    with suppress(ValidationError):  # The entry is missing, or a later version wrote it.
        return ProcessInfo.model_validate_json(document or "")
    return None
