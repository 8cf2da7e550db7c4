"""The job queue. Jobs are database rows, so neither a crash nor a Redis outage loses one.

A job is identified by its tenant, kind and subject. Only `retry_failed_jobs` commits; the other functions
write in the caller's transaction.
"""

from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import delete, update
from sqlalchemy.orm import Session

from hub.db.tables import JobRow, get_utc_now
from hub.db.tenant_scope import TenantScope
from hub.db.upserts import build_upsert
from hub.services.audit.log import Actor, record_audit_entry
from hub.services.jobs.kinds import JobKind
from hub.services.jobs.notifications import notify_workers_after_commit


def enqueue_job(session: Session, tenant_id: int, kind: JobKind, subject: str = "", **details: str) -> None:
    """Add a job, replacing any existing one with the same `kind` and `subject`."""
    job_key = {"tenant_id": tenant_id, "kind": kind, "subject": subject}
    session.execute(delete(JobRow).filter_by(**job_key))
    session.add(JobRow(**job_key, details=details))
    notify_workers_after_commit(session)


def ensure_job(
    tenant_scope: TenantScope, kind: JobKind, subject: str, *, is_interactive: bool, delay_seconds: float = 0
) -> None:
    """Add a job unless it exists. An existing one continues, or is restarted if it has failed."""
    job_key = {"tenant_id": tenant_scope.tenant.id, "kind": kind, "subject": subject}
    initial_values = {
        "details": {},
        "is_interactive": is_interactive,
        "due_at": get_utc_now() + timedelta(seconds=delay_seconds),
    }
    tenant_scope.session.execute(
        build_upsert(tenant_scope.session.connection(), JobRow)
        .values(**job_key, **initial_values)
        .on_conflict_do_nothing()
    )
    statement = update(JobRow).filter_by(**job_key)
    tenant_scope.session.execute(
        statement.filter_by(due_at=None).values(due_at=get_utc_now(), attempts=0, error_message="")
    )
    if is_interactive:
        tenant_scope.session.execute(statement.values(is_interactive=True))
    notify_workers_after_commit(tenant_scope.session)


def expedite_job(tenant_scope: TenantScope, kind: JobKind, subject: str) -> None:
    """Make a job due now, if it is still waiting for its first attempt."""
    statement = update(JobRow).filter_by(
        tenant_id=tenant_scope.tenant.id, kind=kind, subject=subject, attempts=0
    )
    tenant_scope.session.execute(statement.values(due_at=get_utc_now()))
    notify_workers_after_commit(tenant_scope.session)


def delete_jobs(tenant_scope: TenantScope, kinds: Sequence[str], subjects: Sequence[str]) -> None:
    """Delete the matching jobs. A worker that is running one gets `LeaseLostError`."""
    statement = delete(JobRow).filter_by(tenant_id=tenant_scope.tenant.id)
    tenant_scope.session.execute(statement.where(JobRow.kind.in_(kinds), JobRow.subject.in_(subjects)))


def find_job(tenant_scope: TenantScope, kind: JobKind, subject: str) -> JobRow | None:
    return tenant_scope.find_row(JobRow, kind=kind, subject=subject)


def list_jobs(tenant_scope: TenantScope, *kinds: JobKind, failed_only: bool = False) -> list[JobRow]:
    """List the waiting, running and failed jobs of `kinds`. A finished job has no row."""
    query = tenant_scope.select(JobRow).where(JobRow.kind.in_(kinds)).order_by(JobRow.id)
    return list(
        tenant_scope.session.scalars(query.where(JobRow.error_message != "") if failed_only else query)
    )


def retry_failed_jobs(session: Session, actor: Actor | None = None, **filters: object) -> None:
    """Restart the failed jobs whose columns match `filters`, and commit. With `actor`, audit each one."""
    statement = update(JobRow).filter_by(due_at=None, **filters).values(due_at=get_utc_now(), attempts=0)
    for job_id, tenant_id, kind in session.execute(
        statement.returning(JobRow.id, JobRow.tenant_id, JobRow.kind)
    ).all():
        notify_workers_after_commit(session)
        if actor:
            record_audit_entry(session, actor, tenant_id, "retried", f"job {job_id}", kind.replace("_", " "))
    session.commit()
