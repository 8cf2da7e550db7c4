"""The AI Voice Agent report, and CSV exports of it and of the CDR."""

from datetime import date, datetime
from typing import Annotated

from flask import Response
from pydantic import Field

from hub.services.agent_report import queries as agent_report_queries
from hub.services.agent_report import totals
from hub.services.agent_report.periods import AgentReportFilter, ReportPeriod
from hub.services.calls import queries as call_queries
from webapp.api.framework.pagination import PageResponse, PaginationQuery, build_page_response
from webapp.api.framework.routing import ApiBlueprint, MediaTypes, ResponseModel
from webapp.auth.permissions import get_tenant_scope
from webapp.exports import call_csv

blueprint = ApiBlueprint("agent_report", "Reports")


class ReportRowListQuery(agent_report_queries.AgentReportQuery, PaginationQuery):
    pass


class ReportMetricResponse(ResponseModel):
    value: float | None = Field(description="Null if there is nothing to work it out from.")
    before: float | None = Field(description="In the period that this one is compared with.")
    change_percent: float | None


class ChartIntervalResponse(ResponseModel):
    start: datetime
    calls: int
    transferred: int


class AgentReportResponse(ResponseModel):
    since: date
    until: date
    timezone: str
    compared_from: datetime
    compared_until: datetime
    calls: ReportMetricResponse
    transferred: ReportMetricResponse
    average_seconds: ReportMetricResponse
    calls_per_hour: ReportMetricResponse
    reply_delay_p50: ReportMetricResponse = Field(description="In seconds.")
    reply_delay_p95: ReportMetricResponse = Field(description="In seconds.")
    steps: list[ChartIntervalResponse] = Field(description="Hours for one or two days, and otherwise days.")


class ReportRowResponse(ResponseModel):
    call_id: str
    started_at: datetime
    names: str = Field(description="Of the agents, in order.")
    caller: str
    seconds: float = Field(description="With these agents.")
    transferred_to: str = Field(description="A name or a number, or empty.")
    disconnected_by: str = Field(description="agent, caller, transfer or system.")


@blueprint.get("/reports/agents", operation_id="agent_report_show")
def get_report(query: AgentReportFilter) -> AgentReportResponse:
    """Read the AI Voice Agent report.

    It covers 31 of the tenant's days at most, and leaves out the tester's calls.
    """
    period = ReportPeriod.from_filter(get_tenant_scope(), query)
    summary = totals.build_report_summary(get_tenant_scope(), period, query.agent)
    period_fields = {"since": period.first_day, "until": period.last_day, "timezone": period.timezone.key}
    comparison_fields = {
        "compared_from": period.comparison_range.start,
        "compared_until": period.comparison_range.end,
    }
    return AgentReportResponse.model_validate(
        period_fields | comparison_fields | summary.metrics | {"steps": summary.buckets}
    )


@blueprint.get("/reports/agents/calls", operation_id="agent_report_index")
def list_report_rows(query: ReportRowListQuery) -> PageResponse[ReportRowResponse]:
    """List the calls of the AI Voice Agent report."""
    period = ReportPeriod.from_filter(get_tenant_scope(), query)
    page = agent_report_queries.list_report_rows(get_tenant_scope(), period, query, query.limit)
    # Pin the dates, so that the next page belongs to the same report after midnight.
    pinned_query = query.model_copy(update={"since": period.first_day, "until": period.last_day})
    rows = [ReportRowResponse.model_validate(row) for row in page.items]
    return build_page_response(pinned_query, rows, page.next_cursor)


@blueprint.get("/reports/agents.csv", operation_id="agent_report_export")
def export_report(query: AgentReportFilter) -> Annotated[Response, MediaTypes("text/csv")]:
    """Download the calls of the AI Voice Agent report."""
    return call_csv.send_agent_report_csv(
        get_tenant_scope(),
        ReportPeriod.from_filter(get_tenant_scope(), query),
        agent_report_queries.AgentReportQuery(**dict(query)),
    )


@blueprint.get("/calls.csv", operation_id="agent_report_export_cdr")
def export_cdr(query: call_queries.CallQuery) -> Annotated[Response, MediaTypes("text/csv")]:
    """Download every call that a search finds."""
    return call_csv.send_cdr_csv(get_tenant_scope(), query)
