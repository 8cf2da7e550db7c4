"""Vendor-hosted agents. The tests emit the provider's events, and never signal the end of a reply."""

import pytest

from hub.core.errors import ProviderError
from hub.providers import events
from hub.text.languages import LANGUAGES
from tests.support.fake_provider import (
    FakeHostedSession,
    ScriptedProvider,
    make_search_call,
    make_tool_call,
)
from tests.support.provider_patches import patch_capabilities

DISCLOSING = {"ai_disclosure": True}
SALES = [{"name": "to_sales", "number": "201"}]


@pytest.fixture
def engine(monkeypatch):
    patch_capabilities(monkeypatch, ScriptedProvider.realtime_class, hosts_agents=True)
    monkeypatch.setattr("tests.support.fake_provider.ScriptedRealtimeSession", FakeHostedSession)
    return "realtime"


def test_the_disclosure_plays_first_and_cannot_be_interrupted(dial_agent, primary_provider):
    caller = dial_agent(DISCLOSING)
    [agent] = primary_provider.sessions
    agent.emit_reply("Welcome.", events.SpeechStarted("early"))
    caller.say("hello there")
    assert set(agent.audio) == {0xFF}
    caller.wait(6)
    assert caller.transcript == [("agent", LANGUAGES["en"].disclosure), ("agent", "Welcome.")]


@pytest.mark.parametrize(
    ("tenant", "settings", "expected_texts"),
    [({}, {}, []), (DISCLOSING, {"greeting": "AI assistant here."}, ["AI assistant here."])],
)
def test_the_disclosure_is_left_out_if_it_is_off_or_in_the_greeting(
    dial_agent, primary_provider, tenant, settings, expected_texts
):
    dial_agent(tenant, **settings).wait(3)
    assert primary_provider.synthesized_texts == expected_texts


def test_the_agent_is_never_played_if_the_disclosure_cannot_be_synthesized(dial_agent, primary_provider):
    primary_provider.faults["synthesize"] = ProviderError("No voice.")
    caller = dial_agent(DISCLOSING)
    for agent in primary_provider.sessions:
        agent.emit_reply("Welcome.")
    caller.wait(3)
    assert (caller.received_text, caller.ended_event.outcome) == ("", "failed")


def test_barge_in_truncates_the_reply(dial_agent, primary_provider):
    caller = dial_agent()
    primary_provider.sessions[0].emit_reply("one two three four five six")
    caller.wait_for_word("two")
    primary_provider.sessions[0].emit_events(events.SpeechStarted("1"), events.ReplyDone(cancelled=True))
    caller.wait(3)
    assert caller.received_text == "one two"


def test_the_goodbye_plays_before_the_agent_hangs_up(dial_agent, primary_provider):
    caller = dial_agent()
    primary_provider.sessions[0].emit_reply("thanks and goodbye", events.HostedAgentHangup())
    caller.wait_until(lambda: caller.ended_at, 5)
    assert (caller.received_text, caller.ended_event.disconnected_by) == ("thanks and goodbye", "agent")


def test_speech_after_a_transfer_request_plays_and_the_transfer_overrides_the_hangup(
    dial_agent, primary_provider
):
    caller = dial_agent(transfers=SALES)
    [agent] = primary_provider.sessions
    agent.emit_events(
        events.ReplyDone((make_tool_call("end_call"),)), events.ReplyDone((make_tool_call("to_sales"),))
    )
    caller.wait(0.3)
    agent.emit_reply("putting you through", events.HostedAgentHangup())
    caller.wait_until(lambda: caller.ended_at, 5)
    assert (caller.received_text, [number for _, number in caller.transfers]) == (
        "putting you through",
        ["201"],
    )


def test_a_failed_transfer_is_reported_to_the_agent(dial_agent, primary_provider):
    caller = dial_agent(transfers=SALES)
    caller.transfer_error = "Busy."
    primary_provider.sessions[0].emit_reply(
        "one moment", events.ReplyDone((call := make_tool_call("to_sales"),))
    )
    caller.wait(3)
    [result] = primary_provider.sessions[0].messages
    assert (result.tool_call_id, "Busy." in result.text, caller.ended_at) == (call.id, True, None)


def test_the_silence_timeout_does_not_fire_while_the_caller_speaks(dial_agent):
    caller = dial_agent(limits={"silence_timeout_seconds": 2})
    caller.say("and so on " * 7)
    assert caller.ended_at is None
    caller.wait_until(lambda: caller.ended_at, 4)


def test_the_last_line_plays_at_the_maximum_duration(dial_agent):
    caller = dial_agent(limits={"max_minutes": 0.1, "last_line": "time is up"})
    caller.wait_until(lambda: caller.ended_at, 10)
    assert caller.received_text == "time is up"


def test_the_fallback_runs_if_the_agent_does_not_reply(dial_agent, primary_provider):
    caller = dial_agent(fallback={"action": "transfer", "number": "0", "timeout_seconds": 3})
    primary_provider.sessions[0].emit_events(events.InputTranscript("1", "Anyone there?"))
    caller.wait_until(lambda: caller.transfers, 5)


def test_a_new_session_receives_a_recap(dial_agent, primary_provider):
    caller = dial_agent()
    primary_provider.sessions[0].emit_events(
        events.InputTranscript("1", "I am Sam."), ProviderError("Dropped.", retryable=True)
    )
    caller.wait(1)
    assert "caller: I am Sam." in primary_provider.sessions[1].options.instructions


def test_dtmf_digits_are_sent_as_text(dial_agent, primary_provider):
    caller = dial_agent(keypad={"enabled": True})
    caller.send_digits("12#")
    caller.wait(1)
    assert caller.received_text == "Noted."
    assert primary_provider.sessions[0].messages[0].text.endswith("12#")


def test_the_reply_to_a_lookup_plays_after_the_tools_phrase(dial_agent, primary_provider, knowledge_queries):
    caller = dial_agent(knowledge={"say_before": "one moment"})
    [agent] = primary_provider.sessions
    agent.emit_events(events.ReplyDone((make_search_call(0.1),)))
    caller.wait_until(lambda: agent.messages, 1)
    agent.emit_reply("at nine")
    caller.wait(3)
    assert (agent.messages[0].text, caller.received_text) == ("found 0.1", "one moment at nine")
