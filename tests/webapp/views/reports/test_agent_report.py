"""Reports → AI Voice Agent, and the CSV export of the CDR."""

import csv
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from io import StringIO

import pytest
from alembic import command, config
from sqlalchemy import MetaData, delete, insert, select

from hub.cdr.events import CallEndedEvent, LegAnsweredEvent, LegStartedEvent, ToolCallEvent, UtteranceEvent
from hub.config.tenant import TenantProfile
from hub.core.paths import get_package_data_path
from hub.db import engine
from hub.db.tables import AgentCallRow, AgentTotalRow, CallRow, LegRow, TenantRow
from hub.services.agent_report import periods
from hub.services.agent_report import totals as agent_report_totals
from hub.services.audit.log import OPERATOR_ACTOR
from hub.services.tenant_config.transaction import edit_tenant_config
from tests.support.factories import sample_data
from tests.support.factories.sample_data import build_agent_joined_event

REPORT_PATH = "/t/acme/reports/agents"
CALL_FLOW_EVENT = LegStartedEvent(kind="call_flow", key="Menu", name="Menu")


def parse_utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def build_ended_event(at, disconnected_by="caller", transferred_to=None):
    return CallEndedEvent(
        at=at,
        outcome="answered",
        outcome_detail="voice_agent",
        disconnected_by=disconnected_by,
        transferred_to=transferred_to,
    )


def build_reply_event(delay, at=1):
    return UtteranceEvent(at=at, until=at, speaker="agent", text="Yes.", delay=delay)


def build_exit_tool_event(name, at):
    return ToolCallEvent(at=at, until=at, name=name, arguments="{}", result="")


def create_agent_call(start_time, seconds=10, delays=(), transferred_to=None, slug="acme", **fields):
    events = [
        build_agent_joined_event("Reception"),
        *map(build_reply_event, delays),
        build_ended_event(seconds, "transfer" if transferred_to else "caller", transferred_to),
    ]
    return sample_data.create_call(
        slug, events, started_at=parse_utc(start_time), recorded_seconds=0, **fields
    )


def get_table_rows(page):
    return [
        [" ".join(cell.text.split()) for cell in row.select("td")] for row in page.select(".list tbody tr")
    ]


def download_csv(web_client, path):
    response = web_client.client.get(path)
    assert response.mimetype == "text/csv"
    assert response.is_streamed is True
    return list(csv.reader(StringIO(response.data.decode("utf-8-sig"))))


def set_timezone(tenant_scope, zone):
    with edit_tenant_config(tenant_scope, OPERATOR_ACTOR) as transaction:
        transaction.save_profile(TenantProfile.parse(tenant_scope.tenant.document | {"timezone": zone}))


def build_summary(tenant_scope, **filters):
    return agent_report_totals.build_report_summary(
        tenant_scope,
        periods.ReportPeriod.from_filter(tenant_scope, periods.AgentReportFilter.parse(filters)),
        "",
    )


@pytest.fixture(autouse=True)
def set_clock(monkeypatch):
    """Fix the time at 13:07 in the tenants' time zone (London), and provide a function that changes it."""

    def set_time(text):
        monkeypatch.setattr(periods, "get_utc_now", lambda: parse_utc(text))

    set_time("2026-06-01 12:07")
    return set_time


def test_today_is_compared_with_yesterday_up_to_the_same_time(any_database, tenant_admin_client):
    create_agent_call("2026-05-30 22:59:59")
    create_agent_call("2026-05-30 23:00", 40, [2.0])
    create_agent_call("2026-05-31 12:06", 40)
    create_agent_call("2026-05-31 12:08", transferred_to="201")
    create_agent_call("2026-05-31 22:59:59")
    create_agent_call("2026-05-31 23:00", 10, [index / 10 for index in range(1, 20)])
    create_agent_call("2026-06-01 09:00", 50, [9.0])
    last_call_id = create_agent_call("2026-06-01 12:00", 0, transferred_to="201")
    create_agent_call("2026-06-01 10:00", test=True)
    create_agent_call("2026-06-01 10:00", slug="other")
    sample_data.create_call("acme", [CALL_FLOW_EVENT, build_ended_event(5)])
    page = tenant_admin_client.get_page(REPORT_PATH)
    assert page.get_texts(".tiles > div") == [
        "Number of incoming calls 3 Up 50% from 2",
        "Number of transferred calls 1 Was 0",
        "Average conversation time 0:30 Down 25% from 0:40",
        "Calls per hour 0.23 Up 50% from 0.15",
        "Reply delay, median (p50) 1.00 s Down 50% from 2.00 s",
        "Reply delay, 95 in 100 (p95) 1.90 s Down 5% from 2.00 s",
    ]
    assert "up to 2026-05-31 13:07" in page.get_text("#comparison")
    assert page.get_texts(".list th") == [
        *("Date", "AI Voice Assistant", "Customer number"),
        *("Call duration", "Transferred to", "Disconnected by"),
    ]
    assert get_table_rows(page)[0] == [
        "2026-06-01 13:00:00",
        "Reception",
        "+15550100123",
        "0:00",
        "201",
        "Transfer",
    ]
    assert len(get_table_rows(page)) == 3
    assert page.select(".list a")[0]["href"] == f"/t/acme/calls/{last_call_id}"
    bars = page.get_texts("svg g title")
    assert len(bars) == 24
    assert bars[13] == "2026-06-01 13:00 BST: 1, of which 1 transferred"
    assert [bar["height"] for bar in page.select("svg rect.all")] == ["25.0%"] * 3


@pytest.mark.parametrize(
    ("zone", "day", "start_time", "hours", "bar_count"),
    [
        ("Europe/Warsaw", "2026-03-29", "2026-03-28 23:00", 23, 23),
        ("Europe/Warsaw", "2025-10-26", "2025-10-25 22:00", 25, 25),
        ("Asia/Kolkata", "2026-03-29", "2026-03-28 18:30", 24, 24),
        ("Asia/Kathmandu", "2026-03-29", "2026-03-28 18:15", 24, 24),
        ("Australia/Lord_Howe", "2026-04-05", "2026-04-04 13:00", 24.5, 24),
        # DST skipped midnight on this day.
        ("America/Santiago", "2025-09-07", "2025-09-07 04:00", 23, 23),
    ],
)
def test_day_boundaries_use_the_tenants_current_time_zone(
    tenant_scope, zone, day, start_time, hours, bar_count
):
    for seconds in (-1, 0, hours * 3600 - 1, hours * 3600):
        create_agent_call(str(parse_utc(start_time) + timedelta(seconds=seconds)))
    set_timezone(tenant_scope, zone)
    day_summary = build_summary(tenant_scope, until=day)
    assert day_summary.metrics["calls"] == (2, 1)
    assert day_summary.metrics["calls_per_hour"] == pytest.approx((2 / hours, 1 / 24), abs=1e-4)
    assert [bucket.calls for bucket in day_summary.buckets] == [1, *[0] * (bar_count - 2), 1]
    week_summary = build_summary(
        tenant_scope,
        since=str(parse_utc(day).date() - timedelta(days=3)),
        until=str(parse_utc(day).date() + timedelta(days=3)),
    )
    assert [bucket.calls for bucket in week_summary.buckets] == [0, 0, 1, 2, 1, 0, 0]


def test_comparison_uses_wall_clock_time_across_a_dst_change(tenant_scope, set_clock):
    # Noon in British Summer Time.
    set_clock("2026-03-29 11:00")
    create_agent_call("2026-03-28 11:59")
    create_agent_call("2026-03-28 12:00")
    assert build_summary(tenant_scope).metrics["calls"].before == 1


def test_hourly_rate_uses_at_least_one_hour_and_excludes_future_days(tenant_scope, set_clock):
    set_clock("2026-05-31 23:01")
    create_agent_call("2026-05-31 23:00:30")
    assert build_summary(tenant_scope).metrics["calls_per_hour"].value == 1
    set_clock("2026-06-01 09:00")
    assert (
        build_summary(tenant_scope, since="2026-06-01", until="2026-06-30").metrics["calls_per_hour"].value
        == 0.1
    )
    assert build_summary(tenant_scope, since="2026-07-01").metrics["calls_per_hour"] == (None, None)


def test_call_with_two_agents_counts_once_in_total_and_once_per_agent(tenant_admin_client):
    queue_event = LegStartedEvent(at=30, kind="queue", key="Support", name="Support")
    events = [
        build_agent_joined_event("Reception"),
        build_reply_event(1),
        build_agent_joined_event("Sales", 10),
        build_reply_event(3, 11),
        queue_event,
        LegAnsweredEvent(at=31),
    ]
    sample_data.create_call("acme", [*events, build_ended_event(300, "callee", "600")])
    for agent, row, amounts in (
        ("", ["Reception → Sales", "0:30", "Support", "Transfer"], ["1", "1", "1.00 s", "3.00 s"]),
        ("reception", ["Reception", "0:10", "Sales", "Transfer"], ["1", "0", "1.00 s", "1.00 s"]),
        ("sales", ["Sales", "0:20", "Support", "Transfer"], ["1", "1", "3.00 s", "3.00 s"]),
    ):
        page = tenant_admin_client.get_page(f"{REPORT_PATH}?agent={agent}")
        [[_, names, _, *rest]] = get_table_rows(page)
        shown_amounts = page.get_texts(".amount")
        assert [names, *rest] == row
        assert shown_amounts[:2] + shown_amounts[4:] == amounts


@pytest.mark.parametrize(
    ("tool", "transferred_to", "expected"),
    [
        ("end_call", "202", ["", "AI agent"]),
        (None, None, ["", "System"]),
        ("menu", "500", ["Menu", "Transfer"]),
    ],
)
def test_call_flow_that_resumes_after_an_agent_is_not_a_transfer(
    tenant_admin_client, tool, transferred_to, expected
):
    resumed_flow_event = LegStartedEvent(at=10, kind="call_flow", key="Menu", name="Menu")
    sample_data.create_call(
        "acme",
        [
            CALL_FLOW_EVENT,
            build_agent_joined_event("Reception", 2),
            *([build_exit_tool_event(tool, 9)] if tool else []),
            resumed_flow_event,
            build_ended_event(20, transferred_to=transferred_to),
        ],
    )
    assert get_table_rows(tenant_admin_client.get_page(REPORT_PATH))[0][3:] == ["0:08", *expected]


@pytest.mark.parametrize(
    ("query", "expected_error"),
    [
        ("since=2026-05-01&until=2026-06-01", "31 days at most, and this is 32"),
        ("since=2026-05-01", "31 days at most"),
        ("since=2026-06-01&until=2026-05-31", "before the first"),
        ("since=soon", "valid date"),
        ("cursor=1", "as it was given"),
    ],
)
def test_invalid_period_is_rejected_with_a_reason(tenant_admin_client, query, expected_error):
    page = tenant_admin_client.get_page(f"{REPORT_PATH}?{query}")
    assert page.status == 400
    assert expected_error in page.get_text()


def test_boundary_periods_render_an_empty_report(tenant_admin_client):
    for query in ("since=2026-05-02", "until=1970-01-01", "since=3000-01-01", "agent=gone"):
        assert "No agent took a call" in tenant_admin_client.get_page(f"{REPORT_PATH}?{query}").get_text()
    assert tenant_admin_client.client.get(f"{REPORT_PATH}.csv?since=2026-05-01").status_code == 400


def test_pages_and_exports_list_each_call_once(any_database, tenant_admin_client, set_clock, monkeypatch):
    monkeypatch.setattr("webapp.views.reports.agent_report.CALLS_PER_PAGE", 2)
    monkeypatch.setattr("webapp.exports.call_csv.EXPORT_BATCH_SIZE", 2)
    call_ids = sorted(
        (create_agent_call("2026-06-01 09:00", 61.5, caller="=1+1") for _ in range(3)), reverse=True
    )
    older_call_id = create_agent_call("2026-05-20 09:00", transferred_to="+48221234567")
    first_page = tenant_admin_client.get_page(REPORT_PATH)
    set_clock("2026-06-02 00:01")
    second_page = tenant_admin_client.get_page(first_page.select("[rel=next]")[0]["href"])
    assert [
        link["href"][-32:] for page in (first_page, second_page) for link in page.select(".list a")
    ] == call_ids
    headings, *lines = download_csv(tenant_admin_client, first_page.select("a[download]")[0]["href"])
    assert headings[0] == "Date (Europe/London)"
    assert headings[3] == "Call duration (seconds)"
    assert lines == [
        ["2026-06-01 10:00:00", "Reception", "'=1+1", "61.5", "", "Customer", call_id] for call_id in call_ids
    ]
    _, *lines = download_csv(tenant_admin_client, "/t/acme/calls.csv")
    assert [line[-1] for line in lines] == [*call_ids, older_call_id]
    assert lines[-1][8] == "'+48221234567"
    link = tenant_admin_client.get_page("/t/acme/calls?until=2026-05-31").select("a[download]")[0]["href"]
    assert [line[-1] for line in download_csv(tenant_admin_client, link)[1:]] == [older_call_id]


def test_api_returns_the_same_report(api):
    call_ids = [
        create_agent_call(start_time, delays=[1.25])
        for start_time in ("2026-06-01 10:00", "2026-06-01 09:00", "2026-05-31 09:00")
    ]
    path = "/api/v1/tenants/acme/reports/agents"
    report = api.get(path).json
    assert report["calls"] == {"value": 2, "before": 1, "change_percent": 100}
    assert report["since"] == "2026-06-01"
    assert report["reply_delay_p95"]["value"] == 1.25
    assert report["steps"][10] == {"start": "2026-06-01T10:00:00+01:00", "calls": 1, "transferred": 0}
    first_page = api.get(f"{path}/calls?limit=1").json
    second_page = api.get(first_page["next"]).json
    assert [item["call_id"] for item in first_page["items"] + second_page["items"]] == call_ids[:2]
    assert second_page["next"] is None
    assert api.get(f"{path}.csv?agent=reception").text.count("Reception") == 2
    assert api.get("/api/v1/tenants/acme/calls.csv").text.count("Reception") == 3
    assert api.get(f"{path}?since=2026-01-01").status_code == 400
    assert api.get(path.replace("acme", "other")).status_code == 404


@pytest.mark.parametrize("path", [REPORT_PATH, f"{REPORT_PATH}.csv", "/t/acme/calls.csv"])
def test_reports_require_an_admin_of_the_tenant(create_client, path):
    statuses = {
        name: create_client(name).client.get(path).status_code for name in ("root", "clerk", "stranger", None)
    }
    assert statuses == {"root": 200, "clerk": 403, "stranger": 404, None: 302}


def test_deleted_calls_leave_the_table_but_remain_in_the_totals(any_database, tenant_admin_client, session):
    create_agent_call("2026-06-01 09:00")
    assert not tenant_admin_client.get_page(REPORT_PATH).select("#deleted")
    session.execute(delete(LegRow))
    session.execute(delete(CallRow))
    session.commit()
    page = tenant_admin_client.get_page(REPORT_PATH)
    assert page.get_texts(".amount")[0] == "1"
    assert get_table_rows(page) == []
    assert "have been deleted" in page.get_text()
    create_agent_call("2026-06-01 10:00")
    assert "also count 1 call that retention or erasure has deleted" in tenant_admin_client.get_page(
        REPORT_PATH
    ).get_text("#deleted")


def test_concurrent_ingestion_loses_no_count(any_database, tenant_scope):
    with ThreadPoolExecutor(4) as executor:
        list(executor.map(lambda _: create_agent_call("2026-06-01 09:00", delays=[1]), range(12)))
    totals = tenant_scope.session.scalars(select(AgentTotalRow)).all()
    assert [(row.calls, row.seconds, len(row.delays)) for row in totals] == [(12, 120, 48)] * 2


def test_migration_backfill_matches_ingestion(any_database, tenant_scope, set_env, request, tmp_path):
    sample_data.create_call("acme")
    for hour in (9, 9, 10):
        create_agent_call(f"2026-06-01 {hour:02}:00", delays=[1.5], transferred_to="201")
    create_agent_call("2026-06-01 09:00", test=True)
    source_tables = [TenantRow, CallRow, LegRow]
    report_tables = [AgentCallRow, AgentTotalRow]

    def read_table(connection, row):
        query = select(row.__table__).order_by(*row.__table__.primary_key)
        return [dict(mapping) for mapping in connection.execute(query).mappings()]

    ingested_rows = {row: read_table(tenant_scope.session, row) for row in source_tables + report_tables}
    empty_database_url = f"sqlite:///{tmp_path}/old.db"
    if any_database == "postgresql":
        empty_database_url = request.getfixturevalue("postgres_cluster").create_database()
    set_env(DATABASE_URL=empty_database_url)
    migrations = config.Config(config_args={"script_location": str(get_package_data_path("migrations"))})
    command.upgrade(migrations, "0005")
    with engine.get_engine().begin() as connection:
        (schema := MetaData()).reflect(connection, only=[row.__tablename__ for row in source_tables])
        for row in source_tables:
            table = schema.tables[row.__tablename__]
            for source_row in ingested_rows[row]:
                values = {name: source_row[name] for name in table.c.keys()}  # noqa: SIM118
                if started_at := values.get("started_at"):
                    values["started_at"] = started_at.replace(tzinfo=None)
                connection.execute(insert(table), values)
    command.upgrade(migrations, "0006")
    with engine.get_engine().connect() as connection:
        assert [read_table(connection, row) for row in report_tables] == [
            ingested_rows[row] for row in report_tables
        ]
    assert len(ingested_rows[AgentCallRow]) == 9
