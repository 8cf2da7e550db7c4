"""Gemini's server messages parse to well-formed replies in any order."""

from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st

from hub.core.errors import ProviderError
from hub.providers.error_mapping import ErrorTranslator
from hub.providers.events import AudioDelta, ReplyDone, ReplyStarted, SpeechStarted, SpeechStopped, TextDelta
from hub.providers.google_realtime.server_events import GeminiServerEventParser
from hub.providers.google_realtime.tool_schemas import GeminiToolAdapter

AUDIO_CONTENT = {
    "modelTurn": {"parts": [{"inlineData": {"data": "AAAA" * 100}}, {"text": "Hm.", "thought": True}]}
}
CALL = {"toolCall": {"functionCalls": [{"id": "1", "name": "end_call"}]}}
CONTENTS = [
    AUDIO_CONTENT,
    {"outputTranscription": {"text": "Hi"}},
    {"inputTranscription": {"text": "Hello"}},
    {"interrupted": True},
    {"generationComplete": True},
    {"turnComplete": True},
    {"turnComplete": True, "interactionStatus": "IN_PROGRESS"},
]
messages = st.sampled_from(
    [
        *({"serverContent": content} for content in CONTENTS),
        CALL,
        {"toolCallCancellation": {"ids": ["1"]}},
        {"voiceActivity": {"type": "ACTIVITY_START"}},
    ]
)
keys = st.sampled_from(
    ["serverContent", "toolCall", "functionCalls", "usageMetadata", "text", *AUDIO_CONTENT, "parts"]
)
malformed_values = st.recursive(
    st.sampled_from([None, 1, "x", True]),
    lambda inner: st.lists(inner) | st.dictionaries(keys, inner),
    max_leaves=6,
)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.lists(messages | st.dictionaries(keys, malformed_values, max_size=2), max_size=15))
def test_any_messages_give_well_formed_replies_or_a_provider_error(received):
    parser = GeminiServerEventParser(GeminiToolAdapter([]))
    is_replying = False
    with suppress(ProviderError), ErrorTranslator("Gemini", []).translate_errors():
        for event in (event for message in received for event in parser.parse_message(message)):
            if isinstance(event, ReplyStarted | SpeechStopped):
                assert not is_replying
            if isinstance(event, AudioDelta | TextDelta | ReplyDone):
                assert is_replying
            if isinstance(event, ReplyStarted | ReplyDone):
                is_replying = isinstance(event, ReplyStarted)


def test_a_tool_call_after_an_interruption_does_not_run():
    parser = GeminiServerEventParser(GeminiToolAdapter([]))
    received = [{"serverContent": AUDIO_CONTENT}, {"serverContent": {"interrupted": True}}, CALL]
    events = [event for message in received for event in parser.parse_message(message)]
    assert any(isinstance(event, SpeechStarted) for event in events[3:])
    assert [event for event in events if isinstance(event, ReplyDone)] == [ReplyDone(cancelled=True)]
