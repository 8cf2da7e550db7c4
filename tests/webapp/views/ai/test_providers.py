"""The provider pages: credentials, the Test action, deletion and assignment to tenants."""

import pytest

from hub.providers.builtin.provider import BuiltinProvider
from tests.doubles.openai import OpenAIServer
from tests.support.factories import sample_data
from tests.support.lookups import find_resource_row, get_last_audit_entry
from tests.support.provider_form import API_KEY_FIELD, select_vendor


@pytest.fixture
def provider_path(tenant_scope):
    return f"/t/acme/providers/{find_resource_row(tenant_scope, 'Main').id}"


def get_saved_key(tenant_scope, name):
    return find_resource_row(tenant_scope, name).resource.create_client().client.secrets["api_key"]


def test_a_provider_is_added_with_its_key_encrypted(tenant_admin_client, tenant_scope):
    form = select_vendor(tenant_admin_client, "/t/acme/providers/new")
    assert len(form.select("[name=scopes][checked]")) == 5
    assert not form.select("[name=tenant]")
    page = tenant_admin_client.submit_form(
        form,
        {"name": "Second", API_KEY_FIELD: "sk-typed", "url": sample_data.VENDOR_URL, "scopes": ["", "tts"]},
    )
    assert "The provider Second is saved." in page.get_text()
    assert find_resource_row(tenant_scope, "Second").document["scopes"] == ["tts"]
    assert get_saved_key(tenant_scope, "Second") == "sk-typed"
    assert "sk-typed" not in str(find_resource_row(tenant_scope, "Second").document)


def test_empty_key_preserves_the_saved_one_and_agents_follow_a_rename(
    tenant_admin_client, tenant_scope, provider_path
):
    tenant_admin_client.submit_form(provider_path, name="Renamed")
    assert get_saved_key(tenant_scope, "Renamed") == sample_data.API_KEY
    assert find_resource_row(tenant_scope, "reception").document["realtime"]["provider"] == "Renamed"
    assert get_last_audit_entry(tenant_scope.session) == "owner changed provider Renamed name"


def test_changed_url_requires_the_key_again(tenant_admin_client, tenant_scope, provider_path, openai):
    page = tenant_admin_client.submit_form(provider_path, url=openai.url)
    assert page.get_field_error(API_KEY_FIELD) == "The URL changed, so enter this again."
    assert "enter this again" in tenant_admin_client.submit_form(
        page, action_url=f"{provider_path}/try"
    ).get_text(".notice-danger")
    assert openai.requests == []
    tenant_admin_client.submit_form(page, {API_KEY_FIELD: "sk-new"})
    assert find_resource_row(tenant_scope, "Main").document["url"] == openai.url
    assert get_saved_key(tenant_scope, "Main") == "sk-new"


def test_failed_save_preserves_user_input_and_returns_no_secret(tenant_admin_client, provider_path):
    page = tenant_admin_client.submit_form(
        provider_path, {"name": "Typed", "url": "nonsense", API_KEY_FIELD: "sk-typed"}
    )
    assert page.status == 422
    assert page.get_form_values()["name"] == ["Typed"]
    assert page.get_form_values()["url"] == ["nonsense"]
    assert "whole address" in page.get_field_error("url")
    assert "sk-typed" not in page.html


def test_websocket_url_is_rejected_with_a_correction(tenant_admin_client, provider_path):
    page = tenant_admin_client.submit_form(
        provider_path, {"url": "wss://api.example.com/v1/listen", API_KEY_FIELD: "sk-typed"}
    )
    assert "https:// in place of wss://" in page.get_field_error("url")


def test_private_address_is_rejected_unless_the_operator_allows_it(tenant_admin_client, provider_path):
    with OpenAIServer() as server:
        form_values = {"url": server.url, API_KEY_FIELD: server.key}
        assert "AIHUB_ALLOW_NETWORKS" in tenant_admin_client.submit_form(
            provider_path, form_values
        ).get_field_error("url")
        assert "AIHUB_ALLOW_NETWORKS" in tenant_admin_client.submit_form(
            provider_path, form_values, action_url=f"{provider_path}/try"
        ).get_text(".notice-danger")
        assert server.requests == []


def test_test_action_makes_a_real_request(tenant_admin_client, provider_path, openai):
    form_values = {"url": openai.url, API_KEY_FIELD: openai.key}
    assert "offers 3 models" in tenant_admin_client.submit_form(
        provider_path, form_values, action_url=f"{provider_path}/try"
    ).get_text(".notice-success")
    error_page = tenant_admin_client.submit_form(
        provider_path, form_values | {API_KEY_FIELD: "sk-wrong-0123456789"}, action_url=f"{provider_path}/try"
    )
    assert error_page.get_text(".notice-danger")
    assert "sk-wrong-0123456789" not in error_page.html
    tenant_admin_client.submit_form(provider_path, form_values)
    assert "offers 3 models" in tenant_admin_client.post_action(f"{provider_path}/test").get_text(
        ".notice-success"
    )


def test_provider_in_use_lists_its_dependents_and_cannot_be_deleted(
    tenant_admin_client, tenant_scope, provider_path
):
    assert "Used by the agent reception" in tenant_admin_client.get_page(provider_path).get_text()
    assert (
        "is used by the agent reception"
        in tenant_admin_client.post_action(f"{provider_path}/delete").get_text()
    )
    assert "needs the scope Speech To Speech" in tenant_admin_client.submit_form(
        provider_path, scopes=["", "tts"]
    ).get_text("#problems")
    assert find_resource_row(tenant_scope, "Main").document["scopes"] == ["sts"]


def test_an_assigned_provider_is_read_only_to_its_tenant(
    system_admin_client, tenant_admin_client, tenant_scope
):
    form = select_vendor(system_admin_client, "/system/providers/new")
    form_values = {"name": "Gift", API_KEY_FIELD: "sk-gift", "url": sample_data.VENDOR_URL}
    assert system_admin_client.submit_form(form, form_values).get_field_error("tenant") == "Choose a tenant."
    system_admin_client.submit_form(form, form_values, tenant="acme")
    path = f"/t/acme/providers/{find_resource_row(tenant_scope, 'Gift').id}"
    assert not tenant_admin_client.get_page(path).select("#form")
    assert [tenant_admin_client.post_action(path + suffix).status for suffix in ("", "/delete", "/try")] == [
        403
    ] * 3
    assert "is deleted" in system_admin_client.post_action(f"{path}/delete").get_text()


def test_a_provider_moves_to_another_tenant_with_its_key_unless_it_is_in_use(system_admin_client, tenants):
    tenant_scope, other_scope = tenants.values()
    system_admin_client.submit_form(
        select_vendor(system_admin_client, "/system/providers/new"),
        {"name": "Gift", API_KEY_FIELD: "sk-gift", "url": sample_data.VENDOR_URL},
        tenant="acme",
    )
    system_admin_client.submit_form(
        f"/system/providers/{find_resource_row(tenant_scope, 'Gift').id}", tenant="other"
    )
    assert find_resource_row(tenant_scope, "Gift") is None
    assert get_saved_key(other_scope, "Gift") == "sk-gift"
    assert "is used by" in system_admin_client.submit_form(
        f"/system/providers/{find_resource_row(tenant_scope, 'Main').id}", tenant="other"
    ).get_text("#problems")
    page = system_admin_client.submit_form(
        f"/system/providers/{find_resource_row(tenant_scope, 'Local').id}", tenant="other"
    )
    assert "Another provider" in page.get_field_error("name")
    assert find_resource_row(tenant_scope, "Local")


def test_the_system_lists_every_tenants_providers_and_a_tenant_its_own(system_admin_client):
    assert len(system_admin_client.get_page("/system/providers").select("tbody tr")) == 4
    assert len(system_admin_client.get_page("/t/acme/providers").select("tbody tr")) == 2


def test_the_pages_say_that_the_built_in_provider_does_not_reason(tenant_admin_client, tenant_scope):
    pages = [
        tenant_admin_client.get_page("/t/acme/providers"),
        tenant_admin_client.get_page(f"/t/acme/providers/{find_resource_row(tenant_scope, 'Local').id}"),
        select_vendor(tenant_admin_client, "/t/acme/providers/new", "builtin"),
        tenant_admin_client.submit_form("/t/acme/agents/new", engine="cascade", _action="redraw:engine"),
    ]
    assert "does not reason" in BuiltinProvider.info.note
    assert all(BuiltinProvider.info.note in page.get_text() for page in pages)
