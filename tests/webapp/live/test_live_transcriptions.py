"""Live transcription settings, on their page and in the API."""

import pytest

from hub.config.provider import Provider
from hub.providers.registry import VENDORS
from hub.schema.provider_scopes import ProviderCapability
from hub.services import tenant_file
from hub.services.audit.log import OPERATOR_ACTOR
from hub.services.live_transcription import health_check
from hub.services.tenant_config.transaction import edit_tenant_config
from hub.transcription import messages
from hub.transcription.callback_client import derive_tenant_signing_secret
from tests.doubles.deepgram import DeepgramServer
from tests.support.factories import routing_resources
from tests.support.live_pages import LIVE_TRANSCRIPTIONS_PATH
from tests.support.lookups import find_resource_row, get_last_audit_entry
from tests.support.waiting import wait_until

API_PATH = "/api/v1/tenants/acme/live_transcriptions"
SECRETS = {"headers": {"Authorization": "Bearer hush"}, "signing_secret": "own-hush"}
REALTIME_VENDOR_KEYS = [
    key for key, vendor in VENDORS.items() if ProviderCapability.REALTIME_STT in vendor.info.scopes
]


def select_service(tenant_admin_client, service, page=f"{LIVE_TRANSCRIPTIONS_PATH}/new"):
    return tenant_admin_client.submit_form(page, _service=service, _action="redraw:_service")


def test_service_determines_the_providers_models_and_settings(tenant_admin_client):
    assert not tenant_admin_client.get_page(f"{LIVE_TRANSCRIPTIONS_PATH}/new").select("#field-provider")
    page = select_service(tenant_admin_client, "streamer")
    assert page.get_texts("#field-provider option") == ["Ears"]
    assert [option["value"] for option in page.select("#field-model-suggestions option")] == [
        "quick",
        "careful",
    ]
    assert page.select("#endpoint[readonly]")[0]["value"] == "https://streamer.invalid/v1"
    assert page.select("#field-settings-punctuate[checked]")
    page = select_service(
        tenant_admin_client,
        "builtin",
        tenant_admin_client.submit_form(page, model="careful", _action="redraw:provider"),
    )
    assert page.get_form_values()["provider"] == ["Here"]
    assert page.get_form_values()["model"] == [""]
    assert page.get_texts("#field-language-suggestions option") == ["English"]
    assert not page.select("#service-settings, #endpoint")
    assert (
        "No provider of this service" in select_service(tenant_admin_client, "openai_compatible").get_text()
    )


@pytest.mark.parametrize("service", REALTIME_VENDOR_KEYS)
def test_each_service_form_has_all_its_settings_and_saves_with_defaults(
    tenant_admin_client, tenant_scope, receiver, service
):
    vendor = VENDORS[service]
    url = "https://vendor.invalid" if vendor.info.accepts_url else ""
    # This value is valid as both an API key and a region.
    credentials = {field.name: "westeurope" for field in vendor.info.credential_fields}
    with edit_tenant_config(tenant_scope, OPERATOR_ACTOR) as transaction:
        transaction.save_resource(
            Provider(name="A", vendor=service, scopes=["realtime_stt"], url=url, credentials=credentials)
        )
    page = select_service(tenant_admin_client, service)
    assert {f"settings.{name}" for name in vendor.stt_class.capabilities.settings_model.model_fields} <= set(
        page.get_form_values()
    )
    assert (
        tenant_admin_client.submit_form(page, name="Assist", callback_url=receiver.url).get_text("#problems")
        == ""
    )
    assert find_resource_row(tenant_scope, "Assist").resource.settings == {}


def test_failed_save_preserves_user_input(tenant_admin_client, tenant_scope, receiver):
    form_values = {
        "name": "Assist",
        "callback_url": receiver.url,
        "settings.redact": "cards",
        "settings.vocabulary": "Legal",
    }
    page = tenant_admin_client.submit_form(
        select_service(tenant_admin_client, "streamer"), form_values, metadata='{"a": %CALLER_ID%}'
    )
    assert page.status == 422
    assert "Placeholders go inside quotes" in page.get_field_error("metadata")
    page = tenant_admin_client.submit_form(page, metadata="")
    assert page.get_field_error("settings.vocabulary") == "This does not go with redaction."
    assert "The recording's audio is not redacted." in page.get_text("#redaction")
    assert tenant_admin_client.submit_form(page, {"settings.vocabulary": ""}).status == 200
    assert find_resource_row(tenant_scope, "Assist").resource.settings == {"redact": ["cards"]}


def test_service_and_matching_provider_are_required(tenant_admin_client, receiver):
    form_values = {"name": "Assist", "callback_url": receiver.url}
    assert (
        tenant_admin_client.submit_form(f"{LIVE_TRANSCRIPTIONS_PATH}/new", form_values).get_text("#problems")
        == "AI Service : Choose one."
    )
    for provider in ("Here", "Batch", "Nobody"):
        page = tenant_admin_client.submit_form(
            select_service(tenant_admin_client, "streamer"), form_values, provider=provider
        )
        assert page.get_field_error("provider") == "Choose one of this service's providers."


def test_a_public_receiver_needs_tls(tenant_admin_client):
    page = tenant_admin_client.submit_form(
        select_service(tenant_admin_client, "streamer"), name="Assist", callback_url="ws://receiver.invalid/"
    )
    assert page.get_field_error("callback_url") == "Use wss:// for a public address."


def test_changing_the_service_resets_the_saved_settings(
    tenant_admin_client, tenant_scope, create_live_transcription
):
    tenant_admin_client.submit_form(
        select_service(
            tenant_admin_client, "builtin", create_live_transcription(settings={"punctuate": False})
        )
    )
    assert find_resource_row(tenant_scope, "Assist").resource.provider == "Here"
    assert find_resource_row(tenant_scope, "Assist").resource.settings == {}


def test_secrets_are_encrypted_preserved_and_can_be_cleared(
    tenant_admin_client, tenant_scope, create_live_transcription
):
    path = create_live_transcription(**SECRETS)
    assert "hush" not in tenant_admin_client.get_page(path).html + str(
        find_resource_row(tenant_scope, "Assist").document
    )
    tenant_admin_client.submit_form(path, guesses="on")
    saved = find_resource_row(tenant_scope, "Assist").resource.decrypt_secrets()
    assert saved.guesses is True
    assert saved.signing_secret == "own-hush"
    assert saved.headers[0].value == "Bearer hush"
    page = tenant_admin_client.submit_form(path, callback_url="ws://127.0.0.1:18101/")
    assert page.get_field_error("signing_secret") == "The callback URL changed, so enter this again."
    tenant_admin_client.submit_form(path, forget_signing_secret="on")
    saved = find_resource_row(tenant_scope, "Assist").resource.decrypt_secrets()
    assert saved.signing_secret == ""
    assert saved.headers[0].value == "Bearer hush"


def test_list_masks_tokens_and_does_not_block_on_the_health_check(
    tenant_admin_client, create_live_transcription, receiver
):
    create_live_transcription(callback_url=f"{receiver.url}?token=hush&hush&aHVzaA==")
    page = tenant_admin_client.get_page(LIVE_TRANSCRIPTIONS_PATH)
    assert page.get_texts("td")[1:4] == ["Streamer Ears", f"{receiver.url}?token=•••&•••&•••", "Checking…"]
    assert "hush" not in page.html
    assert not receiver.handshakes


def test_status_probes_the_receiver_and_is_cached(tenant_admin_client, create_live_transcription, receiver):
    path = create_live_transcription()
    assert tenant_admin_client.post_action(f"{path}/status").get_text(".badge") == "Working"
    receiver.rejects_handshake = True
    assert tenant_admin_client.post_action(f"{path}/status").get_text(".badge") == "Working"
    assert [headers["AIHub-Call"] for headers in receiver.handshakes] == ["check"]
    assert (
        tenant_admin_client.post_action(f"{path}/status?afresh=1").get_text("div")
        == "The receiver refused the WebSocket with HTTP 401. Check the signing secret and the headers."
    )
    receiver.rejects_handshake = False
    tenant_admin_client.submit_form(path, model="unknown")
    assert (
        tenant_admin_client.post_action(f"{path}/status").get_text(".badge, div")
        == "Not working Streamer has no such model."
    )


def test_status_is_refreshed_when_the_providers_key_changes(
    tenant_admin_client, tenant_scope, create_live_transcription
):
    with DeepgramServer() as server:

        def set_api_key(key):
            provider = Provider(
                name="Ears",
                vendor="deepgram",
                scopes=["realtime_stt"],
                url=server.url,
                credentials={"api_key": key},
            )
            row = find_resource_row(tenant_scope, "Ears")
            with edit_tenant_config(tenant_scope, OPERATOR_ACTOR) as transaction:
                transaction.save_resource(provider, row)

        set_api_key(server.key)
        path = create_live_transcription() + "/status"
        assert tenant_admin_client.post_action(path).get_text(".badge") == "Working"
        set_api_key("another")
        assert "key" in tenant_admin_client.post_action(path).get_text("div")


def test_status_probe_times_out_on_an_unresponsive_vendor(
    tenant_admin_client, create_live_transcription, monkeypatch
):
    monkeypatch.setattr(health_check, "PROBE_TIMEOUT_SECONDS", 0.05)
    assert (
        "Streamer did not answer"
        in tenant_admin_client.post_action(create_live_transcription(model="stuck") + "/status").html
    )


def test_non_streaming_provider_is_probed_with_a_batch_request(
    tenant_admin_client, create_live_transcription
):
    assert (
        "The built-in models are"
        in tenant_admin_client.post_action(create_live_transcription(provider="Here") + "/status").html
    )


def test_the_status_needs_no_redis(tenant_admin_client, create_live_transcription, set_env, tmp_path):
    path = create_live_transcription()
    set_env(REDIS_URL=f"unix://{tmp_path}/none.sock")
    assert tenant_admin_client.post_action(f"{path}/status").get_text(".badge") == "Working"


def test_test_call_uses_the_unsaved_form_values(tenant_admin_client, create_live_transcription, receiver):
    path = create_live_transcription(**SECRETS)
    page = tenant_admin_client.submit_form(
        path, action_url=f"{path}/test-call", metadata='{"by": "%CALLEE_NAME%"}'
    )
    assert wait_until(lambda: receiver.close_codes) == [1000]
    received_messages = receiver.messages
    assert page.get_text(".notice") == f"The receiver took all {len(received_messages)} messages."
    assert received_messages[0]["call_id"] == receiver.handshakes[0]["AIHub-Call"]
    assert received_messages[0]["call_id"] in page.get_text("pre")
    assert receiver.handshakes[0]["Authorization"] == "Bearer hush"
    assert [message["sequence"] for message in received_messages] == list(
        range(1, len(received_messages) + 1)
    )
    assert all(message["metadata"] == {"by": "Front desk"} for message in received_messages)
    first_item_updates = [
        message["transcribed_data"]
        for message in received_messages
        if message["transcribed_data"]["item_id"] == "item_1"
    ]
    assert (
        "".join(message["delta"] for message in first_item_updates[:-1])
        == first_item_updates[-1]["transcript"]
        == "Hello, how can I help?"
    )


@pytest.mark.parametrize(
    ("redact", "expected_types"), [([], {"guess", "delta", "completed"}), (["names"], {"completed"})]
)
def test_test_call_sends_the_same_message_types_as_a_real_call(
    tenant_admin_client, create_live_transcription, receiver, redact, expected_types
):
    tenant_admin_client.post_action(
        create_live_transcription(guesses=True, settings={"redact": redact}) + "/test-call"
    )
    wait_until(lambda: receiver.close_codes)
    assert {
        message["transcribed_data"]["type"].rpartition(".")[2] for message in receiver.messages
    } == expected_types


@pytest.mark.parametrize(
    ("failure_flag", "expected_error"),
    [("rejects_handshake", "HTTP 401"), ("disconnects_early", "may not have read it all")],
)
def test_failed_test_call_reports_the_reason(
    tenant_admin_client, create_live_transcription, receiver, failure_flag, expected_error
):
    setattr(receiver, failure_flag, True)
    assert expected_error in tenant_admin_client.post_action(
        create_live_transcription() + "/test-call"
    ).get_text(".notice-danger")


def test_the_schema_is_public(create_client):
    assert (
        create_client().client.get("/schemas/live-transcription.json").json == messages.build_message_schema()
    )


def test_configuration_tab_saves_options_and_reveals_the_secret(tenant_admin_client, tenant_scope, session):
    page = tenant_admin_client.submit_form(
        f"{LIVE_TRANSCRIPTIONS_PATH}/configuration", transcribe_internal_calls="on"
    )
    assert page.select("#field-transcribe_internal_calls[checked]")
    assert derive_tenant_signing_secret("acme") not in page.html
    assert tenant_admin_client.submit_form("/t/acme/settings", name="Acme plc").status == 200
    session.expire_all()
    assert tenant_scope.tenant.profile.name == "Acme plc"
    assert tenant_scope.tenant.profile.transcribe_internal_calls is True
    assert tenant_admin_client.post_action(f"{LIVE_TRANSCRIPTIONS_PATH}/secret").get_text(
        "code"
    ) == derive_tenant_signing_secret("acme")
    session.rollback()
    assert get_last_audit_entry(session) == "owner revealed the tenant's signing secret"


@pytest.mark.parametrize(
    ("collection", "key"), [("extensions", "201"), ("queues", "Sales"), ("ring-groups", "Workshop")]
)
def test_reference_is_selected_follows_a_rename_and_blocks_deletion(
    tenant_admin_client, tenant_scope, create_live_transcription, collection, key
):
    routing_resources.create_routing_resources(tenant_scope)
    path = create_live_transcription()
    page = tenant_admin_client.get_page(f"/t/acme/{collection}/{find_resource_row(tenant_scope, key).id}")
    assert page.get_texts("#field-live_transcription option") == ["Off", "Assist"]
    tenant_admin_client.submit_form(page, live_transcription="Assist")
    tenant_admin_client.submit_form(path, name="Coach")
    assert find_resource_row(tenant_scope, key).resource.live_transcription == "Coach"
    assert "is used by" in tenant_admin_client.post_action(f"{path}/delete").get_text(".notice-danger")


def test_api_hides_secrets_and_preserves_them_on_a_round_trip(api, tenant_scope, receiver):
    body = {
        "name": "Assist",
        "provider": "Ears",
        "callback_url": receiver.url,
        "metadata": {"a": 1},
    } | SECRETS
    created = api.post(API_PATH, json=body)
    assert created.status_code == 201
    assert created.json["headers"] == [{"name": "Authorization"}]
    assert "signing_secret" not in created.text
    assert api.put(f"{API_PATH}/Assist", json=created.json | {"language": "pl"}).json["language"] == "pl"
    saved = find_resource_row(tenant_scope, "Assist").resource.decrypt_secrets()
    assert saved.signing_secret == "own-hush"
    assert saved.headers[0].value == "Bearer hush"
    response = api.put(f"{API_PATH}/Assist", json=created.json | {"settings": {"shout": True}})
    assert response.json["error"]["problems"] == [
        {"field": "settings.shout", "message": "There is no such setting."}
    ]
    assert api.delete(f"{API_PATH}/Assist").status_code == 204


def test_exported_settings_apply_without_changes(session, tenant_scope, create_live_transcription, tmp_path):
    create_live_transcription(settings={"punctuate": False, "redact": ["names"]}, **SECRETS)
    (file := tmp_path / "acme.yaml").write_text(tenant_file.export_tenant_file(tenant_scope))
    assert "hush" not in file.read_text()
    assert tenant_file.apply_tenant_file(session, file).changes == []
