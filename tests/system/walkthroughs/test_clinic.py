"""A clinic's admin chains two agents with a calendar and DTMF input, and diagnoses a failed call."""

import pytest
from playwright.sync_api import expect

from hub.tools.mcp.schemas import build_tool_id
from tests.doubles.mcp_server import TOKEN, run_calendar_server
from tests.doubles.openai import OpenAIServer, ScriptedReply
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

NUMBER = "49720"
SUCCESSFUL_CALLER = "+48555010201"
FAILED_CALLER = "+48555010202"
TOOLS = ["to_appointments", "end_call"]
FREE_SLOTS = ScriptedReply(tools={build_tool_id("Calendar", "free_slots"): {"day": "Monday"}})
BOOK = ScriptedReply(tools={build_tool_id("Calendar", "book"): {"patient": {"name": "Patient 4712"}}})


@pytest.mark.timeout(350)
def test_clinic_admin_chains_two_agents_and_diagnoses_failed_call(hub, set_env, tmp_path):
    set_env(**hub.data_variables)
    with OpenAIServer() as openai, run_calendar_server() as origin:
        clinic = create_provisioned_tenant(hub, openai, "Park Clinic")
        with open_tenant_admin_page(clinic) as page:
            add_calendar_server(page, origin)
            create_appointments_agent(page, openai)
            create_reception_agent(page)
            place_call(
                clinic, openai, tmp_path, SUCCESSFUL_CALLER, "4711#", FREE_SLOTS, "Monday at 10:30 is free."
            )
            place_call(clinic, openai, tmp_path, FAILED_CALLER, "4712#", BOOK, "Sorry, I cannot book that.")
            diagnose_failed_call(page)
    assert openai.validation_errors == []
    last_request_of_first_call = openai.get_requests("chat/completions")[-4]
    assert "Monday at 10:30" in str(last_request_of_first_call)


def add_calendar_server(page, origin):
    open_menu_item(page, "MCP Servers")
    assert_page_accessible(page, "clinic-01-no-servers")
    follow_link(page, "Add MCP Server")
    page.get_by_label("Name").fill("Calendar")
    page.get_by_label("URL").fill(f"{origin}/mcp")
    get_button(page, "Test").click()
    expect(page.locator("output")).to_contain_text("Not connected.")
    click_and_wait_for_form(page, "Add header")
    header = page.get_by_role("group", name="Header 1")
    header.get_by_label("Name").fill("Authorization")
    header.get_by_label("Value").fill(f"Bearer {TOKEN}")
    get_button(page, "Test").click()
    expect(page.locator("output")).to_contain_text("Connected, with 2 tools.")
    assert_page_accessible(page, "clinic-03-server")
    click_and_navigate(page, "Save")
    expect(page.get_by_role("row", name="Calendar")).to_contain_text("2 tools")
    assert_page_accessible(page, "clinic-04-servers")


def start_agent_form(page, name, greeting):
    open_menu_item(page, "Voice Agents")
    follow_link(page, "Add Voice Agent")
    page.get_by_label("Agent name").fill(name)
    page.get_by_label("Greeting", exact=True).fill(greeting)
    get_tab(page, "Advanced").click()
    with expect_form_swap(page):
        page.get_by_label("Accept keypad input").check()


def create_appointments_agent(page, openai):
    start_agent_form(page, "Appointments", "I am an AI. Key in your patient number.")
    assert_page_accessible(page, "clinic-05-keypad")
    get_tab(page, "Actions").click()
    page.get_by_role("checkbox", name="Calendar").check()
    openai.queue_replies(FREE_SLOTS, "Monday is free.")
    get_button(page, "Test").click()
    get_button(page, "Chat").click()
    expect(page.get_by_role("log")).to_contain_text("your patient number")
    page.get_by_label("Message", exact=True).focus()
    type_and_submit(page, "When can I come?")
    expect(page.get_by_role("log")).to_contain_text("free_slots (Calendar)")
    expect(page.get_by_role("log")).to_contain_text("Monday is free.")
    get_button(page, "End the test").click()
    click_and_navigate(page, "Publish…")
    publish_agent(page)


def create_reception_agent(page):
    start_agent_form(page, "Reception", "I am an AI. Press 1 for a visit.")
    page.get_by_label("Maximum digits").fill("1")
    get_tab(page, "General").click()
    page.get_by_label("Dial number").fill(NUMBER)
    get_tab(page, "Model").click()
    assert_page_accessible(page, "clinic-06-model")
    get_tab(page, "Actions").click()
    click_and_wait_for_form(page, "Add agent transfer")
    page.get_by_label("Tool name").fill("to_appointments")
    page.get_by_label("Destination agent").select_option("Appointments")
    page.get_by_label("When to use it").first.fill("The caller presses 1.")
    assert_page_accessible(page, "clinic-07-transfer", allow=["transfer_to_sales"])
    click_and_navigate(page, "Publish…")
    assert_page_accessible(page, "clinic-08-publish")
    publish_agent(page)


def place_call(clinic, openai, directory, caller, digits, tool_call, answer):
    openai.queue_replies(
        ScriptedReply(tools={"to_appointments": {}}), tool_call, ScriptedReply(answer, {"end_call": {}})
    )
    call_count = len(clinic.hub.list_calls(clinic.slug))
    with Baresip(directory, clinic.hub.sip_port, user=caller) as phone:
        phone.dial(NUMBER)
        wait_until(lambda: "Press 1" in clinic.read_spooled_events())
        phone.send_command("sndcode", "1")
        wait_until(lambda: "your patient number" in clinic.read_spooled_events())
        phone.send_command("sndcode", digits)
        phone.wait_for_call_end()
    wait_until(
        lambda: len(clinic.hub.list_calls(clinic.slug)) > call_count and not clinic.read_spooled_events(), 60
    )


def diagnose_failed_call(page):
    open_menu_item(page, "AI Voice Agent")
    assert_page_accessible(page, "clinic-09-report")
    open_menu_item(page, "CDR")
    expect(page.locator("tbody tr")).to_contain_text(["Reception → Appointments"] * 2)
    assert_page_accessible(page, "clinic-10-calls")
    page.get_by_role("row", name=FAILED_CALLER).get_by_role("button").click()
    diagnosis, transcript = page.locator("#diagnosis"), page.locator(".transcript")
    expect(diagnosis).to_contain_text("The tool book (Calendar) failed.")
    expect(diagnosis).to_contain_text(", with Appointments")
    expect(transcript).to_contain_text("DTMF: 1")
    assert_page_accessible(page, "clinic-11-diagnosis", allow=TOOLS)
    page.get_by_role("link", name="Read on with Appointments").click()
    expect(transcript).to_contain_text("Pressed 4 7 1 2 #")
    expect(transcript.get_by_text("Patient 4712 is not on file")).to_be_visible()
    expect(page.get_by_label("Agent", exact=True)).to_have_value("1")
    assert TOKEN not in page.content()
    assert_page_accessible(page, "clinic-12-failed-tool", allow=TOOLS)
