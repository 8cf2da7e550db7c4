"""The active health issues. They are read only from Redis, which is fast and works with a full disk."""

import time
from collections.abc import Iterable, Iterator, Mapping
from typing import Literal

from pydantic import BaseModel
from redis import RedisError
from redis import TimeoutError as RedisTimeout

from hub.core import host as core_host
from hub.core.settings import get_settings
from hub.monitoring import disk_usage, process_registry, provider_health
from hub.monitoring.disk_usage import DiskUsage
from hub.monitoring.heartbeat import ERROR_RECORD_TTL_SECONDS
from hub.monitoring.process_registry import ProcessInfo, ProcessKind, ProcessRegistry
from hub.monitoring.provider_health import ProviderFailure
from hub.monitoring.spool_backlog import SpoolBacklog
from hub.schema.provider_scopes import ProviderCapability
from hub.services.health import probes
from hub.text.pluralization import pluralize

STARTUP_GRACE_SECONDS = 60  # How long the other processes have to start after the first.
SLOW_INGESTION_SECONDS = 300
REDIS_COOLDOWN_SECONDS = 10

HealthIssueKind = Literal[
    "disk", "record", "spool", "gone", "crash", "database", "redis", "storage", "provider"
]

PROCESS_LABELS: dict[ProcessKind, str] = {
    "media": "Media node",
    "web": "Web process",
    "worker": "Filing worker",
    "jobs": "Jobs worker",
    "batches": "Batches worker",
}
SOURCE_LABELS = {"calls": "calls", "live_transcription": "live transcription", "jobs": "jobs"}
_MISSING_PROCESS_EFFECTS: dict[ProcessKind, str] = {
    "media": "No call is answered.",
    "jobs": "Tickets, voicemail and e-mail wait.",
    "batches": "Automatic transcripts and summaries wait.",
}

# A circuit breaker by Redis URL, so that not every page waits for a timeout.
_stalled_until: dict[str, float] = {}


class HealthIssue(BaseModel):
    kind: HealthIssueKind
    subject: str  # Constant for as long as the issue lasts.
    detail: str  # What was observed, and the remedy.
    severe: bool = True
    tenant: str = ""  # For a provider issue, the provider's tenant.


def list_health_issues(tenant: str = "", *, include_cluster: bool = False) -> list[HealthIssue]:
    """List the cluster's issues, most severe first, followed by those of providers.

    With `tenant`, list only that tenant's providers, and the cluster only if `include_cluster` is set.
    """
    include_cluster = include_cluster or not tenant
    cause = "It does not answer."
    if time.monotonic() > _stalled_until.get(get_settings().redis_url, 0):
        try:
            cluster_issues = (
                list_cluster_issues(process_registry.read_process_registry()) if include_cluster else []
            )
            return [
                *cluster_issues,
                *map(build_provider_issue, provider_health.list_provider_failures(tenant)),
            ]
        except RedisError as error:
            cause = probes.format_error_cause(error)
            if isinstance(error, RedisTimeout):
                _stalled_until[get_settings().redis_url] = time.monotonic() + REDIS_COOLDOWN_SECONDS
    if not include_cluster:
        return []
    return [build_outage_issue("redis", cause), *iter_disk_issues(measure_local_disks())]


def measure_local_disks() -> list[tuple[str, DiskUsage]]:
    return [(core_host.get_host_name(), disk) for disk in disk_usage.measure_disks()]


def list_cluster_issues(registry: ProcessRegistry) -> list[HealthIssue]:
    return sort_by_severity(
        [
            *iter_disk_issues(registry.disks),
            *list_process_issues(registry),
            *iter_spool_issues(registry.backlogs),
        ]
    )


def sort_by_severity(issues: Iterable[HealthIssue]) -> list[HealthIssue]:
    return sorted(issues, key=lambda issue: not issue.severe)


def list_process_issues(registry: ProcessRegistry) -> list[HealthIssue]:
    outages = {name: cause for process in registry.list_running() for name, cause in process.outages.items()}
    established = [
        process
        for process in registry.list_running()
        if registry.now - process.joined_at > STARTUP_GRACE_SECONDS
    ]
    return [
        *(build_outage_issue(name, cause) for name, cause in sorted(outages.items())),
        *(issue for process in registry.processes for issue in _iter_process_issues(process, registry.now)),
        *iter_missing_process_issues(registry.processes, established),
    ]


def build_outage_issue(name: str, cause: str) -> HealthIssue:
    subject = "Redis cannot be used" if name == "redis" else f"The {name} cannot be used"
    return HealthIssue.model_validate(
        {"kind": name, "subject": subject, "detail": f"{cause} {probes.get_outage_hint(name)}"}
    )


def iter_disk_issues(disks: Iterable[tuple[str, DiskUsage]]) -> Iterator[HealthIssue]:
    for host, disk in disks:
        if disk.is_low:
            yield HealthIssue(
                kind="disk",
                subject=f"The disk of {disk.folder} on {host} is {'full' if disk.is_full else 'nearly full'}",
                detail=f"It has {disk.free_space_label}. Free some space, or shorten the tenants' retention.",
                severe=disk.is_full,
            )


def build_provider_issue(failure: ProviderFailure) -> HealthIssue:
    return HealthIssue(
        kind="provider",
        subject=f"The provider {failure.provider} is failing at {format_provider_use(failure)}",
        detail=f"{failure.cause} It has failed {pluralize(failure.count, 'time')}.",
        severe=False,
        tenant=failure.tenant,
    )


def format_provider_use(failure: ProviderFailure) -> str:
    capability = (
        ProviderCapability(failure.scope).label
        if failure.scope in set(ProviderCapability)
        else failure.scope.capitalize()
    )
    return f"{capability} in {SOURCE_LABELS[failure.source]}"


def _iter_process_issues(process: ProcessInfo, now: float) -> Iterator[HealthIssue]:
    name = f"{PROCESS_LABELS[process.kind]} {process.name}"
    if process.gone:
        silence = f"It has been silent for {pluralize(int(now - process.seen_at), 'second')}."
        hint = "Start it again, or forget it on the Status page if it was removed on purpose."
        yield HealthIssue(kind="gone", subject=f"{name} is gone", detail=f"{silence} {hint}")
        return
    if (crash := process.crash) and now - crash.at < ERROR_RECORD_TTL_SECONDS:
        calls_text = f"It had {pluralize(crash.count, 'call')}. " if crash.count else ""
        detail = f"{calls_text}It is running again. Look for the cause in the log of {process.host}."
        yield HealthIssue(kind="crash", subject=f"{name} stopped unexpectedly", detail=detail, severe=False)
    if process.load and process.load.unwritten:
        detail = f"{process.load.unwritten}. They wait in its memory, so mend its disk and do not restart it."
        yield HealthIssue(kind="record", subject=f"{name} cannot write calls' records", detail=detail)
    if (lost_records := process.lost_records) and now - lost_records.at < ERROR_RECORD_TTL_SECONDS:
        calls_text = pluralize(lost_records.count, "call")
        detail = f"{calls_text} lost audio or text: {lost_records.cause}. Mend its disk."
        yield HealthIssue(kind="record", subject=f"{name} has lost parts of calls' records", detail=detail)


def iter_missing_process_issues(
    processes: list[ProcessInfo], established: list[ProcessInfo]
) -> Iterator[HealthIssue]:
    """Yield issues for processes that were stopped cleanly or never started. A crash has its own issue.

    `established` holds the processes that have run for long enough that the others should be up too.
    """
    for kind, effect in _MISSING_PROCESS_EFFECTS.items():
        if established and not any(process.kind == kind for process in processes):
            detail = f"{effect} Start the process `{kind}`."
            yield HealthIssue(
                kind="gone", subject=f"No {PROCESS_LABELS[kind].lower()} is running", detail=detail
            )
    ingest_hosts = {process.host for process in processes if process.kind == "worker"}
    for host in sorted({process.host for process in established if process.load} - ingest_hosts):
        detail = "Its calls wait in the spool. Start the process `worker` there."
        yield HealthIssue(kind="gone", subject=f"No filing worker is running on {host}", detail=detail)


def iter_spool_issues(backlogs: Mapping[str, SpoolBacklog]) -> Iterator[HealthIssue]:
    for host, backlog in backlogs.items():
        if backlog.stuck:
            cause = backlog.problem.rstrip(".") or "the cause could not be written down"
            detail = (
                f"Filing fails for {pluralize(backlog.stuck, 'call')}: {cause}. Each is kept and tried again."
            )
            yield HealthIssue(kind="spool", subject=f"Calls on {host} cannot be filed", detail=detail)
        elif backlog.oldest_seconds > SLOW_INGESTION_SECONDS and backlog.waiting > 1:
            detail = f"{backlog.waiting} calls wait in the spool. Check the log of its filing worker."
            yield HealthIssue(
                kind="spool", subject=f"Calls on {host} are filed late", detail=detail, severe=False
            )
