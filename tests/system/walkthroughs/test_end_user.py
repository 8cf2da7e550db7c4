"""An end user reviews a long call and three voicemails at a mobile viewport size.

They request the call's summary and play one sentence of its transcript. One voicemail has no speech.
"""

import random
import re

import httpx
import numpy as np
import pytest
from playwright.sync_api import expect

from hub.audio import g711
from hub.audio.wav import build_pcm_wav
from hub.db import engine
from hub.db.tables import Role
from hub.db.tenant_scope import TenantScope
from hub.services.accounts import users
from hub.services.audit.log import OPERATOR_ACTOR
from tests.doubles.openai import generate_silence
from tests.support.audio_files import build_wav
from tests.support.browser import get_button, launch_chromium, open_signed_in_page, type_and_submit
from tests.support.fake_speech import MURMUR
from tests.support.waiting import wait_until
from tests.system.sip.extension_helpers import CALLER_NUMBER, ExtensionTenant, build_extension
from tests.system.sip.tenant import build_openai_provider
from tests.system.walkthroughs.page_assertions import VIEWPORTS, assert_page_accessible

CUSTOMER = "+15550100177"
REFUND_SENTENCE = "We will refund the 240 euros by Friday."
CONVERSATION = (  # Alternates between the caller and the user.
    "Hello, I am calling about the dishwasher that came on Monday.",
    "Of course. What is the matter with it?",
    "It leaks from the door whenever it rinses.",
    "I am sorry to hear that. Is the seal in its groove?",
    "Yes, and I have cleaned the filter twice.",
    "Could you read me the number inside the door?",
    "It is four, seven, one, nine.",
    "Thank you. That batch has a known fault.",
    "Then I would rather send it back.",
    "We can fetch it on Wednesday morning.",
    "And what about my deposit?",
    REFUND_SENTENCE,
    "Good. Will I get that in writing?",
    "You will have an e-mail within the hour.",
)
TURN_SECONDS = 45
SUMMARY = "The caller's dishwasher leaks.\nIt is fetched on Wednesday, and 240 euros are refunded by Friday."
SIP_VOICEMAIL_TEXT = "Please ring me back about the delivery."
ARABIC_VOICEMAIL_TEXT = "مرحبا، أرجو الاتصال بي بخصوص الفاتورة."


def encode_sentence(sentence):
    """Return speech-like audio whose least significant bits identify `sentence`."""
    carrier = np.frombuffer(MURMUR[:24_000], np.uint8)
    return (carrier ^ np.frombuffer(random.Random(sentence).randbytes(len(carrier)), np.uint8) & 1).tobytes()


def decode_sentence(wav):
    for sentence in (*CONVERSATION, SIP_VOICEMAIL_TEXT, ARABIC_VOICEMAIL_TEXT):
        samples = g711.decode(encode_sentence(sentence))
        if any(part.tobytes() in wav for part in samples.reshape(-1, 400) if part.std() > 500):
            return sentence
    return ""


def build_long_recording():
    channels = [b"", b""]
    for turn, sentence in enumerate(CONVERSATION):
        channels[turn % 2] += encode_sentence(sentence).ljust(TURN_SECONDS * 8000, b"\xff")
        channels[1 - turn % 2] += generate_silence(TURN_SECONDS)
    return build_wav(*map(g711.decode, channels))


def generate_white_noise(seconds):
    return g711.encode(np.random.default_rng(0).normal(0, 300, seconds * 8000).astype(np.int16))


def upload_recording(tenant, wav, **fields):
    """Upload `wav` through the API, as a PBX's script does."""
    httpx.post(
        f"{tenant.hub.url}/api/v1/tenants/{tenant.slug}/calls",
        headers={"Authorization": f"Bearer {tenant.hub.get_token(tenant.slug)}"},
        files={"file": ("call.wav", wav)},
        data=fields,
        trust_env=False,
        timeout=60,
    ).raise_for_status()


def leave_voicemail(tenant, audio):
    caller = tenant.start_caller(audio)
    caller.dial(tenant.did)
    caller.send_command("sndcode", "1")  # Skips the greeting.
    wait_until(lambda: tenant.get_spooled_voicemail_seconds() >= 3)
    caller.hang_up()
    wait_until(lambda: not tenant.read_spooled_events())


@pytest.mark.timeout(300)
def test_an_end_user_checks_a_long_call_and_reads_their_voicemail(hub, set_env, start_baresip, openai):
    openai.transcribe_file = decode_sentence
    tenant = ExtensionTenant(
        hub,
        start_baresip,
        providers=[build_openai_provider(openai)],
        call_transcription={
            "provider": "openai",
            "allow_in_self_care": True,
            "disable_automatic": True,
            "summary": {"generation": "on_demand", "provider": "openai"},
        },
        voicemail_transcription={"enabled": True, "provider": "openai"},
    )
    set_env(**hub.data_variables)
    with engine.open_session() as session:
        account = users.UserAccount(name="Returns desk", username="returns", role=Role.END_USER)
        password = users.create_user(
            session, OPERATOR_ACTOR, account, TenantScope.from_slug(session, tenant.slug).tenant
        )
    tenant.apply_config(extensions=[build_extension("201", owner="returns")])

    with launch_chromium() as browser, open_signed_in_page(browser, hub.url, "returns", password) as page:
        page.set_viewport_size(VIEWPORTS["phone"])
        page.get_by_label("New password", exact=True).click()
        type_and_submit(page, *["a password of my own"] * 2)
        expect(page.get_by_role("link", name="Open your calls")).to_be_visible()
        assert_page_accessible(page, "user-home-empty")
        page.get_by_role("link", name="Open your voicemail").click()
        expect(page.get_by_text("No messages")).to_be_visible()
        assert_page_accessible(page, "user-voicemail-empty")
        open_menu_item(page, "My Calls")
        expect(page.get_by_text("No calls yet")).to_be_visible()
        assert_page_accessible(page, "user-calls-empty")

        upload_recording(tenant, build_long_recording(), caller=CUSTOMER, callee="201")
        upload_recording(
            tenant,
            build_pcm_wav(encode_sentence(ARABIC_VOICEMAIL_TEXT)),
            caller="+15550100188",
            voicemail="201",
        )
        leave_voicemail(tenant, encode_sentence(SIP_VOICEMAIL_TEXT) * 20)
        leave_voicemail(tenant, generate_white_noise(60))

        find_long_call(page)
        request_summary(page, openai)
        search_and_play_sentence(page)
        read_voicemail(page)


def open_menu_item(page, name):
    get_button(page, "Menu").click()
    page.locator("#menu").get_by_role("link", name=name).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(name)


def find_long_call(page):
    page.reload()
    assert_page_accessible(page, "user-calls")
    expect(page.get_by_role("row", name="10:30").last).to_be_in_viewport()
    page.get_by_text("More filters").click()
    page.get_by_label("Number").fill("0177")
    get_button(page, "Search").click()
    expect(page.locator("tbody tr")).to_have_count(1)
    expect(page.get_by_label("Number")).to_be_visible()
    assert_page_accessible(page, "user-calls-filtered")
    page.get_by_role("link", name=CUSTOMER).click()
    expect(get_button(page, "Request Transcript")).to_be_visible()
    assert_page_accessible(page, "user-call")


def request_summary(page, openai):
    openai.queue_replies(SUMMARY)
    page.get_by_role("link", name="Transcription Summary").click()
    get_button(page, "Request Summary").dblclick()
    expect(page.locator(".summary p")).to_have_text(SUMMARY.splitlines(), timeout=120_000)
    assert_page_accessible(page, "user-summary")
    [request] = openai.get_requests("chat/completions")
    assert all(sentence in str(request) for sentence in CONVERSATION)


def search_and_play_sentence(page):
    open_menu_item(page, "My Calls")
    page.get_by_label("Words").fill('"will refund"')
    get_button(page, "Search").click()
    expect(page.locator(".snippet")).to_contain_text(REFUND_SENTENCE)
    assert_page_accessible(page, "user-calls-found")
    page.get_by_role("link", name=CUSTOMER).click()
    expect(page.locator(".utterance p")).to_have_text(CONVERSATION)
    expect(page.get_by_text(REFUND_SENTENCE)).to_be_in_viewport()

    audio = page.locator("audio")
    # Chromium's `played` range starts at 0 if the click precedes loading of the duration.
    audio.evaluate("audio => { audio.onplaying = () => (audio.startedAt ??= audio.currentTime) }")
    page.get_by_text(REFUND_SENTENCE).click()
    started_at = page.wait_for_function("() => document.querySelector('audio').startedAt").json_value()
    assert started_at == pytest.approx(CONVERSATION.index(REFUND_SENTENCE) * TURN_SECONDS, abs=2)
    expect(audio).to_be_in_viewport(ratio=1)  # The player stays reachable at any scroll position.
    audio.press("Space")
    expect(audio).to_have_js_property("paused", True)
    audio.evaluate("audio => audio.currentTime = audio.startedAt + 1")
    expect(page.locator(".utterance.playing")).to_contain_text(REFUND_SENTENCE)
    assert_page_accessible(page, "user-transcript")


def read_voicemail(page):
    open_menu_item(page, "Home")
    expect(page.locator("section", has_text="New voicemail").get_by_role("listitem")).to_have_count(3)
    assert_page_accessible(page, "user-home")
    page.get_by_role("link", name="Open your voicemail").click()
    texts = ["No speech was found in this message.", re.compile(SIP_VOICEMAIL_TEXT), ARABIC_VOICEMAIL_TEXT]
    expect(page.locator(".message-text")).to_have_text(texts)
    expect(page.get_by_text(ARABIC_VOICEMAIL_TEXT)).to_have_css("direction", "rtl")
    page.locator("audio").nth(1).press("Space")
    expect(page.locator("tbody .badge")).to_have_text(["New", "Heard", "New"])
    assert_page_accessible(page, "user-voicemail")

    open_menu_item(page, "My Calls")
    page.get_by_role("link", name=CALLER_NUMBER).last.click()
    expect(page.locator(".message-text")).to_contain_text(SIP_VOICEMAIL_TEXT)
    assert_page_accessible(page, "user-call-with-message")
