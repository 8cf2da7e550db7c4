"""API endpoints for every resource kind, and for agent drafts."""

import pytest

from hub.config.tenant import RESOURCE_CLASSES
from hub.db.tables import ResourceRow
from hub.services.agents import drafts
from tests.support.api_client import get_invalid_fields
from tests.support.factories import sample_data
from tests.support.factories.api_resources import create_api_resources
from tests.support.lookups import find_resource_row, get_last_audit_entry

AGENT = {"slug": "sales", "name": "Sales", "greeting": sample_data.GREETING, "realtime": {"provider": "Main"}}


def get_stored_secrets(tenant_scope):
    resources = [row.resource for row in tenant_scope.list_resources()] + find_resource_row(
        tenant_scope, "reception"
    ).resource.own_tools
    connections = [resource for resource in resources if hasattr(resource, "get_secret_paths")]
    return {
        connection.get_secret_value(field_path)
        for connection in connections
        for field_path in connection.get_secret_paths().values()
    } - {""}


def test_responses_contain_no_secret_and_a_round_trip_changes_nothing(system_api, tenant_scope):
    create_api_resources(tenant_scope)
    secrets = get_stored_secrets(tenant_scope)
    previous_audit_entry = get_last_audit_entry(tenant_scope.session)
    responses = []
    for name, resource_class in RESOURCE_CLASSES.items():
        responses.append(list_response := system_api("GET", name))
        assert list_response.json["items"], name
        for item in list_response.json["items"]:
            responses.append(
                put_response := system_api("PUT", f"{name}/{item[resource_class.key_field]}", item)
            )
            assert (
                put_response.json
                == item
                == system_api("GET", f"{name}/{item[resource_class.key_field]}").json
            )
    responses.append(draft := system_api("GET", "agents/reception/draft"))
    assert system_api("PUT", "agents/reception/draft", draft.json["agent"]).json == draft.json
    responses += [system_api("GET", path) for path in ("agents/reception/versions", "/providers", "/trunks")]
    assert secrets
    assert [
        secret
        for secret in (sample_data.API_KEY, *secrets)
        if any(secret in response.text for response in responses)
    ] == []
    assert get_stored_secrets(tenant_scope) == secrets
    assert get_last_audit_entry(tenant_scope.session) == previous_audit_entry


def test_stored_secret_is_not_reused_for_a_new_url(api, tenant_scope):
    create_api_resources(tenant_scope)
    url_update = {"url": "https://elsewhere.invalid"}
    assert get_invalid_fields(
        api("PUT", "providers/Main", api("GET", "providers/Main").json | url_update)
    ) == ["credentials.api_key"]
    agent = api("GET", "agents/reception").json
    agent["own_tools"][0] |= url_update
    for path in ("agents/reception", "agents/reception/draft"):
        assert "own_tools.0.credentials.secret" in get_invalid_fields(api("PUT", path, agent))


@pytest.mark.parametrize("name", ["/a//b/", "a/test", "100% ? #", "مرحبا"])
def test_resource_is_addressable_with_any_name(api, name):
    created = api("POST", "providers", {"name": name, "vendor": "builtin", "scopes": ["stt"]})
    assert api("GET", created.location).json["name"] == name
    assert api("DELETE", created.location).status_code == 204


def test_json_that_a_database_cannot_store_is_rejected(any_database, api):
    for value in (
        '"\\u0000"',
        '"\\ud800"',
        '{"\\udfff": 1}',
        "1" + "0" * 30,
        "NaN",
        "1e999",
        "[" * 99 + "]" * 99,
    ):
        body = (
            f'{{"slug": "a", "name": "A", "realtime": {{"provider": "Main", "settings": {{"x": {value}}}}}}}'
        )
        assert get_invalid_fields(api("POST", "agent_drafts", data=body))[0].startswith("realtime")
    assert api("POST", "agent_drafts", data='{"name": ' + "1" * 5000 + "}").status_code == 400


def test_a_draft_takes_no_calls_until_it_is_fixed_and_published(api, tenant_scope):
    created = api("POST", "agent_drafts", AGENT | {"mcp_servers": ["Missing"]})
    assert [issue["field"] for issue in created.json["to_fix"]] == ["mcp_servers.0"]
    assert get_invalid_fields(api("POST", "agents/sales/publish")) == ["mcp_servers.0"]
    assert api("GET", "agents/sales").status_code == 404
    assert [agent["slug"] for agent in api("GET", "agents").json["items"]] == ["reception"]
    assert [draft["version"] for draft in api("GET", "agent_drafts").json["items"]] == [0, 1]

    fixed_draft = api("PUT", f"{created.location}?seen={created.json['fingerprint']}", AGENT).json
    assert api("POST", f"agents/sales/publish?seen={created.json['fingerprint']}").status_code == 409
    published = api("POST", f"agents/sales/publish?seen={fixed_draft['fingerprint']}").json
    assert published["version"] == 1
    assert published["unpublished"] is False
    assert api("GET", "agents/sales").json["greeting"] == sample_data.GREETING


def test_agent_is_restored_disabled_duplicated_and_deleted(api, tenant_scope):
    api("POST", "agents", AGENT | {"prompt": "First."})
    api("PUT", "agents/sales", AGENT | {"prompt": "Second."})
    first_page = api("GET", "agents/sales/versions?limit=1").json
    versions = first_page["items"] + api("GET", first_page["next"]).json["items"]
    assert [(version["number"], version["agent"]["prompt"]) for version in versions] == [
        (2, "Second."),
        (1, "First."),
    ]
    (difference,) = api("POST", "agents/sales/versions/1/restore").json["changes"]
    assert difference["before"] == "Second."
    assert difference["after"] == "First."
    assert api("POST", "agents/sales/versions/3/restore").status_code == 404

    api("PUT", "agents/sales/enabled", {"enabled": False})
    published_agent = api("GET", "agents/sales").json
    assert published_agent["prompt"] == "Second."
    assert published_agent["enabled"] is False
    assert api("POST", "agents/sales/duplicate").json["agent"]["prompt"] == "First."
    assert api("DELETE", "agents/sales-copy").status_code == 204


def test_a_draft_that_the_editor_left_invalid_can_be_read(api, tenant_scope):
    row = tenant_scope.get_row(ResourceRow, key="reception")
    row.draft = drafts.get_editable_document(row) | {"number": "not one"}
    tenant_scope.session.commit()
    draft = api("GET", "agents/reception/draft").json
    assert draft["agent"]["number"] == "not one"
    assert draft["to_fix"][0]["field"] == "number"
    assert get_invalid_fields(api("POST", "agents/reception/test", {})) == ["number"]
