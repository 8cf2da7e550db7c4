"""RQ jobs that version 0.3.0 left in Redis name functions that have since moved."""

import pytest
from redis import Redis
from rq import Queue
from rq.serializers import JSONSerializer
from sqlalchemy import select

from hub.core.settings import get_settings
from hub.db.tables import CallRow
from hub.services.jobs.queue import ensure_job, list_jobs
from tests.support.factories.recordings import create_transcribing_tenant
from tests.support.factories.spool import write_spooled_call
from workers import maintenance
from workers.__main__ import InProcessWorker
from workers.ingest import spool_reader
from workers.jobs import runner


@pytest.fixture
def queue(redis, monkeypatch):
    # RQ would replace pytest's SIGINT and SIGTERM handlers for the rest of the run.
    monkeypatch.setattr(InProcessWorker, "_install_signal_handlers", lambda self: None)
    with Redis.from_url(get_settings().redis_url) as connection:
        yield Queue("test", connection, serializer=JSONSerializer)


def run_until_empty(queue):
    worker = InProcessWorker([queue], connection=queue.connection, serializer=JSONSerializer)
    worker.work(burst=True, logging_level="WARNING")


@pytest.mark.parametrize("is_interactive", [True, False])
def test_stale_time_slice_fails_and_its_job_is_enqueued_again(queue, session, monkeypatch, is_interactive):
    subjects = []
    monkeypatch.setitem(runner.HANDLERS, "retention", lambda context: subjects.append(context.subject))
    monkeypatch.setattr(runner, "POLL_INTERVAL_SECONDS", 0)
    tenant_scope = create_transcribing_tenant(session)
    ensure_job(tenant_scope, "retention", "subject", is_interactive=is_interactive)
    session.commit()
    stale_job = queue.enqueue("workers.jobs.take_turn", is_interactive, result_ttl=0, failure_ttl=3600)

    run_until_empty(queue)
    assert queue.failed_job_registry.get_job_ids() == [stale_job.id]
    assert [job.attempts for job in list_jobs(tenant_scope, "retention")] == [0]
    session.rollback()

    runner.feed_queue(queue, is_interactive)
    run_until_empty(queue)
    assert subjects == ["subject"]
    assert list_jobs(tenant_scope, "retention") == []


def test_stale_ingest_job_fails_and_its_call_is_enqueued_again(queue, session):
    create_transcribing_tenant(session)
    directory = write_spooled_call(get_settings().data_dir)
    spool_name = spool_reader.get_spool_name(directory)
    stale_job = queue.enqueue("workers.spool.file", spool_name, result_ttl=0, failure_ttl=3600)

    run_until_empty(queue)
    assert queue.failed_job_registry.get_job_ids() == [stale_job.id]
    assert list(spool_reader.iter_pending_calls()) == [spool_name]
    session.rollback()

    maintenance.sweep_spool(queue)
    run_until_empty(queue)
    assert session.scalars(select(CallRow.id)).all() == [directory.name]
    assert not directory.exists()
