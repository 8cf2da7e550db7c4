"""The hangup and transfer tools."""

import pytest

from tests.support.fake_provider import ScriptedReply, make_tool_call

SALES = {"name": "sales", "number": "201"}
FAREWELL = "Thank you for calling us today and have a very lovely evening. Goodbye."


def test_the_models_goodbye_plays_to_its_end(dial_agent, primary_provider):
    primary_provider.queue_replies(ScriptedReply(FAREWELL, [make_tool_call("end_call")]))
    caller = dial_agent()
    caller.say("That is all.")
    caller.wait(8)
    assert caller.received_text == FAREWELL
    assert 0 < caller.ended_at - caller.last_audio_at < 1
    assert caller.ended_event.disconnected_by == "agent"


def test_the_configured_farewell_plays_to_its_end(dial_agent, primary_provider):
    primary_provider.queue_replies(ScriptedReply(calls=[make_tool_call("end_call")]))
    caller = dial_agent(end_call={"say_before": FAREWELL})
    caller.say("That is all.")
    caller.wait(8)
    assert caller.received_text == FAREWELL
    assert 0 < caller.ended_at - caller.last_audio_at < 1


def test_the_call_ends_if_the_farewells_tts_hangs(dial_agent, primary_provider):
    primary_provider.queue_replies(ScriptedReply(calls=[make_tool_call("end_call")]))
    primary_provider.faults["synthesize"] = "hang"
    caller = dial_agent(end_call={"say_before": FAREWELL})
    caller.say("That is all.")
    caller.wait(12)
    assert caller.ended_at


def test_a_silent_hangup_runs_immediately_and_only_once(dial_agent, primary_provider):
    primary_provider.model = lambda request: ScriptedReply(
        calls=[make_tool_call("end_call"), make_tool_call("end_call")]
    )
    caller = dial_agent(keypad={"enabled": True})
    caller.send_digits("#")
    caller.wait(3)
    assert caller.ended_at < 1
    assert len(primary_provider.requests) == 1


def test_a_disabled_end_call_tool_does_not_hang_up(dial_agent, primary_provider):
    primary_provider.queue_replies(ScriptedReply(calls=[make_tool_call("end_call")]), "Still here.")
    caller = dial_agent(end_call={"enabled": False})
    caller.say("Goodbye.")
    caller.wait(5)
    assert "end_call" not in [tool.name for tool in primary_provider.requests[0].tools]
    assert (caller.ended_at, caller.received_text) == (None, "Still here.")


@pytest.mark.parametrize("llm_latency_seconds", [0.1, 0.3, 0.5, 0.8])
def test_a_hangup_requested_for_an_incomplete_turn_is_dropped(
    dial_agent, primary_provider, llm_latency_seconds
):
    primary_provider.queue_replies(
        ScriptedReply("Goodbye then.", [make_tool_call("end_call")], delay_seconds=llm_latency_seconds),
        "It ships today.",
    )
    caller = dial_agent()
    caller.say("Thanks for that.")
    caller.wait(0.9)
    caller.say("And my other order?")
    caller.wait(5)
    assert caller.ended_at is None
    assert caller.received_text.endswith("It ships today.")


def test_a_silent_hangup_that_arrives_after_the_next_turn_starts_is_dropped(dial_agent, primary_provider):
    primary_provider.queue_replies(
        ScriptedReply(calls=[make_tool_call("end_call")], delay_seconds=0.9), "It ships today."
    )
    caller = dial_agent()
    caller.say("Thanks for that.")
    caller.wait(0.9)
    caller.say("And my other order?")
    caller.wait(5)
    assert (caller.ended_at, caller.received_text) == (None, "It ships today.")


@pytest.mark.parametrize("word_count", [3, 30])
def test_a_transfer_follows_its_announcement(dial_agent, primary_provider, word_count):
    primary_provider.queue_replies(ScriptedReply(calls=[make_tool_call("sales")]))
    caller = dial_agent(transfers=[SALES | {"say_before": "hold " * word_count}])
    caller.say("Sales please.")
    caller.wait(12)
    [(transferred_at, number)] = caller.transfers
    assert (number, len(caller.words)) == ("201", word_count)
    assert 0 < transferred_at - caller.last_audio_at < 0.5
    assert (caller.ended_event.disconnected_by, caller.ended_event.transferred_to) == ("transfer", "201")


def test_barge_in_during_the_announcement_does_not_cancel_a_transfer(dial_agent, primary_provider):
    primary_provider.queue_replies(
        ScriptedReply(
            "Putting you through to sales now.", [make_tool_call("sales"), make_tool_call("end_call")]
        )
    )
    caller = dial_agent(transfers=[SALES])
    caller.say("Sales please.")
    caller.wait_for_word("you")
    caller.say("Okay thanks.")
    caller.wait(3)
    assert caller.received_text == "Putting you through to sales now."
    assert caller.ended_event.transferred_to == "201"


def test_a_caller_who_leaves_during_the_announcement_is_not_transferred(dial_agent, primary_provider):
    primary_provider.queue_replies(ScriptedReply("Putting you through now.", [make_tool_call("sales")]))
    caller = dial_agent(transfers=[SALES])
    caller.say("Sales please.")
    caller.wait_for_word("you")
    caller.disconnect()
    caller.wait(5)
    assert (caller.transfers, caller.ended_event.transferred_to) == ([], None)


def test_the_agent_continues_after_a_failed_transfer(dial_agent, primary_provider):
    primary_provider.queue_replies(ScriptedReply(calls=[make_tool_call("sales")]), "They are busy.", "Sure.")
    caller = dial_agent(transfers=[SALES])
    caller.transfer_error = "201 answered 486 Busy Here."
    caller.say("Sales please.")
    caller.wait(4)
    caller.say("Take a message.")
    caller.wait(3)
    assert (caller.received_text, caller.ended_at) == ("They are busy. Sure.", None)
    assert "486 Busy Here" in primary_provider.requests[1].messages[-1].text
    assert caller.notes == ["The transfer failed: 201 answered 486 Busy Here."]
    assert caller.ended_event.transferred_to is None
