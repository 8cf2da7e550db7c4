"""The context of a running job. A job can be interrupted and rerun at any time, so it saves checkpoints."""

import time
from dataclasses import dataclass, field

from sqlalchemy import delete, select, update

from hub.cdr.usage_counter import UsageCounter
from hub.db.tables import JobRow, JobStepRow
from hub.db.tenant_scope import TenantScope
from hub.schema.base import JsonObject

TIME_SLICE_SECONDS = 10
# Reserved for the worker: how long a provider has deferred the job since its last checkpoint.
PROVIDER_WAIT_CHECKPOINT = "(waited)"


class JobDeferredError(Exception):
    """The job is unfinished but has not failed. It resumes after `delay_seconds`, once others have run."""

    def __init__(self, delay_seconds: float = 0) -> None:
        self.delay_seconds = delay_seconds


class LeaseLostError(Exception):
    """The job row was deleted or its lease expired, so this worker must not commit."""


@dataclass
class JobContext:
    """The argument of a job handler."""

    tenant_scope: TenantScope
    job_id: int
    subject: str
    details: JsonObject
    is_interactive: bool
    # For the job's provider clients. Each commit also writes the usage counted so far.
    usage_counter: UsageCounter = field(default_factory=UsageCounter)
    started_at: float = field(default_factory=time.monotonic)
    # Whether a checkpoint was saved in this time slice, which resets the attempt count.
    has_progressed: bool = False

    @property
    def is_time_slice_expired(self) -> bool:
        """Whether a long job should raise `JobDeferredError`, so that its tenant does not starve others."""
        return time.monotonic() - self.started_at > TIME_SLICE_SECONDS

    @property
    def is_waiting_for_provider(self) -> bool:
        """Whether the job's progress message is a provider's reason for deferring it."""
        return self.tenant_scope.session.get(JobStepRow, (self.job_id, PROVIDER_WAIT_CHECKPOINT)) is not None

    def load_checkpoints(self) -> dict[str, JsonObject]:
        """Return the results that earlier time slices and attempts saved, by name."""
        rows = self.tenant_scope.session.scalars(select(JobStepRow).filter_by(job_id=self.job_id))
        return {row.name: row.result for row in rows if row.name != PROVIDER_WAIT_CHECKPOINT}

    def save_checkpoint(self, name: str, result: JsonObject) -> None:
        """Save `result` under `name` and commit, or raise `LeaseLostError`."""
        self._update_job(error_message="")
        self.tenant_scope.session.merge(JobStepRow(job_id=self.job_id, name=name, result=result))
        self.tenant_scope.session.execute(
            delete(JobStepRow).filter_by(job_id=self.job_id, name=PROVIDER_WAIT_CHECKPOINT)
        )
        self.tenant_scope.session.commit()
        self.has_progressed = True

    def report_progress(self, progress: str) -> None:
        """Set the status message that users see and commit, or raise `LeaseLostError`."""
        self._update_job(progress=progress)
        self.tenant_scope.session.commit()

    def _update_job(self, **values: str) -> None:
        statement = update(JobRow).filter_by(id=self.job_id).values(values)
        if self.tenant_scope.session.scalar(statement.returning(JobRow.id)) is None:
            raise LeaseLostError(f"Job {self.job_id} was deleted while it was running")
