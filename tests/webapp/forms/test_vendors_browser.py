"""Switching between the real vendors in the agent editor, in Chromium."""

import pytest
from playwright.sync_api import expect

from hub.config.provider import Provider
from hub.providers.registry import VENDORS
from hub.services.audit.log import OPERATOR_ACTOR
from hub.services.tenant_config.transaction import edit_tenant_config
from tests.support.browser import get_button, get_tab
from tests.support.lookups import find_resource_row

pytestmark = pytest.mark.usefixtures("stub_vendors")


def test_editor_fields_depend_on_the_vendor(page, tenant_scope, openai):
    with edit_tenant_config(tenant_scope, OPERATOR_ACTOR) as transaction:
        for key in ("xai", "google_realtime", "elevenlabs"):
            secrets = {"api_key": openai.key}
            transaction.save_resource(
                Provider(name=key, vendor=key, scopes=["sts"], url=openai.url, credentials=secrets)
            )
    page.route("**/providers/offer?provider=Talker*", lambda route: route.continue_())
    page.goto(f"/t/acme/agents/{find_resource_row(tenant_scope, 'reception').id}")
    page.get_by_label("Prompt", exact=True).fill("Be brief.")
    get_tab(page, "Speech").click()
    provider = page.locator("#field-realtime-provider")

    provider.select_option("elevenlabs")
    # Once at the field and once in the error summary.
    expect(page.get_by_text("Agent ID is required.")).to_have_count(2)
    page.get_by_label("Agent ID").fill("agent_1")
    expect(page.get_by_text("Agent ID is required.")).to_have_count(0)
    # The tab shows no error count.
    expect(get_tab(page, "Speech")).to_have_text("Speech")
    expect(page.locator("#field-realtime-voice")).to_have_count(0)
    provider.select_option("google_realtime")
    expect(page.get_by_label("Thinking level")).to_be_visible()
    provider.select_option("Talker")
    get_button(page, "Use Bob").click()
    expect(page.locator("#field-realtime-voice")).to_have_value("v2")
    page.locator("#field-realtime-voice").scroll_into_view_if_needed()
    expect(page.locator("#field-realtime-voice-suggestions [value=v3]")).to_be_attached()
    provider.select_option("xai")
    expect(page.locator("#field-realtime-voice")).to_have_attribute(
        "placeholder", VENDORS["xai"].realtime_class.voices[0]
    )
    page.get_by_role("switch", name="Web search").check()
    get_button(page, "Publish…").click()
    expect(page.locator(".changes")).to_contain_text("Web search", ignore_case=True)
    get_button(page, "Publish version 2").click()
    expect(page.get_by_text("Version 2 of the agent reception is published.")).to_be_visible()
    agent = find_resource_row(tenant_scope, "reception").resource
    assert agent.prompt == "Be brief."
    assert agent.realtime.voice == ""
    assert agent.realtime.settings == {"web_search": True}
