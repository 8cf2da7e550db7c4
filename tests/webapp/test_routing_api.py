"""API endpoints for routing resources."""

from io import BytesIO

import pytest

from hub.audio.wav import build_pcm_wav
from hub.config.live_transcription import LiveTranscription
from hub.config.provider import Provider
from hub.config.tenant import RESOURCE_CLASSES
from hub.services.accounts import api_tokens
from hub.services.audit.log import OPERATOR_ACTOR
from hub.services.sound_files import storage as sound_storage
from hub.services.tenant_config.transaction import edit_tenant_config
from tests.doubles.openai_script import generate_tone
from tests.support.api_client import get_invalid_fields
from tests.support.factories import routing_resources, sample_data
from tests.support.lookups import find_resource_row, get_last_audit_entry

ROUTING_KINDS = (
    "extensions queues ring_groups call_flows registrations sounds dids trunks live_transcriptions"
)


@pytest.fixture
def api(app, tenant_scope):
    routing_resources.create_routing_resources(tenant_scope)
    with edit_tenant_config(tenant_scope, OPERATOR_ACTOR) as transaction:
        transaction.save_resource(Provider(name="Ears", vendor="builtin", scopes=["realtime_stt"]))
        secrets = {"headers": {"X-Key": "a password"}, "signing_secret": sample_data.API_KEY}
        transaction.save_resource(
            LiveTranscription(
                name="Assist", provider="Ears", callback_url="wss://receiver.invalid", **secrets
            )
        )
    headers = {"Authorization": f"Bearer {api_tokens.create_tenant_token(tenant_scope, OPERATOR_ACTOR)}"}

    def send_request(method, path, json=None, tenant="acme", **options):
        path = path if "/api/" in path else f"/api/v1/tenants/{tenant}/{path}"
        return app.test_client().open(path, method=method, json=json, headers=headers, **options)

    return send_request


@pytest.mark.parametrize("resource_class", [RESOURCE_CLASSES[name] for name in ROUTING_KINDS.split()])
def test_responses_contain_no_secret_and_can_be_put_back(api, tenant_scope, resource_class):
    list_response = api("GET", resource_class.kind)
    assert "password" not in list_response.text
    assert list_response.json["items"]
    for item in list_response.json["items"]:
        path = f"{resource_class.kind}/{item[resource_class.key_field]}"
        assert api("GET", path).json == item
        assert api("GET", path, tenant="other").status_code == 404
        assert api("PUT", path, item).status_code == (403 if resource_class.kind == "trunks" else 200)
    assert get_last_audit_entry(tenant_scope.session) == "command line created API token 1"


def test_resource_is_created_renamed_and_deleted(api, tenant_scope):
    created = api("POST", "queues", {"name": "Sales/EU ?", "members": [201]})
    assert created.status_code == 201
    assert created.json["members"] == ["201"]
    assert get_last_audit_entry(tenant_scope.session) == "API token 1 created queue Sales/EU ?"
    assert api("PUT", created.location, {"name": "EU", "members": ["202"]}).json["name"] == "EU"
    assert api("GET", created.location).status_code == 404
    assert api("DELETE", "queues/EU").status_code == 204
    response = api("DELETE", "queues/Sales")
    assert response.status_code == 409
    assert "the ring group Workshop" in response.json["error"]["message"]


def test_put_preserves_the_key_and_secret_and_resets_other_fields(api, tenant_scope):
    assert api("PUT", "extensions/201", {"record": True}).json["name"] == ""
    assert find_resource_row(tenant_scope, "201").resource.decrypt_secrets().password == sample_data.API_KEY


def test_lists_are_paginated_newest_first(api):
    first_page = api("GET", "extensions?limit=2").json
    second_page = api("GET", first_page["next"]).json
    assert [extension["number"] for extension in first_page["items"] + second_page["items"]] == [
        "203",
        "202",
        "201",
    ]
    assert second_page["next"] is None
    assert get_invalid_fields(api("GET", "extensions?limt=2")) == ["limt"]


def test_errors_name_the_field(api):
    assert get_invalid_fields(api("POST", "extensions", {"number": "x", "ring": 1})) == ["number", "ring"]
    assert get_invalid_fields(api("POST", "extensions", {"number": "600"})) == ["number", ""]
    assert get_invalid_fields(api("POST", "queues", {"name": "A", "members": ["201", "9"]})) == ["members.1"]
    flow = {"name": "A", "steps": [{"name": "a", "type": "play", "sound": "Welcome", "next": "b"}]}
    assert get_invalid_fields(api("POST", "call_flows", flow)) == ["steps.0.next"]
    assert get_invalid_fields(api("POST", "sounds", {"name": "A", "audio": "0" * 64})) == ["audio"]
    for body in ("", "[]", "{", "[" * 100_000):
        assert "JSON object" in api("POST", "queues", data=body).json["error"]["message"]


def test_tenant_token_routes_dids_but_cannot_create_them_or_modify_trunks(api):
    assert api("PUT", "dids/15550100", {"queue": "Sales"}).json["number"] == "+15550100"
    assert api("PUT", "dids/+15550200", {}).status_code == 404
    for method, path, body in (
        ("POST", "dids", {"number": "+15550300"}),
        ("PUT", "dids/+15550100", {"number": "+15550300"}),
        ("DELETE", "dids/+15550100", None),
        ("POST", "trunks", {"name": "A", "addresses": ["192.0.2.1"]}),
        ("DELETE", "trunks/Office", None),
    ):
        assert api(method, path, body).status_code == 403


def test_oversized_file_error_states_the_limit(api, monkeypatch):
    monkeypatch.setattr(sound_storage, "MAX_SOUND_FILE_BYTES", 10**6)
    response = api("POST", "sounds", data={"name": "A", "file": (BytesIO(bytes(2 * 10**6)), "a.ulaw")})
    assert response.json["error"]["message"] == "file: The file is larger than 1 MB."


def test_a_sound_is_uploaded_replaced_and_downloaded(api):
    assert (
        api("POST", "sounds", data={"name": "A", "file": (BytesIO(generate_tone(300, 1)), "a.ulaw")}).json[
            "seconds"
        ]
        == 1
    )
    assert (
        api("PUT", "sounds/A", data={"file": (BytesIO(generate_tone(300, 2)), "a.ulaw")}).json["seconds"] == 2
    )
    assert api("GET", "sounds/A?format=wav").data == build_pcm_wav(generate_tone(300, 2))
    assert get_invalid_fields(api("PUT", "sounds/A", data={"file": (BytesIO(b"words"), "a.wav")})) == ["file"]
