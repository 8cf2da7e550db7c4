"""Round-robin job scheduling across tenants, so that one tenant's backlog does not delay others."""

import time
from typing import Any

from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session

from hub.db.tables import JobRow, get_utc_now
from hub.services.jobs.kinds import BULK_JOB_KINDS

# Monotonic time by tenant ID. It is per process: if each worker is fair, so is the whole pool.
_last_run_by_tenant: dict[int, float] = {}


def record_tenant_run(tenant_id: int) -> None:
    _last_run_by_tenant[tenant_id] = time.monotonic()


def list_next_job_ids(session: Session, *, is_interactive: bool) -> list[int]:
    """Return each tenant's next due job, starting with the least recently served tenant."""
    rank = func.row_number().over(partition_by=JobRow.tenant_id, order_by=_build_ordering(is_interactive))
    ranked_jobs = (
        select(JobRow.id, JobRow.tenant_id, rank.label("queue_position"))
        .where(_build_due_condition(is_interactive))
        .subquery()
    )
    first_jobs = session.execute(
        select(ranked_jobs.c.tenant_id, ranked_jobs.c.id).where(ranked_jobs.c.queue_position == 1)
    )
    by_last_run = sorted((_last_run_by_tenant.get(tenant_id, 0), job_id) for tenant_id, job_id in first_jobs)
    return [job_id for _, job_id in by_last_run]


def count_due_jobs(session: Session, *, is_interactive: bool, limit: int) -> int:
    query = select(JobRow.id).where(_build_due_condition(is_interactive)).limit(limit)
    return len(session.scalars(query).all())


def get_seconds_until_next_job(session: Session, *, is_interactive: bool, max_seconds: float) -> float:
    """Return the time until the next deferred job is due, capped at `max_seconds`."""
    future_jobs = select(JobRow.due_at).where(
        JobRow.due_at > get_utc_now(), JobRow.is_interactive == is_interactive
    )
    due_at = session.scalar(future_jobs.order_by(JobRow.due_at).limit(1))
    return min(max_seconds, (due_at - get_utc_now()).total_seconds()) if due_at else max_seconds


def _build_due_condition(is_interactive: bool) -> ColumnElement[bool]:
    return (JobRow.due_at <= get_utc_now()) & (JobRow.is_interactive == is_interactive)


def _build_ordering(is_interactive: bool) -> list[Any]:
    """Return the ORDER BY terms for one tenant's jobs.

    Bulk kinds sort later, so that a ticket or a voicemail does not wait behind a batch of uploads.
    """
    is_bulk = JobRow.kind.in_(BULK_JOB_KINDS)
    if not is_interactive:
        # Finish one job before starting the next, so that a backlog delivers complete results early.
        return [is_bulk, JobRow.id]
    has_started = JobRow.progress != ""
    return [has_started, is_bulk, JobRow.due_at, JobRow.id]
