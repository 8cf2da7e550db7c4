"""Basic conversation flow, barge-in, hold and DTMF, on both engines."""

from datetime import UTC, datetime

import pytest

from hub.cdr.events import AgentJoinedEvent, UtteranceEvent
from tests.support.agent_engines import cascade_only
from tests.support.fake_provider import ScriptedReply

THREE_SENTENCES = "One a b c d e f. Two a b c d e f. Three a b c d e f."


def test_a_question_gets_an_answer(dial_agent, primary_provider, engine):
    primary_provider.queue_replies("At nine. Anything else?")
    caller = dial_agent(greeting="AI speaking.")
    caller.wait(2)
    caller.say("When do you open?")
    question_ended_at = caller.now
    caller.wait(4)
    assert caller.received_text == "AI speaking. At nine. Anything else?"
    assert primary_provider.requests[0].dialogue == [
        ("assistant", "AI speaking."),
        ("user", "When do you open?"),
    ]
    greeting, question, answer = caller.get_events(UtteranceEvent)
    assert (greeting.text, question.text, answer.text) == (
        "AI speaking.",
        "When do you open?",
        "At nine. Anything else?",
    )
    assert (question.at, question.until) == pytest.approx((2, question_ended_at), abs=0.25)
    assert answer.delay == pytest.approx(caller.get_word_time("At") - question_ended_at, abs=0.1)
    assert [event.engine for event in caller.get_events(AgentJoinedEvent)] == [engine]
    ended_event = caller.ended_event
    assert (ended_event.outcome, ended_event.outcome_detail, ended_event.disconnected_by) == (
        "answered",
        "voice_agent",
        "caller",
    )


def test_an_introduction_is_the_callers_first_message_and_stays_out_of_the_log(dial_agent, primary_provider):
    primary_provider.queue_replies("AI here.")
    caller = dial_agent(introduction="Hello.")
    caller.wait(2)
    assert primary_provider.requests[0].dialogue == [("user", "Hello.")]
    assert caller.transcript == [("agent", "AI here.")]


def test_the_prompt_gets_its_variables(dial_agent, primary_provider):
    before = datetime.now(UTC).replace(microsecond=0)
    dial_agent(
        introduction="Hi", prompt="%CALLER_ID%|%CURRENT_DATE_TIME%|%CURRENT_DATE% %CURRENT_TIME%|"
    ).wait(1)
    number, date_time, from_parts, _ = primary_provider.requests[0].messages[0].text.split("|")
    assert (number, from_parts) == ("+15550100199", date_time)
    assert before <= datetime.fromisoformat(date_time + "Z") <= datetime.now(UTC)


def test_an_interrupted_reply_keeps_only_the_words_that_were_played(dial_agent, primary_provider):
    primary_provider.queue_replies(THREE_SENTENCES, "Sure.")
    caller = dial_agent(introduction="Hello.")
    caller.wait_for_word("Two")
    caller.wait(0.4)
    barge_in_at = caller.now
    caller.say("Wait, stop that.")
    assert caller.last_audio_at - barge_in_at < 0.2
    caller.wait(8)
    assert caller.received_text == "One a b c d e f. Two a Sure."
    assert primary_provider.requests[-1].dialogue[1][1] in ("One a b c d e f. Two", "One a b c d e f. Two a")
    interrupted, _, last = caller.get_events(UtteranceEvent)
    assert (interrupted.text, interrupted.interrupted, last.interrupted) == (
        primary_provider.requests[-1].dialogue[1][1],
        True,
        False,
    )


def test_a_reply_that_arrives_after_the_next_turn_starts_is_not_played(dial_agent, primary_provider, engine):
    primary_provider.queue_replies(ScriptedReply("Stale.", delay_seconds=1.5), "Fresh.")
    caller = dial_agent()
    caller.say("I need a hand.")
    caller.wait(1)
    caller.say("With my order.")
    caller.wait(5)
    assert caller.received_text == "Fresh."
    turns = {"realtime": ["I need a hand.", "With my order."], "cascade": ["I need a hand. With my order."]}
    assert primary_provider.requests[-1].dialogue == [("user", text) for text in turns[engine]]


@cascade_only
def test_the_first_sentence_plays_while_the_llm_is_still_generating(dial_agent, primary_provider):
    primary_provider.queue_replies(ScriptedReply("First. Second.", tail_seconds=3))
    caller = dial_agent(introduction="Hello.")
    caller.wait(5)
    assert caller.get_word_time("First.") < 0.5 < 3 < caller.get_word_time("Second.")


def test_hold_pauses_both_input_and_playout(dial_agent, primary_provider):
    caller = dial_agent(greeting="AI one two three.")
    caller.wait_for_word("one")
    caller.call.set_hold(True)
    caller.say("Your call matters to us.")
    caller.wait(60)
    assert (caller.received_text, primary_provider.requests) == ("AI one", [])
    caller.call.set_hold(False)
    caller.wait(2)
    caller.say("I am back.")
    caller.wait(2)
    assert caller.received_text == "AI one two three. Noted."


def test_dtmf_digits_reach_the_model_as_one_message(dial_agent, primary_provider):
    caller = dial_agent(keypad={"enabled": True})
    caller.send_digits("112#")
    caller.wait(2)
    caller.send_digits("7")
    caller.wait(4)
    assert [text for speaker, text in caller.transcript if speaker == "caller"] == ["DTMF: 112#", "DTMF: 7"]
    assert [request.dialogue[-1] for request in primary_provider.requests] == [
        ("user", "DTMF: 112#"),
        ("user", "DTMF: 7"),
    ]


def test_dtmf_is_ignored_unless_enabled(dial_agent, primary_provider):
    caller = dial_agent()
    caller.send_digits("1#")
    caller.wait(5)
    assert primary_provider.requests == []
