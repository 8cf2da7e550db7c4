"""The status page, health issue notices, their API, and /metrics."""

from datetime import timedelta

import pytest
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import delete, event
from sqlalchemy.engine import Engine

from hub import storage
from hub.core.settings import get_settings
from hub.db.tables import JobRow, get_utc_now
from hub.monitoring import metrics, process_registry, provider_health
from hub.monitoring.heartbeat import Heartbeat
from hub.monitoring.spool_backlog import SpoolBacklog
from hub.services.accounts import api_tokens
from hub.services.audit.log import OPERATOR_ACTOR
from hub.services.health import probes, queue_stats
from tests.support.health import (
    list_reported_failures,
    record_provider_failure,
    register_fake_process,
)
from tests.support.job_runner import run_pending_jobs

STATUS_PATH = "/system/status"
METRICS_TOKEN = "a-token-for-prometheus"


@pytest.fixture(autouse=True)
def extend_probe_timeout(disk, monkeypatch):
    monkeypatch.setattr(probes, "PROBE_TIMEOUT_SECONDS", 60)


@pytest.fixture
def job_backlog(session, tenant_scope):
    session.execute(delete(JobRow))
    due_times = [
        get_utc_now() - timedelta(minutes=30),
        get_utc_now() - timedelta(minutes=1),
        get_utc_now() + timedelta(hours=1),
        get_utc_now(),
        get_utc_now(),
    ]
    rows = [
        JobRow(
            tenant_id=tenant_scope.tenant.id,
            kind="summary",
            subject=str(index),
            details={},
            due_at=due_at,
            error_message=f"Cause {index}.",
        )
        for index, due_at in enumerate(due_times)
    ]
    session.add_all(rows)
    session.flush()
    rows[3].due_at = rows[4].due_at = None
    session.commit()


@pytest.fixture
def scrape_metrics(app, set_env):
    set_env(AIHUB_METRICS_TOKEN=METRICS_TOKEN)

    def get_series():
        response = app.test_client().get("/metrics", headers={"Authorization": f"Bearer {METRICS_TOKEN}"})
        assert response.content_type.startswith("text/plain; version=0.0.4")
        samples = [
            sample for family in text_string_to_metric_families(response.text) for sample in family.samples
        ]
        series = {(sample.name, *sorted(sample.labels.values())): sample.value for sample in samples}
        assert len(series) == len(samples)
        return series

    return get_series


def test_page_shows_nodes_workers_queues_hosts_and_providers(system_admin_client, job_backlog, disk):
    register_fake_process("one-0", draining=True, disks=[disk])
    register_fake_process("one-1", silent_seconds=60, version="0.0.1")
    register_fake_process(
        "one-worker-0", "worker", backlog=SpoolBacklog(waiting=4, oldest_seconds=30, stuck=1, problem="No.")
    )
    record_provider_failure("acme", cause="<b>429</b>")
    page = system_admin_client.get_page(STATUS_PATH)
    draining_row, dead_row = page.get_texts("#nodes tbody tr")
    assert "Draining 3 of 250 0 ms" in draining_row
    assert "Gone" in dead_row
    assert "0.0.1 Differs" in dead_row
    assert "Filing worker on one Running" in page.get_text("#workers")
    assert "2 30 min 1 2" in page.get_texts("#queues tbody tr")[0]
    assert page.get_texts("#failed tbody tr") == ["acme Summary 2 Cause 4."]
    assert "one 50.0 GB free of 100.0 GB /data 4 (the oldest for 30 s) 1" in page.get_texts("#hosts tbody tr")
    assert "Main Text Processing in calls acme <b>429</b> 1" in page.get_text("#providers")
    assert page.get_texts("#services .badge") == ["Works"] * 3
    assert not list(storage.get_storage().iter_files("probe"))


def test_queue_stats_are_equal_on_both_databases(any_database, session, job_backlog):
    interactive, batch = queue_stats.get_queue_stats(session)
    assert interactive.waiting == 2
    assert interactive.later == 1
    assert interactive.failed == 2
    assert batch.waiting == 0
    assert 1800 <= interactive.oldest_seconds < 2000
    assert [(group.count, group.problem) for group in queue_stats.list_failed_jobs(session)] == [
        (2, "Cause 4.")
    ]


def test_only_a_dead_process_can_be_removed(system_admin_client):
    register_fake_process("one-0")
    register_fake_process("one-1", silent_seconds=60)
    for name in ("one-0", "one-1", "none"):
        system_admin_client.post_action(f"{STATUS_PATH}/forget", name=name)
    assert [process.name for process in process_registry.read_process_registry().processes] == ["one-0"]


def test_page_degrades_without_redis_and_storage(system_admin_client, job_backlog, set_env, tmp_path):
    (get_settings().data_dir / "files").touch()
    set_env(REDIS_URL=f"unix://{tmp_path}/none")
    page = system_admin_client.get_page(STATUS_PATH)
    assert page.get_texts("#status .notice strong") == [
        "Redis cannot be used.",
        "The storage cannot be used.",
    ]
    assert "not known while Redis" in page.get_text("#nodes")
    assert "50.0 GB free" in page.get_text("#hosts")
    assert "30 min" in page.get_text("#queues")
    assert "Redis cannot be used" in system_admin_client.get_page("/system/tenants").get_text(
        "#health-issues"
    )
    assert system_admin_client.post_action(f"{STATUS_PATH}/forget", name="one").status == 503


def test_query_count_does_not_grow_with_tenant_count(system_admin_client):
    def load_page_and_count_queries():
        statements = []

        def record_statement(connection, cursor, statement, *_):
            statements.append(statement)

        event.listen(Engine, "before_cursor_execute", record_statement)
        try:
            return system_admin_client.get_page(STATUS_PATH), len(statements)
        finally:
            event.remove(Engine, "before_cursor_execute", record_statement)

    _, initial_count = load_page_and_count_queries()
    for index in range(500):
        record_provider_failure(f"tenant-{index}")
    page, final_count = load_page_and_count_queries()
    assert final_count <= initial_count
    assert len(page.select("#providers tbody tr")) == 100
    assert "See all 500" in page.get_text()


def test_each_admin_sees_only_their_health_issues(create_client):
    register_fake_process("one-0", silent_seconds=60)
    record_provider_failure("acme", "Ours")
    record_provider_failure("other", "Theirs")

    def get_visible_issues(username, path):
        notice_text = create_client(username).get_page(path).get_text("#health-issues")
        return [name for name in ("one-0", "Ours", "Theirs") if name in notice_text]

    assert get_visible_issues("root", "/system/tenants") == ["one-0", "Ours", "Theirs"]
    assert get_visible_issues("root", "/t/acme/agents") == ["one-0", "Ours"]
    assert get_visible_issues("owner", "/t/acme/agents") == ["Ours"]
    assert get_visible_issues("stranger", "/t/other/agents") == ["Theirs"]
    assert get_visible_issues("clerk", "/t/acme/") == []
    assert not {"one-0", "Theirs"} & set(get_visible_issues("owner", "/account"))
    assert "Theirs" not in create_client("owner").get_page("/t/acme/failing-providers").get_text()


def test_tenant_admin_dismisses_only_their_tenants_failures(tenant_admin_client, system_admin_client):
    record_provider_failure("acme")
    record_provider_failure("other")
    assert (
        "No provider is failing"
        in tenant_admin_client.post_action(
            "/t/acme/failing-providers/dismiss", of="other", provider="Main"
        ).get_text()
    )
    assert [failure.tenant for failure in provider_health.list_provider_failures()] == ["other"]
    system_admin_client.post_action("/system/failing-providers/dismiss", of="other", provider="Main")
    assert provider_health.list_provider_failures() == provider_health.list_provider_failures("other") == []


def test_api_lists_the_same_health_issues(app, api, session):
    system_api = app.test_client()
    _, token = api_tokens.issue_api_token(session, OPERATOR_ACTOR, None, api_tokens.TokenSettings())
    system_api.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {token}"
    register_fake_process("one-0", silent_seconds=60)
    record_provider_failure("acme")
    record_provider_failure("other")
    assert [issue["kind"] for issue in system_api.get("/api/v1/troubles").json["items"]] == [
        "gone",
        *["provider"] * 2,
    ]
    assert [issue["tenant"] for issue in api.get("/api/v1/tenants/acme/troubles").json["items"]] == ["acme"]
    assert api.get("/api/v1/troubles").status_code == api.get("/api/v1/status").status_code == 403
    assert system_api.get("/api/v1/status").json["processes"][0]["gone"]
    assert system_api.post("/api/v1/status/forget", json={"name": "one-0"}).status_code == 204
    assert api.get("/api/v1/tenants/acme/failing_providers").json["items"][0]["count"] == 1
    assert (
        api.post("/api/v1/tenants/acme/failing_providers/dismiss", json={"name": "Main"}).status_code == 204
    )
    assert [issue["tenant"] for issue in system_api.get("/api/v1/troubles").json["items"]] == ["other"]


def test_failing_job_provider_is_listed_until_it_recovers(tenant_admin_client, tts_server, openai, log_lines):
    openai.inject_fault("no_credit", "audio/speech")
    tenant_admin_client.post_action("/t/acme/sounds/generate", name="One", text="Hello.")
    run_pending_jobs()
    assert [(tenant, capability, source) for tenant, _, capability, source in list_reported_failures()] == [
        ("acme", "tts", "jobs")
    ]
    assert any(" tenant=acme job=sound-" in line and "HTTP 429" in line for line in log_lines())
    tenant_admin_client.post_action("/t/acme/sounds/generate", name="Two", text="Hello again.")
    run_pending_jobs()
    assert list_reported_failures() == []


def test_metrics_require_their_token(app, set_env, system_admin_client):
    assert app.test_client().get("/metrics").status_code == 404
    set_env(AIHUB_METRICS_TOKEN=METRICS_TOKEN)
    for header in ("", "Bearer wrong", "Bearer é", "Basic YTpi"):
        assert (
            system_admin_client.client.get("/metrics", headers={"Authorization": header}).status_code == 401
        )


def test_metrics_have_per_process_series_and_no_tenant_label(scrape_metrics, job_backlog, disk):
    metrics.calls_rejected.labels(503).inc()
    Heartbeat("real", "media").send()
    register_fake_process(
        "one-0",
        samples=process_registry.find_process("real").samples,
        disks=[disk],
        backlog=SpoolBacklog(waiting=4),
    )
    register_fake_process(
        "two-0", host="two", samples={"aihub_calls_started": [("aihub_calls_started_total", {}, 7)]}
    )
    register_fake_process("two-1", host="two", silent_seconds=60, version="1")
    record_provider_failure("acme")
    series = scrape_metrics()
    assert series["aihub_calls_refused_total", "503", "one-0"] >= 1
    assert ("aihub_reply_delay_seconds_bucket", "+Inf", "one-0") in series
    assert {
        ("aihub_calls_started_total", "two-0"): 7,
        ("aihub_calls_in_progress", "one-0"): 3,
        ("aihub_process_up", "1", "media", "two", "two-1"): 0,
        ("aihub_disk_free_bytes", "/data", "one"): disk.free_bytes,
        ("aihub_spool_waiting", "one"): 4,
        ("aihub_jobs_waiting", "jobs"): 2,
        ("aihub_jobs_failed", "jobs"): 2,
        ("aihub_troubles", "provider"): 1,
    }.items() <= series.items()
    assert ("aihub_calls_in_progress", "two-1") not in series
    assert not any("acme" in key for key in series)


def test_metrics_report_a_redis_outage(scrape_metrics, set_env, tmp_path):
    set_env(REDIS_URL=f"unix://{tmp_path}/none")
    series = scrape_metrics()
    assert series["aihub_service_up", "redis"] == 0
    assert series["aihub_service_up", "database"] == 1
