"""The job runner: feeds the RQ queue from the `jobs` table, and calls each job's handler.

A job can be interrupted and run again at any point, so every handler must be idempotent.
"""

import logging
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from threading import Event

from rq import Queue
from rq.timeouts import JobTimeoutException
from sqlalchemy import delete

from hub.core import logging_config
from hub.core.errors import ProviderError
from hub.core.redis_client import get_redis
from hub.db.engine import open_session
from hub.db.tables import JobRow, TenantRow
from hub.db.tenant_scope import TenantScope
from hub.schema.base import InvalidInputError
from hub.services import mail, tts_job
from hub.services.articles import uploads
from hub.services.jobs.context import JobContext, JobDeferredError, LeaseLostError
from hub.services.jobs.kinds import CALL_JOB_KINDS, JOB_KINDS
from hub.services.jobs.notifications import JOBS_CHANNEL
from hub.services.jobs.queue import retry_failed_jobs
from hub.services.knowledge import indexing
from hub.services.privacy import erasure, retention
from hub.services.tickets.service import run_ticket_job
from hub.services.transcription import summary_job, transcription_job
from hub.services.usage import ledger, spending_limits
from workers.common import periodic
from workers.jobs import fair_scheduler, webhook_dispatcher
from workers.jobs.lease import JobLease
from workers.jobs.retry_policy import MAX_ATTEMPTS, RetryPolicy

log = logging.getLogger(__name__)

POLL_INTERVAL_SECONDS = 2  # Finds jobs that had no pub/sub notification, such as expired leases.
PUBSUB_PING_INTERVAL_SECONDS = 30
MAX_QUEUED_SLICES = 10
JOB_TIMEOUT_SECONDS = 1200  # Per time slice. Must exceed the timeout of one provider request.

# One for each entry of JOB_KINDS, which is in a lower layer than the handlers.
HANDLERS: dict[str, Callable[[JobContext], None]] = {
    "ticket": run_ticket_job,
    "upload": uploads.run_upload_job,
    "index": indexing.run_indexing_job,
    "summary": summary_job.summarize_call,
    "sound": tts_job.run_tts_job,
    "retention": retention.run_retention_job,
    "erasure": erasure.run_erasure_job,
    "voicemail_mail": mail.send_voicemail_email,
    "ticket_mail": mail.send_ticket_email,
    "transcript": transcription_job.transcribe_call,
    "voicemail_text": transcription_job.transcribe_voicemail,
}

_job_available = Event()


def start_job_feeder(queue: Queue, *, is_interactive: bool) -> None:
    """Start the threads that feed `queue`. The interactive worker also dispatches webhooks."""
    if is_interactive:
        with open_session() as session:
            # Indexing may have failed only because the built-in models were not running.
            retry_failed_jobs(session, kind="index")
        webhook_dispatcher.start_webhook_dispatcher()
    periodic.start_periodic_tasks(
        {
            "enqueue jobs": lambda: feed_queue(queue, is_interactive),
            "receive job notifications": listen_for_notifications,
        }
    )


def feed_queue(queue: Queue, is_interactive: bool) -> None:
    """Enqueue one time slice for each due job if `queue` is empty, then wait for more work.

    An RQ job carries no job ID. The database job is selected when the slice starts, so a newly active
    tenant does not wait behind queued slices. It also makes a lost or failed RQ job harmless: the row
    stays due, and is enqueued again.
    """
    _job_available.clear()
    wait_seconds: float = POLL_INTERVAL_SECONDS
    if queue.is_empty():
        with open_session() as session:
            wait_seconds = fair_scheduler.get_seconds_until_next_job(
                session, is_interactive=is_interactive, max_seconds=wait_seconds
            )
            due_count = fair_scheduler.count_due_jobs(
                session, is_interactive=is_interactive, limit=MAX_QUEUED_SLICES
            )
        for _ in range(due_count):
            queue.enqueue(
                run_next_job, is_interactive, job_timeout=JOB_TIMEOUT_SECONDS, result_ttl=0, failure_ttl=3600
            )
    _job_available.wait(wait_seconds)


def listen_for_notifications() -> None:
    """Wake the feeder on each pub/sub notification of a new job.

    Redis also confirms the subscription with a message, which covers notifications missed while
    disconnected.
    """
    with get_redis().pubsub() as pubsub:
        pubsub.subscribe(JOBS_CHANNEL)
        while True:
            if pubsub.get_message(timeout=PUBSUB_PING_INTERVAL_SECONDS):
                _job_available.set()
            else:
                pubsub.ping()  # Detects a half-open connection, so that it is replaced.


def run_next_job(is_interactive: bool) -> None:
    """Run one time slice of the next due job. This is the function that RQ calls."""
    for job_id in list_due_job_ids(is_interactive):
        if run_job(job_id):
            break
    _job_available.set()


def list_due_job_ids(is_interactive: bool | None = None) -> list[int]:
    """Return each tenant's next due job: interactive, batch, or both if `is_interactive` is None."""
    with open_session() as session:
        priorities = (True, False) if is_interactive is None else (is_interactive,)
        return [
            job_id
            for priority in priorities
            for job_id in fair_scheduler.list_next_job_ids(session, is_interactive=priority)
        ]


def run_job(job_id: int) -> bool:
    """Run one time slice of a job. Return False if it is not due, as when another worker has leased it."""
    lease = JobLease(job_id)
    if not lease.acquire():
        return False
    with open_session() as session:
        if job := session.get(JobRow, job_id):
            fair_scheduler.record_tenant_run(job.tenant_id)
            tenant_scope = TenantScope(session, session.get_one(TenantRow, job.tenant_id))
            context = JobContext(tenant_scope, job_id, job.subject, job.details, job.is_interactive)
            call_id = job.subject if job.kind in CALL_JOB_KINDS else ""
            log_context = logging_config.LogContext(tenant_scope.tenant.slug, call_id, f"{job.kind}-{job_id}")
            with logging_config.log_context(log_context):
                _attempt_job(context, job.kind, job.attempts, lease)
    return True


def _meter_usage(context: JobContext, kind: str) -> AbstractContextManager[None]:
    """Return a context manager that records the job's provider usage, if its `kind` is metered."""
    kind_info = JOB_KINDS[kind]
    if kind_info.usage_feature is None:
        return nullcontext()
    context.usage_counter = spending_limits.create_usage_counter(context.tenant_scope)
    call_id = context.subject if kind_info.is_call_job else ""
    return ledger.flush_usage_on_commit(
        context.tenant_scope, kind_info.usage_feature, context.usage_counter, call_id
    )


def _attempt_job(context: JobContext, kind: str, attempts: int, lease: JobLease) -> None:
    """Call the job's handler. Delete the job if it succeeds, and otherwise apply the retry policy."""
    session = context.tenant_scope.session
    retry_policy = RetryPolicy(context, kind, attempts, lease)
    if attempts > MAX_ATTEMPTS:
        retry_policy.fail_job("The worker stopped during this job, again and again.")
        return
    try:
        with lease.keep_alive(session), _meter_usage(context, kind):
            HANDLERS[kind](context)
            session.execute(delete(JobRow).filter_by(id=context.job_id))
            session.commit()  # Atomically with the changes that the handler left uncommitted.
    except LeaseLostError:
        log.info("Lost the lease on %s job %s.", kind, context.job_id)
    except JobDeferredError as deferral:
        retry_policy.defer_job(deferral.delay_seconds)
    except InvalidInputError as error:
        retry_policy.fail_job(" ".join(issue.message for issue in error.issues))
    except ProviderError as error:
        retry_policy.handle_provider_error(error)
    except JobTimeoutException:
        retry_policy.fail_job(f"It took more than {JOB_TIMEOUT_SECONDS // 60} minutes.")
    except Exception:
        log.exception("The %s job %s failed.", kind, context.job_id)
        retry_policy.retry_with_backoff("The hub failed. The operator's log has the details.")
