"""Creating tickets from calls, and searching and updating them."""

from typing import Annotated, Literal

from pydantic import Field
from sqlalchemy import ColumnElement, or_, select
from sqlalchemy.exc import IntegrityError

from hub.db.search import substring
from hub.db.tables import CallRow, CommentRow, TicketRow
from hub.db.tenant_scope import TenantScope
from hub.schema.base import ConfigModel, JsonObject, MultilineStr, SingleLineStr, TextArea
from hub.services import mail, webhook_outbox
from hub.services.audit.log import Actor, record_audit_entry
from hub.services.common.pagination import Page, build_page
from hub.services.jobs.context import JobContext
from hub.services.tenant_config.publisher import build_snapshot
from hub.services.tickets.llm_extraction import extract_ticket, format_transcript

TicketStatus = Literal["new", "open", "closed"]


class TicketUpdate(ConfigModel):
    status: TicketStatus = Field("new", title="Status")
    queue: SingleLineStr = Field("", title="Ticket queue")
    category: SingleLineStr = Field("", title="Category")
    priority: SingleLineStr = Field("", title="Priority")
    comment: Annotated[MultilineStr, TextArea(3)] = Field("", max_length=20_000, title="Add a comment")


class TicketFilter(ConfigModel):
    text: SingleLineStr = ""
    status: TicketStatus | None = None
    queue: SingleLineStr = ""
    category: SingleLineStr = ""
    priority: SingleLineStr = ""

    def build_conditions(self, country: str) -> list[ColumnElement[bool]]:
        filters = self.model_dump(include={"status", "queue", "category", "priority"}, exclude_defaults=True)
        conditions = [getattr(TicketRow, name) == value for name, value in filters.items()]
        if self.text:
            conditions.append(
                or_(
                    substring.match_text(TicketRow.subject, self.text),
                    substring.match_text(TicketRow.summary, self.text),
                    substring.match_phone_number(TicketRow.caller, self.text, country),
                )
            )
        return conditions


class TicketQuery(TicketFilter):
    before: int | None = Field(None, ge=1, le=10**9)

    @property
    def filter_params(self) -> JsonObject:
        return self.model_dump(exclude_defaults=True, exclude={"before"})

    def build_conditions(self, country: str) -> list[ColumnElement[bool]]:
        conditions = super().build_conditions(country)
        if self.before:
            conditions.append(TicketRow.id < self.before)
        return conditions


def search_tickets(tenant_scope: TenantScope, query: TicketQuery, page_size: int) -> Page[TicketRow]:
    """Return one page of tickets, newest first. Its `next_cursor` is the next page's `before`."""
    conditions = query.build_conditions(tenant_scope.tenant.profile.phone_country)
    statement = (
        tenant_scope.select(TicketRow).where(*conditions).order_by(TicketRow.id.desc()).limit(page_size + 1)
    )
    return build_page(tenant_scope.session.scalars(statement).all(), page_size, lambda ticket: str(ticket.id))


def run_ticket_job(job_context: JobContext) -> None:
    """Create the ticket of the call in `job_context.subject`, unless it has one or no variant applies."""
    tenant_scope = job_context.tenant_scope
    session = tenant_scope.session
    call_id = job_context.subject
    if session.scalar(select(TicketRow.id).filter_by(call_id=call_id)):
        return
    call = tenant_scope.get_row(CallRow, id=call_id)
    config = build_snapshot(tenant_scope)
    events = call.entries
    session.commit()  # Do not hold a transaction during a provider request.
    if not (draft := extract_ticket(events, config, job_context.usage_counter)):
        return
    ticket = TicketRow(
        tenant_id=tenant_scope.tenant.id,
        call_id=call_id,
        caller=call.caller,
        variant=draft.variant.key,
        **draft.variant.model_dump(include={"subject", "queue", "category", "priority"}),
        summary=draft.summary,
        answers=[{"question": question, "answer": answer} for question, answer in draft.answers.items()],
        error_message=draft.error_message,
        comments=[CommentRow(author="", text=format_transcript(events))],
    )
    try:
        session.add(ticket)
        mail.enqueue_ticket_email(tenant_scope, ticket)
        webhook_outbox.enqueue_webhook_event(tenant_scope, call, "ticket.created")
        session.commit()
    except IntegrityError:  # Another worker created the ticket first.
        session.rollback()


def update_ticket(tenant_scope: TenantScope, actor: Actor, ticket: TicketRow, changes: TicketUpdate) -> None:
    """Apply `changes` and commit. Moving the ticket to another queue notifies that queue by e-mail."""
    changed_fields = [name for name, value in changes if value != getattr(ticket, name, "")]
    for name in set(changed_fields) - {"comment"}:
        setattr(ticket, name, getattr(changes, name))
    if changes.comment:
        ticket.comments.append(CommentRow(author=actor.name, text=changes.comment))
    if "queue" in changed_fields:
        mail.enqueue_ticket_email(tenant_scope, ticket)
    if changed_fields:
        record_audit_entry(
            tenant_scope.session,
            actor,
            tenant_scope.tenant.id,
            "changed",
            f"ticket {ticket.id}",
            ", ".join(changed_fields),
        )
    tenant_scope.session.commit()
