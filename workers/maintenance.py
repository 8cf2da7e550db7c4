"""Periodic tasks of the spool worker: queueing calls for ingestion, and recovery after outages."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from rq import Queue
from sqlalchemy.orm import Session

from hub.cdr.events import FINISHED_QUEUE
from hub.core import host
from hub.core.redis_client import get_redis
from hub.db.engine import open_session
from hub.db.search import full_text
from hub.services.privacy import retention, tombstones
from hub.services.tenant_config.publisher import republish_stale_snapshots
from hub.services.usage import limit_enforcement
from workers.common import periodic
from workers.ingest import spool_reader

SWEEP_INTERVAL_SECONDS = 2
INGEST_TIMEOUT_SECONDS = 300


def start_maintenance_tasks(queue: Queue) -> None:
    """Start the maintenance threads. Calls to ingest are enqueued on `queue`."""
    periodic.start_periodic_tasks(
        {
            "enqueue calls for ingestion": partial(_feed_queue, queue),
            "publish config snapshots": partial(
                _run_and_sleep, republish_stale_snapshots, SWEEP_INTERVAL_SECONDS
            ),
            "index calls": partial(_run_and_sleep, full_text.index_stale_passages, SWEEP_INTERVAL_SECONDS),
            "check spending limits": partial(
                _run_and_sleep, limit_enforcement.enforce_spending_limits, SWEEP_INTERVAL_SECONDS
            ),
            "enqueue retention jobs": partial(
                _run_and_sleep, retention.enqueue_retention_jobs, retention.RETENTION_INTERVAL_SECONDS
            ),
            "prune erasure tombstones": partial(
                _run_and_sleep, tombstones.prune_tombstones, retention.RETENTION_INTERVAL_SECONDS
            ),
        }
    )


def sweep_spool(queue: Queue) -> None:
    """Enqueue every pending call in the spool, including those whose notification was lost."""
    spool_reader.remove_stale_directories()
    if queue.is_empty():  # Otherwise every sweep would enqueue a backlog again.
        for spool_name in spool_reader.iter_pending_calls():
            _enqueue_ingest(queue, spool_name)


def _run_and_sleep(task: Callable[[Session], None], interval_seconds: float) -> None:
    with open_session() as session:
        task(session)
    time.sleep(interval_seconds)


def _feed_queue(queue: Queue) -> None:
    sweep_spool(queue)
    _relay_finished_calls(queue)


def _relay_finished_calls(queue: Queue) -> None:
    """Enqueue each call that media reports as finished, until the next sweep is due."""
    notification_key = FINISHED_QUEUE.format(host=host.get_host_name())
    deadline = time.monotonic() + SWEEP_INTERVAL_SECONDS
    while time.monotonic() < deadline:
        popped: Any = get_redis().brpop([notification_key], timeout=1)
        if popped:
            _enqueue_ingest(queue, spool_reader.get_spool_name(Path(popped[1])))


def _enqueue_ingest(queue: Queue, spool_name: str) -> None:
    queue.enqueue(
        spool_reader.ingest_call,
        spool_name,
        job_timeout=INGEST_TIMEOUT_SECONDS,
        result_ttl=0,
        failure_ttl=3600,
    )
