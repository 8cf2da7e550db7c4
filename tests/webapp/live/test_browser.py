"""The live transcription pages in Chromium."""

from playwright.sync_api import expect

from hub.transcription.callback_client import derive_tenant_signing_secret
from tests.support.browser import get_button
from tests.support.factories import sample_data
from tests.support.live_pages import (
    LIVE_CALLS_PATH,
    LIVE_TRANSCRIPTIONS_PATH,
    TRANSCRIBED_CALL_EVENTS,
    create_live_call,
)
from tests.support.lookups import find_resource_row


def test_configuration_is_entered_tested_and_saved(page, tenant_scope, receiver):
    page.goto(LIVE_TRANSCRIPTIONS_PATH)
    page.get_by_role("link", name="Add Live Transcription Config").click()
    page.get_by_label("Signing secret").fill("own-hush")
    page.get_by_label("AI Service").select_option(label="Streamer")
    page.get_by_label("Cards").check()
    expect(page.locator("#redaction")).to_contain_text("audio is not redacted")
    page.get_by_label("Cards").uncheck()
    expect(page.locator("#redaction")).to_be_hidden()
    page.get_by_label("Punctuate").uncheck()
    get_button(page, "Add header").click()
    page.get_by_label("Header name").fill("X-Key")
    page.get_by_label("Header value").fill("hush")
    page.get_by_label("URL", exact=True).fill(receiver.url)
    get_button(page, "Reveal the tenant's signing secret").click()
    expect(page.get_by_text(derive_tenant_signing_secret("acme"))).to_be_visible()
    get_button(page, "Send a test call").click()
    expect(page.get_by_text("The receiver took all")).to_be_visible()
    get_button(page, "Save").click()
    expect(page.locator("#problems")).to_be_focused()
    page.get_by_label("Request name").fill("Assist")
    page.keyboard.press("Enter")
    expect(page.locator(".status-cell .badge")).to_have_text("Working")
    saved = find_resource_row(tenant_scope, "Assist").resource.decrypt_secrets()
    assert saved.signing_secret == "own-hush"
    assert saved.headers[0].value == "hush"
    assert saved.settings == {"punctuate": False}
    receiver.rejects_handshake = True
    get_button(page, "Check again").click()
    expect(page.locator(".status-cell")).to_contain_text("HTTP 401")


def test_live_text_is_polled_and_the_ingested_call_plays_from_a_segment(page):
    page.goto(LIVE_CALLS_PATH)
    create_live_call(text="Hello")
    page.get_by_role("link", name="+15550100123").click()
    expect(page.locator("#live-text")).to_contain_text("Hello")
    create_live_call()
    expect(page.get_by_text(sample_data.ARABIC_TEXT)).to_have_css("direction", "rtl")
    page.goto(LIVE_CALLS_PATH)
    sample_data.create_call("acme", TRANSCRIBED_CALL_EVENTS)
    page.get_by_role("link", name="Open in the CDR").click()
    # The player's script is deferred, so a click before the load event would be lost.
    page.wait_for_url("**/calls/*?tab=transcription")
    page.wait_for_function("() => document.querySelector('audio').readyState > 0")
    # Freeze playback, so that the segment cannot end between two polls of `expect`.
    page.locator("audio").evaluate("audio => audio.playbackRate = 0")
    page.locator(".utterance.caller").click()
    expect(page.locator(".utterance.playing")).to_contain_text(sample_data.ARABIC_TEXT)
