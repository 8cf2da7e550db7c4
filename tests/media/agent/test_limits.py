"""Duration limits, idle and silence timeouts, and DTMF input."""

import pytest

from tests.support.agent_engines import cascade_only
from tests.support.fake_provider import ScriptedReply, make_search_call, make_tool_call

LAST_LINE = "Our time is up, so I have to say goodbye now."


def test_the_maximum_duration_ends_the_call_after_its_last_line(dial_agent):
    caller = dial_agent(limits={"max_minutes": 1, "last_line": LAST_LINE})
    caller.wait(60.5)
    caller.say("No, wait.")
    caller.wait(10)
    assert (caller.received_text, caller.get_word_time("Our")) == (LAST_LINE, pytest.approx(60, abs=0.1))
    assert 0 < caller.ended_at - caller.last_audio_at < 1
    assert (caller.ended_event.outcome, caller.ended_event.disconnected_by) == ("answered", "system")


def test_the_maximum_duration_applies_if_the_last_lines_tts_hangs(dial_agent, primary_provider):
    primary_provider.faults["synthesize"] = "hang"
    caller = dial_agent(limits={"max_minutes": 0.5, "last_line": LAST_LINE})
    caller.wait(40)
    assert 30 < caller.ended_at < 36


@cascade_only
def test_a_longer_maximum_still_ends_within_the_hour_and_after_its_line(dial_agent):
    caller = dial_agent(limits={"max_minutes": 90, "last_line": LAST_LINE})
    caller.wait(3601)
    assert (caller.received_text, caller.ended_at) == (LAST_LINE, pytest.approx(3598, abs=2))


def test_the_silence_timeout_starts_at_the_end_of_playout(dial_agent):
    caller = dial_agent(greeting="word " * 40, limits={"silence_timeout_seconds": 5})
    caller.wait(20)
    assert caller.ended_at == pytest.approx(17.3, abs=0.2)
    assert caller.notes == ["The caller was silent for 5 seconds."]


def test_silence_does_not_count_during_tools_transfers_or_hold(
    dial_agent, primary_provider, knowledge_queries
):
    primary_provider.queue_replies(
        ScriptedReply(calls=[make_search_call(8)]), ScriptedReply(calls=[make_tool_call("sales")]), "Busy."
    )
    caller = dial_agent(
        introduction="Hi.",
        limits={"silence_timeout_seconds": 5},
        transfers=[{"name": "sales", "number": "1"}],
    )
    caller.transfer_seconds, caller.transfer_error = 8, "No answer."
    caller.wait_for_word("Busy.")
    caller.call.set_hold(True)
    caller.say("Music with words in it.")
    caller.wait(60)
    caller.call.set_hold(False)
    resumed_at = caller.now
    caller.wait(7)
    assert caller.ended_at - resumed_at == pytest.approx(5.5, abs=0.2)


def test_dtmf_or_speech_resets_the_silence_timeout(dial_agent):
    caller = dial_agent(limits={"silence_timeout_seconds": 5})
    caller.wait(4)
    caller.send_digits("1")
    caller.wait(4)
    caller.say("Hello.")
    caller.wait(10)
    assert caller.ended_at - caller.last_audio_at == pytest.approx(5.2, abs=0.1)


def test_an_idle_caller_is_prompted_three_times_in_their_language(dial_agent):
    caller = dial_agent(language="es", limits={"idle_timeout_seconds": 4})
    caller.wait(40)
    assert (caller.received_text, caller.ended_at) == (" ".join(["¿Sigue ahí?"] * 3), None)
    assert caller.get_word_time("¿Sigue") == pytest.approx(4.1, abs=0.05)


def test_idle_prompts_do_not_postpone_the_silence_timeout(dial_agent):
    caller = dial_agent(
        limits={"idle_timeout_seconds": 4, "idle_prompt": "Hello?", "silence_timeout_seconds": 10}
    )
    caller.wait(15)
    assert (caller.received_text, caller.ended_at) == ("Hello? Hello?", pytest.approx(11, abs=0.3))


def test_the_model_can_reword_the_idle_prompt(dial_agent, primary_provider):
    primary_provider.queue_replies("Anyone home?")
    caller = dial_agent(
        limits={"idle_timeout_seconds": 4, "idle_prompt": {"text": "Ask kindly.", "phrased": True}}
    )
    caller.wait(6)
    assert caller.received_text == "Anyone home?"
    assert "Ask kindly." in primary_provider.requests[0].messages[-1].text


@pytest.mark.parametrize(
    ("settings", "digits", "expected"),
    [
        ({"end_key": "*"}, "1#2*3*", ["DTMF: 1#2*", "DTMF: 3*"]),
        ({"end_key": "none"}, "1#2*", ["DTMF: 1#2*"]),
        ({"max_digits": 2}, "1234", ["DTMF: 12", "DTMF: 34"]),
        ({"prefix": "Typed:"}, "5#", ["Typed: 5#"]),
    ],
)
def test_keypad_settings(dial_agent, settings, digits, expected):
    caller = dial_agent(keypad={"enabled": True, **settings})
    caller.send_digits(digits)
    caller.wait(5)
    assert [text for speaker, text in caller.transcript if speaker == "caller"] == expected


def test_dtmf_input_waits_for_the_inter_digit_timeout(dial_agent, primary_provider):
    caller = dial_agent(keypad={"enabled": True, "timeout_seconds": 6})
    for digit in "12":
        caller.send_digits(digit)
        caller.wait(5)
    assert primary_provider.requests == []
    caller.wait(1)
    assert primary_provider.requests[0].dialogue == [("user", "DTMF: 12")]
