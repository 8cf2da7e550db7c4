"""Reports → AI Voice Agent."""

from datetime import date, timedelta

from flask import Response, render_template
from flask.typing import ResponseReturnValue

from hub.schema.base import InvalidInputError
from hub.services.agent_report import queries as agent_report_queries
from hub.services.agent_report import totals
from hub.services.agent_report.periods import MAX_REPORT_DAYS, AgentReportFilter, ReportPeriod
from webapp.auth.permissions import ADMIN_ROLES, ProtectedBlueprint, get_tenant_scope
from webapp.core import query_string
from webapp.exports import call_csv
from webapp.views.reports import bar_chart
from webapp.views.reports.calls import CALLS_PER_PAGE

blueprint = ProtectedBlueprint("agent_report", tenant=ADMIN_ROLES)


@blueprint.get("/reports/agents")
def show_report() -> ResponseReturnValue:
    search = query_string.parse_query_string(agent_report_queries.AgentReportQuery)
    agents = {
        row.key: (row.document or row.draft or {}).get("name", row.key)
        for row in get_tenant_scope().list_agents()
    }
    today = ReportPeriod.from_filter(get_tenant_scope(), AgentReportFilter()).first_day
    form_context = {"search": search, "agents": agents, "presets": _build_date_presets(today)}
    try:
        period = ReportPeriod.from_filter(get_tenant_scope(), search)
    except InvalidInputError as error:
        return render_template(
            "agent_report/form.html", error_message=error.issues[0].message, **form_context
        ), 400
    summary = totals.build_report_summary(get_tenant_scope(), period, search.agent)
    return render_template(
        "agent_report/index.html",
        period=period,
        metrics=summary.metrics,
        chart=bar_chart.build_bar_chart(summary.buckets, by_hour=period.is_hourly),
        page=agent_report_queries.list_report_rows(get_tenant_scope(), period, search, CALLS_PER_PAGE),
        # Pin the dates, so that the next page belongs to the same report after midnight.
        filter_params=search.filter_params | {"since": period.first_day, "until": period.last_day},
        columns=call_csv.REPORT_COLUMNS,
        disconnected_by_labels=call_csv.DISCONNECTED_BY_LABELS,
        **form_context,
    )


@blueprint.get("/reports/agents.csv")
def export_report() -> Response:
    search = query_string.parse_query_string(agent_report_queries.AgentReportQuery)
    return call_csv.send_agent_report_csv(
        get_tenant_scope(), ReportPeriod.from_filter(get_tenant_scope(), search), search
    )


def _build_date_presets(today: date) -> dict[str, tuple[date, date]]:
    yesterday = today - timedelta(days=1)
    recent_ranges = {
        f"Last {days} days": (today - timedelta(days=days - 1), today) for days in (7, MAX_REPORT_DAYS)
    }
    return {"Today": (today, today), "Yesterday": (yesterday, yesterday)} | recent_ranges
