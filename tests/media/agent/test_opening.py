"""The opening of a call, the system prompt and the AI disclosure."""

from datetime import UTC, datetime, timedelta

import pytest

from hub.cdr.events import AgentJoinedEvent, UtteranceEvent
from media.call.call import TestCallOptions
from tests.support.agent_engines import cascade_only, realtime_only
from tests.support.fake_provider import ScriptedReply

DISCLOSING = {"ai_disclosure": True}
PROMPT_SECTIONS = {
    "persona": {"context": "CONTEXT", "identity": "IDENTITY", "style": "STYLE"},
    "prompt": "PROMPT",
    "voice_instructions": "VOICE",
    "leading_questions": ["FIRST?", "SECOND?"],
}


def test_the_three_opening_modes(dial_agent, primary_provider):
    fixed, generated, silent = (
        dial_agent(greeting="Good day."),
        dial_agent(opening="own_words"),
        dial_agent(opening="caller"),
    )
    for caller in (generated, fixed, silent):
        caller.wait(3)
    assert (fixed.received_text, generated.received_text, silent.received_text) == ("Good day.", "Noted.", "")
    assert [request.dialogue for request in primary_provider.requests] == [[("user", "Hello.")]]


@pytest.mark.parametrize("opening", [{"greeting": "Noted."}, {"introduction": "Hi."}])
def test_the_opening_waits(dial_agent, opening):
    caller = dial_agent(opening_wait_seconds=2.5, **opening)
    caller.wait(4)
    assert caller.get_word_time("Noted.") == pytest.approx(2.5, abs=0.03)


def test_fixed_phrases_are_prefetched_and_synthesized_once(dial_agent, primary_provider):
    settings = {"greeting": "Good day.", "end_call": {"say_before": "Farewell."}}
    dial_agent(**settings).wait(1)
    second = dial_agent(**settings)
    answered_at = second.now
    second.wait(1)
    assert second.get_word_time("Good") == answered_at
    assert primary_provider.synthesized_texts == ["Good day.", "Farewell."]


def test_tenants_do_not_share_cached_phrases(dial_agent, primary_provider):
    dial_agent(greeting="Good day.").wait(1)
    dial_agent(greeting="Good day.", tenant={"tenant": "other"}).wait(1)
    assert primary_provider.synthesized_texts == ["Good day."] * 2


def test_the_model_reads_persona_prompt_voice_instructions_and_questions_in_order(
    dial_agent, primary_provider
):
    dial_agent(introduction="Hi.", **PROMPT_SECTIONS).wait(1)
    words = [word for word in primary_provider.requests[0].instructions.split() if word.isupper()]
    assert words == ["CONTEXT", "IDENTITY", "STYLE", "PROMPT", "VOICE", "FIRST?", "SECOND?"]


def test_a_text_test_has_no_voice_instructions_and_asks_for_no_speech(dial_agent, primary_provider):
    observed_events = []
    primary_provider.queue_replies("We open at nine.")
    caller = dial_agent(
        greeting="Good day.",
        test_options=TestCallOptions(observed_events.append, audio_enabled=False),
        **PROMPT_SECTIONS,
    )
    caller.wait_until(lambda: caller.call.is_waiting_for_caller)
    caller.call.receive_text("When?")
    caller.wait_until(lambda: caller.call.is_waiting_for_caller)
    texts = [event.text for event in observed_events if isinstance(event, UtteranceEvent)]
    assert texts == ["Good day.", "When?", "We open at nine."]
    assert "VOICE" not in primary_provider.requests[0].instructions
    assert (primary_provider.synthesized_texts, caller.received_text) == ([], "")


def test_the_prompt_gets_the_tenants_local_time(dial_agent, primary_provider):
    prompt = "%LOCAL_DATE_TIME%|%LOCAL_DATE% %LOCAL_TIME%|%CURRENT_DATE_TIME%|"
    dial_agent(introduction="Hi.", prompt=prompt, tenant={"timezone": "Asia/Riyadh"}).wait(1)
    local, from_parts, utc, _ = primary_provider.requests[0].instructions.split("|")
    expected = datetime.fromisoformat(utc).replace(tzinfo=UTC) + timedelta(hours=3)
    assert local == from_parts == f"{expected:%A %Y-%m-%d %H:%M:%S}"


def test_the_agents_language_reaches_the_llm_and_the_stt(dial_agent, primary_provider, engine):
    caller = dial_agent(language="pl")
    caller.say("Dzień dobry.")
    caller.wait(2)
    assert "Speak Polish." in primary_provider.requests[0].instructions
    if engine == "realtime":
        assert primary_provider.sessions[0].options.language == "pl"
    else:
        assert {
            config.language for method, config in primary_provider.operations if method != "generate"
        } == {"pl"}


@cascade_only
def test_each_stage_gets_its_own_settings(dial_agent, primary_provider):
    cascade = {
        "stt": {"provider": "main", "model": "ears", "language": "en-GB"},
        "llm": {"provider": "main", "temperature": 1.5, "options": '{"top_p": 0.9}'},
        "tts": {"provider": "main", "voice": "cloned-7"},
    }
    caller = dial_agent(language="en", cascade=cascade)
    caller.say("Hello.")
    caller.wait(2)
    stt, llm, tts = (config for _, config in primary_provider.operations)
    assert (stt.model, stt.language, llm.temperature, llm.extra_options) == (
        "ears",
        "en-GB",
        1.5,
        {"top_p": 0.9},
    )
    assert (tts.voice, tts.language) == ("cloned-7", "en")


def test_a_call_records_the_agent_version(dial_agent):
    assert [
        event.version for event in dial_agent(tenant={"versions": {"desk": 4}}).get_events(AgentJoinedEvent)
    ] == [4]


@cascade_only
@pytest.mark.parametrize("opening", ["own_words", "caller"])
def test_the_first_reply_starts_with_the_disclosure(dial_agent, opening):
    caller = dial_agent(opening=opening, language="de", tenant=DISCLOSING)
    for _ in range(2):
        caller.wait(4)
        caller.say("Hallo.")
    caller.wait(3)
    assert caller.received_text.startswith("Guten Tag, ich bin ein KI-Assistent. Noted. Noted.")


@cascade_only
@pytest.mark.parametrize(
    ("last_word_played", "expected_prefix"), [("Welcome,", "Hello, I am an AI assistant. "), ("How", "")]
)
def test_an_interrupted_disclosure_is_repeated(dial_agent, last_word_played, expected_prefix):
    caller = dial_agent(greeting="Welcome, I am an AI assistant. How can I help?", tenant=DISCLOSING)
    caller.wait_for_word(last_word_played)
    caller.say("My order.")
    caller.wait(5)
    assert caller.transcript[-1] == ("agent", expected_prefix + "Noted.")


@realtime_only
@pytest.mark.parametrize(
    ("reply", "flagged"), [("I am an AI assistant.", False), ("I am Acme's desk.", True)]
)
def test_a_realtime_model_is_instructed_to_disclose_and_flagged_if_it_does_not(
    dial_agent, primary_provider, reply, flagged
):
    primary_provider.queue_replies(ScriptedReply(reply))
    caller = dial_agent(introduction="Hi.", tenant=DISCLOSING)
    caller.wait(3)
    assert "Until you have said that you are an AI" in primary_provider.requests[0].instructions
    assert bool(caller.notes) == flagged
