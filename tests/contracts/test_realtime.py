"""The contract of realtime speech-to-speech models."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from hub.providers import health_checks
from hub.providers.events import (
    AudioDelta,
    ChatMessage,
    InputTranscript,
    ReplyDone,
    ReplyStarted,
    TokenUsage,
    ToolDefinition,
)
from hub.providers.realtime import SessionOptions
from hub.schema.provider_scopes import ProviderCapability
from tests.contracts.cases import list_cases
from tests.contracts.error_contract import (
    ErrorContract,
    assert_cancel_closes_connection,
    assert_trace_is_loggable,
)
from tests.doubles.openai import ScriptedReply, generate_silence, generate_tone, measure_tone_seconds
from tests.support.provider_helpers import LOOK_UP_TOOL, also_real, join_text_deltas, only_where
from tests.support.waiting import wait_until

CASES = list_cases(ProviderCapability.STS)
SESSION_OPTIONS = SessionOptions(
    "Be brief, and use no tool unless you are asked to.",
    [LOOK_UP_TOOL, ToolDefinition("end_call", "Hangs up.")],
)


@pytest.fixture
def start_request(provider, config):
    return lambda: health_checks.run_realtime_turn(provider, config, SESSION_OPTIONS)


@pytest.fixture
def realtime_session(provider, config):
    with closing(provider.realtime.open_realtime_session(config, SESSION_OPTIONS)) as session:
        yield session


def read_events_until(events, *event_types):
    """Return the events up to the point where one of each of `event_types` has arrived."""
    received_events = []
    for event in events:
        received_events.append(event)
        if all(filter_events(received_events, event_type) for event_type in event_types):
            return received_events
    raise AssertionError(f"The session ended after {received_events}")


def filter_events(events, event_type):
    return [event for event in events if isinstance(event, event_type)]


def join_audio(events):
    return b"".join(delta.ulaw for delta in filter_events(events, AudioDelta))


def send_user_message(realtime_session, text):
    realtime_session.send_message(ChatMessage("user", text))
    realtime_session.request_reply()


class TestErrorContract(ErrorContract):
    pass


@also_real
def test_normal_reply_has_start_text_audio_and_done_events(start_request):
    events = list(start_request())
    assert isinstance(filter_events(events, ReplyStarted | AudioDelta)[0], ReplyStarted)
    assert join_text_deltas(events).strip()
    assert len(join_audio(events)) >= 1600
    assert events[-1] == ReplyDone()


def test_normal_turn_is_transcribed_and_answered_in_full(server, realtime_session):
    server.queue_transcripts("When do you open?")
    server.queue_replies(ScriptedReply("At nine.", seconds=1, hertz=700))
    caller_audio = generate_tone(300, 0.5) + generate_silence(1.2)
    for start in range(0, len(caller_audio), 160):
        realtime_session.send_audio(caller_audio[start : start + 160])
    events = read_events_until(realtime_session.iter_events(), InputTranscript, ReplyDone)
    assert [event.text for event in filter_events(events, InputTranscript)] == ["When do you open?"]
    assert join_text_deltas(events) == "At nine."
    assert measure_tone_seconds(700, join_audio(events)) == pytest.approx(1, abs=0.04)


def test_normal_tool_call_ends_a_reply_and_its_result_is_answered(server, realtime_session):
    server.queue_replies(ScriptedReply(tools={"look_up": {"query": "hours"}}), ScriptedReply("At nine."))
    send_user_message(realtime_session, "When do you open?")
    events = realtime_session.iter_events()
    [call] = read_events_until(events, ReplyDone)[-1].tool_calls
    assert (call.name, json.loads(call.arguments)) == ("look_up", {"query": "hours"})
    realtime_session.send_message(ChatMessage("tool", "Nine to five.", tool_call_id=call.id))
    realtime_session.request_reply()
    assert join_text_deltas(read_events_until(events, ReplyDone)) == "At nine."
    assert "Nine to five." in str([connection.received for connection in server.sessions])


@only_where(lambda case: "grouped_calls" not in case.unsupported)
def test_normal_tool_calls_come_with_the_reply_and_their_results_are_answered(server, realtime_session):
    server.queue_replies(
        ScriptedReply("One moment, please.", tools={"look_up": {"query": "hours"}, "end_call": {}}),
        ScriptedReply("At nine."),
    )
    send_user_message(realtime_session, "When do you open?")
    events = realtime_session.iter_events()
    *first_reply, done = read_events_until(events, ReplyDone)
    assert join_text_deltas(first_reply) == "One moment, please."
    calls = [(call.name, json.loads(call.arguments)) for call in done.tool_calls]
    assert calls == [("look_up", {"query": "hours"}), ("end_call", {})]
    for call in done.tool_calls:
        realtime_session.send_message(ChatMessage("tool", "Nine to five.", tool_call_id=call.id))
    realtime_session.request_reply()
    assert join_text_deltas(read_events_until(events, ReplyDone)) == "At nine."


@only_where(lambda case: "usage" not in case.unsupported)
def test_normal_reply_has_its_usage(start_request):
    assert list(start_request())[-2] == TokenUsage(20, 10)


@also_real
def test_interruption_ends_the_reply_and_the_session_continues(case, realtime_session, request):
    if case.double:
        request.getfixturevalue("server").queue_replies(
            ScriptedReply("One, two, three.", seconds=1, speed=3, hold=True)
        )
    send_user_message(realtime_session, "Count to thirty.")
    events = realtime_session.iter_events()
    [reply_started] = filter_events(read_events_until(events, AudioDelta), ReplyStarted)
    realtime_session.cancel_reply()
    realtime_session.truncate_reply(reply_started.reply_id, 0.02)
    done = read_events_until(events, ReplyDone)[-1]
    assert done.tool_calls == ()
    if case.double and "cancel" not in case.unsupported:  # A real vendor may have finished the reply.
        assert done.cancelled
    send_user_message(realtime_session, "Say goodbye.")
    next_reply = read_events_until(events, ReplyDone)
    assert [
        event.reply_id != reply_started.reply_id for event in filter_events(next_reply, ReplyStarted)
    ] == [True]
    assert join_audio(next_reply)
    assert not next_reply[-1].cancelled


def test_interruption_closes_the_connection(server, start_request):
    assert_cancel_closes_connection(server, start_request)


def test_close_unblocks_a_waiting_reader(server, realtime_session):
    with ThreadPoolExecutor(1) as pool:
        reader = pool.submit(list, realtime_session.iter_events())
        wait_until(reader.running)
        realtime_session.close()
        assert filter_events(reader.result(5), AudioDelta) == []
    realtime_session.send_audio(generate_silence(0.1))
    wait_until(lambda: server.open_connection_count == 0)


def test_trace_has_both_directions_and_no_audio_deltas_or_key(start_request, server, trace_entries):
    server.queue_replies(ScriptedReply(f"The key is {server.key}."))
    assert join_audio(start_request())
    assert_trace_is_loggable(trace_entries, server.key)
