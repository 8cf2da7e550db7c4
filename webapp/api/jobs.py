"""Background jobs: a tenant's, or every tenant's at system level."""

from typing import Literal

from flask import abort
from pydantic import Field
from sqlalchemy import Select, select

from hub.db.tables import JobRow, TenantRow
from hub.db.tenant_scope import NotFoundError, TenantScope
from hub.services import mail
from hub.services.articles import uploads
from hub.services.jobs import queue as job_queue
from hub.services.jobs.kinds import EMAIL_JOB_LABELS, JobKind
from webapp.api.framework.pagination import PageResponse, PaginationQuery, paginate_by_id
from webapp.api.framework.routing import ApiBlueprint, ResponseModel
from webapp.auth.permissions import get_actor, get_tenant_scope, is_tenant_request
from webapp.core.database import session

blueprint = ApiBlueprint("jobs", "Jobs", system=True)

ApiJobState = Literal["working", "failed"]


class JobListQuery(PaginationQuery):
    kind: JobKind | None = None
    state: ApiJobState | None = None


class JobResponse(ResponseModel):
    id: int
    tenant: str
    kind: str
    subject: str = Field(description="Such as a call's ID, or an uploaded file's name.")
    state: ApiJobState
    attempts: int
    progress: str
    problem: str = Field(description="Why the last attempt failed. If it is working, the hub will try again.")


@blueprint.get("/jobs", operation_id="jobs_index")
def list_jobs(query: JobListQuery) -> PageResponse[JobResponse]:
    """List the jobs that wait, run or have failed.

    One that is done is gone.
    """
    rows = _select_jobs().filter_by(kind=query.kind) if query.kind else _select_jobs()
    if query.state:
        rows = rows.where(JobRow.due_at.is_(None) if query.state == "failed" else JobRow.due_at.is_not(None))
    return paginate_by_id(query, rows, JobRow.id, serialize_job)


@blueprint.get("/jobs/<id:id>", operation_id="jobs_show")
def get_job(id: int) -> JobResponse:
    """Read a job."""
    return serialize_job(_get_job_row(id))


@blueprint.post("/jobs/<id:id>/retry", operation_id="jobs_retry")
def retry_job(id: int) -> None:
    """Start a failed job again.

    One that is working is left to carry on.
    """
    job_queue.retry_failed_jobs(session, get_actor(), id=_get_job_row(id).id)


@blueprint.delete("/jobs/<id:id>", operation_id="jobs_discard", errors=[409])
def discard_job(id: int) -> None:
    """Discard an upload to the knowledge base, or an e-mail that has failed."""
    job = _get_job_row(id)
    if job.kind == "upload":
        uploads.discard_upload(
            TenantScope(session, session.get_one(TenantRow, job.tenant_id)), get_actor(), job
        )
    elif job.kind in EMAIL_JOB_LABELS and job.due_at is None:
        mail.discard_unsent_emails(session, get_actor(), job)
    else:
        abort(409, "Only an upload or a failed e-mail can be discarded.")


def serialize_job(job: JobRow) -> JobResponse:
    return JobResponse(
        id=job.id,
        tenant=session.get_one(TenantRow, job.tenant_id).slug,
        kind=job.kind,
        subject=job.details["name"] if job.kind == "upload" else job.subject,
        state="working" if job.due_at else "failed",
        attempts=job.attempts,
        progress=job.progress,
        problem=job.error_message,
    )


def _select_jobs() -> Select[JobRow]:
    return get_tenant_scope().select(JobRow) if is_tenant_request() else select(JobRow)


def _get_job_row(id: int) -> JobRow:
    if job := session.scalar(_select_jobs().filter_by(id=id)):
        return job
    raise NotFoundError
