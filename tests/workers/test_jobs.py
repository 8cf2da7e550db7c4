"""Job scheduling, retries and leases."""

import threading
from datetime import timedelta

import pytest
from sqlalchemy import select, update

from hub.core.errors import ProviderError
from hub.db.tables import JobRow, JobStepRow, get_utc_now
from hub.services.jobs import queue as job_queue
from hub.services.jobs.context import JobDeferredError
from hub.services.jobs.kinds import JOB_KINDS
from tests.support.factories import recordings
from tests.support.factories.recordings import make_jobs_due, run_jobs_and_refresh
from tests.support.waiting import wait_until
from workers.jobs import fair_scheduler, lease, retry_policy, runner


@pytest.fixture
def tenant_scope(any_database, session, monkeypatch):
    monkeypatch.setattr(fair_scheduler, "_last_run_by_tenant", {})
    return recordings.create_transcribing_tenant(session)


@pytest.fixture
def set_handler(monkeypatch):
    return lambda handler, kind="transcript": monkeypatch.setitem(runner.HANDLERS, kind, handler)


def enqueue_jobs(tenant_scope, *subjects, is_interactive=False, kind="transcript"):
    for subject in subjects:
        job_queue.ensure_job(tenant_scope, kind, subject, is_interactive=is_interactive)
    tenant_scope.session.commit()
    return job_queue.find_job(tenant_scope, kind, subjects[0])


def build_failing_handler(error):
    def handler(context):
        raise error

    return handler


def get_seconds_until_due(job):
    return (job.due_at - get_utc_now()).total_seconds()


def test_every_job_kind_has_a_handler():
    assert runner.HANDLERS.keys() == JOB_KINDS.keys()


def test_tenants_are_scheduled_round_robin(tenant_scope, session, set_handler):
    run_order = []
    set_handler(lambda context: run_order.append(context.subject))
    enqueue_jobs(tenant_scope, "a1", "a2", "a3", "a4")
    enqueue_jobs(recordings.create_transcribing_tenant(session, "bolt"), "b1", "b2")
    run_jobs_and_refresh(session)
    assert run_order == ["a1", "b1", "a2", "b2", "a3", "a4"]


def test_workers_run_only_their_priority_and_a_request_promotes_a_job(tenant_scope, set_handler):
    run_order = []
    set_handler(lambda context: run_order.append(context.subject))
    enqueue_jobs(tenant_scope, "first", "second")
    runner.run_next_job(True)
    enqueue_jobs(tenant_scope, "second", is_interactive=True)
    runner.run_next_job(True)
    runner.run_next_job(False)
    assert run_order == ["second", "first"]


def test_a_new_interactive_job_runs_before_started_and_bulk_jobs(tenant_scope, set_handler):
    run_order = []

    def run_and_defer(context):
        run_order.append(context.subject)
        raise JobDeferredError

    set_handler(run_and_defer)
    set_handler(lambda context: run_order.append(context.subject), "voicemail_text")
    enqueue_jobs(tenant_scope, "long", "longer", is_interactive=True)
    runner.run_next_job(True)
    runner.run_next_job(True)
    enqueue_jobs(tenant_scope, "new", is_interactive=True)
    enqueue_jobs(tenant_scope, "message", is_interactive=True, kind="voicemail_text")
    for _ in range(4):
        runner.run_next_job(True)
    assert run_order == ["long", "longer", "message", "new", "long", "longer"]


def test_a_non_retryable_error_fails_the_job(tenant_scope, session, set_handler):
    set_handler(build_failing_handler(ProviderError("Refused.", retry_after_seconds=5)))
    job = enqueue_jobs(tenant_scope, "call")
    run_jobs_and_refresh(session)
    assert (job.due_at, job.attempts, job.error_message) == (None, 1, "Refused.")


def test_retries_are_bounded_and_a_checkpoint_resets_the_count(tenant_scope, session, set_handler):
    attempts = []

    def fail_after_checkpoints(context):
        attempts.append(context)
        if len(attempts) <= 3:
            context.save_checkpoint(str(len(attempts)), {})
        raise ProviderError("Down.", retryable=True)

    set_handler(fail_after_checkpoints)
    job = enqueue_jobs(tenant_scope, "call")
    while job.due_at:
        make_jobs_due(session)
        run_jobs_and_refresh(session)
    assert (len(attempts), job.error_message) == (2 + retry_policy.MAX_ATTEMPTS, "Down.")


def test_retry_after_defers_the_other_jobs_of_the_provider(tenant_scope, session, set_handler):
    subjects = []

    def raise_rate_limit(context):
        subjects.append(context.subject)
        raise ProviderError("Limited.", retryable=True, retry_after_seconds=900)

    set_handler(raise_rate_limit)
    enqueue_jobs(tenant_scope, "a1", "a2")
    enqueue_jobs(recordings.create_transcribing_tenant(session, "bolt"), "b1")
    run_jobs_and_refresh(session)
    assert subjects == ["a1", "b1"]
    jobs = job_queue.list_jobs(tenant_scope, "transcript")
    assert [800 < get_seconds_until_due(job) <= 900 for job in jobs] == [True, True]


def test_retry_after_shows_as_progress_and_counts_no_attempt_until_its_limit(
    tenant_scope, session, set_handler
):
    set_handler(
        build_failing_handler(ProviderError("Downloading: 40%.", retryable=True, retry_after_seconds=600))
    )
    job = enqueue_jobs(tenant_scope, "call")
    wait_count = 0
    run_jobs_and_refresh(session)
    while job.due_at:
        assert (job.progress, job.error_message, job.attempts) == ("Downloading: 40%.", "", 0)
        wait_count += 1
        make_jobs_due(session)
        run_jobs_and_refresh(session)
    assert (wait_count * 600, job.error_message) == (retry_policy.MAX_TOTAL_WAIT_SECONDS, "Downloading: 40%.")
    enqueue_jobs(tenant_scope, "call")
    run_jobs_and_refresh(session)
    assert job.due_at


def test_a_job_that_outlasts_its_lease_is_not_run_twice(tenant_scope, session, set_handler, monkeypatch):
    monkeypatch.setattr(lease, "LEASE_SECONDS", 2)
    job_id = enqueue_jobs(tenant_scope, "call").id
    release = threading.Event()
    runs = []
    set_handler(lambda context: (runs.append(context), release.wait(20)))
    worker_thread = threading.Thread(target=runner.run_job, args=[job_id])
    worker_thread.start()
    try:
        wait_until(lambda: runs)
        initial_expiry = session.scalar(select(JobRow.due_at))
        wait_until(lambda: get_utc_now() > initial_expiry)
        assert not runner.run_job(job_id)
    finally:
        release.set()
        worker_thread.join()
    assert (len(runs), job_queue.list_jobs(tenant_scope, "transcript")) == (1, [])


def test_a_worker_that_lost_its_lease_writes_nothing(tenant_scope, session, set_handler, monkeypatch):
    monkeypatch.setattr(lease, "LEASE_SECONDS", 0.2)
    job = enqueue_jobs(tenant_scope, "call")
    other_expiry = get_utc_now() + timedelta(hours=1)

    def lose_lease(context):
        session.execute(update(JobRow).values(due_at=other_expiry))
        session.commit()
        wait_until(lambda: all(thread.name != "lease" for thread in threading.enumerate()))
        context.save_checkpoint("late", {})

    set_handler(lose_lease)
    run_jobs_and_refresh(session)
    assert (job.due_at, job.error_message, session.scalar(select(JobStepRow))) == (other_expiry, "", None)
