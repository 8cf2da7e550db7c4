"""The agent editor: drafts, validation, publishing and versions."""

import json
from datetime import UTC, datetime

import pytest

from hub.cdr.events import CALL_EVENT_ADAPTER
from hub.config.agent.agent import Agent
from hub.services.agents import drafts
from tests.support.agent_editor import (
    CHECKBOX_ON,
    NEW_AGENT_PATH,
    find_agent_row,
    get_agent_draft,
    get_published_agent,
    submit_fill_action,
)
from tests.support.factories import sample_data
from tests.support.lookups import find_resource_row, get_last_audit_entry
from webapp.forms.field_metadata import FieldShape, iter_field_metadata


def get_open_tab(page):
    return page.get_text(".form-tabs > [open] > summary")


def test_a_new_agent_needs_only_a_name(tenant_admin_client):
    assert not tenant_admin_client.get_page(NEW_AGENT_PATH).select("#problems")
    assert (
        "Version 1 of the agent front-desk is published"
        in tenant_admin_client.publish_agent(NEW_AGENT_PATH, name="Front Desk!").get_text()
    )
    agent = get_published_agent("front-desk")
    assert agent.cascade.llm.provider == "Local"
    assert agent.language == "en"
    assert agent.enabled is True
    assert "Acme Ltd" in agent.persona.identity


def test_entered_values_are_published(tenant_admin_client):
    form = tenant_admin_client.submit_form(NEW_AGENT_PATH, name="Desk", _action="add:transfers")
    assert not form.select("#problems")
    form = tenant_admin_client.submit_form(form, _action="add:transfers.0.say_while.lines")
    form_values = {
        "transfers.0.name": "sales",
        "transfers.0.number": "2 01",
        "transfers.0.say_while.lines.0.text": "Still ringing.",
        "transfers.0.say_while.lines.0.phrased": CHECKBOX_ON,
        "keypad.enabled": CHECKBOX_ON,
        "cascade.llm.temperature": "0,7",
    }
    tenant_admin_client.publish_agent(
        form,
        form_values,
        prompt=f"%CALLER_ID%\r\n{sample_data.ARABIC_TEXT}",
        leading_questions="Who?\r\n\r\nWhy?",
    )
    agent = get_published_agent("desk")
    assert agent.prompt == f"%CALLER_ID%\n{sample_data.ARABIC_TEXT}"
    assert agent.leading_questions == ["Who?", "Why?"]
    assert agent.keypad.enabled is True
    assert agent.transfers[0].number == "201"
    assert agent.cascade.llm.temperature == 0.7
    assert agent.transfers[0].say_while.lines[0].to_json_object() == {
        "text": "Still ringing.",
        "phrased": True,
    }


def test_every_setting_is_in_the_editor_in_some_state(tenant_admin_client):
    states = [
        {
            "engine": "realtime",
            "opening": "own_words",
            "turn_taking.end": "pause",
            "fallback.action": "transfer",
        },
        dict.fromkeys(("keypad.enabled", "incomplete_turns.enabled"), CHECKBOX_ON),
        {"order_status.store": "Shop", "tickets.provider": "Main"},
        dict.fromkeys(("ambience.call.sound", "ambience.tools.sound"), "office"),
    ]
    rendered_fields = {
        name
        for state in states
        for name in tenant_admin_client.submit_form(
            NEW_AGENT_PATH, state, _action="redraw:opening"
        ).get_form_values()
    }
    assert {
        name for name, setting in iter_field_metadata(Agent) if setting.shape is not FieldShape.GROUP
    } - rendered_fields == {
        "own_tools",
        # Rendered only when the tenant has tools.
        "tool_lines",
        # The vendor defines this field and the next.
        "realtime.settings",
        "cascade.stt.settings",
    }


def test_saving_an_untouched_form_changes_nothing(tenant_admin_client, tenant_scope, reception_path):
    previous_audit_entry = get_last_audit_entry(tenant_scope.session)
    assert tenant_admin_client.submit_form(reception_path).status == 200
    assert get_last_audit_entry(tenant_scope.session) == previous_audit_entry
    assert find_agent_row(tenant_scope, "reception").draft is None


def test_draft_does_not_affect_calls_but_disabling_does(tenant_admin_client, tenant_scope, reception_path):
    page = tenant_admin_client.submit_form(reception_path, prompt="Be brief.", enabled="off")
    assert get_published_agent().prompt == ""
    assert get_published_agent().enabled is False
    assert get_agent_draft(tenant_scope).prompt == "Be brief."
    assert "Turned off Unpublished changes" in page.get_text(".form-buttons")
    tenant_admin_client.post_action(f"{reception_path}/switch", enabled="on")
    assert get_published_agent().enabled is True
    assert get_agent_draft(tenant_scope).enabled is True


def test_a_persona_must_be_filled_in_before_publishing(tenant_admin_client, tenant_scope, reception_path):
    page = tenant_admin_client.submit_form(
        submit_fill_action(tenant_admin_client, reception_path, "persona", "store"), _then="publish"
    )
    assert "cannot be published" in page.get_text()
    assert page.get_field_error("persona.context") == "Fill in [WHAT YOU SELL], [RETURN TERMS]."
    assert page.select("#problems a")[0]["href"] == "#field-persona-context"
    tenant_admin_client.post_action(
        f"{reception_path}/publish",
        _seen=drafts.get_draft_fingerprint(find_agent_row(tenant_scope, "reception")),
    )
    assert get_published_agent().persona.context == ""


def test_greeting_without_ai_disclosure_is_rejected_with_a_suggestion(
    tenant_admin_client, tenant_scope, reception_path
):
    page = tenant_admin_client.submit_form(
        reception_path, greeting="I am your virtual assistant.", prompt="\nFirst </textarea><b>"
    )
    assert page.status == 422
    assert find_agent_row(tenant_scope, "reception").draft is None
    assert "must say that an AI is speaking" in page.get_field_error("greeting")
    assert page.get_form_values()["prompt"] == ["\nFirst </textarea><b>"]
    tenant_admin_client.submit_form(submit_fill_action(tenant_admin_client, page, "greeting"))
    assert (
        get_agent_draft(tenant_scope).greeting == "Hello, I am an AI assistant. I am your virtual assistant."
    )


def test_tenant_settings_apply_to_new_agents(tenant_admin_client, tenant_scope, reception_path):
    tenant_admin_client.submit_form("/t/acme/settings", language="pl", ai_disclosure="off")
    assert "AI" in tenant_admin_client.get_page(NEW_AGENT_PATH).get_form_values()["greeting"][0]
    assert tenant_admin_client.get_page(NEW_AGENT_PATH).get_form_values()["language"] == ["pl"]
    tenant_admin_client.publish_agent(reception_path, greeting="Acme.")
    assert (
        "In the agent reception: The greeting"
        in tenant_admin_client.submit_form("/t/acme/settings", ai_disclosure=CHECKBOX_ON).get_text()
    )


def test_default_greeting_and_voices_depend_on_the_language(tenant_admin_client):
    assert tenant_admin_client.get_page(NEW_AGENT_PATH).select("[aria-label='Hear john']")
    page = tenant_admin_client.submit_form(NEW_AGENT_PATH, language="de", _action="redraw:language")
    assert "KI" in page.get_form_values()["greeting"][0]
    assert not page.select("[aria-label='Hear john']")
    assert "knows only English" in page.get_text("#warnings")


@pytest.mark.parametrize(
    ("form_values", "field", "expected_error", "tab"),
    [
        ({"number": "+15550100"}, "number", "has this number too", "General"),
        ({"greeting": ""}, "greeting", "Add a greeting.", "General"),
        ({"opening_wait_seconds": "11"}, "opening_wait_seconds", "0 to 10 seconds", "General"),
        ({"realtime.provider": "Local"}, "realtime.provider", "needs the scope", "Speech"),
        ({"realtime.options": "{"}, "realtime.options", "JSON object", "Speech"),
        ({"fallback.action": "transfer"}, "fallback.number", "Enter the number", "Model"),
        (
            {"keypad.enabled": CHECKBOX_ON, "keypad.max_digits": "many"},
            "keypad.max_digits",
            "whole number",
            "Advanced",
        ),
    ],
)
def test_draft_is_saved_with_its_error_shown_at_the_field(
    tenant_admin_client, reception_path, form_values, field, expected_error, tab
):
    assert tenant_admin_client.submit_form(reception_path, form_values).status == 200
    page = tenant_admin_client.get_page(reception_path)
    assert expected_error in page.get_field_error(field)
    assert f"{tab} 1" in page.get_texts(".form-tabs > details > summary")
    assert tenant_admin_client.get_page("/t/acme/agents").status == 200


@pytest.mark.parametrize(
    ("form_values", "expected_error"),
    [({"slug": "reception"}, "Another agent"), ({"name": "مكتب"}, "required")],
)
def test_new_agent_requires_a_unique_slug(tenant_admin_client, form_values, expected_error):
    page = tenant_admin_client.submit_form(NEW_AGENT_PATH, {"name": "Desk"} | form_values, _tab="Actions")
    assert page.status == 422
    assert get_open_tab(page) == "General 1"
    assert expected_error in page.get_field_error("slug")


def test_form_shows_only_settings_that_the_engine_supports(tenant_admin_client, tenant_scope, reception_path):
    form = tenant_admin_client.submit_form(reception_path, engine="cascade", _action="redraw:engine")
    assert form.get_texts("[name='cascade.llm.provider'] option") == ["Local"]
    assert get_open_tab(form) == "Speech"
    form = tenant_admin_client.submit_form(form, {"wake.phrases": "hey hub", "interruptions.min_words": "3"})
    assert get_agent_draft(tenant_scope).wake.phrases == ["hey hub"]
    assert get_agent_draft(tenant_scope).realtime is None
    form = submit_fill_action(tenant_admin_client, form, "engine", "1")
    assert (
        not {"wake.phrases", "interruptions.min_words", "cascade.llm.model"} & form.get_form_values().keys()
    )
    assert not tenant_admin_client.submit_form(form).select("#problems")
    assert get_agent_draft(tenant_scope).wake.phrases == []
    assert get_agent_draft(tenant_scope).realtime.voice == "marin"


def test_mutually_exclusive_settings_are_cleared(tenant_admin_client, tenant_scope, reception_path):
    exclusive_settings = dict.fromkeys(
        ("ignore_caller.first_sentence", "ignore_caller.until_opening_ends"), CHECKBOX_ON
    )
    form = tenant_admin_client.submit_form(
        reception_path, exclusive_settings, _action="redraw:ignore_caller.until_opening_ends"
    )
    assert [form.get_form_values()[name] for name in exclusive_settings] == [["off"], CHECKBOX_ON]
    tenant_admin_client.submit_form(form, opening="caller")
    assert get_agent_draft(tenant_scope).greeting == ""
    assert get_agent_draft(tenant_scope).ignore_caller.until_opening_ends is False


def test_backup_is_reset_when_its_provider_changes(tenant_admin_client, reception_path):
    form = submit_fill_action(
        tenant_admin_client,
        tenant_admin_client.submit_form(reception_path, _action="add:realtime.backups"),
        "realtime.backups.0.voice",
        "ash",
    )
    assert form.get_form_values()["realtime.backups.0.voice"] == ["ash"]
    assert form.select("#problems") == []
    form = tenant_admin_client.submit_form(form, _action="redraw:realtime.backups.0.provider")
    assert "repeat a choice" in form.get_field_error("realtime.backups.0.provider")


def test_publishing_shows_the_diff_and_an_old_version_is_restored(
    tenant_admin_client, tenant_scope, reception_path
):
    review = tenant_admin_client.submit_form(
        reception_path, {"limits.max_minutes": "90"}, greeting="AI here.", _then="publish"
    )
    assert review.get_texts(".changes > div") == [
        f"Greeting {sample_data.GREETING} AI here.",
        "Call length › Maximum length 90",
    ]
    assert "Calls always end at 60 minutes." in review.get_text()
    tenant_admin_client.publish_agent(reception_path)
    assert tenant_admin_client.get_page(f"{reception_path}/versions").get_texts(".card-title") == [
        "Version 2",
        "Version 1",
    ]
    tenant_admin_client.post_action(f"{reception_path}/versions/1/restore")
    assert get_agent_draft(tenant_scope).greeting == sample_data.GREETING
    assert get_published_agent().greeting == "AI here."


def test_concurrent_draft_change_blocks_a_stale_save_or_publish(
    tenant_admin_client, system_admin_client, tenant_scope, reception_path
):
    stale_page = tenant_admin_client.get_page(reception_path)
    fingerprint = tenant_admin_client.submit_form(reception_path, prompt="One.", _then="publish").select(
        "[name=_seen]"
    )[0]["value"]
    system_admin_client.submit_form(reception_path, prompt="Two.")
    assert (
        "Someone changed the draft"
        in tenant_admin_client.post_action(f"{reception_path}/publish", _seen=fingerprint).get_text()
    )
    conflict_page = tenant_admin_client.submit_form(stale_page, prompt="Three.")
    assert conflict_page.status == 422
    assert get_published_agent().prompt == ""
    assert get_agent_draft(tenant_scope).prompt == "Two."
    tenant_admin_client.submit_form(conflict_page)
    assert get_agent_draft(tenant_scope).prompt == "Three."


def test_duplicate_is_a_disabled_draft(tenant_admin_client, tenant_scope, reception_path):
    copy_page = tenant_admin_client.post_action(f"{reception_path}/duplicate")
    assert copy_page.get_text("h1") == "Reception (copy)"
    assert copy_page.get_form_values()["enabled"] == ["off"]
    assert get_published_agent("reception-copy") is None
    tenant_admin_client.post_action(
        f"/t/acme/agents/{find_agent_row(tenant_scope, 'reception-copy').id}/delete"
    )
    assert find_agent_row(tenant_scope, "reception-copy") is None


def test_an_agent_in_use_or_with_calls_is_not_deleted(tenant_admin_client, tenant_scope, reception_path):
    assert (
        "is used by the DID +15550100"
        in tenant_admin_client.post_action(f"{reception_path}/delete").get_text()
    )
    sample_data.create_call("acme", started_at=datetime.now(UTC))
    assert "can be turned off but not deleted" in tenant_admin_client.get_page(reception_path).get_text()
    assert "Turn it off instead" in tenant_admin_client.post_action(f"{reception_path}/delete").get_text()


def test_test_conversation_is_saved_as_a_check(tenant_admin_client, tenant_scope, reception_path):
    events_json = b"[%s]" % b",".join(map(CALL_EVENT_ADAPTER.dump_json, sample_data.AGENT_CALL_EVENTS))
    form = submit_fill_action(tenant_admin_client, reception_path, "checks", _entries=events_json.decode())
    assert get_open_tab(form) == "Checks"
    tenant_admin_client.submit_form(form)
    [check] = get_agent_draft(tenant_scope).checks
    assert check.messages == [sample_data.ARABIC_TEXT]
    assert check.calls == ["search_knowledge"]
    assert check.transfers_to == "201"


@pytest.mark.parametrize(
    ("name", "value"), [("persona", "pirate"), ("engine", "9"), ("checks", ""), ("name.voice", "x")]
)
def test_unknown_fill_action_is_rejected(tenant_admin_client, reception_path, name, value):
    assert submit_fill_action(tenant_admin_client, reception_path, name, value, _entries="[1]").status == 400


def test_tester_reports_the_blocking_validation_error(tenant_admin_client, reception_path):
    response = tenant_admin_client.submit_form(
        reception_path,
        {"keypad.enabled": CHECKBOX_ON, "keypad.timeout_seconds": "99"},
        action_url=f"{reception_path}/test",
    )
    assert "Keypad › Timeout: This should be" in json.loads(response.html)["problem"]
    assert (
        "in digits"
        in tenant_admin_client.submit_form(
            reception_path, action_url=f"{reception_path}/test", _caller="me"
        ).html
    )


def test_names_are_escaped_on_every_page(tenant_admin_client, tenant_scope, reception_path):
    name = '<i id="x">"{{ 7*7 }}'
    tenant_admin_client.publish_agent(reception_path, name=name)
    did_id = find_resource_row(tenant_scope, "+15550100").id
    for path in (
        "/t/acme/",
        "/t/acme/agents",
        reception_path,
        f"{reception_path}/publish",
        f"{reception_path}/versions",
        f"/t/acme/dids/{did_id}",
    ):
        page = tenant_admin_client.get_page(path)
        assert name in page.get_text()
        assert not page.select("#x")
