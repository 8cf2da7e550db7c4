"""API endpoints for tokens, tenants, users and assigned resources."""

from datetime import timedelta

import pytest
from sqlalchemy import select

from hub.db.tables import ApiTokenRow, get_utc_now
from hub.services.accounts import api_tokens
from tests.support.api_client import ApiClient, get_invalid_fields
from tests.support.factories import sample_data
from tests.support.lookups import get_last_audit_entry


def test_token_is_created_listed_and_revoked_and_its_id_is_not_reused(any_database, app, api, session):
    created = api("POST", "tokens", {"name": "Billing"}).json
    billing_api = ApiClient(app, created["token"])
    list_response = api("GET", "tokens")
    assert [token["name"] for token in list_response.json["items"]] == ["Billing", ""]
    assert created["token"] not in list_response.text + str(
        session.execute(select(ApiTokenRow.__table__)).all()
    )
    assert billing_api("GET", "calls").status_code == 200
    assert api("DELETE", f"tokens/{created['id']}").status_code == 204
    assert get_last_audit_entry(session) == "API token 1 revoked API token 2 Billing"
    assert billing_api("GET", "calls").status_code == 401
    assert api("POST", "tokens", {}).json["id"] == 3


@pytest.mark.parametrize(("access", "can_report"), [("read_calls", False), ("report_calls", True)])
def test_restricted_token_is_limited_to_its_access_level(app, api, access, can_report):
    restricted_api = ApiClient(app, api("POST", "tokens", {"access": access}).json["token"])
    assert [restricted_api("GET", path).status_code for path in ("calls", "voicemail")] == [200, 200]
    for path in ("call-contexts", "calls"):
        assert (restricted_api("POST", path, {}).status_code != 403) == can_report
    forbidden_requests = [
        ("POST", "tokens"),
        ("GET", "users"),
        ("POST", "calls/x/summary"),
        ("DELETE", "voicemail/x"),
    ]
    assert {restricted_api(*request).status_code for request in forbidden_requests} == {403}


def test_last_used_at_is_updated_after_the_response_and_is_throttled(api, session):
    def get_last_used_at():
        session.rollback()
        return session.scalar(select(ApiTokenRow.last_used_at))

    with api("GET", "calls"):
        assert get_last_used_at() is None
    first_used_at = get_last_used_at()
    api("GET", "calls").close()
    assert get_last_used_at() == first_used_at is not None
    session.scalar(select(ApiTokenRow)).last_used_at = (
        get_utc_now() - api_tokens.LAST_USED_UPDATE_INTERVAL - timedelta(seconds=1)
    )
    session.commit()
    api("GET", "calls").close()
    assert get_last_used_at() > first_used_at


def test_system_token_is_created_on_the_page_and_hidden_from_tenants(
    app, system_admin_client, tenant_admin_client, api, session
):
    page = system_admin_client.submit_form("/system/tokens", name="<b>Portal</b>")
    portal_api = ApiClient(app, page.get_text("#token"))
    assert get_last_audit_entry(session) == "root created system API token 2 <b>Portal</b>"
    assert "<b>Portal</b> Token 2" in page.get_text("tbody")
    assert portal_api("GET", "/tenants/other/calls").status_code == 200
    assert portal_api("GET", "/tenants/nobody/calls").status_code == 404
    assert "Portal" not in tenant_admin_client.get_page("/t/acme/tokens").html + api("GET", "tokens").text
    assert (
        tenant_admin_client.post_action("/t/acme/tokens/2/revoke").status
        == api("DELETE", "tokens/2").status_code
        == 404
    )
    assert system_admin_client.submit_form("/system/tokens", name="x" * 101).get_field_error("name")
    system_admin_client.post_action("/system/tokens/2/revoke")
    assert portal_api("GET", "/tenants").status_code == 401


def test_system_token_provisions_a_tenant(app, system_api, session):
    created = system_api("POST", "/tenants", {"tenant": "harbour", "name": "Harbour"})
    assert system_api("GET", created.location).json == created.json
    assert get_last_audit_entry(session) == "system API token 1 created tenant harbour"
    assert get_invalid_fields(system_api("POST", "/tenants", {"tenant": "harbour", "name": "Again"})) == [
        "tenant"
    ]
    assert [tenant["tenant"] for tenant in system_api("GET", "/tenants").json["items"]] == [
        "harbour",
        "other",
        "acme",
    ]

    provider = {
        "name": "Ours",
        "vendor": "openai",
        "scopes": ["sts"],
        "credentials": {"api_key": sample_data.API_KEY},
    }
    assert system_api("POST", "/providers", {"tenant": "harbour", "item": provider}).json["read_only"]
    assert get_invalid_fields(system_api("POST", "/providers", {"tenant": "nobody", "item": provider})) == [
        "tenant"
    ]
    assert get_invalid_fields(
        system_api("POST", "/dids", {"tenant": "harbour", "item": {"number": "+15550100"}})
    ) == ["item.number"]
    trunk = {"name": "PBX", "addresses": ["192.0.2.99"]}
    assert system_api("POST", "/tenants/harbour/trunks", trunk).status_code == 201

    tenant_api = ApiClient(app, system_api("POST", "/tenants/harbour/tokens", {}).json["token"])
    assert tenant_api("PUT", "/tenants/harbour/providers/Ours", provider).status_code == 403
    assert tenant_api("DELETE", "/tenants/harbour/providers/Ours").status_code == 403


def test_patch_preserves_omitted_settings_and_limits_require_a_system_token(api, system_api):
    limits = {"limits": {"concurrent_calls": 3}}
    assert api("PATCH", "settings", limits).status_code == 403
    system_api("PATCH", "settings", limits)
    updated_settings = api("PATCH", "settings", {"language": "pl"}).json
    assert updated_settings["language"] == "pl"
    assert updated_settings["timezone"] == "Europe/London"
    assert updated_settings["limits"]["concurrent_calls"] == 3
    assert api("PATCH", "settings", updated_settings).json == updated_settings
    assert get_invalid_fields(api("PATCH", "settings", {"tenant": "other"})) == ["tenant"]


def test_user_is_created_updated_reset_and_deleted(api, create_client, tenant_scope):
    created = api("POST", "users", {"name": "Ola", "username": "Ola", "role": "end_user"})
    assert create_client().sign_in("ola", created.json["password"]).status == 200
    user = api("GET", created.location).json
    assert "password" not in user
    assert api("PUT", created.location, user | {"name": "Ola K"}).json == user | {"name": "Ola K"}
    api("POST", f"{created.location}/reset")
    assert create_client().sign_in("ola", created.json["password"]).status == 422
    assert api("DELETE", created.location).status_code == 204
    assert [user["username"] for user in api("GET", "users").json["items"]] == ["clerk", "owner"]


def test_only_a_system_token_moves_users_and_grants_system_admin(api, system_api):
    users = {user["username"]: user for user in system_api("GET", "/users").json["items"]}
    tenant_admin = users["owner"]
    system_admin = users["root"]
    assert (
        api("PUT", f"users/{tenant_admin['id']}", tenant_admin | {"role": "system_admin"}).status_code == 403
    )
    assert api("POST", f"users/{system_admin['id']}/reset").status_code == 404
    assert get_invalid_fields(
        api("PUT", f"users/{tenant_admin['id']}", tenant_admin | {"tenant": "other"})
    ) == ["tenant"]
    assert (
        system_api("PUT", f"/users/{tenant_admin['id']}", tenant_admin | {"tenant": "other"}).json["tenant"]
        == "other"
    )
    assert system_api("DELETE", f"/users/{system_admin['id']}").status_code == 409
