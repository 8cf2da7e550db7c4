"""The routing pages in Chromium."""

from playwright.sync_api import expect

from hub.audio.wav import build_pcm_wav
from hub.cluster import leases
from tests.doubles.openai_script import generate_tone
from tests.support.browser import get_button
from tests.support.factories import routing_resources
from tests.support.lookups import find_resource_row, write_lease


def get_step_card(page, name):
    return page.locator(".flow-card").filter(has=page.locator(".flow-name", has_text=name))


def select_step_type(page, label):
    expect(page.get_by_label("Step name")).to_have_value("New step")
    page.get_by_label("Type", exact=True).select_option(label=label)
    expect(page.get_by_label("Step name")).to_have_value(label)


def test_a_flow_is_built(page, tenant_scope):
    routing_resources.create_routing_resources(tenant_scope)
    page.goto("/t/acme/call-flows/new")
    page.get_by_label("Name", exact=True).fill("Daytime")
    select_step_type(page, "Business hours")
    page.get_by_label("Closes").fill("17:30")
    get_button(page, "New step here").first.click()
    select_step_type(page, "IVR menu")
    page.get_by_label("No choice", exact=True).select_option(label="IVR menu")
    page.get_by_label("Step name").fill("Options")
    expect(get_step_card(page, "Options")).to_contain_text("↩ Options")
    get_button(page, "New step here").click()
    select_step_type(page, "Queue")
    get_button(page, "Add step").click()
    select_step_type(page, "Hang up")
    expect(get_step_card(page, "Hang up")).to_contain_text("Not reached")
    get_step_card(page, "Business hours").press("Enter")
    expect(page.get_by_label("Closes")).to_have_value("17:30")
    page.get_by_label("Closed", exact=True).select_option(label="Hang up")
    get_button(page, "Save").click()
    expect(get_step_card(page, "Queue")).to_contain_text("Needs fixing")
    page.get_by_label("Queue", exact=True).select_option("Sales")
    get_button(page, "Save").click()
    expect(page.get_by_text("The call flow Daytime is saved.")).to_be_visible()
    steps = find_resource_row(tenant_scope, "Daytime").resource.steps
    assert {step.name: [step_exit.step for step_exit in step.exits] for step in steps} == {
        "Business hours": ["Options", "Hang up"],
        "Options": ["Queue", "Options"],
        "Queue": [""],
        "Hang up": [],
    }
    assert steps[0].periods[0].closes == "17:30"


def test_keyboard_reordering_registration_polling_and_upload_playback(page, tenant_scope):
    routing_resources.create_routing_resources(tenant_scope)
    page.goto(f"/t/acme/queues/{find_resource_row(tenant_scope, 'Sales').id}")
    page.get_by_label("Members").select_option("203")
    get_button(page, "Add member").click()
    get_button(page, "Move up 203").press("Enter")
    expect(page.locator(".ordered bdi").nth(1)).to_have_text("203")
    page.keyboard.press("Enter")
    expect(page.locator(".ordered bdi").first).to_have_text("203")

    page.goto("/t/acme/extensions/new")
    page.get_by_label("Number", exact=True).fill("345")
    expect(page.locator("#sip-user")).to_have_text("acme-345")

    page.goto("/t/acme/registrations")
    write_lease(
        leases.build_registrant_key("acme", "Head office"), leases.RegistrationStatus(state="registered")
    )
    expect(page.locator("[id^=state]")).to_have_text("Registered")

    page.goto("/t/acme/sounds/new")
    page.get_by_label("File", exact=True).set_input_files(
        {"name": "Beep.wav", "mimeType": "audio/wav", "buffer": build_pcm_wav(generate_tone(300, 2))}
    )
    get_button(page, "Save").click()
    player = page.get_by_label("Beep", exact=True)
    assert player.evaluate("audio => audio.play().then(() => audio.duration)") == 2


def test_password_input_survives_page_polling(page, tenant_scope):
    routing_resources.create_routing_resources(tenant_scope)
    page.clock.install()
    page.goto(f"/t/acme/registrations/{find_resource_row(tenant_scope, 'Head office').id}")
    page.get_by_label("Password", exact=True).fill("half typed")
    state = page.locator("[id^=state-]")
    state.evaluate("state => state.textContent = 'Stale'")
    page.clock.run_for(3000)
    expect(state).to_contain_text("Waiting")
    expect(page.get_by_label("Password", exact=True)).to_have_value("half typed")
