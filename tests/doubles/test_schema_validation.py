"""The OpenAI double's schema validation must reject an unknown field at any depth of any message."""

import json

import pytest
from openai.types.realtime import ConversationItemTruncateEvent

from hub.providers.events import ChatMessage, ReplyDone, ToolCall, ToolDefinition
from hub.providers.openai.provider import OpenAIProvider
from hub.providers.realtime import SessionOptions
from hub.schema.model_configs import LlmConfig, RealtimeConfig, SttConfig, TtsConfig
from tests.doubles import openai_script
from tests.doubles.openai import OpenAIServer, ScriptedReply, generate_silence, generate_tone

TOOLS = [
    ToolDefinition("hours", "Opening hours.", {"type": "object", "properties": {"day": {"type": "string"}}})
]
HISTORY = [
    ChatMessage("system", "Be brief."),
    ChatMessage("user", "When?"),
    ChatMessage("assistant", "One moment.", (ToolCall("c", "hours", "{}"),)),
    ChatMessage("tool", "9", tool_call_id="c"),
]


def call_every_endpoint(server):
    provider = OpenAIProvider(server.url, {"api_key": server.key})
    server.queue_replies(
        *[ScriptedReply("One moment.", tools={"hours": {}})] * 2, ScriptedReply("Well.", hold=True)
    )
    server.queue_transcripts("Hello.", "Hello.", None)
    provider.check_credentials()
    provider.stt.transcribe(SttConfig(provider="p"), generate_tone(300, 1))
    list(provider.llm.stream_chat(LlmConfig(provider="p"), HISTORY, TOOLS))
    for model in ("tts-1", ""):
        list(provider.synthesize(TtsConfig(provider="p", model=model), "Hello."))
    realtime_session = provider.realtime.open_realtime_session(
        RealtimeConfig(provider="p"), SessionOptions("Be brief.", TOOLS)
    )
    done_events = (event for event in realtime_session.iter_events() if isinstance(event, ReplyDone))
    realtime_session.send_audio(generate_tone(300, 0.2) + generate_silence(0.6))
    realtime_session.send_message(ChatMessage("tool", "9", tool_call_id=next(done_events).tool_calls[0].id))
    [created_event] = [event for event in server.sessions[-1].sent if event["type"] == "response.created"]
    realtime_session.truncate_reply(created_event["response"]["id"], 0.1)
    for message in HISTORY[:3]:
        realtime_session.send_message(message)
    realtime_session.request_reply("Go on.", allow_tools=False)
    realtime_session.cancel_reply()
    realtime_session.cancel_reply()  # Provokes an error event.
    realtime_session.send_audio(generate_tone(300, 0.2) + generate_silence(0.6))
    next(done_events)
    next(done_events)
    realtime_session.close()


def iter_copies_with_unknown_field(value):
    """Yield each copy of the JSON `value` in which one object has an unknown field."""
    if isinstance(value, dict):
        yield value | {"colour": "red"}
        for name in value.keys() - {"parameters"}:  # A tool's JSON schema is free-form.
            yield from (value | {name: variant} for variant in iter_copies_with_unknown_field(value[name]))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from (
                [*value[:index], variant, *value[index + 1 :]]
                for variant in iter_copies_with_unknown_field(item)
            )


def is_valid(schema, value):
    try:
        openai_script.validate_schema(schema, value)
    except ValueError:
        return False
    return True


@pytest.fixture
def validations(set_env, monkeypatch):
    """Return the schema and value of each validation that the double performs for all its endpoints."""
    set_env(AIHUB_ALLOW_NETWORKS="127.0.0.1")
    validations = []
    get_validator = openai_script._get_validator

    class ValidatorSpy:
        def __init__(self, schema):
            self.schema = schema

        def validate_json(self, text, **options):
            validations.append((self.schema, json.loads(text)))
            return get_validator(self.schema).validate_json(text, **options)

    with monkeypatch.context() as patch, OpenAIServer() as server:
        patch.setattr(openai_script, "_get_validator", ValidatorSpy)
        call_every_endpoint(server)
    assert [error.partition(":")[0] for error in server.validation_errors] == ["response_cancel_not_active"]
    return validations


def test_unknown_field_is_rejected_at_every_depth(validations):
    names = {schema.__name__ for schema, _ in validations}
    assert names >= {
        *("CompletionCreateParamsStreaming", "ChatCompletionChunk", "SpeechCreateParams", "Transcription"),
        *("SessionUpdateEvent", "ConversationItemTruncateEvent", "ResponseDoneEvent", "RealtimeErrorEvent"),
    }
    assert [
        variant
        for schema, value in validations
        for variant in iter_copies_with_unknown_field(value)
        if is_valid(schema, variant)
    ] == []


def test_string_is_not_coerced_to_a_number():
    event = {"type": "conversation.item.truncate", "item_id": "i", "content_index": 0, "audio_end_ms": 1}
    assert is_valid(ConversationItemTruncateEvent, event)
    assert not is_valid(ConversationItemTruncateEvent, event | {"audio_end_ms": "1"})
