"""Vendor-dependent forms, tested with a stub vendor that has every capability."""

from datetime import timedelta

import pytest

from hub.config.agent.agent import Agent
from hub.config.live_transcription import LiveTranscription
from hub.config.model_deprecations import get_current_date, list_model_shutdowns
from hub.config.provider import Provider
from hub.config.tenant import TenantProfile
from hub.core.errors import ProviderError
from hub.providers.base import ModelRetirement
from hub.providers.registry import VENDORS
from hub.schema.base import InvalidInputError
from hub.schema.provider_scopes import ProviderCapability
from hub.services.audit.log import OPERATOR_ACTOR
from hub.services.tenant_config.publisher import build_snapshot
from hub.services.tenant_config.transaction import edit_tenant_config
from tests.support.agent_editor import CHECKBOX_ON, get_agent_draft, get_published_agent
from tests.support.factories import sample_data
from tests.support.lookups import find_resource_row
from tests.support.provider_patches import patch_provider_info
from tests.support.stub_vendors import FullFeaturedVendor
from webapp.views.home import model_deprecations as shutdown_links

pytestmark = pytest.mark.usefixtures("stub_vendors")


def select_provider(tenant_admin_client, page, provider, field_prefix="realtime", **form_values):
    return tenant_admin_client.submit_form(
        page, {f"{field_prefix}.provider": provider}, _action=f"redraw:{field_prefix}.provider", **form_values
    )


def save_agent(tenant_scope, **settings):
    with edit_tenant_config(tenant_scope, OPERATOR_ACTOR) as transaction:
        transaction.save_resource(Agent(slug="desk", name="Desk", greeting=sample_data.GREETING, **settings))


def get_suggestions(page, selector=""):
    return {option["value"]: option.text for option in page.select(f"{selector} option")}


def test_vendor_settings_are_published_with_their_types_and_shown_in_the_diff(
    tenant_admin_client, reception_path
):
    form_values = {"realtime.settings.search": CHECKBOX_ON, "realtime.settings.places": ["", "web", "news"]}
    review = tenant_admin_client.submit_form(
        select_provider(tenant_admin_client, reception_path, "Talker"), form_values, _then="publish"
    )
    changes = "Speech to speech › Web search On Speech to speech › Places The web The news"
    assert changes in review.get_text(".changes")
    tenant_admin_client.publish_agent(reception_path)
    assert get_published_agent().realtime.settings == {"search": True, "places": ["web", "news"]}
    assert changes in tenant_admin_client.get_page(f"{reception_path}/versions").get_text()


def test_each_backup_keeps_its_own_settings_when_another_is_removed(
    tenant_admin_client, tenant_scope, reception_path
):
    page = tenant_admin_client.submit_form(
        tenant_admin_client.submit_form(reception_path, _action="add:realtime.backups"),
        _action="add:realtime.backups",
    )
    page = select_provider(tenant_admin_client, page, "Talker", "realtime.backups.1")
    page = tenant_admin_client.submit_form(
        page, {"realtime.backups.1.settings.results": "7"}, _action="remove:realtime.backups.0"
    )
    tenant_admin_client.submit_form(page)
    assert [
        (backup.provider, backup.settings) for backup in get_agent_draft(tenant_scope).realtime.backups
    ] == [("Talker", {"results": 7})]


def test_invalid_setting_is_preserved_until_the_provider_changes(
    tenant_admin_client, tenant_scope, reception_path
):
    form_values = {"realtime.settings.results": "many", "realtime.voice": "any-id"}
    page = tenant_admin_client.submit_form(
        select_provider(tenant_admin_client, reception_path, "Talker"), form_values, _then="publish"
    )
    assert "cannot be published" in page.get_text()
    assert "whole number" in page.get_field_error("realtime.settings.results")
    assert page.get_form_values()["realtime.settings.results"] == ["many"]
    tenant_admin_client.submit_form(select_provider(tenant_admin_client, page, "Main"))
    assert get_agent_draft(tenant_scope).realtime.settings == {}
    assert get_agent_draft(tenant_scope).realtime.voice == ""


def build_cascade(**model_configs):
    return {
        "cascade": {
            name: {"provider": "Talker"} | model_configs.get(name, {}) for name in ("stt", "llm", "tts")
        }
    }


@pytest.mark.parametrize(
    ("settings", "expected_error"),
    [
        ({"realtime": {"provider": "Talker", "settings": {"x": 1}}}, "realtime.settings.x: There is no such"),
        (
            {"realtime": {"provider": "Talker", "model": "fresh", "settings": {"search": True}}},
            "cannot search",
        ),
        (build_cascade(stt={"settings": {"places": ["web"]}}), "stt.settings.places: Turn on the search."),
        (build_cascade(llm={"provider": "Host"}), "llm.model: Deployment name is required."),
        (build_cascade() | {"tickets": {"provider": "Host"}}, "tickets.model: Deployment name is required."),
        (
            {"realtime": {"provider": "Main", "backups": [{"provider": "Host"}]}},
            "0.model: Agent ID is required.",
        ),
        ({"realtime": {"provider": "Host", "model": "a", "voice": "b"}}, "voice: Host does not use this."),
        ({"realtime": {"provider": "Host", "model": "a"}, "prompt": "Hi"}, "prompt: Host does not use this."),
    ],
)
def test_vendor_validation_applies_outside_the_editor(tenant_scope, settings, expected_error):
    with pytest.raises(InvalidInputError, match=expected_error):
        save_agent(tenant_scope, **settings)


def test_ignored_settings_are_hidden_and_restored_on_switching_back(
    tenant_admin_client, tenant_scope, reception_path
):
    page = select_provider(tenant_admin_client, reception_path, "Host", prompt="Be brief.", opening="caller")
    assert page.get_text("[for=field-realtime-model]") == "Agent ID"
    assert not page.select("#field-prompt, #field-realtime-voice, .sample")
    assert page.select("#field-greeting")
    assert (
        select_provider(tenant_admin_client, page, "Main").select("#field-prompt")[0].text.strip()
        == "Be brief."
    )
    page_with_backup = select_provider(
        tenant_admin_client,
        tenant_admin_client.submit_form(page, _action="add:realtime.backups"),
        "Main",
        "realtime.backups.0",
    )
    assert page_with_backup.select("#field-prompt")
    tenant_admin_client.publish_agent(page, {"realtime.model": "agent_1"})
    assert get_published_agent().realtime.model == "agent_1"
    assert get_published_agent().prompt == ""


def test_model_catalog_is_loaded_lazily_and_cached(tenant_admin_client, reception_path):
    page = select_provider(tenant_admin_client, reception_path, "Talker")
    assert get_suggestions(page, "#field-realtime-model-suggestions") == {"steady": "", "fresh": "Beta"}
    assert FullFeaturedVendor.catalog_requests == []
    models, voices = (
        tenant_admin_client.get_page(page.select(f"#field-realtime-{name}-suggestions + div")[0]["hx-get"])
        for name in ("model", "voice")
    )
    assert list(get_suggestions(models)) == ["steady", "fresh", "own"]
    assert get_suggestions(voices) == {"v1": "Ann", "v2": "Bob", "v3": "<Clone>"}
    page = tenant_admin_client.submit_form(page, {"realtime.voice": "v3", "realtime.model": "fresh"})
    assert "This is <Clone>." in page.get_text("#field-realtime-voice-notes")
    assert "fresh is in beta." in page.get_text("#field-realtime-model-notes")
    assert not page.select("#field-realtime-voice-suggestions + [hx-get]")
    assert FullFeaturedVendor.catalog_requests == [ProviderCapability.STS]


def test_catalog_error_falls_back_to_static_suggestions(tenant_admin_client, monkeypatch):
    def raise_provider_error(self, capability):
        self.catalog_requests.append(capability)
        raise ProviderError("No.")

    monkeypatch.setattr(FullFeaturedVendor, "list_models", raise_provider_error)
    for _ in range(2):
        page = tenant_admin_client.get_page("/t/acme/providers/offer?provider=Talker&scope=tts&part=voices")
        assert get_suggestions(page) == {"v1": "Ann", "v2": "Bob"}
    assert FullFeaturedVendor.catalog_requests == [ProviderCapability.TTS]
    assert (
        tenant_admin_client.get_page("/t/acme/providers/offer?provider=Talker&scope=tts&part=vendor").status
        == 204
    )


@pytest.fixture
def deprecated_models(tenant_scope):
    deprecated_config = {"provider": "Talker", "model": "old"}
    backup = {"provider": "Talker", "model": "gone", "transcription_model": "old"}
    save_agent(
        tenant_scope,
        realtime={"provider": "Talker", "model": "ageing", "backups": [backup]},
        tickets=deprecated_config,
    )
    features = {
        "call_transcription": deprecated_config
        | {"summary": deprecated_config | {"generation": "automatic"}},
        "voicemail_transcription": deprecated_config | {"enabled": True},
        "text_to_speech": deprecated_config | {"enabled": True},
        "embeddings": deprecated_config,
    }
    with edit_tenant_config(tenant_scope, OPERATOR_ACTOR) as transaction:
        transaction.save_resource(
            LiveTranscription(name="Assist", callback_url="wss://receiver.invalid", **deprecated_config)
        )
        transaction.save_profile(TenantProfile.parse(tenant_scope.tenant.document | features))


def test_each_setting_near_a_shutdown_is_named_and_links_to_its_warning(
    tenant_admin_client, tenant_scope, deprecated_models
):
    assert [shutdown.setting_label for shutdown in list_model_shutdowns(build_snapshot(tenant_scope))] == [
        "Agent desk › Speech to speech › Backup 1",
        "Agent desk › Speech to speech › Backup 1 › Transcription model",
        "Agent desk › Tickets",
        "Live transcription Assist",
        "Call Transcription",
        "Summaries",
        "Voicemail Transcription",
        "Text to speech",
        "Knowledge search",
    ]
    home = tenant_admin_client.get_page("/t/acme/")
    assert "gone was shut down on" in home.get_texts(".shutdown")[0]
    links = home.select(".shutdown a")
    assert len(links) == 9
    for link in links:
        path, field = link["href"].split("#")
        [warning] = tenant_admin_client.get_page(path).get_texts(f"#{field}-notes .form-warning")
        assert warning.endswith("Use steady.")
    assert (
        "old shuts down on"
        in tenant_admin_client.get_page(
            f"/t/acme/agents/{find_resource_row(tenant_scope, 'desk').id}/publish"
        ).get_text()
    )


def test_shutdowns_are_shown_to_the_system_admin_and_to_no_other_tenant(create_client, deprecated_models):
    assert "Acme Ltd › Summaries" in create_client("root").get_page("/system/").get_text(".shutdown")
    assert not create_client("stranger").get_page("/t/other/").select(".shutdown")


def test_system_home_reloads_only_changed_tenants_until_the_date_changes(
    system_admin_client, tenant_scope, monkeypatch
):
    batch_sizes = []
    find_candidates = shutdown_links._find_candidate_tenants
    monkeypatch.setattr(
        shutdown_links,
        "_find_candidate_tenants",
        lambda ids: batch_sizes.append(len(ids)) or find_candidates(ids),
    )
    assert not system_admin_client.get_page("/system/").select(".shutdown")
    batch_sizes.clear()
    save_agent(tenant_scope, realtime={"provider": "Talker", "model": "old"})
    for _ in range(2):
        assert "old shuts down" in system_admin_client.get_page("/system/").get_text(".shutdown")
    assert batch_sizes == [1]
    monkeypatch.setattr(
        "webapp.views.home.model_deprecations.get_current_date", lambda: get_current_date() + timedelta(1)
    )
    system_admin_client.get_page("/system/")
    assert batch_sizes == [1, 2]


def test_system_home_warns_of_a_retired_default_model(create_client, monkeypatch):
    default_model = VENDORS["openai"].get_models(ProviderCapability.STS)[0]
    patch_provider_info(
        monkeypatch, VENDORS["openai"], retirements={default_model: ModelRetirement(get_current_date(), "")}
    )
    assert f"{default_model} was shut down" in create_client("root").get_page("/system/").get_text(
        ".shutdown"
    )


@pytest.mark.parametrize(
    ("vendor", "label"), [("aws", "Custom language model"), ("azure_speech", "Custom Speech endpoint ID")]
)
def test_custom_model_field_uses_the_vendors_label(tenant_admin_client, tenant_scope, openai, vendor, label):
    secrets = {field.name: "westeurope" for field in VENDORS[vendor].info.credential_fields}
    account_fields = {"url": openai.url, "credentials": secrets}
    with edit_tenant_config(tenant_scope, OPERATOR_ACTOR) as transaction:
        transaction.save_resource(
            Provider(name="Own", vendor=vendor, scopes=["realtime_stt"], **account_fields)
        )
        transaction.save_resource(
            LiveTranscription(name="Assist", callback_url="wss://receiver.invalid", provider="Own")
        )
    page = tenant_admin_client.get_page(
        f"/t/acme/live-transcriptions/{find_resource_row(tenant_scope, 'Assist').id}"
    )
    assert page.get_text("[for=field-model]") == label
    assert not page.select("#field-model[required]")
