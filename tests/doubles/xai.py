"""A strict fake of xAI's Realtime API: the OpenAI double in xAI's dialect, scripted the same way.

xAI publishes no types for these messages. The types here follow its guide and the clients of Pipecat and
LiveKit. A session has the client's untranslated events in `client_events`, and its settings in `session`.
"""

import json
from typing import Literal, NotRequired, TypedDict
from urllib.parse import parse_qs, urlsplit

from tests.doubles.http_server import LoopbackHandler
from tests.doubles.openai import OpenAIServer
from tests.doubles.openai_realtime import FakeOpenAIRealtimeSession
from tests.doubles.openai_script import validate_schema

RESERVED_TOOL_NAMES = {
    "web_search": {"web_search", "browse_page"},
    "x_search": {"x_keyword_search", "x_semantic_search", "x_user_search", "x_thread_fetch"},
    "file_search": {"collections_search", "file_search"},
}
_FAULT_RESPONSES = {
    "rate_limit": (429, "Too many requests."),
    "no_credit": (403, "Your team has used all available credits or reached its monthly spending limit."),
    "outage": (503, "The service is unavailable."),
}


class _Function(TypedDict):
    type: Literal["function"]
    name: str
    description: str
    parameters: dict


class _WebSearch(TypedDict):
    type: Literal["web_search"]


class _XSearch(TypedDict):
    type: Literal["x_search"]
    allowed_x_handles: NotRequired[list[str]]


class _FileSearch(TypedDict):
    type: Literal["file_search"]
    vector_store_ids: list[str]
    max_num_results: NotRequired[int]


class _Detection(TypedDict, total=False):
    type: Literal["server_vad"]
    threshold: float
    silence_duration_ms: int
    prefix_padding_ms: int


class _Input(TypedDict, total=False):
    format: dict
    transcription: dict[Literal["model", "language_hint"], str]


class _Audio(TypedDict, total=False):
    input: _Input
    output: dict[Literal["format"], dict]


class _Session(TypedDict, total=False):
    instructions: str
    voice: str
    turn_detection: _Detection
    audio: _Audio
    tools: list[_Function | _WebSearch | _XSearch | _FileSearch]


class _Response(TypedDict, total=False):
    instructions: str


class XaiServer(OpenAIServer):
    def __init__(self, key="xai-double-0123456789abcdef"):
        super().__init__(key)
        self.RequestHandlerClass = _Handler


class _Handler(LoopbackHandler):
    def handle_request(self, body):
        address = urlsplit(self.path)
        api_key = self.headers.get("Authorization", "").removeprefix("Bearer ")
        if address.path != "/v1/realtime":
            self._reject_request(404, "The requested resource was not found.")
        elif api_key != self.server.key:
            self._reject_request(400, f"Incorrect API key provided: {api_key}.")
        elif (fault := self.server.pop_fault("realtime")) in _FAULT_RESPONSES:
            self._reject_request(*_FAULT_RESPONSES[fault])
        else:
            session = FakeXaiSession(self.server, self.connection, parse_qs(address.query)["model"][0], fault)
            self.server.sessions.append(session)
            self.upgrade_to_websocket()
            session.run()

    def _reject_request(self, status, message):
        self.send_body(json.dumps({"code": "The request failed", "error": message}).encode(), status)


class FakeXaiSession(FakeOpenAIRealtimeSession):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.client_events = []
        self.session = {}

    def _handle_event(self, event):
        if event["type"] != "input_audio_buffer.append":
            self.client_events.append(event)
        try:
            validate_schema(_Session, event.get("session", {}))
            validate_schema(_Response, event.get("response", {}))
        except ValueError as error:
            self._reject_request(event, "invalid_event", str(error))
            return
        if event["type"] == "session.update":
            self.session |= event["session"]
            audio = self.session.get("audio", {})
            input_settings = audio.get("input", {}) | {"turn_detection": self.session.get("turn_detection")}
            self.settings = {"audio": audio | {"input": input_settings}}
            self._send_unvalidated_event("session.updated", session=self.session)
        elif event.get("item", {}).get("type") == "force_message":
            super()._start_reply({"conversation": "none", "input": [event["item"]]})
        else:
            super()._handle_event(event)

    def _start_reply(self, options):
        tools = self.session.get("tools", [])
        reserved = {name for tool in tools for name in RESERVED_TOOL_NAMES.get(tool["type"], ())}
        if duplicate_names := reserved & {tool.get("name") for tool in tools}:
            self._reject_request({}, "invalid_request_error", f"Duplicate tool names: {duplicate_names}")
        else:
            super()._start_reply({} if tools else {"tool_choice": "none"})

    def _transcribe_audio(self, item_id):
        """Send the transcript repeatedly as it grows, and once more at the end, as xAI does."""
        event_type = "conversation.item.input_audio_transcription"
        text = self._server.pop_transcript() or ""
        self._send_unvalidated_event(f"{event_type}.updated", item_id=item_id, transcript=text[:2])
        for part in (text[: len(text) // 2], text, text):
            self._send_unvalidated_event(f"{event_type}.completed", item_id=item_id, transcript=part)

    def _send_event(self, event_type, **fields):
        if event_type == "session.created":
            self._send_unvalidated_event("conversation.created", conversation={"id": "conversation_1"})
            self._send_unvalidated_event("ping", timestamp=0)
        elif event_type == "response.done":
            response = dict(fields["response"])
            self._send_unvalidated_event(event_type, usage=response.pop("usage"), response=response)
        else:
            super()._send_event(event_type, **fields)

    def _send_unvalidated_event(self, event_type, **fields):
        event = {"type": event_type, "event_id": self._create_id("event"), **fields}
        self.sent.append(event)
        if not self._protocol.close_rcvd:
            self._protocol.send_text(json.dumps(event).encode())
            self._flush()
