"""E-mail notifications of voicemail and tickets. Their jobs have the call ID as `subject`."""

from datetime import datetime
from hashlib import sha256
from uuid import uuid4
from zoneinfo import ZoneInfo

from pydantic import Field
from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from hub import storage
from hub.config.telephony.extensions import Extension
from hub.config.tickets import TicketQueue
from hub.core.settings import get_settings
from hub.db.tables import JobRow, TenantRow, TicketRow, VoicemailRow, get_utc_now
from hub.db.tenant_scope import TenantScope
from hub.net import smtp
from hub.net.smtp import OutgoingEmail
from hub.schema.base import ConfigModel, Email
from hub.services.audit.log import Actor, record_audit_entry
from hub.services.jobs.context import JobContext
from hub.services.jobs.kinds import EMAIL_JOB_LABELS
from hub.services.jobs.queue import enqueue_job, find_job


class EmailTestRequest(ConfigModel):
    to: Email = Field(min_length=1, title="To")


def send_voicemail_email(job_context: JobContext) -> None:
    tenant_scope = job_context.tenant_scope
    voicemail = tenant_scope.find_row(VoicemailRow, id=job_context.subject)
    extension = Extension.parse(voicemail.extension.document) if voicemail and voicemail.extension else None
    if not (voicemail and extension and extension.voicemail.email):
        return
    caller = _format_caller(voicemail.caller)
    minutes, seconds = divmod(round(voicemail.seconds), 60)
    fields = {
        "From": caller,
        "For": extension.label,
        "Time": _format_local_time(tenant_scope, voicemail.left_at),
        "Length": f"{minutes}:{seconds:02}",
    }
    body = _join_paragraphs(
        _format_fields(fields),
        _get_voicemail_text(tenant_scope, voicemail),
        _build_page_url(tenant_scope, "voicemail"),
    )
    email = OutgoingEmail(
        f"voicemail.{voicemail.id}",
        extension.voicemail.email,
        f"Voicemail from {caller}",
        body,
        voicemail.left_at,
    )
    key = voicemail.audio
    tenant_scope.session.commit()  # Do not hold a transaction during network I/O.
    if (audio := storage.read_file_if_exists(key)) is None:  # The voicemail is being deleted.
        return
    try:
        smtp.send_email(email._replace(wav_attachment=("voicemail.wav", audio)))
    except smtp.EmailTooLargeError:
        smtp.send_email(
            email._replace(
                body=_join_paragraphs(body, "The audio is too large to attach. Listen in the hub.")
            )
        )


def enqueue_ticket_email(tenant_scope: TenantScope, ticket: TicketRow) -> None:
    """Enqueue an e-mail in the caller's transaction, if the ticket's queue has an address."""
    if _get_queue_email(tenant_scope, ticket):
        enqueue_job(tenant_scope.session, tenant_scope.tenant.id, "ticket_mail", ticket.call_id)


def send_ticket_email(job_context: JobContext) -> None:
    tenant_scope = job_context.tenant_scope
    ticket = tenant_scope.find_row(TicketRow, call_id=job_context.subject)
    if not (ticket and (recipient := _get_queue_email(tenant_scope, ticket))):
        return
    fields = {
        "From": _format_caller(ticket.caller),
        "Time": _format_local_time(tenant_scope, ticket.created_at),
        "Queue": ticket.queue,
        "Category": ticket.category,
        "Priority": ticket.priority,
    }
    body = _join_paragraphs(
        _format_fields(fields),
        ticket.summary,
        ticket.error_message,
        *(f"{answer['question']}\n{answer['answer'] or '(no answer)'}" for answer in ticket.answers),
        _build_page_url(tenant_scope, f"tickets/{ticket.id}"),
        *(f"Transcript:\n{comment.text}" for comment in ticket.comments if not comment.author),
    )
    message_id = f"ticket.{ticket.call_id}.{sha256(ticket.queue.encode()).hexdigest()[:8]}"
    email = OutgoingEmail(
        message_id, recipient, f"Ticket {ticket.id}: {ticket.subject}", body, ticket.created_at
    )
    tenant_scope.session.commit()
    smtp.send_email(email)


def send_test_email(recipient: str) -> None:
    body = _join_paragraphs("AI Hub can send e-mail.", get_settings().public_url)
    smtp.send_email(
        OutgoingEmail(f"test.{uuid4().hex}", recipient, "A test from AI Hub", body, get_utc_now())
    )


def select_unsent_emails(tenant_scope: TenantScope | None) -> Select[JobRow]:
    """Select the e-mail jobs whose last attempt failed, in one tenant or, with None, in all."""
    query = tenant_scope.select(JobRow) if tenant_scope else select(JobRow)
    return query.where(JobRow.kind.in_(EMAIL_JOB_LABELS), JobRow.error_message != "").order_by(
        JobRow.id.desc()
    )


def discard_unsent_emails(session: Session, actor: Actor, *failed_jobs: JobRow) -> None:
    for job in failed_jobs:
        record_audit_entry(
            session, actor, job.tenant_id, "deleted", "an unsent e-mail", f"call {job.subject}"
        )
        session.delete(job)
    session.commit()


def has_unsent_emails(session: Session, tenant_scope: TenantScope | None) -> bool:
    return session.scalar(select_unsent_emails(tenant_scope).limit(1)) is not None


def list_unsent_emails(
    session: Session, tenant_scope: TenantScope | None, limit: int
) -> list[tuple[JobRow, TenantRow]]:
    jobs = session.scalars(select_unsent_emails(tenant_scope).limit(limit)).all()
    return [(job, session.get_one(TenantRow, job.tenant_id)) for job in jobs]


def _get_queue_email(tenant_scope: TenantScope, ticket: TicketRow) -> str:
    queues = (TicketQueue.parse(row.document) for row in tenant_scope.list_resources(TicketQueue))
    return next((queue.email for queue in queues if queue.name == ticket.queue), "")


def _get_voicemail_text(tenant_scope: TenantScope, voicemail: VoicemailRow) -> str:
    # Read the job first. Its row is deleted only with the transcript's commit, so one of the two is found.
    job = find_job(tenant_scope, "voicemail_text", voicemail.id)
    if transcript := voicemail.call.voicemail_transcript:
        return transcript.text or "No speech was heard in this message."
    if not job:
        return ""
    if job.due_at:
        return "The text of this message is still to come. It will appear in the hub."
    return "This message could not be transcribed."


def _format_caller(number: str) -> str:
    return number or "an unknown caller"


def _format_local_time(tenant_scope: TenantScope, timestamp: datetime) -> str:
    timezone = tenant_scope.tenant.profile.timezone
    return f"{timestamp.astimezone(ZoneInfo(timezone)):%Y-%m-%d %H:%M} ({timezone})"


def _build_page_url(tenant_scope: TenantScope, page: str) -> str:
    public_url = get_settings().public_url.rstrip("/")
    return public_url and f"{public_url}/t/{tenant_scope.tenant.slug}/{page}"


def _format_fields(fields: dict[str, str]) -> str:
    return "\n".join(f"{name}: {' '.join(value.split())}" for name, value in fields.items() if value)


def _join_paragraphs(*paragraphs: str) -> str:
    return "\n\n".join(filter(None, paragraphs))
