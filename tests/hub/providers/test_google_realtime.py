from contextlib import ExitStack

import pytest

from hub.core.errors import ProviderError
from hub.net import websocket_client
from hub.providers.errors import TtsMismatchError
from hub.providers.events import (
    AudioDelta,
    ChatMessage,
    InputTranscript,
    SpeechStarted,
    SpeechStopped,
    ToolDefinition,
)
from hub.providers.google_realtime.provider import GoogleRealtimeProvider
from hub.providers.realtime import SessionOptions
from hub.schema.model_configs import RealtimeConfig
from hub.schema.provider_scopes import ProviderCapability
from tests.doubles.google_realtime import MODELS, GeminiServer
from tests.doubles.openai import (
    SPEECH_HERTZ,
    ScriptedReply,
    generate_silence,
    generate_tone,
    measure_tone_seconds,
)
from tests.hub.providers.realtime_driver import drive_session, get_tool_calls, join_audio, join_text_deltas
from tests.support.waiting import wait_until

END_CALL = ToolDefinition("end_call", "Hangs up.")
STANDARD_MODEL, THINKING_MODEL = MODELS


@pytest.fixture
def server(set_env, monkeypatch):
    set_env(AIHUB_ALLOW_NETWORKS="127.0.0.0/8")
    monkeypatch.setattr(websocket_client, "TICK_SECONDS", 0.02)
    with GeminiServer() as server:
        yield server
    assert server.validation_errors == []


@pytest.fixture
def provider(server):
    return GoogleRealtimeProvider(server.url, {"api_key": server.key})


@pytest.fixture
def start_session(provider):
    def start_session(config_fields=(), **option_fields):
        config = RealtimeConfig(provider="p", **dict(config_fields))
        options = SessionOptions("Be brief.", [END_CALL], **option_fields)
        return stack.enter_context(drive_session(provider.realtime.open_realtime_session(config, options)))

    with ExitStack() as stack:
        yield start_session


@pytest.fixture
def driver(start_session, server):
    """Start a session and complete its first turn."""
    driver = start_session()
    driver.send_text_turn("Hello.")
    wait_until(lambda: server.sessions[0].completed_turn_count)
    return driver


def wait_for_session(server, count=2):
    wait_until(lambda: len(server.sessions) == count and server.sessions[-1].setup)
    return server.sessions[-1]


def test_every_setting_reaches_gemini(start_session, server):
    settings = {"thinking_level": "high", "search_grounding": True}
    settings |= {"vad_start_sensitivity": "low", "vad_end_sensitivity": "high"}
    settings |= {"vad_prefix_padding_ms": 0, "vad_silence_duration_ms": 900}
    start_session({"model": THINKING_MODEL, "voice": "Kore", "settings": settings}, endpointing_seconds=0.3)
    setup = server.sessions[0].setup
    assert (setup["model"], setup["tools"][0]) == (f"models/{THINKING_MODEL}", {"googleSearch": {}})
    assert setup["generationConfig"]["thinkingConfig"] == {"thinkingLevel": "HIGH"}
    assert "'voiceName': 'Kore'" in str(setup["generationConfig"])
    assert setup["realtimeInputConfig"]["automaticActivityDetection"] == {
        "startOfSpeechSensitivity": "START_SENSITIVITY_LOW",
        "endOfSpeechSensitivity": "END_SENSITIVITY_HIGH",
        "prefixPaddingMs": 0,
        "silenceDurationMs": 900,
    }


@pytest.mark.parametrize(("model", "level"), [(STANDARD_MODEL, "low"), (THINKING_MODEL, "minimal")])
def test_an_unsupported_thinking_level_fails_before_connecting(start_session, server, model, level):
    with pytest.raises(ProviderError, match="level"):
        start_session({"model": model, "settings": {"thinking_level": level}})
    assert server.connections == []


def test_unknown_model(start_session):
    with pytest.raises(ProviderError, match="does not know this address or model"):
        start_session({"model": "gemini-0"})


def test_only_live_models_are_listed(provider):
    assert provider.list_models(ProviderCapability.STS).models == list(MODELS)


def test_audio_is_complete_in_both_directions(start_session, server):
    driver = start_session()
    server.queue_replies(ScriptedReply("At nine.", seconds=1, hertz=700))
    driver.send_utterance()
    audio = join_audio(driver.wait_for_reply())
    assert (len(audio), measure_tone_seconds(700, audio)) == (8000, 1)
    assert measure_tone_seconds(300, server.sessions[0].audio) == 0.4


def test_fixed_text_is_synthesized_and_verified(provider, server):
    text = "We open at nine and we close at five each weekday."
    config = RealtimeConfig(provider="p")
    assert measure_tone_seconds(SPEECH_HERTZ, b"".join(provider.synthesize(config, text))) == 1
    server.tts_override_text = "Good to know."
    with pytest.raises(TtsMismatchError, match="Good to know"):
        list(provider.synthesize(config, text))


def test_a_text_session_has_no_audio_or_speech_events(start_session, server):
    server.simulates_playout = True
    driver = start_session(audio_enabled=False)
    server.queue_replies(ScriptedReply("One.", seconds=3), "Two.")
    assert [join_text_deltas(driver.send_text_turn("Count.")) for _ in range(2)] == ["One.", "Two."]
    assert not [event for event in driver.events if isinstance(event, AudioDelta | SpeechStarted)]


def test_barge_in_is_reported_during_the_playout_of_a_finished_reply(start_session, server):
    server.simulates_playout = True
    driver = start_session()
    server.queue_replies(ScriptedReply("A long story.", seconds=3))
    driver.send_text_turn("Go on.")
    driver.send_audio(generate_tone(300, 0.1))
    assert len(driver.wait_for_event(SpeechStarted)) == 1


def test_an_uninterruptible_reply_completes_and_the_caller_gets_one_reply(start_session, server):
    driver = start_session(allow_interruptions=False)
    driver.on_event = lambda event: isinstance(event, SpeechStopped) and driver.session.request_reply()
    server.queue_replies(ScriptedReply("Terms apply.", seconds=1, speed=4), "Yes?")
    server.queue_transcripts("Wait.")
    driver.session.request_reply()
    driver.wait_for_event(AudioDelta)
    driver.send_utterance()
    assert not driver.wait_for_reply()[-1].cancelled
    assert join_text_deltas(driver.wait_for_reply()) == "Yes?"
    assert (len(server.sessions[0].received), list(filter(None, driver.input_transcripts))) == (1, ["Wait."])


def test_calls_of_a_cancelled_reply_do_not_run(driver, server):
    server.queue_replies(
        ScriptedReply("Goodbye.", seconds=1, speed=5, tools={"end_call": {}}), "Unwanted.", "Yes?"
    )
    driver.session.request_reply()
    driver.wait_for_event(AudioDelta)
    driver.session.cancel_reply()
    cancelled_reply = driver.wait_for_reply()
    wait_until(lambda: server.sessions[0].completed_turn_count == 2)
    assert cancelled_reply[-1].cancelled
    assert get_tool_calls(cancelled_reply) == []
    assert join_text_deltas(driver.send_text_turn("Wait.")) == "Yes?"


def test_reply_without_tools_runs_none(driver, server):
    server.queue_replies(ScriptedReply(tools={"end_call": {}}), "Still there?")
    driver.session.request_reply("Ask whether they are there.", allow_tools=False)
    reply = driver.wait_for_reply()
    assert (join_text_deltas(reply), get_tool_calls(reply)) == ("Still there?", [])


def test_the_result_of_a_cancelled_call_is_sent_as_text(driver, server):
    server.queue_replies(ScriptedReply(tools={"end_call": {}}))
    [call] = driver.send_text_turn("Bye.")[-1].tool_calls
    driver.send_audio(generate_tone(300, 0.1))
    driver.wait_for_event(SpeechStarted)
    driver.session.send_message(ChatMessage("tool", "Not done.", tool_call_id=call.id))
    wait_until(lambda: "end_call answered: Not done." in str(server.sessions[0].texts))
    assert server.sessions[0].results == []


def test_a_queued_message_does_not_interrupt_the_reply(driver, server):
    note = ChatMessage("assistant", "Are you there?")
    driver.on_event = lambda event: isinstance(event, SpeechStarted) and driver.session.send_message(note)
    server.queue_replies(ScriptedReply("At nine.", speed=5))
    driver.send_utterance()
    assert join_text_deltas(driver.wait_for_reply()) == "At nine."
    wait_until(lambda: server.sessions[0].texts[-1] == ("model", "Are you there?"))


def test_an_unanswered_caller_turn_expires(driver, server):
    server.sessions[0].push_event(serverContent={"inputTranscription": {"text": "Hm."}})
    driver.wait_for_event(SpeechStarted)
    driver.send_audio(generate_silence(4))
    assert driver.wait_for_event(InputTranscript)[-1].text == "Hm."


def test_a_reply_that_continues_after_thinking_is_not_a_caller_turn(driver, server):
    session = server.sessions[0]
    session.push_event(serverContent={"turnComplete": True, "interactionStatus": "IN_PROGRESS"})
    session.push_event(serverContent={"outputTranscription": {"text": "It is 42."}, "turnComplete": True})
    reply = driver.wait_for_reply()
    assert join_text_deltas(reply) == "It is 42."
    assert not [event for event in reply if isinstance(event, SpeechStarted)]


def test_a_tool_update_resumes_the_session(driver, server):
    driver.session.update_tools([ToolDefinition("9-lives", "Counts.")])
    session = wait_for_session(server)
    server.queue_replies(ScriptedReply(tools={session.functions[0]["name"]: {}}))
    assert get_tool_calls(driver.send_text_turn("Count.")) == [("9-lives", {})]
    assert session.setup["sessionResumption"] == {"handle": "handle-1"}


def test_tools_that_change_before_any_handle_keep_the_greeting(start_session, server):
    driver = start_session()
    driver.session.send_message(ChatMessage("assistant", "Welcome."))
    driver.session.update_tools([])
    session = wait_for_session(server)
    driver.send_text_turn("Hi.")
    assert (session.functions, session.texts) == ([], [("model", "Welcome."), ("user", "Hi.")])


def test_f26_go_away_is_resumed_with_no_replay_and_the_caller_is_not_missed(driver, server):
    driver.send_audio(generate_tone(300, 0.4))
    server.sessions[0].push_event(goAway={"timeLeft": "50s"})
    session = wait_for_session(server)
    wait_until(lambda: session.audio)
    driver.send_audio(generate_silence(0.6))
    assert join_text_deltas(driver.wait_for_reply()) == "Okay."
    assert (session.setup["sessionResumption"], session.received) == ({"handle": "handle-1"}, [])
    assert measure_tone_seconds(300, session.audio) == 0.4


def test_f26_go_away_waits_for_the_end_of_the_turn(driver, server):
    server.queue_replies(ScriptedReply("One two three.", seconds=1, speed=5))
    driver.session.request_reply()
    driver.wait_for_event(AudioDelta)
    server.sessions[0].push_event(goAway={"timeLeft": "50s"})
    assert not driver.wait_for_reply()[-1].cancelled
    assert wait_for_session(server).setup["sessionResumption"] == {"handle": "handle-2"}


def test_f26_turn_that_outlasts_go_away_raises_a_retryable_error(driver, server):
    server.queue_replies(ScriptedReply("Well.", hold=True))
    driver.session.request_reply()
    driver.wait_for_event(AudioDelta)
    server.sessions[0].push_event(goAway={"timeLeft": "2.05s"})
    assert driver.wait_for_error().retryable


def test_f26_disconnect_between_turns_is_resumed(driver, server):
    driver.session.send_message(ChatMessage("assistant", "Hello?"))
    wait_until(lambda: len(server.sessions[0].texts) == 2)
    server.sessions[0].drop()
    session = wait_for_session(server)
    wait_until(lambda: session.texts == [("model", "Hello?")])  # Replayed, since the handle lacks it.


def test_f26_rejected_handle_is_retried_a_limited_number_of_times(driver, server):
    server.handles.clear()
    server.sessions[0].push_event(goAway={"timeLeft": "50s"})
    assert "did not resume the session (BidiGenerateContent session not found)" in str(
        driver.wait_for_error()
    )
    assert len(server.sessions) == 3
