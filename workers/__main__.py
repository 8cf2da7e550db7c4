"""Entry point of the worker processes.

The default role ingests this host's spool. `jobs` runs interactive jobs, and `batches` runs batch jobs.
"""

import argparse
import logging
import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from hub.core import gc_tuning

with gc_tuning.suspend_gc():
    from redis import Redis, RedisError
    from rq import Queue, SimpleWorker
    from rq.exceptions import InvalidJobOperation
    from rq.serializers import JSONSerializer

    from hub.core import host, logging_config
    from hub.core.settings import get_settings
    from hub.monitoring.process_registry import ProcessKind
    from hub.services.health.monitor import HealthMonitor
    from workers import maintenance
    from workers.ingest import spool_reader

NICENESS_BY_ROLE = {"spool": 10, "jobs": 10, "batches": 15}  # Media processes get the CPU first.

log = logging.getLogger("workers")


class InProcessWorker(SimpleWorker):
    """An RQ worker that does not fork, because a fork costs more than ingesting a call."""

    max_connection_wait_time = 4.0

    def subscribe(self) -> None:
        """Skip RQ's command channel, which is unused and whose thread can block shutdown forever."""

    def handle_job_success(self, *arguments: Any, **options: Any) -> None:
        # RQ raises this if Redis was flushed during the job, whose work is committed regardless.
        with suppress(InvalidJobOperation):
            super().handle_job_success(*arguments, **options)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m workers", description=__doc__)
    parser.add_argument("role", nargs="?", choices=NICENESS_BY_ROLE, default="spool")
    role = parser.parse_args().role
    os.nice(NICENESS_BY_ROLE[role])
    kind: ProcessKind = "worker" if role == "spool" else role
    logging_config.configure_logging(kind)
    health_monitor = HealthMonitor(kind)
    _run_role(role)
    health_monitor.stop()


def _run_role(role: str) -> None:
    if role != "spool":
        with gc_tuning.suspend_gc():
            # Deferred: the spool worker needs neither the providers nor the document parsers.
            from hub.providers.vendor_sdks import enable_vendor_sdks
            from workers.jobs.runner import start_job_feeder

        enable_vendor_sdks()
        _run_worker(role, partial(start_job_feeder, is_interactive=role == "jobs"))
    else:
        _run_worker(f"spool-{host.get_host_name()}", maintenance.start_maintenance_tasks)
        # Ingest the calls that ended during shutdown.
        for spool_name in spool_reader.iter_pending_calls():
            spool_reader.ingest_call(spool_name)


def _run_worker(queue_name: str, start_feeder: Callable[[Queue], None]) -> None:
    """Run an RQ worker on `queue_name` until it is stopped or loses its Redis connection."""
    # RQ cannot use the shared client: it needs undecoded bytes and a longer socket timeout.
    connection = Redis.from_url(get_settings().redis_url)
    queue = Queue(queue_name, connection, serializer=JSONSerializer)
    try:
        # Create the worker first: it raises the socket timeout only of connections opened afterwards.
        worker = InProcessWorker([queue], connection=connection, serializer=JSONSerializer)
        start_feeder(queue)
        worker.work(logging_level="WARNING")
    except RedisError as error:
        log.warning("Stopping the worker of queue %s after a Redis error: %s", queue_name, error)


if __name__ == "__main__":
    main()
