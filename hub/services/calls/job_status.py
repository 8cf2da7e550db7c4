"""The status of a call's transcript, summary or voicemail text, for clients that poll it."""

from typing import Literal, NamedTuple

from hub.db.tables import CallRow, JobRow
from hub.db.tenant_scope import TenantScope
from hub.services.audit.log import OPERATOR_ACTOR, Actor, record_audit_entry
from hub.services.calls import post_processing
from hub.services.jobs.queue import ensure_job, find_job

CallArtifact = Literal["transcript", "summary"]

QUEUED_MESSAGE = "Waiting for its turn."


class JobStatus(NamedTuple):
    """The state of a job's result. The field names are also those of the API."""

    state: Literal["none", "working", "failed", "done"]
    progress: str = ""
    problem: str = ""  # The last attempt's error. It may quote a provider, so end users must not see it.
    refusal: str = ""  # Why the result cannot be requested now, or empty.


def get_job_status(job: JobRow | None, *, done: bool, refusal: str = "") -> JobStatus:
    if job is None:
        return JobStatus("done" if done else "none", refusal=refusal)
    if job.due_at is None:
        return JobStatus("failed", problem=job.error_message, refusal=refusal)
    return JobStatus("working", job.progress or QUEUED_MESSAGE, job.error_message, refusal)


def get_artifact_status(
    tenant_scope: TenantScope, call: CallRow, artifact: CallArtifact, *, is_end_user: bool = False
) -> JobStatus:
    # Read the job before its result, so that one that finishes in between is "working", not "none".
    job = find_job(tenant_scope, artifact, call.id)
    tenant_scope.session.expire(call, ["summary", "transcripts"])
    if _can_retry(tenant_scope, job, is_end_user):
        refusal = ""
    elif artifact == "summary":
        refusal = post_processing.get_summary_unavailable_reason(tenant_scope, call, is_end_user=is_end_user)
    else:
        refusal = post_processing.get_transcript_unavailable_reason(
            tenant_scope, call, is_end_user=is_end_user
        )
    if artifact == "transcript":
        return get_job_status(job, done=bool(call.transcript), refusal=refusal)
    # A pending summary waits for the transcript, so report that job.
    if job and job.due_at and (transcript_job := find_job(tenant_scope, "transcript", call.id)):
        return get_job_status(transcript_job, done=False, refusal=refusal)
    return get_job_status(job, done=bool(call.summary), refusal=refusal)


def request_artifact(
    tenant_scope: TenantScope,
    call: CallRow,
    artifact: CallArtifact,
    *,
    is_end_user: bool = False,
    actor: Actor = OPERATOR_ACTOR,
) -> None:
    """Enqueue the job for `artifact` and commit, or raise `RequestNotAllowedError`.

    The request is idempotent: it adds no second job, and does nothing if the artifact exists.
    """
    job = find_job(tenant_scope, artifact, call.id)
    is_pending = bool(job and job.due_at)
    try:
        if _can_retry(tenant_scope, job, is_end_user):
            ensure_job(tenant_scope, artifact, call.id, is_interactive=True)
        elif artifact == "summary":
            post_processing.request_summary(tenant_scope, call, is_end_user=is_end_user)
        else:
            post_processing.request_transcript(tenant_scope, call, is_end_user=is_end_user)
    except post_processing.RequestNotAllowedError:
        if not (call.summary if artifact == "summary" else call.transcript and call.transcript.is_complete):
            raise
    else:
        if not is_pending:
            record_audit_entry(
                tenant_scope.session,
                actor,
                tenant_scope.tenant.id,
                "asked for",
                f"the {artifact} of call {call.id}",
            )
    tenant_scope.session.commit()


def _can_retry(tenant_scope: TenantScope, job: JobRow | None, is_end_user: bool) -> bool:
    """Return whether an admin may retry a failed automatic transcript, even with on-demand ones off."""
    settings = tenant_scope.tenant.profile.call_transcription
    has_failed = job is not None and job.kind == "transcript" and job.due_at is None
    return has_failed and not is_end_user and bool(settings.provider) and not settings.disable_automatic
