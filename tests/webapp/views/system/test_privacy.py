"""Retention and erasure, on the pages and in the API."""

import pytest
from sqlalchemy import update

from hub.core import keyring
from hub.db.tables import JobRow
from tests.support.job_runner import run_pending_jobs
from tests.support.lookups import get_last_audit_entry
from tests.support.stored_data import CALLER_NUMBER, create_full_call, dump_all_rows

API_PATH = "/api/v1/tenants/acme"


def submit_confirmation(web_client, page, **form_values):
    return web_client.submit_form(page, form_values, _confirmed=page.select("[name=_confirmed]")[0]["value"])


def count_calls_after_jobs():
    run_pending_jobs()
    return len(dump_all_rows()["calls"])


@pytest.mark.parametrize("path", ["/t/acme/retention", "/t/acme/erasure"])
def test_privacy_pages_require_an_admin_of_the_tenant(create_client, path):
    assert [create_client(name).get_page(path).status for name in ("owner", "clerk", "stranger")] == [
        200,
        403,
        404,
    ]


def test_retention_previews_deletions_and_reconfirms_after_an_edit(tenant_admin_client, tenant_scope):
    create_full_call(tenant_scope, days_old=100)
    create_full_call(tenant_scope, days_old=20)
    page = tenant_admin_client.submit_form("/t/acme/retention", call_days="90")
    assert "These settings delete 1 call, 1 recording" in page.get_text("#preview")
    page = submit_confirmation(tenant_admin_client, page, call_days="9")
    assert "delete 2 calls" in page.get_text("#preview")
    assert count_calls_after_jobs() == 2
    assert "Deleting is under way" in submit_confirmation(tenant_admin_client, page).get_text()
    assert get_last_audit_entry(tenant_scope.session) == "owner changed tenant acme retention"
    assert count_calls_after_jobs() == 0


def test_retention_that_deletes_nothing_needs_no_confirmation_and_survives_other_forms(tenant_admin_client):
    assert (
        "Nothing is due yet"
        in tenant_admin_client.submit_form("/t/acme/retention", audio_days="30").get_text()
    )
    tenant_admin_client.submit_form("/t/acme/settings", name="Renamed")
    assert tenant_admin_client.get_page("/t/acme/retention").get_form_values()["audio_days"] == ["30"]
    for invalid_value in ("0", "-1", "1.5", "soon", "99999999999"):
        assert tenant_admin_client.submit_form("/t/acme/retention", call_days=invalid_value).get_field_error(
            "call_days"
        )
    assert "goes with its call" in tenant_admin_client.submit_form(
        "/t/acme/retention", call_days="7"
    ).get_field_error("audio_days")


def test_failed_deletion_is_shown_and_can_be_retried(tenant_admin_client, tenant_scope):
    create_full_call(tenant_scope, days_old=100)
    submit_confirmation(
        tenant_admin_client, tenant_admin_client.submit_form("/t/acme/retention", call_days="90")
    )
    tenant_scope.session.execute(update(JobRow).values(due_at=None, error_message="The storage is away."))
    tenant_scope.session.commit()
    assert (
        "stopped before its end. The storage is away."
        in tenant_admin_client.get_page("/t/acme/retention").get_text()
    )
    assert "under way" in tenant_admin_client.post_action("/t/acme/retention/retry").get_text()
    assert count_calls_after_jobs() == 0


def test_erasure_is_previewed_and_deletes_only_the_previewed_number(tenant_admin_client, tenant_scope):
    create_full_call(tenant_scope)
    create_full_call(tenant_scope, "+442079460000")
    assert "Type one phone number" in tenant_admin_client.submit_form(
        "/t/acme/erasure", number="201"
    ).get_field_error("number")
    page = submit_confirmation(
        tenant_admin_client,
        tenant_admin_client.submit_form("/t/acme/erasure", number="020 7946 0000"),
        number="(020) 7946 0958",
    )
    assert "Of +44 20 7946 0958, the call log has 1 call" in page.get_text("#preview")
    assert count_calls_after_jobs() == 2
    page = submit_confirmation(tenant_admin_client, page)
    assert "erased. It had 1 call" in page.get_text()
    assert count_calls_after_jobs() == 1
    assert not any(
        digits in page.html + str(dump_all_rows()["audit"]) for digits in ("7946 0958", "79460958")
    )


def test_api_previews_and_applies_retention_and_erasure(api, tenant_scope):
    create_full_call(tenant_scope)
    create_full_call(tenant_scope, "+442079460000", days_old=9)
    assert api.post(f"{API_PATH}/retention/preview", json={"call_days": 5}).json["calls"] == 1
    assert api.post(f"{API_PATH}/erasure/preview", json={"number": CALLER_NUMBER}).json["recordings"] == 1
    assert api.post(f"{API_PATH}/erasure", json={"number": "201"}).status_code == 400
    assert api.post("/api/v1/tenants/other/erasure", json={"number": CALLER_NUMBER}).status_code == 404
    assert api.get(f"{API_PATH}/retention").json["call_days"] is None
    assert count_calls_after_jobs() == 2
    assert (
        api.put(f"{API_PATH}/retention", json={"call_days": 5}).json == api.get(f"{API_PATH}/retention").json
    )
    assert count_calls_after_jobs() == 1
    assert api.post(f"{API_PATH}/erasure", json={"number": CALLER_NUMBER}).json["calls"] == 1
    assert count_calls_after_jobs() == 0


def test_new_secret_key_ends_sessions_but_preserves_passwords_and_tokens(tenant_admin_client, api):
    keyring.write_key_file(keyring.generate_key(), keyring.read_keyring().current)
    assert tenant_admin_client.get_page("/t/acme/retention").path.startswith("/sign-in")
    assert tenant_admin_client.sign_in("owner").path.startswith("/t/acme/")
    assert api.get(f"{API_PATH}/retention").status_code == 200
