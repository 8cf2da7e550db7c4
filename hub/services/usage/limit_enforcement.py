"""Suspending tenants that have reached their spending limit, and resuming their jobs afterwards."""

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from hub.cdr.usage_counter import SPENDING_LIMIT_MESSAGE
from hub.cluster import config_snapshots
from hub.db.tables import JobRow, TenantRow
from hub.services.jobs.queue import retry_failed_jobs
from hub.services.usage import spending_limits


def enforce_spending_limits(session: Session) -> None:
    """Republish newly suspended tenants, and retry the blocked jobs of those that are under the limit.

    A config snapshot includes when its suspension ends, so only the start needs a new revision.
    """
    over_limit = {
        status.tenant.id: status
        for status in spending_limits.list_spending_statuses(session)
        if status.is_over_limit
    }
    stale_tenant_ids = [
        tenant_id for tenant_id, status in over_limit.items() if _is_suspension_unpublished(status)
    ]
    blocked_jobs = (
        select(JobRow.id, JobRow.tenant_id)
        .filter_by(due_at=None)
        .where(JobRow.error_message.contains(SPENDING_LIMIT_MESSAGE))
    )
    unblocked_job_ids = [
        job_id for job_id, tenant_id in session.execute(blocked_jobs) if tenant_id not in over_limit
    ]
    if stale_tenant_ids:
        session.execute(
            update(TenantRow)
            .where(TenantRow.id.in_(stale_tenant_ids))
            .values(revision=TenantRow.revision + 1)
        )
        session.commit()
    for job_id in unblocked_job_ids:
        retry_failed_jobs(session, id=job_id)


def _is_suspension_unpublished(status: spending_limits.SpendingStatus) -> bool:
    config = config_snapshots.get_snapshot(status.tenant.slug)
    return bool(
        config and config.revision == status.tenant.revision and config.stopped_until != status.resets_at
    )
