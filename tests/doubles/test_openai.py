"""The OpenAI double must work with the vendor's SDK, and reject what the vendor rejects."""

import base64

import httpx2
import pytest
from openai import AuthenticationError, BadRequestError, OpenAI

from hub.audio.wav import build_pcm_wav
from tests.doubles.openai import (
    OpenAIServer,
    ScriptedReply,
    generate_silence,
    generate_tone,
    measure_tone_seconds,
)
from tests.doubles.stt_base import encode_words

ULAW = {"format": {"type": "audio/pcmu"}}
HELLO = {"role": "user", "content": "Hello."}
TOOL_CALL = {"id": "c", "type": "function", "function": {"name": "hours", "arguments": "{}"}}
TOOL_CALL_MESSAGE = {"role": "assistant", "tool_calls": [TOOL_CALL]}
TOOL_RESULT = {"role": "tool", "tool_call_id": "c", "content": "9"}


@pytest.fixture
def server():
    with OpenAIServer() as server:
        yield server


@pytest.fixture
def sdk(server):
    with OpenAI(
        api_key=server.key,
        base_url=server.url,
        websocket_base_url=server.url.replace("http", "ws"),
        http_client=httpx2.Client(trust_env=False, verify=False),
        max_retries=0,
    ) as sdk:
        yield sdk


@pytest.fixture
def realtime(sdk):
    with sdk.realtime.connect(
        model="gpt-realtime-2.1", websocket_connection_options={"proxy": None}
    ) as realtime:
        audio = {"input": ULAW | {"turn_detection": {"type": "server_vad"}}, "output": ULAW}
        realtime.session.update(session={"type": "realtime", "audio": audio})
        yield realtime


def receive_event(realtime, event_type):
    return next(event for event in realtime if event.type == event_type)


def test_sdk_uses_every_http_route(server, sdk):
    server.queue_replies(ScriptedReply("One moment.", tools={"hours": {"day": "Monday"}}))
    tools = [{"type": "function", "function": {"name": "hours"}}]
    with sdk.chat.completions.stream(
        model="m", messages=[HELLO, TOOL_CALL_MESSAGE, TOOL_RESULT], tools=tools
    ) as stream:
        message = stream.get_final_completion().choices[0].message
    assert (message.content, message.tool_calls[0].function.arguments) == ("One moment.", '{"day": "Monday"}')
    assert "gpt-transcribe" in [model.id for model in sdk.models.list()]
    assert (
        sdk.audio.transcriptions.create(model="m", file=("a.wav", build_pcm_wav(generate_silence(1)))).text
        == "Hello."
    )
    assert (
        len(sdk.audio.speech.create(model="m", voice="ash", input="Hello", response_format="pcm").read())
        == 4800
    )


def test_sdk_runs_a_transcription_session(server, sdk):
    options = {"extra_query": {"intent": "transcription"}, "websocket_connection_options": {"proxy": None}}
    with sdk.realtime.connect(**options) as realtime:
        input_settings = ULAW | {"transcription": {"model": "gpt-live-transcribe"}, "turn_detection": None}
        realtime.session.update(session={"type": "transcription", "audio": {"input": input_settings}})
        realtime.input_audio_buffer.append(audio=base64.b64encode(encode_words("one two")).decode())
        realtime.input_audio_buffer.commit()
        assert (
            receive_event(realtime, "conversation.item.input_audio_transcription.completed").transcript
            == "one two"
        )
        realtime.input_audio_buffer.commit()
        assert receive_event(realtime, "error").error.code == "input_audio_buffer_commit_empty"
        assert server.validation_errors == []
        input_settings["turn_detection"] = {"type": "server_vad"}
        realtime.session.update(session={"type": "transcription", "audio": {"input": input_settings}})
        assert "not supported" in receive_event(realtime, "error").error.message


def test_sdk_runs_a_realtime_turn(server, realtime):
    server.queue_replies(ScriptedReply("Hi.", seconds=0.1, hertz=700))
    realtime.input_audio_buffer.append(
        audio=base64.b64encode(generate_tone(300, 0.2) + generate_silence(0.6)).decode()
    )
    assert (
        measure_tone_seconds(
            700, base64.b64decode(receive_event(realtime, "response.output_audio.delta").delta)
        )
        == 0.1
    )
    assert receive_event(realtime, "response.done").response.output[0].content[0].transcript == "Hi."
    assert server.validation_errors == []


def test_bad_key_is_refused(sdk):
    with pytest.raises(AuthenticationError):
        sdk.with_options(api_key="wrong").models.list()


@pytest.mark.parametrize(
    "fields",
    [
        {"messages": [HELLO, TOOL_RESULT]},
        {"messages": [HELLO, TOOL_CALL_MESSAGE]},
        {"messages": [TOOL_CALL_MESSAGE, HELLO, TOOL_RESULT]},
        {"messages": [HELLO | {"colour": "red"}]},
        {"messages": [HELLO], "extra_body": {"colour": "red"}},
    ],
)
def test_bad_chat_request_is_refused(sdk, fields):
    with pytest.raises(BadRequestError):
        sdk.chat.completions.create(model="m", stream=True, **fields)


@pytest.mark.parametrize(
    ("event", "code"),
    [
        ({"type": "response.create"}, "conversation_already_has_active_response"),
        ({"type": "conversation.item.truncate", "content_index": 0, "audio_end_ms": 101}, "invalid_value"),
        (
            {
                "type": "conversation.item.create",
                "item": {"type": "function_call_output", "call_id": "c", "output": ""},
            },
            "invalid_tool_call_id",
        ),
        ({"type": "session.update", "session": {"type": "realtime", "temperature": 1}}, "unknown_parameter"),
    ],
)
def test_bad_realtime_event_is_refused(server, realtime, event, code):
    server.queue_replies(ScriptedReply("Hi.", seconds=0.1, hold=True))
    realtime.response.create()
    item_id = receive_event(realtime, "response.output_audio.delta").item_id
    realtime.send(event | {"item_id": item_id} if "audio_end_ms" in event else event)
    assert receive_event(realtime, "error").error.code == code
