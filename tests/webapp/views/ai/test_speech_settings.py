"""The settings of call transcription, voicemail transcription and text to speech."""

import pytest
import yaml

from hub.config.speech_features import SPEECH_FEATURE_FIELDS
from hub.providers.registry import VENDORS
from hub.schema.provider_scopes import ProviderCapability
from hub.services.tenant_file.exporter import export_tenant_file
from hub.services.tenant_file.importer import apply_tenant_file
from tests.support.factories import routed_calls
from tests.support.lookups import find_resource_row
from tests.support.provider_patches import patch_capabilities, patch_provider_info

CALL_TRANSCRIPTION_PATH, VOICEMAIL_TRANSCRIPTION_PATH, TTS_PATH = (
    f"/t/acme/{feature.replace('_', '-')}" for feature in SPEECH_FEATURE_FIELDS
)
API_PATH = "/api/v1/tenants/acme"


def get_saved_profile(tenant_scope):
    tenant_scope.session.expire_all()
    return tenant_scope.tenant.profile


def submit_all_settings(tenant_admin_client):
    summary = {"summary.generation": "on_demand", "summary.provider": "Cloud", "summary.model": "mine"}
    for page in (
        tenant_admin_client.submit_form(
            CALL_TRANSCRIPTION_PATH,
            summary,
            provider="Cloud",
            model="ears",
            prompt="Acme",
            allow_in_self_care="on",
        ),
        tenant_admin_client.submit_form(
            VOICEMAIL_TRANSCRIPTION_PATH, enabled="on", by_default="off", provider="Cloud", language="pl"
        ),
        tenant_admin_client.submit_form(TTS_PATH, enabled="on", provider="Cloud"),
    ):
        assert "is saved" in page.get_text()


def test_saving_one_page_preserves_the_settings_of_the_others(
    tenant_admin_client, tenant_scope, cloud_server, tmp_path
):
    submit_all_settings(tenant_admin_client)
    profile = get_saved_profile(tenant_scope)
    calls = profile.call_transcription
    voicemail = profile.voicemail_transcription
    assert calls.model == "ears"
    assert calls.prompt == "Acme"
    assert calls.summary.model == "mine"
    assert calls.allow_in_self_care is True
    assert voicemail.language == "pl"
    assert voicemail.by_default is False
    assert profile.text_to_speech.enabled is True
    for path in (
        CALL_TRANSCRIPTION_PATH,
        VOICEMAIL_TRANSCRIPTION_PATH,
        TTS_PATH,
        "/t/acme/settings",
        "/t/acme/live-transcriptions/configuration",
    ):
        assert tenant_admin_client.submit_form(path).status == 200
    assert get_saved_profile(tenant_scope) == profile

    (file := tmp_path / "acme.yaml").write_text(export_tenant_file(tenant_scope))
    assert yaml.safe_load(file.read_text())["call_transcription"]["summary"]["model"] == "mine"
    tenant_admin_client.submit_form(TTS_PATH, enabled="off")
    assert apply_tenant_file(tenant_scope.session, file).changes == ["changed tenant acme: text_to_speech"]
    assert get_saved_profile(tenant_scope) == profile


def test_fields_depend_on_the_provider(tenant_admin_client, tenant_scope, cloud_server, monkeypatch):
    submit_all_settings(tenant_admin_client)
    page = tenant_admin_client.get_page(CALL_TRANSCRIPTION_PATH)
    assert page.get_texts("#field-provider option") == ["None", "Cloud", "Local"]
    page = tenant_admin_client.submit_form(page, provider="Local", _action="redraw:provider")
    suggestions = [option["value"] for option in page.select("#field-model-suggestions option")]
    assert suggestions == list(VENDORS["builtin"].get_models(ProviderCapability.STT))
    assert page.get_form_values()["model"] == [""]
    patch_capabilities(monkeypatch, VENDORS["builtin"].stt_class, accepts_prompt=False)
    patch_provider_info(monkeypatch, VENDORS["builtin"], is_deprecated=True)
    page = tenant_admin_client.submit_form(page, _action="redraw:provider")
    assert page.select("#field-prompt") == []
    assert "Local (Deprecated)" in page.get_text()
    assert tenant_admin_client.submit_form(page).status == 200
    assert get_saved_profile(tenant_scope).call_transcription.prompt == ""


@pytest.mark.parametrize("provider", ["", "Main", "Gone"])
@pytest.mark.parametrize("path", [VOICEMAIL_TRANSCRIPTION_PATH, TTS_PATH])
def test_provider_with_the_capability_is_required(tenant_admin_client, path, provider):
    page = tenant_admin_client.submit_form(path, enabled="on", provider=provider)
    assert page.status == 422
    assert page.get_field_error("provider")


def test_provider_in_use_cannot_be_deleted_and_its_rename_propagates(
    tenant_admin_client, tenant_scope, cloud_server
):
    submit_all_settings(tenant_admin_client)
    path = f"/t/acme/providers/{find_resource_row(tenant_scope, 'Cloud').id}"
    assert (
        "is used by the setting Call Transcription, the setting Voicemail"
        in tenant_admin_client.post_action(f"{path}/delete").get_text()
    )
    assert (
        "needs the scope Text To Speech"
        in tenant_admin_client.submit_form(path, scopes=["stt", "text"]).get_text()
    )
    tenant_admin_client.submit_form(path, name="Sky")
    assert {
        key
        for feature in SPEECH_FEATURE_FIELDS
        for _, _, key in getattr(get_saved_profile(tenant_scope), feature).iter_references()
    } == {"Sky"}


@pytest.mark.parametrize(("username", "status"), [("clerk", 403), ("stranger", 404)])
def test_unauthorized_users_change_nothing(create_client, tenant_scope, username, status):
    assert create_client(username).post_action(TTS_PATH, enabled="on", provider="Local").status == status
    assert not get_saved_profile(tenant_scope).text_to_speech.enabled


def test_extension_overrides_the_tenants_voicemail_settings(tenant_admin_client, tenant_scope):
    routed_calls.create_extension(tenant_scope, "201")
    path = f"/t/acme/extensions/{find_resource_row(tenant_scope, '201').id}"
    assert tenant_admin_client.submit_form(path, {"voicemail.email": "ann"}).get_field_error(
        "voicemail.email"
    )
    tenant_admin_client.submit_form(
        path, {"voicemail.transcribe": "no", "voicemail.email": "ann@example.com"}
    )
    mailbox = find_resource_row(tenant_scope, "201").resource.voicemail
    assert mailbox.transcribe == "no"
    assert mailbox.email == "ann@example.com"


def test_api_reads_and_replaces_speech_settings(api, tenant_scope, cloud_server, monkeypatch):
    for feature in SPEECH_FEATURE_FIELDS:
        assert api.put(f"{API_PATH}/{feature}", json={"provider": "Cloud"}).json["provider"] == "Cloud"
        assert (
            api.get(f"{API_PATH}/{feature}").json
            == getattr(get_saved_profile(tenant_scope), feature).to_json_object()
        )
        assert api.get(f"/api/v1/tenants/other/{feature}").status_code == 404
    patch_capabilities(monkeypatch, VENDORS["builtin"].stt_class, accepts_prompt=False)
    for invalid_body, field in (
        ({"provider": "Main"}, "provider"),
        ({"provider": "Local", "prompt": "A"}, "prompt"),
    ):
        assert (
            api.put(f"{API_PATH}/call_transcription", json=invalid_body).json["error"]["problems"][0]["field"]
            == field
        )
