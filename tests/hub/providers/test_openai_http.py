"""Details of OpenAI's HTTP API, and the deviations of compatible servers."""

import json

import pytest

from hub.core.errors import ProviderError
from hub.providers.common import http_request
from hub.providers.events import ChatMessage, ReplyDone, TextDelta, ToolCall, ToolDefinition
from hub.providers.openai.compatible_provider import OpenAICompatibleProvider
from hub.providers.openai.errors import OpenAIErrorTranslator
from hub.providers.openai.llm import ChatCompletionParser, _rejected_parameters
from hub.providers.openai.provider import OpenAIProvider
from hub.providers.openai.tts import OpenAICompatibleTts
from hub.schema.model_configs import LlmConfig, SttConfig, TtsConfig
from tests.doubles.http_server import LoopbackHandler, LoopbackServer
from tests.doubles.openai import ScriptedReply

LLM_CONFIG = LlmConfig(provider="p", model="brain", temperature=0.7)
MESSAGES = [ChatMessage("user", "Hello.")]
KEY = "key-0123456789"
SSE_HEADERS = {"Content-Type": "text/event-stream"}


class StubHandler(LoopbackHandler):
    def handle_request(self, body):
        self.server.request = self.headers, body
        self.send_body(*self.server.response)


@pytest.fixture
def stub_server(set_env):
    set_env(AIHUB_ALLOW_NETWORKS="127.0.0.1")
    with LoopbackServer(StubHandler) as server:
        yield server


def create_stubbed_provider(server, body, status=200, headers=(), provider_class=OpenAICompatibleProvider):
    server.response = body, status, headers
    return provider_class(server.origin, {"api_key": f"{KEY} "})


@pytest.fixture(autouse=True)
def _reset_rejected_parameters():
    _rejected_parameters.clear()


def test_openai_compatible_tool_round_trip_uses_one_connection(openai):
    provider = OpenAICompatibleProvider(openai.url, {"api_key": openai.key})
    tools = [ToolDefinition("hours", "Opening hours.")]
    openai.queue_replies(ScriptedReply(tools={"hours": {}}), "Nine.")
    *_, done = provider.llm.stream_chat(LLM_CONFIG, MESSAGES, tools)
    result = ChatMessage("tool", "9", tool_call_id=done.tool_calls[0].id)
    assert TextDelta("Nine.") in list(
        provider.llm.stream_chat(
            LLM_CONFIG, [*MESSAGES, ChatMessage("assistant", "", done.tool_calls), result], tools
        )
    )
    assert openai.get_requests("chat/completions")[0]["temperature"] == 0.7
    assert (len(openai.connections), openai.validation_errors) == (1, [])


def test_openai_sends_a_temperature_only_with_reasoning_off_until_the_model_refuses(openai):
    openai.unsupported_parameters = {"reasoning_effort", "temperature"}
    for _ in range(2):
        assert TextDelta("Okay.") in list(
            OpenAIProvider(openai.url, {"api_key": openai.key}).llm.stream_chat(LLM_CONFIG, MESSAGES, [])
        )
    sent_parameters = [
        (request.get("reasoning_effort"), request.get("temperature"))
        for request in openai.get_requests("chat/completions")
    ]
    assert sent_parameters == [("none", 0.7), (None, 0.7), (None, None), (None, None)]


def test_request_trace_has_only_the_new_messages(openai):
    trace_entries = []
    provider = OpenAIProvider(
        openai.url, {"api_key": openai.key}, lambda _, message: trace_entries.append(message)
    )
    history = [*MESSAGES, ChatMessage("assistant", "Hi.")] * 50 + [ChatMessage("user", "Bye.")]
    list(provider.llm.stream_chat(LLM_CONFIG, history, []))
    request, result = trace_entries
    assert (request["earlier_messages"], request["messages"]) == (100, [{"role": "user", "content": "Bye."}])
    assert result["content"] == "Okay."


def test_empty_key_and_model_are_omitted(stub_server, set_env):
    set_env(OPENAI_API_KEY="the-operators-own")
    stub_server.response = [b'{"text": null}']
    assert (
        OpenAICompatibleProvider(stub_server.origin, {}).stt.transcribe(SttConfig(provider="p"), b"\xff")
        == ""
    )
    headers, body = stub_server.request
    assert "Authorization" not in headers
    assert b'name="model"' not in body


def test_ulaw_speech_is_not_transcoded(stub_server):
    class UlawTts(OpenAICompatibleTts):
        speech_format = "ulaw"

    class UlawProvider(OpenAICompatibleProvider):
        tts_class = UlawTts

    provider = create_stubbed_provider(stub_server, b"\1\2\3", provider_class=UlawProvider)
    assert b"".join(provider.synthesize(TtsConfig(provider="p"), "Hi.")) == b"\1\2\3"
    assert json.loads(stub_server.request[1]) == {"input": "Hi.", "response_format": "ulaw"}


def test_compressed_speech_is_not_played_as_noise(stub_server):
    provider = create_stubbed_provider(stub_server, b"ID3" * 1000, headers={"Content-Type": "audio/mpeg"})
    with pytest.raises(ProviderError, match="audio/mpeg"):
        next(provider.synthesize(TtsConfig(provider="p"), "Hi."))


@pytest.mark.parametrize(
    ("body", "status", "headers", "hint", "is_retryable"),
    [
        (b"", 302, {"Location": "/elsewhere"}, "redirects", False),
        (b"<html>Bad gateway</html>", 502, {}, r"Try again later. \(HTTP 502\)$", True),
        (b'{"detail": [{"msg": "no model"}]}', 422, {}, "no model", False),
        (json.dumps({"error": "x" * 280 + KEY * 9}).encode(), 400, {}, r"x\[hidden\]", False),
        (b'{"choices": []}', 200, {"Content-Type": "application/json"}, "cannot be used", False),
        (b'data: {"choices": [{"delta": {"content": 5}}]}\n\n', 200, SSE_HEADERS, "not text", False),
        (b'data: {"choices": [{"delta": {"content": "Cut"}}]}\n\n', 200, SSE_HEADERS, "before its end", True),
        (b'data: {"error": {"message": "Out of memory"}}\n\n', 200, SSE_HEADERS, "Out of memory", True),
        (b": padding\n" * 1000, 200, SSE_HEADERS, "longer than 5,000 bytes", False),
    ],
    ids=["redirect", "page", "detail", "echo", "not streamed", "shape", "unfinished", "late error", "huge"],
)
def test_invalid_response(stub_server, monkeypatch, body, status, headers, hint, is_retryable):
    monkeypatch.setattr(http_request, "MAX_RESPONSE_BYTES", 5000)
    with pytest.raises(ProviderError, match=hint) as caught:
        list(
            create_stubbed_provider(stub_server, body, status, headers).llm.stream_chat(
                LLM_CONFIG, MESSAGES, []
            )
        )
    assert caught.value.retryable is is_retryable
    assert KEY[:5] not in str(caught.value)
    assert len(str(caught.value)) < 500


def parse_tool_call_fragments(*fragments, reason="tool_calls"):
    parser = ChatCompletionParser()
    for fragment in fragments:
        list(
            parser.parse_chunk({"choices": [{"delta": {"tool_calls": [fragment]}, "finish_reason": reason}]})
        )
    return list(parser.iter_final_events())[-1]


def test_interleaved_calls_are_joined_by_index():
    assert parse_tool_call_fragments(
        {"index": 0, "id": "a", "function": {"name": "one", "arguments": '{"n"'}},
        {"index": 1, "id": "b", "function": {"name": "two"}},
        {"index": 0, "function": {"arguments": ": 1}"}},
    ).tool_calls == (ToolCall("a", "one", '{"n": 1}'), ToolCall("b", "two", "{}"))


@pytest.mark.parametrize("order", [list, reversed])
def test_tool_call_follows_the_text_in_either_chunk_order(order):
    parser = ChatCompletionParser()
    deltas = [{"tool_calls": [{"id": "a", "function": {"name": "end_call"}}]}, {"content": "Bye."}]
    texts = [
        event.text for delta in order(deltas) for event in parser.parse_chunk({"choices": [{"delta": delta}]})
    ]
    [done] = parser.iter_final_events()
    assert (texts, done.tool_calls) == (["Bye."], (ToolCall("a", "end_call", "{}"),))


def test_calls_need_no_index_or_id():
    first, second = parse_tool_call_fragments(
        {"function": {"name": "one"}}, {"id": "b", "function": {"name": "two"}}
    ).tool_calls
    assert (first.name, second.name) == ("one", "two")
    assert first.id


def test_truncated_tool_call_is_dropped():
    assert (
        parse_tool_call_fragments({"index": 0, "id": "a", "function": {"name": "end_call"}}, reason="length")
        == ReplyDone()
    )


def test_redaction_keeps_ordinary_words_and_audio_settings():
    message = {"text": "nonetheless none sk-ab***yz", "audio": {"voice": "ash"}, "parts": [{"audio": "////"}]}
    expected = {"text": "nonetheless [hidden] [hidden]", "audio": {"voice": "ash"}, "parts": [{}]}
    assert OpenAIErrorTranslator("Vendor", ["none"]).redact(message) == expected
