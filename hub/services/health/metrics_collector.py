"""The cluster's Prometheus metrics. They come from Redis and the database, so any web process serves them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import get_args

from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from redis import RedisError
from sqlalchemy.exc import SQLAlchemyError

from hub.db.engine import open_session
from hub.monitoring import metrics, process_registry, provider_health
from hub.monitoring.process_registry import ProcessRegistry
from hub.services.health import issues, probes, queue_stats


class ClusterMetricsCollector(Collector):
    def collect(self) -> Iterator[Metric]:
        is_up = {service.name: service.works for service in probes.probe_services("database", "redis")}
        if is_up["redis"]:
            with suppress(RedisError):
                registry = process_registry.read_process_registry()
                failures = provider_health.list_provider_failures()
                is_up["storage"] = not any(
                    "storage" in process.outages for process in registry.list_running()
                )
                yield from _collect_process_metrics(registry)
                yield from _collect_host_metrics(registry)
                yield from _collect_process_samples(registry)
                issue_counts = Counter(
                    issue.kind for issue in issues.list_cluster_issues(registry)
                ) + Counter(provider=len(failures))
                rows = [(kind, issue_counts[kind]) for kind in get_args(issues.HealthIssueKind)]
                yield _build_gauge("troubles", "Troubles that the system page lists.", ["kind"], rows)
        if is_up["database"]:
            with suppress(SQLAlchemyError), open_session() as session:
                yield from _collect_queue_metrics(queue_stats.get_queue_stats(session))
        yield _build_gauge("service_up", "Whether it can be used.", ["service"], is_up.items())


def _collect_process_metrics(registry: ProcessRegistry) -> Iterator[Metric]:
    rows = [
        (process.name, process.kind, process.host, process.version, not process.gone)
        for process in registry.processes
    ]
    yield _build_gauge(
        "process_up", "0 for one that has vanished.", ["process", "kind", "host", "version"], rows
    )
    loads = [(process.name, process.load) for process in registry.list_running() if process.load]
    for name, field, description in (
        ("calls_in_progress", "calls", "Calls that a node has, tests included."),
        ("calls_capacity", "capacity", "Calls that a node takes."),
        ("node_draining", "draining", "Whether a node refuses new calls before it stops."),
    ):
        yield _build_gauge(
            name, description, ["process"], [(node, getattr(load, field)) for node, load in loads]
        )


def _collect_host_metrics(registry: ProcessRegistry) -> Iterator[Metric]:
    for name, field, description in (
        ("disk_free_bytes", "free_bytes", "Room that the hub may still use."),
        ("disk_size_bytes", "total_bytes", "The size of the disk."),
    ):
        rows = [(host, disk.folder, getattr(disk, field)) for host, disk in registry.disks]
        yield _build_gauge(name, description, ["host", "folder"], rows)
    for name, field, description in (
        ("spool_waiting", "waiting", "Finished calls that are not filed yet."),
        ("spool_stuck", "stuck", "Finished calls whose filing has failed."),
        ("spool_oldest_seconds", "oldest_seconds", "How long the oldest finished call has waited."),
    ):
        yield _build_gauge(
            name,
            description,
            ["host"],
            [(host, getattr(backlog, field)) for host, backlog in registry.backlogs.items()],
        )


def _collect_queue_metrics(queues: list[queue_stats.JobQueueStats]) -> Iterator[Metric]:
    for name, field, description in (
        ("jobs_waiting", "waiting", "Jobs that are due."),
        ("jobs_oldest_seconds", "oldest_seconds", "How long the oldest job has been due."),
        ("jobs_failed", "failed", "Jobs that have failed, and wait for a retry by hand."),
    ):
        yield _build_gauge(
            name, description, ["queue"], [(queue.name, getattr(queue, field)) for queue in queues]
        )


def _collect_process_samples(registry: ProcessRegistry) -> Iterator[Metric]:
    """Export each process's own series, so that Prometheus sees a restart as a counter reset."""
    for local_metric in metrics.registry.collect():
        metric = Metric(local_metric.name, local_metric.documentation, local_metric.type)
        for process in registry.list_running():
            for name, labels, value in process.samples.get(local_metric.name, ()):
                metric.add_sample(name, labels | {"process": process.name}, value)
        yield metric


def _build_gauge(
    name: str, description: str, labels: list[str], rows: Iterable[Sequence[str | float]]
) -> Metric:
    """Build a gauge from `rows`, each of which holds the label values followed by the sample value."""
    gauge = GaugeMetricFamily(f"aihub_{name}", description, labels=labels)
    for *label_values, value in rows:
        gauge.add_metric([str(label_value) for label_value in label_values], float(value))
    return gauge
