"""OpenAI Realtime sessions against the test double."""

from contextlib import closing

import pytest

from hub.core.errors import ProviderError
from hub.providers.events import (
    AudioDelta,
    ChatMessage,
    InputTranscript,
    ReplyDone,
    ReplyStarted,
    SpeechStarted,
    SpeechStopped,
    ToolDefinition,
)
from hub.providers.openai.provider import OpenAIProvider
from hub.providers.realtime import SessionOptions
from hub.schema.model_configs import RealtimeConfig
from tests.doubles.openai import ScriptedReply, generate_silence, generate_tone
from tests.support.waiting import wait_until

UTTERANCE = generate_tone(300, 0.2) + generate_silence(0.6)


@pytest.fixture
def realtime_session(openai):
    provider = OpenAIProvider(openai.url, {"api_key": openai.key})
    options = SessionOptions("Be kind.", [ToolDefinition("end_call", "At the end.")])
    with closing(
        provider.realtime.open_realtime_session(RealtimeConfig(provider="p"), options)
    ) as realtime_session:
        yield realtime_session


@pytest.fixture
def read_events_until(realtime_session):
    events = realtime_session.iter_events()

    def read_events_until(event_type):
        received_events = [next(events)]
        while not isinstance(received_events[-1], event_type):
            received_events.append(next(events))
        return received_events

    return read_events_until


def test_openai_turn_passes_audio_unchanged_in_both_directions(openai, realtime_session, read_events_until):
    openai.queue_replies(ScriptedReply("Good morning.", seconds=0.3))
    openai.queue_transcripts("Hello?")
    realtime_session.send_audio(UTTERANCE)
    events = read_events_until(ReplyDone)
    utterance_id = events[0].utterance_id
    assert events[:2] == [SpeechStarted(utterance_id), SpeechStopped(utterance_id)]
    assert isinstance(events[2], ReplyStarted)
    assert InputTranscript(utterance_id, "Hello?") in events
    audio = b"".join(event.ulaw for event in events if isinstance(event, AudioDelta))
    assert audio == generate_tone(440, 0.3)
    [server_session] = openai.sessions
    assert server_session.audio == UTTERANCE
    assert server_session.model == "gpt-realtime-2.1"
    assert server_session.settings["audio"]["output"]["voice"] == "marin"
    assert openai.validation_errors == []


def test_openai_gets_every_frame(openai, realtime_session, read_events_until):
    frames = [bytes([code]) * 160 for code in range(250, 255)]
    for frame in frames:
        realtime_session.send_audio(frame)
    realtime_session.request_reply()
    read_events_until(ReplyDone)
    assert openai.sessions[0].audio == b"".join(frames)


def test_openai_failed_transcription_gives_an_empty_transcript(openai, realtime_session, read_events_until):
    openai.queue_transcripts(None)
    realtime_session.send_audio(UTTERANCE)
    assert read_events_until(InputTranscript)[-1].text == ""


@pytest.mark.parametrize(("played_seconds", "expected_end_ms"), [(0.25, 250), (9, 1000)])
def test_openai_barge_in_drops_the_tool_call_and_the_unplayed_audio(
    openai, realtime_session, read_events_until, played_seconds, expected_end_ms
):
    openai.queue_replies(ScriptedReply("Goodbye.", seconds=1, tools={"end_call": {}}, hold=True))
    realtime_session.request_reply()
    reply_id = read_events_until(ReplyStarted)[-1].reply_id
    [server_session] = openai.sessions
    wait_until(
        lambda: "response.function_call_arguments.done" in [event["type"] for event in server_session.sent]
    )
    realtime_session.send_audio(generate_tone(300, 0.1))
    assert read_events_until(ReplyDone)[-1] == ReplyDone((), cancelled=True)
    realtime_session.truncate_reply(reply_id, played_seconds)
    wait_until(lambda: server_session.sent[-1]["type"] == "conversation.item.truncated")
    assert server_session.sent[-1]["audio_end_ms"] == expected_end_ms
    assert openai.validation_errors == []


def test_openai_accepts_every_message_role(openai, realtime_session, read_events_until):
    openai.queue_replies(ScriptedReply(tools={"end_call": {}}))
    realtime_session.request_reply()
    [tool_call] = read_events_until(ReplyDone)[-1].tool_calls
    realtime_session.send_message(ChatMessage("tool", '{"error": "no"}', tool_call_id=tool_call.id))
    for role in ("system", "user", "assistant"):
        realtime_session.send_message(ChatMessage(role, "DTMF: 1#"))
    realtime_session.request_reply()
    read_events_until(ReplyDone)
    assert [item.get("role") for item in openai.sessions[0].items] == [None, "system", "user", "assistant"]
    assert openai.validation_errors == []


def test_openai_extra_instructions_apply_to_one_reply(openai, realtime_session, read_events_until):
    realtime_session.request_reply("Say goodbye.", allow_tools=False)
    read_events_until(ReplyDone)
    realtime_session.request_reply()
    read_events_until(ReplyDone)
    with_instructions, without_instructions = openai.sessions[0].get_events("response.create")
    assert with_instructions["response"] == {
        "instructions": "Be kind.\n\nSay goodbye.",
        "tool_choice": "none",
    }
    assert "response" not in without_instructions


def test_openai_lost_races_do_not_end_the_session(openai, realtime_session, read_events_until):
    openai.queue_replies(ScriptedReply("One.", hold=True))
    realtime_session.cancel_reply()
    realtime_session.request_reply()
    realtime_session.request_reply()
    realtime_session.cancel_reply()
    assert read_events_until(ReplyDone)[-1].cancelled
    realtime_session.request_reply()
    assert not read_events_until(ReplyDone)[-1].cancelled
    codes = [error.partition(":")[0] for error in openai.validation_errors]
    assert codes == ["response_cancel_not_active", "conversation_already_has_active_response"]


def test_openai_fatal_error_ends_the_session_and_redacts_the_key(openai, realtime_session, read_events_until):
    openai.sessions[0].push_event("error", error={"type": "server_error", "message": f"Sorry, {openai.key}."})
    with pytest.raises(ProviderError, match=r"Sorry, \[hidden\]") as caught:
        read_events_until(ReplyDone)
    assert caught.value.retryable
    wait_until(lambda: openai.sessions[0].closed)
    realtime_session.send_audio(UTTERANCE)


def test_openai_events_end_without_an_error_after_close(openai, realtime_session):
    realtime_session.request_reply()
    events = realtime_session.iter_events()
    next(events)
    realtime_session.close()
    assert list(events) == []
    wait_until(lambda: openai.open_connection_count == 0)
