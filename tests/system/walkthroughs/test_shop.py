"""A shop's admin builds an agent from a persona, tests and publishes it, and finds the ticket of a call."""

import re
from functools import partial

import pytest
from playwright.sync_api import expect

from hub.audio import wav
from tests.doubles import ecommerce
from tests.doubles.http_api import HttpApiServer
from tests.doubles.openai import (
    OpenAIServer,
    ScriptedReply,
    generate_silence,
    generate_tone,
    measure_tone_seconds,
)
from tests.support.browser import get_button, get_tab, type_and_submit
from tests.support.waiting import wait_until
from tests.system.sip.baresip import Baresip
from tests.system.walkthroughs.page_actions import (
    click_and_navigate,
    click_and_wait_for_form,
    create_provisioned_tenant,
    expect_form_swap,
    follow_link,
    open_menu_item,
    open_tenant_admin_page,
    publish_agent,
)
from tests.system.walkthroughs.page_assertions import assert_page_accessible

NUMBER, CUSTOMER = "49710", "+48555010123"
ORDERS = [(7, "555 010 123", "on-hold")]
QUESTION = "When can we call you back?"


@pytest.mark.timeout(350)
def test_shop_admin_publishes_agent_from_persona_and_receives_ticket(hub, set_env, tmp_path):
    set_env(**hub.data_variables)
    (tmp_path / "microphone.wav").write_bytes(
        wav.build_pcm_wav(generate_silence(1.5) + generate_tone(300, 0.5) + generate_silence(5))
    )
    microphone_flags = (
        "--use-fake-ui-for-media-stream",
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-audio-capture={tmp_path / 'microphone.wav'}",
    )
    with (
        OpenAIServer() as openai,
        HttpApiServer(partial(ecommerce.handle_woocommerce, ORDERS, False)) as store,
    ):
        shop = create_provisioned_tenant(hub, openai, "Mug Shop")
        with open_tenant_admin_page(shop, *microphone_flags) as page:
            create_agent_from_persona(page)
            accept_suggested_greeting(page)
            connect_store(page, store)
            configure_tickets(page)
            run_chat_test(page, openai)
            run_voice_test(page, openai)
            publish_after_check(page, openai)
            place_customer_call(shop, openai, tmp_path)
            open_ticket(page)
    assert openai.validation_errors == []
    # Test calls are listed separately.
    assert [call["caller"] for call in hub.list_calls(shop.slug)] == [CUSTOMER]
    assert any(call["recording"] for call in hub.get_json(shop.slug, "calls?test=true")["items"])


def create_agent_from_persona(page):
    open_menu_item(page, "Voice Agents")
    assert_page_accessible(page, "shop-01-no-agents")
    follow_link(page, "Add Voice Agent")
    page.get_by_label("Agent name").fill("Order line")
    page.get_by_label("Dial number").fill(NUMBER)
    page.get_by_label("Leading questions").fill(QUESTION)
    click_and_wait_for_form(page, re.compile("^Store"))
    expect(page.locator("#problems")).to_contain_text("Fill in [WHAT YOU SELL]")
    assert_page_accessible(page, "shop-02-persona")
    page.get_by_label("Business context").fill("You take calls for a shop that sells mugs.")
    expect(page.get_by_text("Fill in [WHAT YOU SELL]")).to_have_count(0)

    get_tab(page, "Speech").click()
    click_and_wait_for_form(page, "Speech to speech on OpenAI")
    get_button(page, "Hear the chosen voice").click()
    page.wait_for_function("() => document.querySelector('.sample audio')?.duration > 0")
    assert_page_accessible(page, "shop-03-speech")


def accept_suggested_greeting(page):
    get_tab(page, "General").click()
    greeting = page.get_by_label("Greeting", exact=True)
    greeting.fill("Mug Shop, how can I help?")
    click_and_wait_for_form(page, "Save draft")
    expect(page.locator("#problems")).to_contain_text(re.compile("Not saved.*an AI is speaking", re.S))
    assert_page_accessible(page, "shop-04-greeting-refused")
    click_and_wait_for_form(page, "Use this greeting")
    expect(greeting).to_have_value(re.compile(r"\bAI\b.* Mug Shop, how can I help\?"))


def connect_store(page, store):
    get_tab(page, "Actions").click()
    click_and_navigate(page, "Save, and add a store")
    page.get_by_label("Name").fill("Web shop")
    with expect_form_swap(page):
        page.get_by_label("Platform").select_option("WooCommerce")
    page.get_by_label("Store URL").fill(store.origin)
    page.get_by_label("Consumer key").fill("ck_1")
    page.get_by_label("Consumer secret").fill(ecommerce.SECRET)
    get_button(page, "Test").click()
    expect(page.locator("output")).to_contain_text("on-hold")
    assert_page_accessible(page, "shop-06-store")
    click_and_navigate(page, "Save")
    assert_page_accessible(page, "shop-07-stores")

    open_actions_tab(page)
    with expect_form_swap(page):
        page.get_by_label("Store", exact=True).select_option("Web shop")
    click_and_wait_for_form(page, "Add message")
    page.get_by_label("Status in the store").fill("On hold")
    page.get_by_label("Message for the caller").fill("We are holding order")
    page.get_by_text("Add a tag").click()
    click_and_wait_for_form(page, "Order number")


def open_actions_tab(page):
    open_menu_item(page, "Voice Agents")
    follow_link(page, "Order line")
    get_tab(page, "Actions").click()


def configure_tickets(page):
    click_and_wait_for_form(page, "Add ticket variant")
    page.get_by_label("Key", exact=True).fill("unresolved")
    page.get_by_label("Subject").fill("Call the customer back")
    page.get_by_label("When to create it").fill("The agent could not help.")
    click_and_navigate(page, "Save, and edit these lists")
    page.get_by_label("A new ticket queue").focus()
    with page.expect_navigation():
        type_and_submit(page, "Support")
    assert_page_accessible(page, "shop-08-ticket-lists")
    open_actions_tab(page)
    page.get_by_label("Ticket queue").select_option("Support")
    assert_page_accessible(page, "shop-09-actions-filled")


def build_ticket_reply(summary, answer=""):
    return ScriptedReply(
        tools={"file_ticket": {"variant": "unresolved", "summary": summary, "answer_1": answer}}
    )


def run_chat_test(page, openai):
    openai.queue_replies(
        ScriptedReply(tools={"check_order_status": {}}),
        "We are holding order 7.",
        build_ticket_reply("It is held."),
    )
    log = page.get_by_role("log")
    get_button(page, "Test").click()
    page.get_by_label("Pretend caller number").fill(CUSTOMER)
    get_button(page, "Chat").click()
    expect(log).to_contain_text("how can I help?")
    page.get_by_label("Message", exact=True).focus()
    type_and_submit(page, "Where is my order?")
    expect(log.locator(".tool")).to_contain_text('"We are holding order 7"')
    expect(log).to_contain_text("We are holding order 7.")
    get_button(page, "End the test").click()
    expect(page.locator("#tester-ticket")).to_contain_text("Call the customer back")
    assert_page_accessible(page, "shop-11-chat")
    click_and_wait_for_form(page, "Keep as a check")
    expect(log).to_be_hidden()  # At mobile width it would cover the check.
    page.get_by_label("The agent must say").fill("order 7")


def run_voice_test(page, openai):
    openai.queue_transcripts("Do you sell teapots?")
    openai.queue_replies("Only mugs.")
    get_button(page, "Test").click()
    get_button(page, "Call").click()
    expect(page.get_by_role("log")).to_contain_text(re.compile(r"teapots\?.*Only mugs\.", re.S))
    assert any(measure_tone_seconds(300, bytes(session.audio)) for session in openai.sessions)
    get_button(page, "End the test").click()
    expect(page.locator("#tester-ticket")).to_contain_text("A real call would leave")
    assert_page_accessible(page, "shop-12-voice")


def publish_after_check(page, openai):
    openai.queue_replies(ScriptedReply(tools={"check_order_status": {}}), "We are holding order 7.")
    click_and_navigate(page, "Publish…")
    expect(page.get_by_text("Passed.")).to_be_visible()
    assert_page_accessible(page, "shop-13-publish")
    publish_agent(page)
    expect(page.get_by_role("row", name="Order line")).to_contain_text("Answering calls")
    assert_page_accessible(page, "shop-14-agents")


def place_customer_call(shop, openai, directory):
    openai.queue_transcripts("My parcel is lost. Call me after four.")
    openai.queue_replies(
        ScriptedReply("A colleague will call you.", {"end_call": {}}),
        build_ticket_reply("A lost parcel.", "After four"),
    )
    with Baresip(directory, shop.hub.sip_port, user=CUSTOMER) as phone:
        phone.dial(NUMBER)
        wait_until(lambda: "how can I help?" in shop.read_spooled_events())
        phone.play_audio(generate_tone(300, 0.5))
        phone.wait_for_call_end()
    wait_until(lambda: shop.hub.get_json(shop.slug, "tickets")["items"], 60)


def open_ticket(page):
    open_menu_item(page, "Tickets")
    expect(page.locator("tbody tr")).to_contain_text(["Support"])
    assert_page_accessible(page, "shop-15-tickets")
    follow_link(page, "Call the customer back")
    expect(page.locator(".property-list")).to_contain_text(
        re.compile(r"A lost parcel.*back\?\s*After four", re.S)
    )
    assert_page_accessible(page, "shop-16-ticket")
    follow_link(page, "Open the call")
    expect(page.locator(".transcript")).to_contain_text("My parcel is lost.")
