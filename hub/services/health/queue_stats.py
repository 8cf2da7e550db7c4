"""Statistics of waiting and failed jobs."""

from typing import Literal

from pydantic import BaseModel
from sqlalchemy import case, func, select
from sqlalchemy.orm import Session

from hub.db.tables import JobRow, TenantRow, get_utc_now

MAX_FAILED_JOB_GROUPS = 50


class JobQueueStats(BaseModel):
    name: Literal["jobs", "batches"]
    waiting: int = 0  # Due, and not leased by a worker.
    oldest_seconds: float = 0
    later: int = 0  # Running or deferred.
    failed: int = 0  # Failed permanently, until a manual retry.


class FailedJobGroup(BaseModel):
    tenant: str
    kind: str
    count: int
    problem: str  # The error of the newest job.


def get_queue_stats(session: Session) -> list[JobQueueStats]:
    now = get_utc_now()
    due_at = case((JobRow.due_at <= now, JobRow.due_at))
    columns = func.count(), func.count(JobRow.due_at), func.count(due_at), func.min(due_at)
    queues = {True: JobQueueStats(name="jobs"), False: JobQueueStats(name="batches")}
    for is_interactive, total, scheduled, waiting, oldest in session.execute(
        select(JobRow.is_interactive, *columns).group_by(JobRow.is_interactive)
    ):
        queue = queues[is_interactive]
        queue.waiting = waiting
        queue.later = scheduled - waiting
        queue.failed = total - scheduled
        queue.oldest_seconds = round((now - oldest).total_seconds(), 1) if oldest else 0
    return list(queues.values())


def list_failed_jobs(session: Session) -> list[FailedJobGroup]:
    """List the permanently failed jobs, grouped by tenant and kind, newest first."""
    newest = func.max(JobRow.id).label("newest")
    groups = (
        select(newest, func.count().label("jobs"))
        .where(JobRow.due_at.is_(None))
        .group_by(JobRow.tenant_id, JobRow.kind)
        .order_by(newest.desc())
        .limit(MAX_FAILED_JOB_GROUPS)
        .subquery()
    )
    rows = session.execute(
        select(TenantRow.slug, JobRow.kind, groups.c.jobs, JobRow.error_message)
        .select_from(JobRow)
        .join(groups, groups.c.newest == JobRow.id)
        .join(TenantRow, TenantRow.id == JobRow.tenant_id)
        .order_by(JobRow.id.desc())
    )
    return [
        FailedJobGroup(tenant=slug, kind=kind, count=count, problem=error_message)
        for slug, kind, count, error_message in rows
    ]
