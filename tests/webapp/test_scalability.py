"""Query counts and pagination on a large installation."""

from datetime import timedelta

from sqlalchemy import Engine, event

from benchmarks.pages import tenants as benchmark_tenants
from benchmarks.pages.call_generator import CallDayGenerator
from hub.db.tables import CallRow, ResourceRow, get_utc_now
from hub.services.accounts import api_tokens
from hub.services.audit.log import OPERATOR_ACTOR
from tests.support.factories import all_resources, routed_calls, sample_data
from webapp.ui import pagination


def count_queries(client, path):
    # Warm up first, because only the first read writes an audit entry.
    client.get(path, buffered=True)
    executed_queries = []

    def record_query(*_):
        executed_queries.append(path)

    event.listen(Engine, "before_cursor_execute", record_query)
    status = client.get(path, buffered=True).status_code
    event.remove(Engine, "before_cursor_execute", record_query)
    assert status < 500 or path == "/readyz", path
    return len(executed_queries)


def add_rows_of_every_kind(tenant_scope):
    benchmark_tenants.add_small_tenants(tenant_scope.session, 3)
    benchmark_tenants.add_extensions(tenant_scope, 3)
    for row in tenant_scope.list_resources():
        field = next(name for name in ("slug", "number", "name") if row.document.get(name) == row.key)
        for digit in "12":
            key = row.key + digit
            copy = {"kind": row.kind, "key": key, "document": row.document | {field: key}}
            tenant_scope.session.add(ResourceRow(tenant_id=tenant_scope.tenant.id, **copy))
    CallDayGenerator(tenant_scope, get_utc_now() - timedelta(hours=23)).insert_calls(45)
    tenant_scope.session.commit()


def test_query_count_does_not_grow_with_row_count(app, session, tenant_scope, create_client):
    ids = all_resources.create_all_resources(tenant_scope, sample_data.VENDOR_URL)
    # Make today's report and usage non-empty before the first measurement.
    sample_data.create_call("acme", started_at=get_utc_now())
    system_admin_client = create_client("root").client
    end_user_client = create_client("clerk").client
    _, token = api_tokens.issue_api_token(session, OPERATOR_ACTOR, None, api_tokens.TokenSettings())
    system_admin_client.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {token}"
    rules = [url_rule.rule for url_rule in app.url_map.iter_rules() if "GET" in url_rule.methods]
    paths = [all_resources.build_readable_path(rule, ids, tenant_scope) for rule in rules]
    client_paths = [(end_user_client if "/my-calls" in path else system_admin_client, path) for path in paths]

    initial_counts = {path: count_queries(client, path) for client, path in client_paths}
    add_rows_of_every_kind(tenant_scope)
    final_counts = {path: count_queries(client, path) for client, path in client_paths}

    assert max(initial_counts.values()) > 5
    assert {
        path: (initial_counts[path], final_counts[path])
        for path in paths
        if final_counts[path] > initial_counts[path]
    } == {}


def test_system_lists_are_paginated_and_searchable_by_tenant_name(
    any_database, system_admin_client, monkeypatch
):
    monkeypatch.setattr(pagination, "ROWS_PER_PAGE", 1)
    for collection in ("tenants", "trunks", "dids", "providers", "users"):
        first_page = system_admin_client.get_page(f"/system/{collection}")
        second_page = system_admin_client.get_page(first_page.select("[rel=next]")[0]["href"])
        assert len(second_page.get_texts("tbody tr")) == 1
        assert second_page.get_texts("tbody tr") != first_page.get_texts("tbody tr")
        assert "Other Ltd" in system_admin_client.get_page(f"/system/{collection}?q=HER+ltd").get_text(
            "tbody"
        )
        assert "Nothing matches" in system_admin_client.get_page(f"/system/{collection}?q=%25").get_text()


def test_call_between_a_users_two_extensions_is_listed_once(
    any_database, tenant_scope, create_client, monkeypatch
):
    monkeypatch.setattr("webapp.views.reports.self_care.CALLS_PER_PAGE", 1)
    for number in ("201", "202"):
        routed_calls.create_extension(tenant_scope, number, owner="clerk")
    ids = [
        sample_data.create_call(
            "acme", routed_calls.DIRECT_CALL_EVENTS, extension="202", started_at=get_utc_now()
        )
        for _ in range(2)
    ]
    end_user_client = create_client("clerk")
    first_page = end_user_client.get_page("/t/acme/my-calls")
    second_page = end_user_client.get_page(first_page.select("[rel=next]")[0]["href"])
    assert ids[1] in first_page.html
    assert ids[0] in second_page.html
    assert not second_page.select("[rel=next]")


def test_call_with_an_overlong_number_is_ingested(any_database, tenant_scope):
    # The digits must be incompressible.
    number = "".join(str(index**3) for index in range(2000))
    assert number.startswith(
        tenant_scope.get_row(CallRow, id=sample_data.create_call("acme", caller=number, callee=number)).caller
    )
