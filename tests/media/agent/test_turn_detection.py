"""Endpointing, barge-in, echo suppression and VAD settings."""

import pytest
from gevent.queue import Queue

from hub.cdr.events import UtteranceEvent
from hub.core.speech_types import FinalTranscript
from hub.providers.events import InterimTranscript, TextDelta
from tests.support.agent_engines import cascade_only
from tests.support.fake_provider import ScriptedProvider, ScriptedReply, make_search_call
from tests.support.fake_speech import generate_noise
from tests.support.provider_patches import patch_capabilities

LONG_GREETING = " ".join(f"w{number}" for number in range(33)) + " end."  # Ten seconds.


def measure_latency(caller, text, **speech_options):
    caller.say(text, **speech_options)
    stopped_at = caller.now
    caller.wait_for_word("Noted.")
    latency = caller.now - stopped_at
    caller.wait(1)
    return latency


def list_user_turns(primary_provider):
    if not primary_provider.requests:
        return []
    return [text for role, text in primary_provider.requests[-1].dialogue if role == "user"]


@cascade_only
def test_smart_endpointing_waits_longer_after_an_unfinished_sentence(dial_agent):
    caller = dial_agent(turn_taking={"unfinished_wait_seconds": 2.5})
    assert measure_latency(caller, "I want a refund.") < 0.8
    assert measure_latency(caller, "I want to talk to the.") == pytest.approx(2.5, abs=0.15)


def test_pause_endpointing_waits_equally_after_any_sentence(dial_agent):
    caller = dial_agent(turn_taking={"end": "pause", "speech_timeout_seconds": 2})
    assert measure_latency(caller, "I want a refund.") == pytest.approx(2.1, abs=0.2)
    assert measure_latency(caller, "I want to talk to the") == pytest.approx(2.1, abs=0.2)


@cascade_only
def test_a_pause_shorter_than_the_endpointing_delay_leaves_one_turn(dial_agent, primary_provider):
    caller = dial_agent()
    caller.say("I would like to")
    caller.wait(0.7)
    caller.say("change my order.")
    caller.wait(3)
    assert caller.transcript == [("caller", "I would like to change my order."), ("agent", "Noted.")]


@cascade_only
def test_the_llm_runs_preemptively_but_tools_wait_for_the_end_of_the_turn(
    dial_agent, primary_provider, knowledge_queries
):
    primary_provider.queue_replies(ScriptedReply(calls=[make_search_call(0)]))
    caller = dial_agent(turn_taking={"end": "pause", "speech_timeout_seconds": 2})
    caller.say("Find it.")
    caller.wait(1.8)
    assert (len(primary_provider.requests), knowledge_queries) == (1, [])
    caller.wait(0.4)
    assert knowledge_queries == ["0"]


def test_response_latency_is_split_by_stage(dial_agent, primary_provider, knowledge_queries, engine):
    primary_provider.queue_replies(
        ScriptedReply(calls=[make_search_call(1)], delay_seconds=0.4),
        ScriptedReply("Found.", delay_seconds=0.3),
    )
    caller = dial_agent()
    caller.say("Find it.")
    caller.wait(4)
    reply = caller.get_events(UtteranceEvent)[-1]
    expected = {
        "cascade": {"turn": 0.28, "recognition": 0.1, "model": 0.7, "tools": 1, "voice": 0.1},
        "realtime": {"turn": 0.5, "model": 0.7, "tools": 1},
    }
    assert reply.delay_by_stage == pytest.approx(expected[engine], abs=0.05)
    assert reply.delay == pytest.approx(sum(reply.delay_by_stage.values()))


@cascade_only
@pytest.mark.parametrize("timeout", [2, 4])
def test_noise_keeps_a_turn_open_only_until_the_stop_timeout(dial_agent, timeout):
    caller = dial_agent(turn_taking={"stop_timeout_seconds": timeout})
    caller.say("I would like to")
    stopped_at = caller.now
    caller.wait(0.6)
    caller.play_audio(generate_noise(7))
    assert caller.get_word_time("Noted.") - stopped_at == pytest.approx(timeout + 0.2, abs=0.2)


@cascade_only
def test_the_stop_timeout_does_not_cut_off_a_long_speech(dial_agent):
    caller = dial_agent(turn_taking={"stop_timeout_seconds": 2})
    speech = "word " * 22 + "end."
    caller.say(speech)
    caller.wait(2)
    assert caller.transcript == [("caller", speech), ("agent", "Noted.")]


def test_a_cough_does_not_cancel_the_reply(dial_agent, primary_provider):
    primary_provider.model = lambda request: ScriptedReply("Noted.", delay_seconds=1)
    caller = dial_agent()
    caller.say("When do you open?")
    caller.wait(0.8)
    caller.play_audio(generate_noise(0.3))
    caller.wait(2)
    assert caller.received_text == "Noted."


@cascade_only
def test_a_false_interruption_resumes_the_reply_where_it_paused(dial_agent, primary_provider):
    caller = dial_agent(greeting=LONG_GREETING)
    caller.wait_for_word("w5")
    caller.play_audio(generate_noise(0.6))
    caller.wait(12)
    assert (caller.received_text, primary_provider.requests) == (LONG_GREETING, [])
    assert caller.get_word_time("end.") > 10.5
    assert not caller.get_events(UtteranceEvent)[0].interrupted


def test_the_agent_does_not_interrupt_itself(dial_agent, primary_provider):
    caller = dial_agent(greeting=LONG_GREETING)
    caller.echo_db = -25
    caller.wait(13)
    assert (caller.received_text, primary_provider.requests) == (LONG_GREETING, [])
    assert caller.get_word_time("end.") == pytest.approx(10, abs=0.1)


def test_barge_in_through_echo_keeps_the_first_word(dial_agent, primary_provider):
    caller = dial_agent(greeting=LONG_GREETING)
    caller.echo_db = -25
    caller.wait_for_word("w5")
    caller.say("Don't cancel it.")
    caller.wait(3)
    assert caller.received_text == "w0 w1 w2 w3 w4 w5 Noted."
    assert list_user_turns(primary_provider) == ["Don't cancel it."]


def test_a_short_word_is_a_turn(dial_agent, primary_provider):
    measure_latency(dial_agent(), "No.", word_seconds=0.18)
    assert list_user_turns(primary_provider) == ["No."]


@cascade_only
def test_fewer_than_the_minimum_words_are_ignored_only_while_the_agent_talks(dial_agent, primary_provider):
    caller = dial_agent(greeting=LONG_GREETING, interruptions={"min_words": 3})
    caller.wait_for_word("w5")
    caller.say("Okay, right.")
    caller.wait(10)
    assert (caller.received_text, primary_provider.requests) == (LONG_GREETING, [])
    assert caller.get_word_time("end.") == pytest.approx(10, abs=0.1)
    measure_latency(caller, "Okay.")
    assert list_user_turns(primary_provider) == ["Okay."]


@cascade_only
@pytest.mark.parametrize(("count_as_heard", "stop_delay_seconds"), [(True, 0.9), (False, 2.7)])
def test_enough_words_interrupt(dial_agent, primary_provider, count_as_heard, stop_delay_seconds):
    caller = dial_agent(
        greeting=LONG_GREETING, interruptions={"min_words": 3, "count_as_heard": count_as_heard}
    )
    caller.wait_for_word("w2")
    barge_in_at = caller.now
    caller.say("Wait that is wrong and I want more.")
    caller.wait(0.5)
    assert stop_delay_seconds - 0.05 < caller.last_audio_at - barge_in_at < stop_delay_seconds + 0.35
    caller.wait(2)
    assert list_user_turns(primary_provider) == ["Wait that is wrong and I want more."]


class WordByWordSttStream:
    """Emits an `event_class` (interim transcript or text delta) as soon as each word is complete."""

    def __init__(self, speech, event_class):
        self._speech = speech
        self._event_class = event_class
        self._events = Queue()
        self._audio = b""
        self._text = ""

    def iter_events(self):
        return iter(self._events.get, None)

    def send_audio(self, ulaw):
        self._audio += ulaw
        previous_text = self._text
        self._text = self._speech.transcribe(self._audio)
        if self._text != previous_text:
            text = self._text.removeprefix(previous_text) if self._event_class is TextDelta else self._text
            self._events.put(self._event_class(text))

    def end_input(self):
        self._events.put(FinalTranscript(self._text, 0, 1))
        self.close()

    def close(self):
        self._events.put(None)


@cascade_only
@pytest.mark.parametrize("event_class", [InterimTranscript, TextDelta])
def test_words_are_counted_from_a_streaming_stt(dial_agent, primary_provider, monkeypatch, event_class):
    patch_capabilities(monkeypatch, ScriptedProvider.stt_class, supports_mid_speech_transcription=False)
    patch_capabilities(monkeypatch, ScriptedProvider.stt_class, supports_streaming=True)
    monkeypatch.setattr(
        ScriptedProvider.stt_class,
        "open_stt_stream",
        lambda *_: WordByWordSttStream(primary_provider.speech, event_class),
    )
    caller = dial_agent(greeting=LONG_GREETING, interruptions={"min_words": 3})
    caller.wait_for_word("w2")
    caller.say("Okay, right.")
    caller.wait(1)
    barge_in_at = caller.now
    caller.say("Wait that is wrong and I want more.")
    assert 0.85 < caller.last_audio_at - barge_in_at < 1.3
    caller.wait(2.5)
    assert list_user_turns(primary_provider) == ["Wait that is wrong and I want more."]


@cascade_only
def test_min_words_is_ignored_if_the_stt_cannot_transcribe_mid_speech(
    dial_agent, primary_provider, monkeypatch
):
    patch_capabilities(monkeypatch, ScriptedProvider.stt_class, supports_mid_speech_transcription=False)
    caller = dial_agent(greeting=LONG_GREETING, interruptions={"min_words": 3})
    caller.wait_for_word("w2")
    assert measure_latency(caller, "Okay.") < 1


def test_without_interruptions_the_agent_finishes_and_then_answers(dial_agent, primary_provider):
    caller = dial_agent(greeting=LONG_GREETING, interruptions={"allowed": False})
    caller.wait_for_word("w5")
    caller.say("Wait, that is wrong.")
    caller.wait(10)
    assert caller.received_text == LONG_GREETING + " Noted."
    assert caller.get_word_time("end.") == pytest.approx(10, abs=0.1)
    assert list_user_turns(primary_provider) == ["Wait, that is wrong."]


@cascade_only
@pytest.mark.parametrize(
    ("settings", "speech_options"),
    [
        ({"confidence": 1}, {}),
        ({"min_volume_dbfs": -25}, {"gain_db": -15}),
        ({"start_seconds": 1}, {}),
    ],
)
def test_voice_detection_can_be_made_to_ignore_a_sound(dial_agent, settings, speech_options):
    for voice_detection, expected_text in (({}, "Noted."), (settings, "")):
        caller = dial_agent(voice_detection=voice_detection)
        caller.say("Hello there.", **speech_options)
        caller.wait(3)
        assert caller.received_text == expected_text


@cascade_only
def test_a_longer_vad_stop_time_increases_latency(dial_agent):
    default_latency, slow_latency = (
        measure_latency(dial_agent(voice_detection={"stop_seconds": stop_seconds}), "Hello.")
        for stop_seconds in (0.25, 1.25)
    )
    assert slow_latency - default_latency == pytest.approx(1, abs=0.1)


@cascade_only
@pytest.mark.parametrize("pause_seconds", [0.74, 0.76, 0.78, 0.8])
def test_speech_that_starts_as_endpointing_expires_keeps_the_turn_open(dial_agent, pause_seconds):
    caller = dial_agent(voice_detection={"start_seconds": 0.2})
    caller.say("I would like to")
    caller.wait(pause_seconds)
    caller.say("cancel my old order.")
    caller.wait_for_word("Noted.")
    assert caller.transcript[0] == ("caller", "I would like to cancel my old order.")
