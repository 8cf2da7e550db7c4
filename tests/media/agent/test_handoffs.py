"""Handoffs to other agents, and the tools that a prompt enables by name."""

import pytest

from hub.cdr.events import AgentJoinedEvent
from media.agent.tools.call_control import extract_phone_numbers
from tests.support.fake_provider import ScriptedReply, make_tool_call

BILLING = {"slug": "billing", "name": "Billing", "prompt": "BILLING", "greeting": "Billing here."}
TO_BILLING = {
    "name": "to_billing",
    "agent": "billing",
    "collect": [{"name": "invoice", "description": "NUMBER"}],
}


@pytest.mark.parametrize("include_transcript", [True, False])
def test_a_handoff_passes_the_collected_fields(dial_agent, primary_provider, include_transcript):
    primary_provider.queue_replies(
        ScriptedReply(calls=[make_tool_call("to_billing", '{"invoice": "A-17", "made_up": "x"}')]),
        "It is paid.",
    )
    transfer = TO_BILLING | {"say_before": "One moment.", "include_transcript": include_transcript}
    caller = dial_agent(agent_transfers=[transfer], others=[BILLING])
    caller.say("My bill looks odd.")
    caller.wait(4)
    caller.say("Is it paid?")
    caller.wait(3)
    first, second = primary_provider.requests
    assert first.tools[1].parameters["properties"] == {"invoice": {"type": "string", "description": "NUMBER"}}
    assert caller.received_text == "One moment. Billing here. It is paid."
    assert second.instructions.startswith("BILLING")
    assert '{"invoice":"A-17"}' in second.instructions
    assert ("caller: My bill looks odd." in second.instructions) == include_transcript
    assert second.dialogue == [("assistant", "Billing here."), ("user", "Is it paid?")]
    assert [event.slug for event in caller.get_events(AgentJoinedEvent)] == ["desk", "billing"]


def test_an_agent_that_normally_waits_for_the_caller_speaks_first_after_a_handoff(
    dial_agent, primary_provider
):
    primary_provider.queue_replies(ScriptedReply(calls=[make_tool_call("to_billing")]), "About your bill.")
    caller = dial_agent(introduction="Hi.", agent_transfers=[TO_BILLING], others=[{"slug": "billing"}])
    caller.wait(4)
    assert caller.received_text == "About your bill."


def test_the_first_agents_limits_end_at_the_handoff(dial_agent, primary_provider):
    primary_provider.queue_replies(ScriptedReply(calls=[make_tool_call("to_billing")]))
    limits = {"max_minutes": 0.1, "silence_timeout_seconds": 3}
    caller = dial_agent(introduction="Hi.", limits=limits, agent_transfers=[TO_BILLING], others=[BILLING])
    caller.wait(15)
    assert caller.ended_at is None


def test_handoff_loops_are_bounded(dial_agent, primary_provider):
    primary_provider.model = lambda request: (
        ScriptedReply(calls=[make_tool_call("away")])
        if "away" in request.tool_names
        else ScriptedReply("Me.")
    )
    billing_agent = {
        "slug": "billing",
        "introduction": "Hi.",
        "agent_transfers": [{"name": "away", "agent": "desk"}],
    }
    caller = dial_agent(
        introduction="Hi.", agent_transfers=[{"name": "away", "agent": "billing"}], others=[billing_agent]
    )
    caller.wait(10)
    assert (caller.received_text, len(caller.get_events(AgentJoinedEvent))) == ("Me.", 6)


def test_a_disabled_agent_is_not_offered(dial_agent, primary_provider):
    dial_agent(introduction="Hi.", agent_transfers=[TO_BILLING], others=[BILLING | {"enabled": False}]).wait(
        1
    )
    assert "to_billing" not in primary_provider.requests[0].tool_names


def test_a_prompt_gets_only_the_tools_that_it_names(dial_agent, primary_provider):
    settings = {"introduction": "Hi.", "end_call": {"enabled": False}, "knowledge": {"enabled": False}}
    for name in ("end_call_tool", "universal_transfer_tool", "agent_transfer_tool"):
        dial_agent(prompt=f"Use {name}() wisely.", **settings).wait(1)
        assert primary_provider.requests[-1].tool_names == [name]


def test_end_call_tool_hangs_up(dial_agent, primary_provider):
    primary_provider.queue_replies(ScriptedReply(calls=[make_tool_call("end_call_tool")]))
    caller = dial_agent(introduction="Bye.", prompt="Then use end_call_tool().")
    caller.wait(2)
    assert caller.ended_event.disconnected_by == "agent"


@pytest.mark.parametrize(
    ("number_json", "expected_number"),
    [('"1074"', "1074"), ("1074", "1074"), ('"107"', None), ('"+15550100199"', None), ('"1074@evil"', None)],
)
def test_the_model_reaches_only_numbers_in_the_prompt(
    dial_agent, primary_provider, number_json, expected_number
):
    primary_provider.queue_replies(
        ScriptedReply(calls=[make_tool_call("universal_transfer_tool", f'{{"number": {number_json}}}')])
    )
    caller = dial_agent(
        introduction="Hi.", prompt='Use universal_transfer_tool with "1074". %CALLER_ID% is calling.'
    )
    caller.wait(3)
    assert caller.received_text == ("" if expected_number else "Noted.")
    assert caller.ended_event.transferred_to == expected_number


def test_a_transfer_that_has_no_number_does_not_allow_an_empty_one(dial_agent, primary_provider):
    primary_provider.queue_replies(
        ScriptedReply(calls=[make_tool_call("universal_transfer_tool", '{"number": ""}')])
    )
    caller = dial_agent(
        {"extensions": [{"number": "201"}]},
        introduction="Hi.",
        prompt="Use universal_transfer_tool.",
        transfers=[{"name": "desk", "extension": "201"}],
    )
    caller.wait(3)
    assert (caller.received_text, caller.transfers) == ("Noted.", [])


@pytest.mark.parametrize(("slug", "expected_text"), [("billing", "Billing here."), ("vault", "Noted.")])
def test_the_model_reaches_only_agents_in_the_prompt(dial_agent, primary_provider, slug, expected_text):
    primary_provider.queue_replies(
        ScriptedReply(
            calls=[make_tool_call("agent_transfer_tool", f'{{"slug": "{slug}", "context": "[age: 40]"}}')]
        )
    )
    others = [BILLING, {"slug": "vault", "greeting": "Vault here."}]
    caller = dial_agent(introduction="Hi.", prompt='Use agent_transfer_tool with "billing".', others=others)
    caller.wait(3)
    assert caller.received_text == expected_text
    caller.say("Hello.")
    caller.wait(2)
    assert ("[age: 40]" in primary_provider.requests[-1].instructions) == (slug == "billing")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('Sales is "1067", support is 1074.', {"1067", "1074"}),
        ("Call +1 555 010 0911 or (020) 7946-0112.", {"+15550100911", "02079460112"}),
        ("Call +44 (0)20 7946 0958 or +48\xa022\u2011123\xa045\xa067.", {"+442079460958", "+48221234567"}),
        ("Desks 201\u2013205.", {"201", "205"}),
        ('Dial "0" for the operator, *97 for voicemail.', {"0", "*97"}),
        (
            "1. Use 2-3 sentences. Open 09:00 to 17:30. It costs $112 or 1,999.50, 15% off, on the A320.",
            set(),
        ),
    ],
)
def test_phone_numbers_are_extracted_from_a_prompt(text, expected):
    assert extract_phone_numbers(text) == expected
