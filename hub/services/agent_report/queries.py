"""The paginated table of calls in the agent report."""

from datetime import datetime
from typing import NamedTuple

from sqlalchemy import tuple_

from hub.db.tables import AgentCallRow, CallRow
from hub.db.tenant_scope import TenantScope
from hub.services.agent_report.periods import AgentReportFilter, ReportPeriod
from hub.services.common.pagination import CursorQuery, Page, build_page, encode_cursor


class AgentReportQuery(AgentReportFilter, CursorQuery):
    pass


class AgentReportRow(NamedTuple):
    call_id: str
    started_at: datetime
    names: str
    caller: str
    seconds: float
    transferred_to: str
    disconnected_by: str


def list_report_rows(
    tenant_scope: TenantScope, period: ReportPeriod, query: AgentReportQuery, page_size: int
) -> Page[AgentReportRow]:
    """Return one page of the calls in `period`, newest first."""
    start, end = period.full_range
    # Given two upper bounds, SQLite may start its index scan at the later one, so they are combined.
    upper_bound = min(query.cursor_position, (end, "")) if query.cursor else (end, "")
    columns = [
        CallRow.caller if name == "caller" else getattr(AgentCallRow, name) for name in AgentReportRow._fields
    ]
    statement = (
        tenant_scope.select(AgentCallRow)
        .with_only_columns(*columns)
        .join_from(AgentCallRow, CallRow)
        .where(AgentCallRow.agent == query.agent, AgentCallRow.started_at >= start)
        .where(tuple_(AgentCallRow.started_at, AgentCallRow.call_id) < upper_bound)
        .order_by(AgentCallRow.started_at.desc(), AgentCallRow.call_id.desc())
        .limit(page_size + 1)
    )
    rows = [AgentReportRow(*values) for values in tenant_scope.session.execute(statement)]
    return build_page(rows, page_size, lambda row: encode_cursor(row.started_at, row.call_id))
