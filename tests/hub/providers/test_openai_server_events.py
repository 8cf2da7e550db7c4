"""Parsing Realtime server events, including the incomplete ones that compatible servers send."""

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hub.core.errors import ProviderError
from hub.providers.events import (
    AudioDelta,
    InputTranscript,
    ReplyDone,
    ReplyStarted,
    SpeechStarted,
    SpeechStopped,
    TextDelta,
    ToolCall,
)
from hub.providers.openai import server_events
from hub.providers.openai.errors import OpenAIApiError, OpenAIErrorTranslator
from hub.providers.openai.server_events import OpenAIServerEventParser

TOOL_CALL = {"call_id": "c", "name": "end_call", "arguments": "{}"}
ARGUMENTS_EVENT = {"type": "response.function_call_arguments.done", "response_id": "r", **TOOL_CALL}


def build_audio_event(milliseconds=3, **ids):
    return {"type": "response.output_audio.delta", "delta": "////" * (milliseconds * 8 // 3), **ids}


def build_done_event(**response):
    return {"type": "response.done", "response": response}


def parse_events(*events, parser=None):
    parser = parser or OpenAIServerEventParser()
    return [parsed_event for event in events for parsed_event in parser.parse_event(event)]


def test_replies_need_no_ids_and_no_created_event():
    audio_delta = AudioDelta(b"\xff" * 24)
    assert parse_events(
        build_audio_event(),
        build_audio_event(),
        build_done_event(id="late"),
        {"type": "response.done"},
        build_audio_event(),
        build_done_event(),
    ) == [
        *(ReplyStarted("reply_1"), audio_delta, audio_delta, ReplyDone()),
        *(ReplyStarted("reply_2"), audio_delta, ReplyDone()),
    ]


def test_a_long_session_remembers_only_its_latest_replies():
    parser = OpenAIServerEventParser()
    events = parse_events(*[build_audio_event(item_id="i"), build_done_event()] * 100, parser=parser)
    assert events[-3] == ReplyStarted("reply_100")
    assert parser.truncate_reply("reply_1", 0) == []
    assert parser.truncate_reply("reply_99", 0) == [("i", 0)]


def test_output_after_a_replys_end_is_dropped():
    events = parse_events(
        build_audio_event(response_id="r"),
        build_done_event(id="r", status="cancelled"),
        build_audio_event(response_id="r"),
    )
    assert events[-1] == ReplyDone(cancelled=True)


def test_new_reply_ends_the_one_before():
    events = parse_events(
        ARGUMENTS_EVENT, {"type": "response.created", "response": {"id": "s"}}, build_done_event(id="r")
    )
    assert events == [ReplyStarted("r"), ReplyDone(cancelled=True), ReplyStarted("s")]


def test_utterances_need_no_ids():
    assert parse_events(
        {"type": "input_audio_buffer.speech_started"},
        {"type": "input_audio_buffer.speech_stopped"},
        {"type": "conversation.item.input_audio_transcription.completed", "transcript": "Hi.\n"},
    ) == [SpeechStarted("utterance_1"), SpeechStopped("utterance_1"), InputTranscript("utterance_1", "Hi.")]


@pytest.mark.parametrize("skipped_count", [0, 1, 2])
def test_text_is_emitted_once_from_the_first_event_that_has_it(skipped_count):
    events = [
        {
            "type": "response.output_audio_transcript.delta",
            "response_id": "r",
            "item_id": "i",
            "delta": "Hi.",
        },
        {"type": "response.output_audio_transcript.done", "response_id": "r", "transcript": "Hi."},
        build_done_event(id="r", output=[{"type": "message", "content": [{"transcript": "Hi."}]}]),
    ]
    assert parse_events(*events[skipped_count:]) == [ReplyStarted("r"), TextDelta("Hi."), ReplyDone()]


@pytest.mark.parametrize(
    "events",
    [
        [ARGUMENTS_EVENT, build_done_event(status="completed")],
        [build_done_event(output=[{"type": "function_call", **TOOL_CALL}])],
        [ARGUMENTS_EVENT, build_done_event(output=[{"type": "function_call", **TOOL_CALL}])],
        [
            {
                "type": "response.output_item.added",
                "response_id": "r",
                "item": {"type": "function_call", **TOOL_CALL},
            },
            ARGUMENTS_EVENT | {"name": None},
            build_done_event(),
        ],
    ],
)
def test_tool_call_is_delivered_once(events):
    assert parse_events(*events)[1:] == [ReplyDone((ToolCall("c", "end_call", "{}"),))]


@pytest.mark.parametrize("order", [list, reversed])
def test_tool_call_follows_the_audio_in_either_event_order(order):
    events = parse_events(
        *order([ARGUMENTS_EVENT, build_audio_event(response_id="r")]), build_done_event(id="r")
    )
    assert events[1:] == [AudioDelta(b"\xff" * 24), ReplyDone((ToolCall("c", "end_call", "{}"),))]


@pytest.mark.parametrize("status", ["cancelled", "incomplete"])
def test_tool_call_counts_only_from_a_completed_reply(status):
    done_event = build_done_event(status=status, output=[{"type": "function_call", **TOOL_CALL}])
    assert parse_events(ARGUMENTS_EVENT, done_event)[-1].tool_calls == ()


@pytest.mark.parametrize(
    ("status", "played_seconds", "expected_truncations"),
    [
        ("completed", 0.1, [("a", 100), ("b", 0)]),
        ("completed", 0.4, [("b", 100)]),
        ("completed", 0.9, []),
        ("cancelled", 5, [("b", 600)]),
    ],
)
def test_truncation_finds_the_items_of_an_earlier_reply(status, played_seconds, expected_truncations):
    parser = OpenAIServerEventParser()
    first_reply = [
        build_audio_event(300, response_id="r", item_id="a"),
        build_audio_event(600, response_id="r", item_id="b"),
    ]
    parse_events(
        *first_reply,
        build_done_event(status=status),
        build_audio_event(response_id="s", item_id="c"),
        parser=parser,
    )
    assert parser.truncate_reply("r", played_seconds) == expected_truncations
    assert parser.truncate_reply("unknown", played_seconds) == []


def test_second_truncation_never_exceeds_the_first():
    parser = OpenAIServerEventParser()
    parse_events(build_audio_event(300, response_id="r", item_id="a"), parser=parser)
    assert [parser.truncate_reply("r", played_seconds) for played_seconds in (0.1, 0.2)] == [[("a", 100)]] * 2


@pytest.mark.parametrize(
    "error",
    [
        {"event_id": "may_fail", "message": "Something new."},
        {"message": "Audio content of 300ms is already shorter than 400ms"},
        {"code": "item_truncate_invalid_item_id"},
        "No active response.",
    ],
)
def test_non_fatal_error_is_ignored(error):
    assert parse_events({"type": "error", "error": error}) == []


def test_failed_reply_raises():
    with pytest.raises(OpenAIApiError):
        parse_events(build_done_event(id="r", status="failed"))


def test_endless_reply_raises(monkeypatch):
    monkeypatch.setattr(server_events, "MAX_REPLY_CHARS", 100)
    with pytest.raises(ValueError, match="does not end"):
        parse_events(*[build_audio_event()] * 4)


_FIELD_NAMES = "id response_id item_id delta response status output item usage error content transcript name"
_VALUES = st.recursive(
    st.sampled_from([None, 1, "", "r", "////", "cancelled", "failed"]),
    lambda children: (
        st.lists(children, max_size=2) | st.dictionaries(st.sampled_from(_FIELD_NAMES.split()), children)
    ),
    max_leaves=4,
)
_EVENT_TYPES = (
    "created done output_audio.delta output_text.delta output_item.done function_call_arguments.done"
)
_EVENTS = st.builds(
    lambda event_type, fields: fields | {"type": f"response.{event_type}"},
    st.sampled_from(_EVENT_TYPES.split()),
    st.dictionaries(st.sampled_from(_FIELD_NAMES.split()), _VALUES, max_size=2),
)


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.lists(_EVENTS, max_size=6))
def test_any_events_give_well_formed_replies_or_a_provider_error(events):
    parser = OpenAIServerEventParser()
    parsed_events = []
    with suppress(ProviderError), OpenAIErrorTranslator("Vendor", []).translate_errors():
        for event in events:
            parsed_events += parser.parse_event(event)
    is_replying = False
    for event in parsed_events:
        assert is_replying != isinstance(event, ReplyStarted)
        is_replying = not isinstance(event, ReplyDone)
