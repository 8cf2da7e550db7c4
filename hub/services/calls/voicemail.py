"""Listing, marking and deleting voicemail messages. A message's ID is that of its call."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from sqlalchemy import Select, select, tuple_
from sqlalchemy.orm import selectinload

from hub.config.telephony.extensions import Extension
from hub.db.search import full_text
from hub.db.tables import CallRow, JobRow, PassageRow, ResourceRow, TranscriptRow, VoicemailRow
from hub.db.tenant_scope import NotFoundError, TenantScope
from hub.schema.base import OptionalNumber, SingleLineStr
from hub.services.audit.log import Actor, record_audit_entry
from hub.services.calls import job_status
from hub.services.common.pagination import CursorQuery, Page, build_page, encode_cursor
from hub.services.jobs.queue import find_job, retry_failed_jobs
from hub.services.privacy import call_deletion

NEWEST_FIRST = VoicemailRow.left_at.desc(), VoicemailRow.id.desc()


class VoicemailQuery(CursorQuery):
    q: SingleLineStr = ""  # Full-text search of the transcripts.
    extension: OptionalNumber = ""  # The extension's current number.
    heard: bool | None = None


class VoicemailText(NamedTuple):
    progress: job_status.JobStatus
    text: str | None  # None until it is transcribed, and empty if it has no speech.


def get_voicemail_texts(
    tenant_scope: TenantScope, messages: Sequence[VoicemailRow]
) -> dict[str, VoicemailText]:
    """Return the transcript and its job status for each of `messages`, by ID."""
    call_ids = [message.id for message in messages]
    job_query = tenant_scope.select(JobRow).where(
        JobRow.kind == "voicemail_text", JobRow.subject.in_(call_ids)
    )
    jobs = {job.subject: job for job in tenant_scope.session.scalars(job_query)}
    transcript_query = select(TranscriptRow.call_id, TranscriptRow.text).filter_by(part="voicemail")
    texts = {
        row.call_id: row.text
        for row in tenant_scope.session.execute(transcript_query.where(TranscriptRow.call_id.in_(call_ids)))
    }
    return {
        call_id: VoicemailText(
            job_status.get_job_status(jobs.get(call_id), done=call_id in texts), texts.get(call_id)
        )
        for call_id in call_ids
    }


def get_mailbox_number(message: VoicemailRow) -> str:
    """Return the extension's current number, or the called number if it has been deleted."""
    return message.extension.key if message.extension else message.number


@dataclass(frozen=True)
class Mailboxes:
    """All of a tenant's voicemail, or, with `owner`, only that of the extensions that this user owns."""

    tenant_scope: TenantScope
    owner: str | None = None

    @cached_property
    def extensions(self) -> list[ResourceRow]:
        return [
            row
            for row in self.tenant_scope.list_resources(Extension)
            if self.owner in (None, row.document["owner"])
        ]

    def search_messages(self, query: VoicemailQuery, page_size: int) -> Page[VoicemailRow]:
        statement = self._select_messages().order_by(*NEWEST_FIRST)
        if query.extension:
            extension_ids = [row.id for row in self.extensions if row.key == query.extension]
            statement = statement.where(VoicemailRow.extension_id.in_(extension_ids))
        if query.heard is not None:
            statement = statement.filter_by(heard=query.heard)
        if query.cursor:
            statement = statement.where(tuple_(VoicemailRow.left_at, VoicemailRow.id) < query.cursor_position)
        if query.q.strip():
            call_query = statement.with_only_columns(CallRow.id).join_from(VoicemailRow, CallRow)
            call_ids = full_text.search_call_ids(
                self.tenant_scope.session, query.q, PassageRow.part == "voicemail", call_query, page_size + 1
            )
            statement = select(VoicemailRow).where(VoicemailRow.id.in_(call_ids)).order_by(*NEWEST_FIRST)
        statement = statement.options(selectinload(VoicemailRow.extension)).limit(page_size + 1)
        rows = self.tenant_scope.session.scalars(statement).all()
        return build_page(rows, page_size, lambda row: encode_cursor(row.left_at, row.id))

    def get_message(self, call_id: str) -> VoicemailRow:
        if message := self.tenant_scope.session.scalar(self._select_messages().filter_by(id=call_id)):
            return message
        raise NotFoundError

    def mark_message(self, call_id: str, *, heard: bool) -> VoicemailRow:
        message = self.get_message(call_id)
        message.heard = heard
        self.tenant_scope.session.commit()
        return message

    def retry_transcription(self, call_id: str, actor: Actor | None = None) -> None:
        """Restart the message's transcription job if it has failed."""
        if job := find_job(self.tenant_scope, "voicemail_text", self.get_message(call_id).id):
            retry_failed_jobs(self.tenant_scope.session, actor, id=job.id)

    def delete_message(self, call_id: str, actor: Actor) -> None:
        message = self.get_message(call_id)
        session = self.tenant_scope.session
        subject = f"voicemail of extension {get_mailbox_number(message)}"
        call_deletion.delete_voicemails(self.tenant_scope, [call_id])
        record_audit_entry(session, actor, self.tenant_scope.tenant.id, "deleted", subject, f"call {call_id}")
        session.commit()

    def _select_messages(self) -> Select[VoicemailRow]:
        statement = self.tenant_scope.select(VoicemailRow)
        if self.owner is None:
            return statement
        return statement.where(VoicemailRow.extension_id.in_([row.id for row in self.extensions]))
