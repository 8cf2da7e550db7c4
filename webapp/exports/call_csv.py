"""CSV exports of the CDR and the agent report. Each page is read in its own short transaction."""

from collections.abc import Callable, Iterator
from datetime import datetime
from zoneinfo import ZoneInfo

from flask import Response

from hub.db.engine import open_session
from hub.db.tables import CallRow
from hub.db.tenant_scope import TenantScope
from hub.services.agent_report import queries as agent_report_queries
from hub.services.agent_report.periods import ReportPeriod
from hub.services.calls import queries as call_queries
from hub.services.common.pagination import CursorQuery
from webapp.auth import access_audit
from webapp.exports import csv_response

EXPORT_BATCH_SIZE = 1000
DISCONNECTED_BY_LABELS = {
    "agent": "AI agent",
    "caller": "Customer",
    "transfer": "Transfer",
    "system": "System",
}
REPORT_COLUMNS = (
    "Date",
    "AI Voice Assistant",
    "Customer number",
    "Call duration",
    "Transferred to",
    "Disconnected by",
)
CDR_COLUMNS = (
    "Time",
    "Direction",
    "From",
    "To",
    "Answered by",
    "Seconds",
    "Outcome",
    "Outcome detail",
    "Transferred to",
    "Ended by",
    "Trunk",
    "Calling extension",
    "Diverted from",
    "Service plan",
    "Call rating extension",
)

type CsvRows = list[list[csv_response.CsvCell]]


def send_cdr_csv(tenant_scope: TenantScope, query: call_queries.CallQuery) -> Response:
    time_zone = ZoneInfo(tenant_scope.tenant.profile.timezone)

    def fetch_page(tenant_scope: TenantScope, query: call_queries.CallQuery) -> tuple[CsvRows, str | None]:
        page = call_queries.search_calls(tenant_scope, query, EXPORT_BATCH_SIZE, with_snippets=False)
        return [_build_cdr_row(call, time_zone) for call in page.items], page.next_cursor

    access_audit.record_access("downloaded", "the CDR")
    headings = [f"{CDR_COLUMNS[0]} ({time_zone})", *CDR_COLUMNS[1:], "Call ID"]
    return csv_response.send_csv(
        f"cdr-{tenant_scope.tenant.slug}.csv",
        headings,
        _iter_all_rows(tenant_scope.tenant.slug, query, fetch_page),
    )


def send_agent_report_csv(
    tenant_scope: TenantScope, period: ReportPeriod, query: agent_report_queries.AgentReportQuery
) -> Response:
    def fetch_page(
        tenant_scope: TenantScope, query: agent_report_queries.AgentReportQuery
    ) -> tuple[CsvRows, str | None]:
        page = agent_report_queries.list_report_rows(tenant_scope, period, query, EXPORT_BATCH_SIZE)
        return [_build_report_row(row, period.timezone) for row in page.items], page.next_cursor

    access_audit.record_access("downloaded", "the AI Voice Agent report")
    units = {"Date": f" ({period.timezone})", "Call duration": " (seconds)"}
    headings = [*(name + units.get(name, "") for name in REPORT_COLUMNS), "Call ID"]
    name = f"ai-voice-agent-{period.first_day}-to-{period.last_day}.csv"
    return csv_response.send_csv(name, headings, _iter_all_rows(tenant_scope.tenant.slug, query, fetch_page))


def _iter_all_rows[QueryT: CursorQuery](
    tenant_slug: str, query: QueryT, fetch_page: Callable[[TenantScope, QueryT], tuple[CsvRows, str | None]]
) -> Iterator[list[csv_response.CsvCell]]:
    cursor: str | None = ""  # An export starts at the first page, whatever `query.cursor` holds.
    while cursor is not None:
        page_query = query.model_copy(update={"cursor": cursor})
        with open_session() as session:
            rows, cursor = fetch_page(TenantScope.from_slug(session, tenant_slug), page_query)
        yield from rows


def _build_cdr_row(call: CallRow, time_zone: ZoneInfo) -> list[csv_response.CsvCell]:
    return [
        _format_local_time(call.started_at, time_zone),
        call.direction,
        call.caller,
        call.callee,
        " → ".join(leg.name or leg.key for leg in call.legs if leg.answered),
        round(call.seconds, 2),
        call.outcome,
        call.outcome_detail,
        call.transferred_to,
        call.disconnected_by,
        call.trunk,
        call.extension,
        call.diverted_from,
        call.service_plan,
        call.rating_extension,
        call.id,
    ]


def _build_report_row(
    row: agent_report_queries.AgentReportRow, time_zone: ZoneInfo
) -> list[csv_response.CsvCell]:
    return [
        _format_local_time(row.started_at, time_zone),
        row.names,
        row.caller,
        round(row.seconds, 2),
        row.transferred_to,
        DISCONNECTED_BY_LABELS.get(row.disconnected_by, row.disconnected_by),
        row.call_id,
    ]


def _format_local_time(timestamp: datetime, time_zone: ZoneInfo) -> str:
    """Format `timestamp` without a UTC offset, since spreadsheets do not parse one."""
    return f"{timestamp.astimezone(time_zone):%Y-%m-%d %H:%M:%S}"
