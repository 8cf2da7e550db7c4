"""Searching the audit log."""

from collections.abc import Iterator
from typing import NamedTuple
from zoneinfo import ZoneInfo

from pydantic import Field
from sqlalchemy import ColumnElement, or_, select, tuple_
from sqlalchemy.orm import Session

from hub.db.search.substring import match_text
from hub.db.tables import AuditRow, TenantRow
from hub.schema.base import SingleLineStr
from hub.services.audit.log import AuditKind
from hub.services.common.date_ranges import BoundedDate, iter_date_conditions
from hub.services.common.pagination import CursorQuery, Page, build_page, encode_cursor, parse_integer_cursor

EXPORT_BATCH_SIZE = 1000
SEQUENTIAL_SCAN_ENTRIES = 2000  # How many of the newest entries a substring search tries first.


class AuditQuery(CursorQuery):
    q: SingleLineStr = Field(
        "", description="A piece of the action, the subject or the detail, such as a call's ID."
    )
    kind: AuditKind | None = None
    actor: SingleLineStr = Field("", description="A piece of the name of whoever acted.")
    address: SingleLineStr = Field("", description="The IP address that the request came from.")
    since: BoundedDate | None = Field(None, description="The first day, in the tenant's time zone.")
    until: BoundedDate | None = Field(None, description="The last day.")

    def iter_substring_conditions(self) -> Iterator[ColumnElement[bool]]:
        """Yield the conditions that cannot use an index."""
        if self.q:
            action_and_subject = AuditRow.action + " " + AuditRow.subject
            # The page displays setting names with spaces in place of underscores.
            variants = sorted({self.q, self.q.replace(" ", "_")})
            yield or_(
                match_text(action_and_subject, self.q),
                *(match_text(AuditRow.detail, variant) for variant in variants),
            )
        if self.actor:
            yield match_text(AuditRow.actor, self.actor)

    def iter_indexed_conditions(self, timezone: ZoneInfo) -> Iterator[ColumnElement[bool]]:
        if self.kind:
            yield AuditRow.kind == self.kind
        if self.address:
            yield AuditRow.address == self.address
        yield from iter_date_conditions(AuditRow.at, self.since, self.until, timezone)
        if self.cursor:
            timestamp, entry_id = self.cursor_position
            yield tuple_(AuditRow.at, AuditRow.id) < (timestamp, parse_integer_cursor(entry_id))


class AuditEntry(NamedTuple):
    row: AuditRow
    tenant: str | None  # The tenant's slug.


def search_audit_log(
    session: Session, tenant: TenantRow | None, query: AuditQuery, page_size: int
) -> Page[AuditEntry]:
    """Return one page of the entries of `tenant`, or of all tenants if it is None, newest first."""
    timezone = ZoneInfo(tenant.profile.timezone if tenant else "UTC")
    ordered = (
        select(AuditRow)
        .where(*query.iter_indexed_conditions(timezone))
        .order_by(AuditRow.at.desc(), AuditRow.id.desc())
    )
    if tenant:
        ordered = ordered.where(AuditRow.tenant_id == tenant.id)
    statement = (
        ordered.add_columns(TenantRow.slug)
        .outerjoin(TenantRow)
        .where(*query.iter_substring_conditions())
        .limit(page_size + 1)
    )
    entries: list[AuditEntry] = []
    if query.q or query.actor:
        # PostgreSQL estimates that any substring is rare, and would sort the whole log for a common one.
        cutoff = session.scalar(
            ordered.with_only_columns(AuditRow.at).offset(SEQUENTIAL_SCAN_ENTRIES).limit(1)
        )
        if cutoff:
            entries = [AuditEntry(*row) for row in session.execute(statement.where(AuditRow.at >= cutoff))]
    if len(entries) <= page_size:
        entries = [AuditEntry(*row) for row in session.execute(statement)]
    return build_page(entries, page_size, lambda entry: encode_cursor(entry.row.at, entry.row.id))


def iter_audit_entries(session: Session, tenant: TenantRow | None, query: AuditQuery) -> Iterator[AuditEntry]:
    """Yield all matching entries, one page at a time, so that a large export uses little memory."""
    cursor: str | None = ""
    while cursor is not None:
        page = search_audit_log(
            session, tenant, query.model_copy(update={"cursor": cursor}), EXPORT_BATCH_SIZE
        )
        yield from page.items
        cursor = page.next_cursor
