"""A system admin creates two tenants that share one PBX and the number 700.

The admin assigns each a provider, calls both, rotates a key during a call, and exports the month's usage.
"""

import csv
import re
from decimal import Decimal

import pytest
from playwright.sync_api import expect

from hub.cluster import config_snapshots, node_registry
from tests.doubles.openai import OpenAIServer, generate_silence, generate_tone
from tests.support.browser import get_button, get_tab, launch_chromium, open_signed_in_page, type_and_submit
from tests.support.waiting import wait_until
from tests.system.sip.baresip import Baresip
from tests.system.walkthroughs.page_assertions import assert_page_accessible

TENANT_NAMES = {"bakery": "Corner Bakery", "garage": "Hill Garage"}
NEW_KEY = "sk-rotated-0123456789abcdef"
CALLER_AUDIO = (generate_tone(300, 0.3) + generate_silence(1.2)) * 200  # Repeated caller turns.
ANSWER_HERTZ = 440
ANSWER_SECONDS = 0.5


@pytest.mark.timeout(350)
def test_two_tenants_share_a_pbx_and_the_number_700(start_hub, set_env, tmp_path_factory):
    hub = start_hub()
    set_env(**hub.data_variables)
    with (
        OpenAIServer("sk-bakery-0123456789") as bakery,
        OpenAIServer("sk-garage-0123456789") as garage,
        Baresip(tmp_path_factory.mktemp("pbx"), hub.sip_port, "+15550100123", CALLER_AUDIO) as pbx,
        launch_chromium() as browser,
        open_signed_in_page(browser, hub.url, "admin", hub.password) as page,
    ):
        set_password(page)
        add_price(page)
        for tenant, vendor in ("bakery", bakery), ("garage", garage):
            add_tenant(page, tenant)
            assign_provider(page, tenant, vendor)
            add_trunk(page, tenant)
            publish_agent(page, tenant)

        # Without SIP domains, 700 is ambiguous between the tenants.
        wait_for_config_propagation()
        pbx.start_call("700")
        assert pbx.wait_for_call_end().startswith("485")
        wait_until(node_registry.list_rejected_calls)
        open_menu_item(page, "Refused calls")
        expect(page.get_by_role("row", name="485")).to_contain_text("Give each trunk a SIP domain")
        assert_page_accessible(page, "operator-refused")
        for tenant in TENANT_NAMES:
            set_trunk_domain(page, tenant)
        assert_page_accessible(page, "operator-trunks")

        call_agent(pbx, "garage")
        pbx.hang_up()
        call_agent(pbx, "bakery")

        bakery.key = NEW_KEY  # The double now rejects new connections with the old key.
        rotate_api_key(page, "bakery")
        wait_for_config_propagation()
        pbx.wait_for_tone(ANSWER_HERTZ, 1.5 * ANSWER_SECONDS)  # Longer than one reply already in flight.
        pbx.hang_up()
        call_agent(pbx, "bakery")
        pbx.hang_up()
        assert (list_prompt_tenants(bakery), list_prompt_tenants(garage)) == (
            ["bakery", "bakery"],
            ["garage"],
        )

        wait_until(lambda: (len(hub.list_calls("bakery")), len(hub.list_calls("garage"))) == (2, 1))
        rows = export_monthly_usage(page)

    assert {(row["tenant"], row["call_id"]) for row in rows} == {
        (tenant, call["id"]) for tenant in TENANT_NAMES for call in hub.list_calls(tenant)
    }
    assert {(row["tenant"], row["provider"]) for row in rows if row["provider"]} == {
        (tenant, f"OpenAI for {tenant}") for tenant in TENANT_NAMES
    }
    for row in rows:
        if row["feature"] == "call":
            assert float(row["price"]) == pytest.approx(float(row["seconds"]) / 60 * 1.2, abs=0.001)
            assert 0 < Decimal(row["cost"]) < Decimal(row["price"])
    assert bakery.validation_errors == garage.validation_errors == []
    assert NEW_KEY not in hub.log


def open_menu_item(page, entry):
    page.locator("#menu").get_by_role("link", name=entry, exact=True).click()


def follow_link(page, link):
    page.get_by_role("main").get_by_role("link", name=link, exact=True).click()


def switch_tenant(page, name):
    page.locator(".switcher summary").click()
    page.locator(".switcher").get_by_role("link", name=name, exact=True).click()


def fill_fields(page, fields):
    for label, text in fields.items():
        page.get_by_label(label, exact=True).fill(text)


def save_form(page):
    get_button(page, "Save").click()
    expect(page.locator(".notice-success")).to_be_visible()


def set_password(page):
    expect(page.get_by_role("heading", name="Choose your password")).to_be_visible()
    assert_page_accessible(page, "operator-first-password")
    page.get_by_label("New password", exact=True).focus()
    type_and_submit(page, "a long new password", "a long new password")
    expect(page.get_by_text("0 of 5 done")).to_be_visible()
    assert_page_accessible(page, "operator-first-start")
    for entry in "Tenants", "AI Providers", "Trunks":
        open_menu_item(page, entry)
        expect(page.get_by_role("heading", level=1)).to_have_text(entry)
        assert_page_accessible(page, f"operator-{entry.split()[-1].lower()}-empty")


def add_price(page):
    open_menu_item(page, "Prices")
    get_button(page, "Add price").click()
    page.get_by_label("Per", exact=True).select_option(label="Call minute")
    fill_fields(page, {"Selling price": "1,20", "Cost": "0.30"})
    save_form(page)


def add_tenant(page, tenant):
    open_menu_item(page, "Tenants")
    follow_link(page, "Add tenant")
    fill_fields(page, {"Name": TENANT_NAMES[tenant], "Short name": tenant})
    save_form(page)
    switch_tenant(page, "System")


def assign_provider(page, tenant, vendor):
    follow_link(page, "Assign an AI provider")
    follow_link(page, "Add AI Provider")
    page.get_by_label("Tenant", exact=True).select_option(tenant)
    page.get_by_label("AI provider").select_option(label="OpenAI")
    fill_fields(page, {"API key": vendor.key, "Provider URL": vendor.url, "Name": f"OpenAI for {tenant}"})
    save_form(page)


def add_trunk(page, tenant):
    open_menu_item(page, "Trunks")
    follow_link(page, "Add trunk")
    page.get_by_label("Tenant", exact=True).select_option(tenant)
    fill_fields(page, {"Name": f"PBX for {tenant}", "Addresses": "127.0.0.1"})
    save_form(page)


def publish_agent(page, tenant):
    switch_tenant(page, TENANT_NAMES[tenant])
    follow_link(page, "Publish a voice agent")
    follow_link(page, "Add Voice Agent")
    fill_fields(
        page, {"Agent name": "Reception", "Dial number": "700", "Prompt": f"You work for the {tenant}."}
    )
    get_tab(page, "Speech").click()
    page.get_by_label("Engine", exact=True).select_option(label="Speech to speech")
    expect(page.locator("#field-realtime-provider")).to_have_value(f"OpenAI for {tenant}")
    get_button(page, "Publish…").click()
    get_button(page, "Publish version 1").click()
    expect(page.get_by_text("Version 1 of the agent reception is published.")).to_be_visible()
    switch_tenant(page, "System")


def set_trunk_domain(page, tenant):
    open_menu_item(page, "Trunks")
    follow_link(page, f"PBX for {tenant}")
    fill_fields(page, {"SIP domain": f"{tenant}.example.com"})
    save_form(page)
    expect(page.get_by_role("row", name=f"PBX for {tenant}")).to_contain_text(f"{tenant}.example.com")


def wait_for_config_propagation():
    wait_until(
        lambda: (
            [node.revisions for node in node_registry.list_running_nodes()]
            == [config_snapshots.get_snapshot_revisions()]
        )
    )


def call_agent(pbx, tenant):
    """Dial the agent of `tenant` and wait until it replies."""
    wait_for_config_propagation()
    pbx.dial("700", f"{tenant}.example.com")
    pbx.wait_for_tone(ANSWER_HERTZ, ANSWER_SECONDS / 2)


def list_prompt_tenants(vendor):
    """Return the tenant named in the prompt of each of the vendor's sessions."""
    return re.findall(r"You work for the (\w+)", str([session.settings for session in vendor.sessions]))


def rotate_api_key(page, tenant):
    open_menu_item(page, "AI Providers")
    follow_link(page, f"OpenAI for {tenant}")
    get_button(page, "Test").click()
    expect(page.locator("output")).to_contain_text("refused the API key")
    assert_page_accessible(page, "operator-old-key")
    fill_fields(page, {"API key": NEW_KEY})
    get_button(page, "Test").click()
    expect(page.locator("output")).to_contain_text("offers 3 models")
    save_form(page)


def export_monthly_usage(page):
    open_menu_item(page, "Usage")
    expect(page.locator("#tenants tbody tr")).to_have_count(2)
    assert_page_accessible(page, "operator-usage")
    with page.expect_download() as download:
        follow_link(page, "Download CSV")
    return list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
