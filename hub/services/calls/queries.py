"""Searching and reading call detail records (CDRs)."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from statistics import median
from typing import NamedTuple
from zoneinfo import ZoneInfo

from sqlalchemy import ColumnElement, Select, and_, desc, or_, select, true, tuple_
from sqlalchemy.orm import InstrumentedAttribute, selectinload

from hub import storage
from hub.cdr.events import (
    CALL_EVENT_ADAPTER,
    AgentJoinedEvent,
    CallDirection,
    CallEvent,
    Outcome,
    UtteranceEvent,
)
from hub.config.tenant import TenantProfile
from hub.db.search import full_text, normalization, substring
from hub.db.tables import CallExtensionRow, CallRow, LegRow, PassageRow
from hub.db.tenant_scope import TenantScope
from hub.schema.base import OptionalNumber, SingleLineStr
from hub.services.calls import search_snippets
from hub.services.common.date_ranges import BoundedDate, iter_date_conditions
from hub.services.common.pagination import CursorQuery, Page, build_page, encode_cursor

_IndexedTable = type[CallRow | CallExtensionRow]  # The table whose index drives a list query.


class CallQuery(CursorQuery):
    """The filters of a call list. Dates are in the tenant's time zone."""

    q: SingleLineStr = ""  # Full-text search of the transcripts and the summary.
    number: SingleLineStr = ""
    # An extension that placed or received the call, by its number at the time.
    extension: OptionalNumber = ""
    direction: CallDirection | None = None
    outcome: Outcome | None = None
    since: BoundedDate | None = None
    until: BoundedDate | None = None
    test: bool = False  # List test calls instead of real ones.

    def iter_conditions(self, profile: TenantProfile, table: _IndexedTable) -> Iterator[ColumnElement[bool]]:
        timezone = ZoneInfo(profile.timezone)
        started_at, id_column = _get_sort_columns(table)
        yield CallRow.test == self.test
        if self.number:
            number_columns = table.caller, table.callee
            yield or_(
                *(
                    substring.match_phone_number(column, self.number, profile.phone_country)
                    for column in number_columns
                )
            )
        if self.direction:
            yield table.direction == self.direction
        if self.outcome:
            yield table.outcome == self.outcome
        yield from iter_date_conditions(started_at, self.since, self.until, timezone)
        if self.cursor:
            yield tuple_(started_at, id_column) < self.cursor_position


def _get_sort_columns(
    table: _IndexedTable,
) -> tuple[InstrumentedAttribute[datetime], InstrumentedAttribute[str]]:
    return table.started_at, CallRow.id if table is CallRow else CallExtensionRow.call_id


class CallVisibility(NamedTuple):
    """SQL conditions for the calls that a user may list, and whose text the user may search."""

    calls: ColumnElement[bool] = true()
    conversation: ColumnElement[bool] = true()
    voicemail: ColumnElement[bool] = true()
    # The same calls as `calls`, as a condition that matches one `CallExtensionRow` of each.
    links: ColumnElement[bool] | None = None

    @property
    def passages(self) -> ColumnElement[bool]:
        return or_(
            and_(PassageRow.part == "call", self.conversation),
            and_(PassageRow.part == "voicemail", self.voicemail),
        )


FULL_VISIBILITY = CallVisibility()


@dataclass(frozen=True)
class CallPage(Page[CallRow]):
    snippets: dict[str, search_snippets.SearchSnippet]  # By call ID, for a full-text search.


def search_calls(
    tenant_scope: TenantScope,
    query: CallQuery,
    page_size: int,
    visibility: CallVisibility = FULL_VISIBILITY,
    *,
    with_snippets: bool = True,
) -> CallPage:
    """Return one page of the calls that match `query` and `visibility`, newest first."""
    matching_ids = _select_matching_ids(tenant_scope, query, visibility)
    call_ids = (
        full_text.search_call_ids(
            tenant_scope.session, query.q, visibility.passages, matching_ids, page_size + 1
        )
        if query.q.strip()
        else matching_ids.limit(page_size + 1)
    )
    statement = select(CallRow).where(CallRow.id.in_(call_ids)).options(selectinload(CallRow.legs))
    rows = tenant_scope.session.scalars(
        statement.order_by(*map(desc, _get_sort_columns(CallRow))).limit(page_size + 1)
    ).all()
    page = build_page(rows, page_size, lambda call: encode_cursor(call.started_at, call.id))
    snippets = {}
    if query.q and with_snippets:
        snippets = _build_snippets(tenant_scope, [call.id for call in page.items], query.q, visibility)
    return CallPage(page.items, page.next_cursor, snippets)


def _select_matching_ids(
    tenant_scope: TenantScope, query: CallQuery, visibility: CallVisibility
) -> Select[str]:
    """Select only the IDs, in index order, so that the database can use an index-only scan."""
    call_ids = tenant_scope.select(CallRow).with_only_columns(CallRow.id)
    table: _IndexedTable = CallRow
    links = visibility.links
    if query.extension or links is None:
        call_ids = call_ids.where(visibility.calls)
    if query.extension:
        links = (CallExtensionRow.tenant_id == tenant_scope.tenant.id) & (
            CallExtensionRow.number == query.extension
        )
    if links is not None:
        call_ids = call_ids.join(CallExtensionRow).where(links)
        table = CallExtensionRow
    return call_ids.where(*query.iter_conditions(tenant_scope.tenant.profile, table)).order_by(
        *map(desc, _get_sort_columns(table))
    )


def _build_snippets(
    tenant_scope: TenantScope, call_ids: list[str], user_input: str, visibility: CallVisibility
) -> dict[str, search_snippets.SearchSnippet]:
    texts = full_text.load_passage_texts(tenant_scope.session.connection(), call_ids)
    terms = normalization.parse_search_terms(user_input)
    parts = select(PassageRow.call_id, PassageRow.part).join(CallRow).where(CallRow.id.in_(call_ids))
    readable_texts: dict[str, list[full_text.PassageText]] = {call_id: [] for call_id in call_ids}
    for call_id, part in tenant_scope.session.execute(parts.where(visibility.passages)):
        readable_texts[call_id] += texts[call_id, part]
    return {
        call_id: snippet
        for call_id in call_ids
        if (snippet := search_snippets.build_best_snippet(readable_texts[call_id], terms))
    }


def get_agent_joined_event(leg: LegRow) -> AgentJoinedEvent:
    return next(event for event in leg.entries if isinstance(event, AgentJoinedEvent))


def list_utterances(leg: LegRow) -> list[UtteranceEvent]:
    return [event for event in leg.entries if isinstance(event, UtteranceEvent)]


def get_reply_latency_stats(leg: LegRow) -> tuple[float, float] | None:
    """Return the median and maximum reply latency in seconds, or None if no reply was timed."""
    latencies = [utterance.delay for utterance in list_utterances(leg) if utterance.delay is not None]
    return (median(latencies), max(latencies)) if latencies else None


def read_vendor_events(leg: LegRow, start: int, count: int) -> tuple[list[CallEvent], bool]:
    """Read `count` vendor events from index `start`, and return them and whether more follow."""
    if leg.events:
        with suppress(FileNotFoundError), storage.get_storage().open_reader(leg.events) as lines:
            events = [CALL_EVENT_ADAPTER.validate_json(line) for line in islice(lines, start, start + count)]
            return events, bool(lines.readline())
    return [], False
