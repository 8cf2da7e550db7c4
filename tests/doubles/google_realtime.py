"""A strict fake of Gemini Live, scripted like the OpenAI double.

Messages in both directions must match the types of google-genai. Like Gemini 3.8, it sends no VAD events
for
the start or end of speech. `sessions` has one entry for each WebSocket.
"""

import base64
import json
import re
import time
import warnings
from urllib.parse import urlsplit

import numpy as np
from google.genai import types
from websockets.frames import DATA_OPCODES
from websockets.protocol import State

from hub.audio import g711
from tests.doubles.http_server import LoopbackHandler
from tests.doubles.openai import OpenAIServer
from tests.doubles.openai_realtime import END_OF_TURN_SAMPLES, SPEECH_RMS_THRESHOLD
from tests.doubles.openai_script import generate_samples
from tests.doubles.realtime_base import FakeRealtimeSession

PATH = "/ws/google.ai.generativelanguage.v1beta.GenerativeService.BidiGenerateContent"
MODELS = ("gemini-3.8-live", "gemini-3.8-live-extended-thinking")
PART_BYTES = 4800

_INVALID_KEY_MESSAGE = "API key not valid. Please pass a valid API key."
_FAULT_CLOSE_FRAMES = {
    "rate_limit": (1011, "You exceeded your current quota, please check your plan and billing details."),
    "no_credit": (1011, "Your prepayment credits are depleted."),
    "outage": (1011, "The service is currently unavailable."),
}
_NAME_PATTERN = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,63}")
_KEYWORDS = {"type", "description", "enum", "minimum", "maximum", "items", "properties", "required"}


def validate_gemini_type(model_class, value):
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".* is not a valid ")  # The SDK only warns of an unknown enum value.
        return model_class.model_validate_json(json.dumps(value))


def check_declaration(declaration):
    validate_gemini_type(types.FunctionDeclaration, declaration)
    _require(_NAME_PATTERN.fullmatch(declaration["name"]), "Invalid function name.")
    if "parameters" in declaration:
        _check_schema(declaration["parameters"])


def _check_schema(schema):
    _require(schema.keys() <= _KEYWORDS, f"Unknown name in {list(schema)}")
    _require("enum" not in schema or schema["type"] == "STRING", "enum: only allowed for STRING type")
    _require(all(schema.get("enum", ())), "enum: cannot be empty")
    if schema["type"] == "ARRAY":
        _require("items" in schema, "items: missing field")
        _check_schema(schema["items"])
    if schema["type"] == "OBJECT":
        _require(schema.get("properties"), "properties: should be non-empty for OBJECT type")
        _require(set(schema.get("required", ())) <= set(schema["properties"]), "property is not defined")
        for name, property_schema in schema["properties"].items():
            _require(_NAME_PATTERN.fullmatch(name), "Invalid parameter name.")
            _check_schema(property_schema)


def _require(condition, message):
    if not condition:
        raise ValueError(message)


class GeminiServer(OpenAIServer):
    def __init__(self, key="AIza-double-0123456789abcdef", certificate=None):
        super().__init__(key, certificate)
        self.RequestHandlerClass = _Handler
        self.url = f"{self.origin}/v1beta"
        self.handles = {}  # The session that issued each resumption handle.
        self.tts_override_text = ""  # Synthesized instead of the requested text.
        self.simulates_playout = False  # If set, a turn lasts as long as its audio, as in the real service.


class _Handler(LoopbackHandler):
    def handle_request(self, body):
        path = urlsplit(self.path).path
        is_authorized = self.headers.get("x-goog-api-key") == self.server.key
        if path == PATH:
            session = FakeGeminiSession(self.server, self.connection, is_authorized)
            self.server.sessions.append(session)
            self.upgrade_to_websocket()
            session.run()
        elif path != "/v1beta/models":
            self.send_body(status=404)
        elif not is_authorized:
            error = {"code": 400, "message": _INVALID_KEY_MESSAGE, "status": "INVALID_ARGUMENT"}
            self.send_body(json.dumps({"error": error}).encode(), 400)
        else:
            methods = dict.fromkeys(MODELS, "bidiGenerateContent") | {"gemini-3.8-flash": "generateContent"}
            models = [
                {"name": f"models/{name}", "supportedGenerationMethods": [method]}
                for name, method in methods.items()
            ]
            self.send_body(json.dumps({"models": models}).encode())


class FakeGeminiSession(FakeRealtimeSession):
    def __init__(self, server, socket, is_authorized):
        super().__init__(server, socket)
        self.setup = None
        self.received = []  # The client's messages, except for the setup and audio.
        self.audio = bytearray()  # All input audio, as mu-law.
        self.completed_turn_count = 0
        self._is_authorized = is_authorized
        self._fault = server.pop_fault("realtime")
        self._steps = None  # The generator of the turn in progress.
        self._next_step_at = 0
        self._open_calls = {}
        self._is_speaking = False
        self._silent_samples = 0
        self._is_reply_due = False

    @property
    def instructions(self):
        return self.setup["systemInstruction"]["parts"][0]["text"]

    @property
    def functions(self):
        return [
            declaration
            for tool in self.setup.get("tools", ())
            for declaration in tool.get("functionDeclarations", ())
        ]

    @property
    def texts(self):
        turns = (
            turn for message in self.received for turn in message.get("clientContent", {}).get("turns", ())
        )
        return [(turn["role"], turn["parts"][0]["text"]) for turn in turns]

    @property
    def results(self):
        responses = (
            message.get("toolResponse", {}).get("functionResponses", ()) for message in self.received
        )
        return [response["response"]["output"] for batch in responses for response in batch]

    def push_event(self, **message):
        self._pushed_events.put(message)

    def _run_pending_steps(self):
        while not self._pushed_events.empty():
            self._send_event(**self._pushed_events.get())
        while self._steps and time.monotonic() >= self._next_step_at:
            self._next_step_at += next(self._steps, 0)
        if self._is_reply_due and not self._steps:
            self._is_reply_due = False
            self._start_reply(self._server.pop_reply())

    def _handle_frame(self, frame):
        if frame.opcode in DATA_OPCODES and self._protocol.state is State.OPEN:
            try:
                self._handle_message(json.loads(frame.data))
            except (ValueError, UserWarning) as error:
                self._server.validation_errors.append(str(error))
                self._close(1007, "Request contains an invalid argument.")

    def _handle_message(self, message):
        _require(len(message) == 1, "A message has one field.")
        _require(("setup" in message) == (self.setup is None), "The setup comes first, and once.")
        if "setup" in message:
            self._handle_setup(message["setup"])
            return
        parsed = validate_gemini_type(types.LiveClientMessage, message)
        if parsed.realtime_input:
            _require(parsed.realtime_input.audio.mime_type == "audio/pcm;rate=8000", "Unexpected audio.")
            self._receive_audio(g711.encode(np.frombuffer(parsed.realtime_input.audio.data, "<i2")))
            return
        self.received.append(message)
        if content := parsed.client_content:
            _require(all(turn.role in ("user", "model") for turn in content.turns), "Unknown role.")
            self._interrupt_reply()
            if content.turn_complete:
                _require(content.turns and content.turns[-1].role == "user", "There is nothing to answer.")
                self._start_reply(self._select_reply(content.turns[-1].parts[0].text))
        else:
            for response in parsed.tool_response.function_responses:
                _require(self._open_calls.pop(response.id, None) == response.name, "No such call is open.")
            if not self._open_calls:
                self._start_reply(self._server.pop_reply())

    def _handle_setup(self, setup):
        self.setup = setup
        # The SDK's type for the setup message lacks this field, although its client sends it.
        validate_gemini_type(types.RealtimeInputConfig, setup.get("realtimeInputConfig", {}))
        parsed = validate_gemini_type(
            types.LiveClientSetup,
            {name: value for name, value in setup.items() if name != "realtimeInputConfig"},
        )
        config = parsed.generation_config
        is_thinking_model = parsed.model.endswith("extended-thinking")
        level = config.thinking_config and config.thinking_config.thinking_level
        _require(config.response_modalities == ["AUDIO"], "The model has only audio.")
        _require(
            level in (("LOW", "MEDIUM", "HIGH") if is_thinking_model else (None,)), "Wrong thinking level."
        )
        for declaration in self.functions:
            check_declaration(declaration)
            _require(
                declaration["behavior"] == ("NON_BLOCKING" if is_thinking_model else "BLOCKING"),
                "Wrong behavior.",
            )
        _require(
            len({function["name"] for function in self.functions}) == len(self.functions),
            "Duplicate function.",
        )
        handle = parsed.session_resumption and parsed.session_resumption.handle
        if not self._is_authorized:
            self._close(1007, _INVALID_KEY_MESSAGE)
        elif parsed.model.removeprefix("models/") not in MODELS:
            self._close(1008, f"{parsed.model} is not found for API version v1beta")
        elif self._fault in _FAULT_CLOSE_FRAMES:
            self._close(*_FAULT_CLOSE_FRAMES[self._fault])
        elif handle and handle not in self._server.handles:
            self._close(1008, "BidiGenerateContent session not found")
        else:
            deadline = time.monotonic() + 2
            while handle and not self._server.handles[handle].closed:
                _require(time.monotonic() < deadline, "The session's old socket is still open.")
                time.sleep(0.005)
            self._send_event(setupComplete={})

    def _select_reply(self, text):
        if "systemInstruction" in self.setup and "recorded announcement" in self.instructions:
            return self._server.synthesize_reply(self._server.tts_override_text or text)
        return self._server.pop_reply()

    def _receive_audio(self, ulaw):
        handling = self.setup.get("realtimeInputConfig", {}).get("activityHandling")
        for start in range(0, len(ulaw), 160):
            frame = ulaw[start : start + 160]
            self.audio += frame
            self._silent_samples = (
                0 if g711.decode(frame).std() > SPEECH_RMS_THRESHOLD else self._silent_samples + len(frame)
            )
            if not self._is_speaking and not self._silent_samples:
                self._is_speaking = True
                if handling != "NO_INTERRUPTION":
                    self._interrupt_reply()
            elif self._is_speaking and self._silent_samples >= END_OF_TURN_SAMPLES:
                self._is_speaking = False
                self._is_reply_due = True
                text = self._server.pop_transcript() or ""
                for part in (text[:3], text[3:]):
                    self._send_content_event(inputTranscription={"text": part})

    def _interrupt_reply(self):
        if self._open_calls:
            self._send_event(toolCallCancellation={"ids": list(self._open_calls)})
        if self._steps or self._open_calls:
            self._open_calls = {}
            self._send_content_event(interrupted=True)
            self._end_turn()

    def _start_reply(self, reply):
        self._steps = self._stream_response(reply)
        self._next_step_at = time.monotonic()

    def _stream_response(self, reply):
        """Send one turn, yielding the delay in seconds after each part."""
        self._send_event(sessionResumptionUpdate={"resumable": False})
        seconds = reply.seconds if reply.text else 0
        pcm = generate_samples(reply.hertz, seconds, 24_000, self._server.audible_seconds).tobytes()
        starts = range(0, len(pcm), PART_BYTES)
        for index, start in enumerate(starts):
            encoded_audio = base64.b64encode(pcm[start : start + PART_BYTES]).decode()
            self._send_content_event(
                modelTurn={
                    "parts": [{"inlineData": {"mimeType": "audio/pcm;rate=24000", "data": encoded_audio}}]
                }
            )
            for word in reply.get_chunk_words(index, len(starts)):
                self._send_content_event(outputTranscription={"text": word})
            if self._fault == "drop":
                raise ConnectionAbortedError
            if self._fault == "garbage":
                self._send(b'{"serverContent": ')
            while self._fault in ("stall", "garbage"):
                yield 1
            yield 0.1 / reply.speed if reply.speed else 0
        if reply.tools:
            calls = [
                {"id": f"call_{next(self._id_counter)}", "name": name, "args": arguments}
                for name, arguments in reply.tools.items()
            ]
            self._open_calls = {call["id"]: call["name"] for call in calls}
            self._steps = None
            self._send_event(toolCall={"functionCalls": calls})
            return
        while reply.hold:
            yield 1
        self._send_content_event(generationComplete=True)
        yield seconds if self._server.simulates_playout else 0
        self._end_turn()

    def _end_turn(self):
        self._steps = None
        usage = {"promptTokenCount": 20, "responseTokenCount": 10}
        self._send_event(serverContent={"turnComplete": True}, usageMetadata=usage)
        handle = f"handle-{len(self._server.handles) + 1}"
        self._server.handles[handle] = self
        self._send_event(sessionResumptionUpdate={"newHandle": handle, "resumable": True})
        self.completed_turn_count += 1

    def _send_content_event(self, **content):
        self._send_event(serverContent=content)

    def _send_event(self, **message):
        validate_gemini_type(types.LiveServerMessage, message)
        self._send(json.dumps(message).encode())

    def _send(self, data):
        if self._protocol.state is State.OPEN:
            self._protocol.send_binary(data)
            self._flush()

    def _close(self, code, reason):
        self._protocol.send_close(code, reason)
