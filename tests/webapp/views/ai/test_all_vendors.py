"""Every vendor against its doubles: provider form, Test action, model catalog and agent editor."""

from hub.providers.registry import VENDORS
from hub.schema.model_configs import SttConfig
from hub.schema.provider_scopes import ProviderCapability
from tests.contracts.cases import list_all_cases
from tests.support.agent_editor import NEW_AGENT_PATH

FIELD_PREFIXES = {
    ProviderCapability.STS: "realtime",
    ProviderCapability.STT: "cascade.stt",
    ProviderCapability.REALTIME_STT: "cascade.stt",
    ProviderCapability.TEXT: "cascade.llm",
    ProviderCapability.TTS: "cascade.tts",
}


def test_provider_form_matches_every_vendor(tenant_admin_client):
    form = tenant_admin_client.get_page("/t/acme/providers/new")
    for key, vendor in VENDORS.items():
        values = tenant_admin_client.submit_form(form, vendor=key, _action="redraw:vendor").get_form_values()
        assert values["scopes"] == [
            "",
            *(capability for capability in ProviderCapability if capability in vendor.info.scopes),
        ]
        credentials = [name for name in values if name.startswith("credentials.")]
        assert credentials == [f"credentials.{field.name}" for field in vendor.info.credential_fields]
        assert ("url" in values) == vendor.info.accepts_url


def test_every_vendor_is_tested_saved_listed_and_publishable(tenant_admin_client, set_env, subtests):
    set_env(AIHUB_ALLOW_NETWORKS="127.0.0.0/8")
    form = tenant_admin_client.get_page("/t/acme/providers/new")
    editor = tenant_admin_client.get_page(NEW_AGENT_PATH)
    cases = {
        (case.vendor, case.scope): case
        for case in reversed(list_all_cases())
        if case.provider_class.info.accepts_url
    }
    for case in cases.values():
        with subtests.test(case.name), case.double() as server:
            form_values = {
                f"credentials.{name}": value for name, value in case.build_secrets(server.key).items()
            }
            form_values |= {
                "name": case.name,
                "vendor": case.vendor,
                "scopes": case.scope.value,
                "url": server.url,
            }
            test_result = tenant_admin_client.submit_form(
                form, form_values, action_url="/t/acme/providers/new/try"
            )
            assert test_result.select(".notice-success"), test_result.html
            assert "is saved" in tenant_admin_client.submit_form(form, form_values).get_text()

            field_prefix = FIELD_PREFIXES[case.scope]
            selected_values = {
                "name": "Desk",
                "engine": field_prefix.partition(".")[0],
                f"{field_prefix}.provider": case.name,
            }
            page = tenant_admin_client.submit_form(
                editor, selected_values, _action=f"redraw:{field_prefix}.provider"
            )
            for loader in page.select(f"datalist[id^=field-{field_prefix.replace('.', '-')}] + [hx-get]"):
                assert tenant_admin_client.get_page(loader["hx-get"]).status == 200
            required_values = {
                f"{field_prefix}.{name}": case.config_fields[name]
                for name in ("model", "voice")
                if name in case.config_fields
            }
            assert (
                tenant_admin_client.submit_form(page, required_values, _action="redraw:name").get_text(
                    "#problems"
                )
                == ""
            )
            vendor = VENDORS[case.vendor]
            assert not {
                f"{field_prefix}.settings.{name}" for name in vendor.stt_class.capabilities.live_only_settings
            } & set(page.get_form_values())
            if case.scope is ProviderCapability.REALTIME_STT and vendor.stt_class.is_streaming_for_agents(
                SttConfig(provider="any")
            ):
                assert "interruptions.min_words" in page.get_form_values()
            assert (
                "goes only by pauses" in page.get_text()
            ) != vendor.realtime_class.capabilities.has_semantic_turn_detection
            assert server.validation_errors == []
