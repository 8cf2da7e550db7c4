"""Reports → Usage: totals, CSV export, prices, limits and their permissions."""

import csv
from datetime import datetime, timedelta
from decimal import Decimal
from io import StringIO

import pytest
from sqlalchemy import select

from hub.cdr.events import CallEndedEvent, UsageEvent
from hub.cluster import config_snapshots
from hub.config.agent.agent import Agent
from hub.db.tables import CallRow, UsageRow, get_utc_now
from hub.services.accounts import api_tokens
from hub.services.audit.log import OPERATOR_ACTOR
from hub.services.privacy import call_deletion
from hub.services.tenant_config.transaction import edit_tenant_config
from hub.services.tenant_file.exporter import export_tenant_file
from hub.services.tenant_file.importer import apply_tenant_file
from hub.services.usage import reports as usage_reports
from tests.support.factories import sample_data
from tests.support.factories.billing import save_prices, update_tenant_profile
from tests.support.job_runner import run_pending_jobs
from tests.support.lookups import find_resource_row, get_last_audit_entry

USAGE_PATH = "/t/acme/usage"
TERMS_PATH = "/t/acme/usage/terms"
API_PATH = "/api/v1/tenants/acme"
JUNE_QUERY = "?month=2026-06"
# Cost per minute. No other value on a page contains this string.
COST = "7.77"
PRICES = (
    {"vendor": "openai", "unit": "minute", "cost": COST, "price": "10"},
    {"unit": "call_minute", "cost": 0, "price": "0.07"},
)


@pytest.fixture
def tenants(tenants, session):
    save_prices(session, *PRICES, currency="EUR")
    return tenants


def create_billed_call(tenant="acme", seconds=60, provider="Main", **fields):
    counts = {"milliseconds": round(seconds * 1000), "output_audio_tokens": 1234}
    usage_event = UsageEvent(
        at=seconds, feature="agent", provider=provider, vendor="openai", model="m", counts=counts
    )
    ended_event = CallEndedEvent(
        at=seconds, outcome="answered", outcome_detail="voice_agent", disconnected_by="caller"
    )
    return sample_data.create_call(
        tenant, [sample_data.build_agent_joined_event("Reception"), usage_event, ended_event], **fields
    )


def parse_csv(text):
    return list(csv.DictReader(StringIO(text.removeprefix("\ufeff"))))


def test_the_csv_matches_the_call_log_and_the_page(any_database, api, tenant_admin_client, monkeypatch):
    monkeypatch.setattr(usage_reports, "EXPORT_BATCH_SIZE", 4)
    # Midnight on 1 July in London.
    july_start = sample_data.NOON.replace(day=30, hour=23)
    for seconds in 12.34, 61.02, 7, 100.5:
        create_billed_call(seconds=seconds)
    create_billed_call(seconds=33, started_at=july_start - timedelta(seconds=1))
    july_call_id = create_billed_call(started_at=july_start)
    create_billed_call("other")
    csv_rows = parse_csv(tenant_admin_client.get_page(f"{USAGE_PATH}.csv{JUNE_QUERY}").html)
    calls_by_id = {
        call["id"]: call for call in api.get(f"{API_PATH}/calls").json["items"] if call["id"] != july_call_id
    }
    assert {row["call_id"] for row in csv_rows} == calls_by_id.keys()
    durations = {row["call_id"]: float(row["seconds"]) for row in csv_rows if row["feature"] == "call"}
    assert durations == {call_id: call["seconds"] for call_id, call in calls_by_id.items()}
    start_times = {(row["call_id"], datetime.fromisoformat(row["time"])) for row in csv_rows}
    assert start_times == {
        (call_id, datetime.fromisoformat(call["started_at"])) for call_id, call in calls_by_id.items()
    }
    total = sum(Decimal(row["price"]) for row in csv_rows)
    assert total == Decimal(api.get(f"{API_PATH}/usage{JUNE_QUERY}").json["price"]) == Decimal("35.892838")
    assert tenant_admin_client.get_page(USAGE_PATH + JUNE_QUERY).get_text("#subtotals") == "Price 35.89 EUR"
    assert parse_csv(api.get(f"{API_PATH}/usage.csv{JUNE_QUERY}").text) == csv_rows


def test_only_a_system_admin_sees_the_cost(
    api, tenant_admin_client, system_admin_client, tenant_scope, app, session
):
    create_billed_call()
    tenant_visible_texts = [
        *(
            tenant_admin_client.get_page(path).html
            for path in (USAGE_PATH + JUNE_QUERY, f"{USAGE_PATH}.csv{JUNE_QUERY}")
        ),
        system_admin_client.get_page(f"{USAGE_PATH}.csv{JUNE_QUERY}").html,
        *(
            api.get(f"{API_PATH}/{path}").text
            for path in (f"usage{JUNE_QUERY}", f"usage.csv{JUNE_QUERY}", "terms")
        ),
        export_tenant_file(tenant_scope),
    ]
    assert [text for text in tenant_visible_texts if COST in text or "cost" in text.lower()] == []
    assert "Main m 1.00 minutes 1,234 output audio tokens 10.00" in tenant_admin_client.get_page(
        USAGE_PATH + JUNE_QUERY
    ).get_text("#totals")
    assert [api.get(f"/api/v1/{path}").status_code for path in ("usage", "usage.csv", "prices")] == [403] * 3
    assert system_admin_client.get_page(f"/system/usage{JUNE_QUERY}").get_texts("#tenants td") == [
        "Acme Ltd acme",
        COST,
        "10.07",
    ]
    assert sum(
        Decimal(row["cost"])
        for row in parse_csv(system_admin_client.get_page(f"/system/usage.csv{JUNE_QUERY}").html)
    ) == Decimal(COST)
    assert COST in system_admin_client.get_page(USAGE_PATH + JUNE_QUERY).get_text("#subtotals")


def test_a_system_token_sets_prices_and_limits(any_database, app, session, tenant_scope):
    create_billed_call()
    system_api = app.test_client()
    _, token = api_tokens.issue_api_token(session, OPERATOR_ACTOR, None, api_tokens.TokenSettings())
    system_api.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {token}"
    price_list = system_api.get("/api/v1/prices").json
    price_list["prices"][0]["cost"] = "1,5"
    assert system_api.put("/api/v1/prices", json=price_list).json["prices"][0]["cost"] == "1.5"
    assert system_api.get(f"/api/v1/usage{JUNE_QUERY}").json["cost"] == "7.770000"
    assert system_api.post(f"/api/v1/usage/reprice{JUNE_QUERY}").status_code == 204
    assert system_api.get(f"/api/v1/usage{JUNE_QUERY}").json["cost"] == "1.500000"
    system_api.patch(f"{API_PATH}/settings", json={"limits": {"monthly_spending": "0"}})
    assert system_api.get(f"{API_PATH}/terms").json["over_spending_limit"]


def test_a_tenant_admin_cannot_change_limits_or_prices(
    system_admin_client, tenant_admin_client, api, tenant_scope
):
    system_admin_client.submit_form(
        TERMS_PATH, {"limits.concurrent_calls": "2", "limits.monthly_spending": "10,50"}
    )
    limits = config_snapshots.get_snapshot("acme").limits
    assert limits.concurrent_calls == 2
    assert limits.monthly_spending == Decimal("10.50")
    free_price_values = {"prices.0.unit": "call_minute", "prices.0.price": "0"}
    for form_values in {"limits.monthly_spending": ""}, {"limits.concurrent_calls": "9"}, free_price_values:
        assert tenant_admin_client.submit_form("/t/acme/settings", form_values).status == 403
    for body in {"limits": {}}, {"prices": [{"unit": "call_minute", "price": "0"}]}:
        assert api.patch(f"{API_PATH}/settings", json=body).status_code == 403
    assert api.post(f"{API_PATH}/usage/reprice").status_code == 403
    assert tenant_admin_client.submit_form("/t/acme/settings", name="Acme plc").status == 200
    assert config_snapshots.get_snapshot("acme").name == "Acme plc"
    assert config_snapshots.get_snapshot("acme").limits == limits
    assert "Spending limit 10.50 EUR Calls now 0 of 2" in tenant_admin_client.get_page(USAGE_PATH).get_text(
        "#subtotals"
    )


def test_a_tenant_file_sets_limits_and_prices(session, tenant_scope, tmp_path):
    path = tmp_path / "acme.yaml"
    terms = "limits: {monthly_spending: 99.9}\nprices: [{unit: call_minute, price: 0.00001}]"
    path.write_text(f"tenant: acme\n{terms}")
    apply_tenant_file(session, path)
    snapshot = config_snapshots.get_snapshot("acme")
    assert snapshot.limits.monthly_spending == Decimal("99.9")
    assert snapshot.prices[0].price == Decimal("0.00001")
    path.write_text(export_tenant_file(tenant_scope))
    assert apply_tenant_file(session, path).changes == []


def test_price_list_preserves_user_input_and_does_not_reprice_past_usage(system_admin_client, session):
    create_billed_call()
    error_page = system_admin_client.submit_form("/system/prices", {"prices.0.price": "1,000"})
    assert error_page.status == 422
    assert error_page.get_form_values()["prices.0.price"] == ["1,000"]
    assert "Write 1000 or 1." in error_page.get_field_error("prices.0.price")
    system_admin_client.submit_form("/system/prices", {"prices.0.price": "20,5"})
    assert get_last_audit_entry(session) == "root changed price list prices"
    assert "Price 10.07" in system_admin_client.get_page(USAGE_PATH + JUNE_QUERY).get_text("#subtotals")
    assert "Price 20.57" in system_admin_client.post_action(f"{USAGE_PATH}/reprice{JUNE_QUERY}").get_text(
        "#subtotals"
    )
    assert get_last_audit_entry(session) == "root repriced usage of 2026-06"


def test_admins_are_warned_when_the_spending_limit_is_near_or_reached(
    tenant_admin_client, system_admin_client, create_client, tenant_scope
):
    update_tenant_profile(tenant_scope, limits={"monthly_spending": 12})
    for expected_text in "is near its monthly spending limit : 10.07 of 12.00 EUR", "has reached its monthly":
        create_billed_call(started_at=get_utc_now())
        for web_client, path in (
            (tenant_admin_client, "/t/acme/"),
            (tenant_admin_client, USAGE_PATH),
            (system_admin_client, "/system/"),
            (system_admin_client, "/system/usage"),
        ):
            assert f"Acme Ltd {expected_text}" in web_client.get_page(path).get_text()
    assert "spending limit" not in create_client("stranger").get_page("/t/other/").get_text()


def test_usage_rows_outlive_their_call_and_contain_no_number_or_formula(
    tenant_admin_client, tenant_scope, session
):
    call_id = create_billed_call(provider="=1+1", caller="+15550109999")
    original_csv = tenant_admin_client.get_page(f"{USAGE_PATH}.csv{JUNE_QUERY}").html
    call_deletion.delete_calls(tenant_scope, [call_id])
    session.commit()
    assert session.get(CallRow, call_id) is None
    assert tenant_admin_client.get_page(f"{USAGE_PATH}.csv{JUNE_QUERY}").html == original_csv
    assert "15550109999" not in original_csv
    assert "'=1+1" in {row["provider"] for row in parse_csv(original_csv)}


def test_generated_sound_is_metered_by_characters(tenant_admin_client, tts_server, session):
    tenant_admin_client.post_action("/t/acme/sounds/preview", text="Thank you.")
    run_pending_jobs()
    assert session.execute(select(UsageRow.feature, UsageRow.characters)).all() == [("text_to_speech", 10)]


def test_empty_month_invalid_month_and_unpriced_usage(tenant_admin_client, system_admin_client, session):
    assert "Nothing was used in June 2026" in tenant_admin_client.get_page(USAGE_PATH + JUNE_QUERY).get_text()
    assert {
        tenant_admin_client.get_page(f"{USAGE_PATH}?month={month}").status
        for month in ("2026-13", "june", "0001-01")
    } == {400}
    save_prices(session, currency="EUR")
    create_billed_call()
    assert system_admin_client.get_page(USAGE_PATH + JUNE_QUERY).get_texts("#totals .badge") == ["No price"]


def test_voice_sample_is_metered_as_tester_usage_and_blocked_at_the_limit(
    tenant_admin_client, cloud_server, tenant_scope, session
):
    def request_voice_sample():
        editor = tenant_admin_client.get_page(
            f"/t/acme/agents/{find_resource_row(tenant_scope, 'reception').id}"
        )
        return tenant_admin_client.submit_form(
            editor, action_url=f"{editor.path.rstrip('?')}/voice?stage=cascade.tts&voice=alloy"
        )

    with edit_tenant_config(tenant_scope, OPERATOR_ACTOR) as transaction:
        row = find_resource_row(tenant_scope, "reception")
        model_configs = {field: {"provider": "Cloud"} for field in ("stt", "llm", "tts")}
        transaction.save_resource(
            Agent.parse(row.document | {"realtime": None, "cascade": model_configs}), row
        )
    assert request_voice_sample().select("audio")
    update_tenant_profile(tenant_scope, limits={"monthly_spending": 0})
    assert "monthly spending limit" in request_voice_sample().html
    usage_rows = session.execute(select(UsageRow.feature, UsageRow.characters)).all()
    assert usage_rows == [("tester", len(sample_data.GREETING))]
