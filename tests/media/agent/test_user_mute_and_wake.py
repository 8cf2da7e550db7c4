"""User mute, wake phrases and incomplete turn filtering."""

import pytest

from tests.support.agent_engines import cascade_only
from tests.support.fake_provider import ScriptedReply, make_search_call

SPEECH = "one two three four five six seven eight nine ten."
INCOMPLETE_TURNS = {"enabled": True, "short_wait_seconds": 3, "long_wait_seconds": 8}


def list_caller_texts(caller):
    return [text for speaker, text in caller.transcript if speaker == "caller"]


@pytest.mark.parametrize(
    ("option", "muted_phases"),
    [
        ("while_talking", {"first speech", "later speech"}),
        ("first_sentence", {"first speech"}),
        ("until_opening_ends", {"before", "tool", "first speech"}),
        ("during_tools", {"tool"}),
        (None, set()),
    ],
)
@pytest.mark.parametrize("phase", ["before", "tool", "first speech", "later speech"])
def test_the_caller_is_muted_in_the_configured_phases(
    dial_agent, primary_provider, knowledge_queries, option, muted_phases, phase
):
    primary_provider.queue_replies(
        ScriptedReply(calls=[make_search_call(2)], delay_seconds=2), SPEECH, SPEECH
    )
    caller = dial_agent(introduction="Hi.", ignore_caller={option: True} if option else {})
    if phase == "tool":
        caller.wait_until(lambda: knowledge_queries)
    elif phase != "before":
        caller.wait_for_word("two")
    if phase == "later speech":
        caller.wait(4)
        caller.say("Again.")
        caller.wait_for_word("two")
    caller.say("Excuse me.")
    caller.wait(8)
    assert ("Excuse me." not in list_caller_texts(caller)) == (phase in muted_phases)


def test_dtmf_is_queued_while_the_caller_is_muted(dial_agent):
    caller = dial_agent(greeting=SPEECH, ignore_caller={"while_talking": True}, keypad={"enabled": True})
    caller.wait_for_word("two")
    caller.send_digits("1#")
    caller.wait(5)
    assert (caller.received_text, list_caller_texts(caller)) == (SPEECH + " Noted.", ["DTMF: 1#"])


def say_and_detect_reply(caller, text):
    before = len(caller.words)
    caller.say(text)
    caller.wait(2)
    return len(caller.words) > before


@cascade_only
@pytest.mark.parametrize("once", [False, True])
def test_the_agent_sleeps_until_a_wake_phrase(dial_agent, primary_provider, once):
    caller = dial_agent(wake={"phrases": ["hey desk", "computer"], "timeout_seconds": 6, "once": once})
    assert not say_and_detect_reply(caller, "They desk computers.")
    assert say_and_detect_reply(caller, "Hey, Desk! Are you open?")
    caller.wait(4)
    assert say_and_detect_reply(caller, "And tomorrow?")
    caller.wait(6)
    assert say_and_detect_reply(caller, "And Sunday?") == once
    assert say_and_detect_reply(caller, "Computer.")
    assert ("user", "They desk computers.") not in primary_provider.requests[-1].dialogue


@cascade_only
@pytest.mark.parametrize(("marker", "wait_seconds", "expected_prompt"), [("○", 3, "SHORT"), ("◐", 8, "LONG")])
def test_an_incomplete_turn_gets_a_wait_and_then_a_prompt(
    dial_agent, primary_provider, marker, wait_seconds, expected_prompt
):
    primary_provider.queue_replies(f"{marker} Never spoken.", "✓ Go on.")
    prompts = {"short_wait_prompt": "SHORT", "long_wait_prompt": "LONG", "instructions": "Mark ✓, ○ or ◐."}
    caller = dial_agent(incomplete_turns=INCOMPLETE_TURNS | prompts)
    caller.say("Let me see.")
    stopped_at = caller.now
    caller.wait(12)
    assert (caller.received_text, primary_provider.synthesized_texts) == ("Go on.", ["Go on."])
    assert caller.get_word_time("Go") - stopped_at == pytest.approx(wait_seconds + 0.9, abs=0.15)
    assert caller.get_rms_level(stopped_at, stopped_at + wait_seconds) == 0
    assert "Mark ✓, ○ or ◐." in primary_provider.requests[0].instructions
    assert expected_prompt in primary_provider.requests[1].messages[-1].text


@cascade_only
def test_a_caller_who_completes_the_turn_gets_a_reply_and_no_prompt(dial_agent, primary_provider):
    primary_provider.queue_replies("○", "✓Changed.", "✓ Fine.")
    caller = dial_agent(incomplete_turns=INCOMPLETE_TURNS)
    for text in ("I want.", "A new date.", "Thanks."):
        caller.say(text)
        caller.wait(2.5)
    caller.wait(10)
    assert caller.received_text == "Changed. Fine."
    assert ("assistant", "✓ Changed.") in primary_provider.requests[-1].dialogue
