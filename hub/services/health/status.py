"""The aggregated cluster status. Parts whose source is unavailable are None, and the rest is reported."""

from contextlib import suppress

from pydantic import BaseModel
from redis import RedisError
from sqlalchemy.exc import SQLAlchemyError

from hub.core.host import get_host_name
from hub.db.engine import open_session
from hub.monitoring import process_registry, provider_health, spool_backlog
from hub.monitoring.disk_usage import DiskUsage
from hub.monitoring.process_registry import ProcessInfo, ProcessRegistry
from hub.monitoring.provider_health import ProviderFailure
from hub.monitoring.spool_backlog import SpoolBacklog
from hub.services.health import issues, probes, queue_stats
from hub.services.health.issues import HealthIssue
from hub.services.health.probes import ServiceHealth
from hub.services.health.queue_stats import FailedJobGroup, JobQueueStats


class HostStatus(BaseModel):
    name: str
    disks: list[DiskUsage] = []
    spool: SpoolBacklog | None = None  # None if neither an ingest worker nor a web process runs on the host.


class ClusterStatus(BaseModel):
    troubles: list[HealthIssue]  # Cluster issues, without those of providers.
    services: list[ServiceHealth]
    hosts: list[HostStatus]  # Only the local host if Redis is down.
    processes: list[ProcessInfo] | None  # None if Redis is down.
    failing_providers: list[ProviderFailure] | None
    queues: list[JobQueueStats] | None  # None if the database is down.
    failed_jobs: list[FailedJobGroup] | None

    def get_service(self, name: probes.ServiceName) -> ServiceHealth:
        return next(service for service in self.services if service.name == name)


def get_cluster_status(timeout_seconds: float = 0) -> ClusterStatus:
    services = probes.probe_services(timeout_seconds=timeout_seconds)
    outages = {service.name: service.detail for service in services if not service.works}
    registry = provider_failures = queues = failed_jobs = None
    if "redis" not in outages:
        with suppress(RedisError):
            registry, provider_failures = _read_redis_state()
    if "database" not in outages:
        with suppress(SQLAlchemyError):
            queues, failed_jobs = _read_job_state()

    # The local host is measured directly, so that it is reported even if no process is running.
    local_host = get_host_name()
    remote_disks = [(host, disk) for host, disk in registry.disks if host != local_host] if registry else []
    disks = remote_disks + issues.measure_local_disks()
    backlogs = dict(registry.backlogs) if registry else {}
    backlogs[local_host] = spool_backlog.measure_spool_backlog()
    hosts = [
        HostStatus(name=name, disks=[disk for host, disk in disks if host == name], spool=backlogs.get(name))
        for name in sorted({host for host, _ in disks} | set(backlogs))
    ]

    cluster_issues = [
        *(issues.build_outage_issue(name, cause) for name, cause in outages.items()),
        *issues.iter_disk_issues(disks),
        *issues.iter_spool_issues(backlogs),
    ]
    processes = None
    if registry:
        cluster_issues += [
            issue for issue in issues.list_process_issues(registry) if issue.kind not in outages
        ]
        processes = [process.model_copy(update={"samples": {}}) for process in registry.processes]
    return ClusterStatus(
        troubles=issues.sort_by_severity(cluster_issues),
        services=services,
        hosts=hosts,
        processes=processes,
        failing_providers=provider_failures,
        queues=queues,
        failed_jobs=failed_jobs,
    )


def remove_dead_process(name: str) -> bool:
    """Unregister the dead process `name`. Return False if there is none. Raises `RedisError`."""
    processes = process_registry.read_process_registry().processes
    is_dead = any(process.gone and process.name == name for process in processes)
    if is_dead:
        process_registry.unregister_process(name)
    return is_dead


def _read_redis_state() -> tuple[ProcessRegistry, list[ProviderFailure]]:
    return process_registry.read_process_registry(), provider_health.list_provider_failures()


def _read_job_state() -> tuple[list[JobQueueStats], list[FailedJobGroup]]:
    with open_session() as session:
        return queue_stats.get_queue_stats(session), queue_stats.list_failed_jobs(session)
