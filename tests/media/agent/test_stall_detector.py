"""A realtime provider that stalls with its socket open while no reply is pending."""

import pytest

from hub.providers import events
from tests.support.agent_engines import MODEL_WITH_BACKUP, realtime_only
from tests.support.fake_provider import FakeHostedSession, ScriptedProvider, ScriptedRealtimeSession
from tests.support.provider_patches import patch_capabilities

pytestmark = realtime_only

TRANSFER_FALLBACK = {"action": "transfer", "number": "200"}


def do_nothing(*_, **__):
    pass


@pytest.mark.parametrize("turn_open", [False, True])
@pytest.mark.parametrize("repeat_count", [0, 6])
def test_the_caller_reaches_the_fallback(dial_agent, primary_provider, monkeypatch, turn_open, repeat_count):
    monkeypatch.setattr(ScriptedRealtimeSession, "send_audio", do_nothing)
    monkeypatch.setattr(ScriptedRealtimeSession, "request_reply", do_nothing)
    caller = dial_agent(fallback=TRANSFER_FALLBACK)
    if turn_open:
        primary_provider.sessions[0].inject_event(events.SpeechStarted("utterance"))
    caller.say("Where is my order?")
    for _ in range(repeat_count):
        caller.wait(4)
        caller.say("Hello there?")
    caller.wait_until(lambda: caller.transfers)
    assert caller.transfers[0][0] < 26


def test_a_backup_provider_asks_the_caller_to_repeat(dial_agent, primary_provider, backup_provider):
    caller = dial_agent(realtime=MODEL_WITH_BACKUP)
    primary_provider.sessions[0].send_audio = primary_provider.sessions[0].request_reply = do_nothing
    caller.say("Where is my order?")
    caller.wait(7)
    assert caller.received_text == "Noted."
    assert "say that again" in backup_provider.requests[0].messages[-1].text


def test_a_provider_that_missed_one_utterance_is_not_replaced(dial_agent, primary_provider):
    caller = dial_agent()
    primary_provider.sessions[0].send_audio = do_nothing
    caller.say("Where is my order?")
    caller.wait(20)
    assert (caller.received_text, caller.notes, len(primary_provider.sessions)) == ("Noted.", [], 1)


def test_a_long_turn_and_a_long_silence_are_not_a_stall(dial_agent, primary_provider):
    caller = dial_agent()
    caller.say(" ".join(["one two three four five"] * 15))
    caller.wait(30)
    assert len(primary_provider.requests) == 1


def test_a_hosted_agent_may_ignore_one_utterance_but_not_two(dial_agent, primary_provider, monkeypatch):
    patch_capabilities(monkeypatch, ScriptedProvider.realtime_class, hosts_agents=True)
    monkeypatch.setattr("tests.support.fake_provider.ScriptedRealtimeSession", FakeHostedSession)
    caller = dial_agent(fallback=TRANSFER_FALLBACK)
    for expected_transfer_count in (0, 1):
        caller.say("Where is my order?")
        caller.wait(12)
        assert len(caller.transfers) == expected_transfer_count
