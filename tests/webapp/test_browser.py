"""General pages in Chromium."""

import pytest
from playwright.sync_api import expect
from pyotp import TOTP

from tests.support.browser import get_button, get_tab, open_signed_in_page, type_and_submit
from tests.support.factories import routed_calls, sample_data
from tests.support.lookups import find_resource_row
from tests.support.web_client import PASSWORD
from tests.system.walkthroughs.page_assertions import assert_page_accessible


def test_a_provider_is_tested_and_saved_and_a_failed_save_keeps_the_key(page, tenant_scope, openai):
    page.goto("/t/acme/providers/new")
    page.get_by_label("AI provider").select_option("openai")
    page.get_by_label("API key").fill(openai.key)
    page.get_by_label("Provider URL").fill(openai.url)
    get_button(page, "Test").click()
    expect(page.locator("output")).to_contain_text("offers 3 models")
    get_button(page, "Save").click()
    expect(page.locator("#problems")).to_be_focused()
    expect(page.get_by_label("API key")).to_have_value(openai.key)
    page.get_by_label("Name").fill("Second")
    page.keyboard.press("Enter")
    expect(page.get_by_text("The provider Second is saved.")).to_be_visible()
    assert find_resource_row(tenant_scope, "Second").resource.create_client().client.secrets == {
        "api_key": openai.key
    }


def test_an_agent_is_built_across_tabs(page, tenant_scope):
    page.goto("/t/acme/agents/new")
    page.get_by_label("Agent name").fill("Desk")
    page.get_by_label("Prompt", exact=True).fill(sample_data.ARABIC_TEXT)
    expect(page.get_by_label("Prompt", exact=True)).to_have_css("direction", "rtl")
    expect(page.get_by_label("Say before ending")).to_be_hidden()
    page.get_by_label("Maximum length").fill("5")
    page.get_by_label("Say before ending").fill("Time is up.")
    get_tab(page, "Model").press("Enter")
    page.get_by_label("Temperature").fill("9")
    get_tab(page, "Actions").press("Enter")
    get_button(page, "Add transfer").press("Enter")
    expect(page.get_by_label("Tool name")).to_be_focused()
    type_and_submit(page, "sales", "", "201")

    expect(page.get_by_text("The draft is saved.")).to_be_visible()
    # The current tab stays open after the save.
    expect(page.get_by_label("Tool name")).to_be_visible()
    # The error link opens the tab that contains the field.
    page.get_by_role("link", name="Temperature").click()
    page.get_by_label("Temperature").fill("1")
    get_button(page, "Publish…").click()
    get_button(page, "Publish version 1").click()
    expect(page.get_by_text("Version 1 of the agent desk is published.")).to_be_visible()
    agent = find_resource_row(tenant_scope, "desk").resource
    assert agent.limits.last_line == "Time is up."
    assert agent.cascade.llm.temperature == 1
    assert agent.transfers[0].number == "201"


def test_an_error_does_not_replace_the_form(page, tenant_scope):
    page.goto(f"/t/acme/providers/{find_resource_row(tenant_scope, 'Main').id}")
    page.get_by_label("Name").fill("Typed")
    page.locator("#form [name=csrf_token]").evaluate("input => input.value = 'stale'")
    get_button(page, "Save").click()
    expect(page.locator("#error-toast")).to_contain_text("earlier session")
    expect(page.get_by_label("Name")).to_have_value("Typed")


def test_deletion_requires_confirmation(page, tenant_scope):
    page.goto(f"/t/acme/trunks/{find_resource_row(tenant_scope, 'Office').id}")
    get_button(page, "Delete").press("Enter")
    expect(get_button(page, "Cancel")).to_be_focused()
    assert find_resource_row(tenant_scope, "Office")
    type_and_submit(page, "", "")
    expect(page.get_by_text("The trunk Office is deleted.")).to_be_visible()


def test_the_call_panel_plays_seeks_and_closes(page):
    sample_data.create_call("acme")
    page.goto("/t/acme/calls")
    page.locator(".call-link").press("Enter")
    expect(page.get_by_role("heading", name="AI Voice Agent Call Log")).to_be_focused()
    audio = page.locator("audio")
    expect(audio).to_have_js_property("duration", 20)
    # Freeze playback, so that only seeking changes currentTime.
    audio.evaluate("audio => audio.playbackRate = 0")

    line = page.get_by_text(sample_data.ARABIC_TEXT)
    expect(line).to_have_css("direction", "rtl")
    line.click()
    expect(audio).to_have_js_property("currentTime", 4)
    expect(page.locator(".playing")).to_contain_text(sample_data.ARABIC_TEXT)
    expect(page.locator(".playhead")).to_have_attribute("x", "20%")
    get_button(page, "Play from 0:10").press("Enter")
    expect(audio).to_have_js_property("currentTime", 10)
    waveform = page.locator(".waveform")
    waveform.click(position={"x": waveform.bounding_box()["width"] * 0.75, "y": 50})
    assert audio.evaluate("audio => audio.currentTime") == pytest.approx(15, abs=0.1)

    page.get_by_role("link", name="Events", exact=True).click()
    expect(page.locator(".event")).to_contain_text("event_first")
    page.get_by_label("Agent", exact=True).select_option("1")
    expect(page.locator(".event")).to_contain_text("event_second")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download events").click()
    assert download.value.suggested_filename.endswith("-sales-events.jsonl")

    expect(audio).to_have_js_property("paused", False)
    page.keyboard.press("Escape")
    expect(audio).to_have_js_property("paused", True)
    expect(page.locator(".call-link")).to_be_focused()


def test_voicemail_is_marked_heard_only_when_its_owner_plays_it(page, browser, tenant_scope):
    routed_calls.create_extension(tenant_scope, "201", owner="clerk")
    routed_calls.create_voicemail("acme", "201")
    page.goto("/t/acme/voicemail")
    page.locator("audio").press("Space")
    expect(page.locator("audio")).to_have_js_property("ended", True)
    expect(page.locator("tbody .badge")).to_have_text("New")
    with open_signed_in_page(
        browser, page.url.removesuffix("/t/acme/voicemail"), "clerk", PASSWORD
    ) as end_user_page:
        end_user_page.get_by_role("link", name="Open your voicemail").click()
        end_user_page.wait_for_url("**/voicemail")
        end_user_page.locator("audio").press("Space")
        expect(end_user_page.locator("tbody .badge")).to_have_text("Heard")
        get_button(end_user_page, "Mark new").press("Enter")
        expect(get_button(end_user_page, "Mark heard")).to_be_focused()


def test_two_factor_sign_in_is_set_up_and_used(page):
    page.goto("/account/two-factor/set-up")
    assert_page_accessible(page, "two-factor-set-up")
    page.locator("[name=code]").focus()
    type_and_submit(page, TOTP(page.locator("#secret").inner_text().replace(" ", "")).now(), PASSWORD)
    recovery_code = page.locator("#codes").inner_text().split()[0]
    assert_page_accessible(page, "two-factor-codes")
    page.goto("/account/two-factor")
    assert_page_accessible(page, "two-factor")
    page.context.clear_cookies()
    page.goto("/")
    expect(page.get_by_label("User name")).to_be_focused()
    type_and_submit(page, "root", PASSWORD)
    expect(page.locator("[name=code]")).to_be_focused()
    assert_page_accessible(page, "two-factor-code")
    type_and_submit(page, recovery_code)
    page.wait_for_url("**/system/")


def test_every_page_fits_a_mobile_viewport(page, tenant_scope):
    call_id = sample_data.create_call("acme", caller="x" * 200)
    page.set_viewport_size({"width": 340, "height": 640})
    expect(page.locator("#menu")).to_be_hidden()
    get_button(page, "Menu").click()
    page.locator(".switcher summary").click()
    page.locator("#menu").get_by_role("link", name="Acme Ltd").click()
    page.wait_for_url("**/t/acme/")
    paths = page.locator("#menu > a").evaluate_all("links => links.map(link => link.href)")
    paths += [f"/t/acme/{row.kind}/{row.id}" for row in tenant_scope.list_resources()]
    for path in [*paths, f"/t/acme/calls/{call_id}", "/system/tenants", "/system/providers", "/account"]:
        page.goto(path)
        assert page.evaluate("document.documentElement.scrollWidth") <= 340, path


def test_short_viewport_scrolls_the_menu_to_the_current_page(page, tenant_scope):
    page.set_viewport_size({"width": 1200, "height": 400})
    page.goto("/t/acme/")
    page.goto(page.locator("#menu > a").last.get_attribute("href"))
    expect(page.locator("#menu a[aria-current]")).to_be_in_viewport()
