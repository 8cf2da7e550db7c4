"""Deferral, retry with exponential backoff, and permanent failure of unfinished jobs."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import delete, func, update

from hub.core.errors import ProviderError
from hub.db.tables import JobRow, JobStepRow, get_utc_now
from hub.services.calls import post_processing
from hub.services.jobs.context import PROVIDER_WAIT_CHECKPOINT, JobContext
from workers.jobs.lease import JobLease

MAX_ATTEMPTS = 20  # Consecutive attempts that saved no checkpoint.
MAX_BACKOFF_SECONDS = 60
MAX_TOTAL_WAIT_SECONDS = 6 * 3600  # Sum of a provider's Retry-After delays since the last checkpoint.
MAX_POLL_INTERVAL_SECONDS = 15


@dataclass(frozen=True)
class RetryPolicy:
    """Reschedules or fails a job that did not finish in its time slice. Each public method commits."""

    context: JobContext
    kind: str
    attempts: int
    lease: JobLease

    def defer_job(self, delay_seconds: float) -> None:
        """Run the job again after `delay_seconds`, and reset its attempt count."""
        progress = func.coalesce(func.nullif(JobRow.progress, ""), "Waiting for its next turn.")
        self._update_job(
            due_at=_get_time_after(delay_seconds), attempts=0, error_message="", progress=progress
        )
        self.context.tenant_scope.session.commit()

    def handle_provider_error(self, error: ProviderError) -> None:
        """Fail the job, wait for the provider's Retry-After, or back off, as `error` indicates."""
        if not error.retryable:
            self.fail_job(str(error))
        elif error.retry_after_seconds > 0:
            self._wait_for_provider(str(error), error.retry_after_seconds)
        else:
            self.retry_with_backoff(str(error))

    def retry_with_backoff(self, error_message: str) -> None:
        """Reschedule the job with exponential backoff, or fail it after MAX_ATTEMPTS."""
        attempts = 1 if self.context.has_progressed else self.attempts
        if attempts >= MAX_ATTEMPTS:
            self.fail_job(error_message)
            return
        backoff_seconds = min(2**attempts, MAX_BACKOFF_SECONDS)
        self._update_job(
            due_at=_get_time_after(backoff_seconds),
            attempts=attempts,
            error_message=_strip_nul_characters(error_message),
        )
        self.context.tenant_scope.session.commit()

    def fail_job(self, error_message: str) -> None:
        """Mark the job as failed until a user presses Retry. Its checkpoints are kept."""
        session = self.context.tenant_scope.session
        if self._update_job(due_at=None, error_message=_strip_nul_characters(error_message), progress=""):
            session.execute(
                delete(JobStepRow).filter_by(job_id=self.context.job_id, name=PROVIDER_WAIT_CHECKPOINT)
            )
            post_processing.handle_job_failed(self.context.tenant_scope, self.kind, self.context.subject)
        session.commit()

    def _wait_for_provider(self, reason: str, retry_after_seconds: float) -> None:
        """Defer the job, and the tenant's due jobs of its kind, by at least `retry_after_seconds`.

        A Retry-After is not a failure, so `reason` is shown as progress and no attempt is counted.
        """
        tenant_scope = self.context.tenant_scope
        session = tenant_scope.session
        job_id = self.context.job_id
        checkpoint = session.get(JobStepRow, (job_id, PROVIDER_WAIT_CHECKPOINT))
        waited_seconds = checkpoint.result["seconds"] if checkpoint else 0
        poll_interval_seconds = min(1 + waited_seconds / 10, MAX_POLL_INTERVAL_SECONDS)
        delay_seconds = max(retry_after_seconds, poll_interval_seconds)
        total_seconds = waited_seconds + delay_seconds
        if total_seconds > MAX_TOTAL_WAIT_SECONDS:
            self.fail_job(reason)
            return
        deferral = {"due_at": _get_time_after(delay_seconds), "progress": _strip_nul_characters(reason)}
        attempts = 0 if self.context.has_progressed else self.attempts - 1
        if self._update_job(**deferral, attempts=attempts, error_message=""):
            result = {"seconds": total_seconds}
            session.merge(JobStepRow(job_id=job_id, name=PROVIDER_WAIT_CHECKPOINT, result=result))
            # A tenant has one provider for each job kind, so its other jobs would be throttled too.
            same_kind = update(JobRow).filter_by(tenant_id=tenant_scope.tenant.id, kind=self.kind)
            session.execute(same_kind.where(JobRow.due_at <= get_utc_now()).values(deferral))
        session.commit()

    def _update_job(self, **values: object) -> bool:
        """Update the job row, or return False if the lease has been lost."""
        statement = self.lease.fenced_update.values(values).returning(JobRow.id)
        return self.context.tenant_scope.session.scalar(statement) is not None


def _get_time_after(seconds: float) -> datetime:
    return get_utc_now() + timedelta(seconds=seconds)


def _strip_nul_characters(text: str) -> str:
    return text.replace("\0", "")
