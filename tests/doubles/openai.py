"""A strict, scripted fake of OpenAI: Realtime, models, chat, embeddings, transcriptions and speech.

    with OpenAIServer() as openai:  # The hub needs AIHUB_ALLOW_NETWORKS=127.0.0.0/8.
        openai.queue_replies(ScriptedReply("Hello.", seconds=1, hertz=440))
        openai.queue_transcripts("That is all.")
        ...  # Give a provider openai.url and openai.key. Send a tone and then 0.6 s of silence.
        assert measure_tone_seconds(440, received_audio) == 1
        assert openai.sessions[0].get_events("conversation.item.truncate") == []
        assert openai.validation_errors == []

Realtime and chat take their replies from one queue, and reply "Okay." when it is empty. Any loud audio is
speech, and 0.5 s of silence ends a turn. TTS records its text in `synthesized_texts`, and returns a tone of
`SPEECH_HERTZ` for `seconds_per_character` per character. `requests` holds the HTTP requests and `sessions`
the Realtime sessions. Whatever the real service would reject is rejected and added to `validation_errors`.
Transcription sessions are in `streams`, with the tone words and stream faults of `stt_base`.
Events in both directions must match the openai SDK's types, with extra fields forbidden.
"""

import email
import io
import json
import math
import wave
from collections import deque
from dataclasses import replace
from urllib.parse import parse_qs, urlsplit

from openai.types import CreateEmbeddingResponse, EmbeddingCreateParams, Model
from openai.types.audio import SpeechCreateParams, Transcription, TranscriptionVerbose
from openai.types.audio.transcription_create_params import TranscriptionCreateParamsNonStreaming
from openai.types.chat import ChatCompletionChunk
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming

from tests.doubles.batch_stt_base import format_sentence, recognize_words, wav_to_ulaw
from tests.doubles.http_server import LoopbackHandler, LoopbackServer
from tests.doubles.openai_realtime import FakeOpenAIRealtimeSession
from tests.doubles.openai_script import (
    ScriptedReply,
    build_error,
    generate_samples,
    generate_silence,
    generate_tone,
    measure_tone_seconds,
    validate_schema,
)
from tests.doubles.openai_transcription import FakeOpenAISttStream
from tests.doubles.stt_base import SttServerMixin

__all__ = [
    "SPEECH_HERTZ",
    "OpenAIServer",
    "ScriptedReply",
    "generate_silence",
    "generate_tone",
    "measure_tone_seconds",
]

SPEECH_HERTZ = 1000
MODELS = ("gpt-realtime-2.1", "gpt-5.4-mini", "gpt-transcribe")

_FAULT_RESPONSES = {
    "rate_limit": (429, build_error("Rate limit reached.", "rate_limit_exceeded", "requests")),
    "no_credit": (429, build_error("You exceeded your quota.", "insufficient_quota", "insufficient_quota")),
    "outage": (503, build_error("The server is overloaded.", type="server_error")),
}


class OpenAIServer(SttServerMixin, LoopbackServer):
    def __init__(self, key="sk-double-0123456789abcdef", certificate=None):
        super().__init__(_Handler, certificate)
        self.url = f"{self.origin}/v1"
        self.key = key  # None disables authentication.
        self.seconds_per_character = 0.02
        # Longer speech continues as silence, so that a caller who waits for a pause barges in.
        self.audible_seconds = math.inf
        # If set, batch STT recognizes the tone words of `stt_base` instead of calling `transcribe_file`.
        self.recognizes_words = False
        # Replace this to transcribe by content, since the chunks of a recording arrive in any order.
        self.transcribe_file = lambda wav: self.pop_transcript()
        self.max_context_chars = math.inf
        self.unsupported_parameters = set()  # Chat parameters that the model rejects.
        # The accepted values of `reasoning_effort`, if restricted. The model then reasons by default.
        self.reasoning_efforts = None
        self.tools_need_no_reasoning = False
        self.requests = []  # Pairs of route and fields.
        self.sessions = []
        self.synthesized_texts = []
        # For the next items of transcription sessions: "done", "late" (after the following item), "lost",
        # or an error code.
        self.item_outcomes = deque()
        self.hallucinated_text = "Thank you."  # The transcript of an item without words.
        self._replies = deque()
        self._transcripts = deque()
        self._faults = []

    def queue_replies(self, *replies):
        self._replies.extend(ScriptedReply(reply) if isinstance(reply, str) else reply for reply in replies)

    def queue_transcripts(self, *transcripts):
        """Queue the transcripts of the next utterances. Over Realtime, None is a failure."""
        self._transcripts.extend(transcripts)

    def inject_fault(self, fault, route="", times=1):
        """Make the next `times` requests fail, or only those to `route`, such as "realtime".

        "rate_limit", "no_credit" and "outage" reject the request. "stall", "drop" and "garbage" occur
        mid-response.
        Over Realtime, "rate_limit" fails the response and not the connection, as in the real service.
        """
        assert fault in (*_FAULT_RESPONSES, "stall", "drop", "garbage")
        self._faults += [(route, fault)] * times

    def get_requests(self, route):
        return [fields for request_route, fields in self.requests if request_route == route]

    @property
    def batch_requests(self):
        return [
            fields | {"file": len(fields["file"])} for fields in self.get_requests("audio/transcriptions")
        ]

    def pop_reply(self, tools=True):
        reply = self._replies.popleft() if self._replies else ScriptedReply("Okay.")
        return reply if tools else replace(reply, tools={})

    def pop_transcript(self):
        return self._transcripts.popleft() if self._transcripts else "Hello."

    def pop_fault(self, route):
        for fault_route, fault in self._faults:
            if fault_route in ("", route):
                self._faults.remove((fault_route, fault))
                return fault
        return None

    def synthesize_reply(self, text):
        self.synthesized_texts.append(text)
        return ScriptedReply(text, seconds=len(text) * self.seconds_per_character, hertz=SPEECH_HERTZ)


class _HttpError(Exception):
    def __init__(self, status, body):
        self.status = status
        self.body = body


class _Handler(LoopbackHandler):
    prefix = "/v1/"

    def handle_request(self, body):
        route = urlsplit(self.path).path.removeprefix(self.prefix)
        try:
            self._route_request(route, body)
        except _HttpError as error:
            self._send_json({"error": error.body}, error.status)

    def _authenticate(self):
        api_key = self.headers.get("Authorization", "").removeprefix("Bearer ")
        if self.server.key not in (None, api_key):
            raise _HttpError(401, build_error(f"Incorrect API key provided: {api_key}.", "invalid_api_key"))

    def _route_request(self, route, body):
        self._authenticate()
        self.fault = self.server.pop_fault(route)
        if self.fault in _FAULT_RESPONSES and (route, self.fault) != ("realtime", "rate_limit"):
            raise _HttpError(*_FAULT_RESPONSES[self.fault])
        match self.command, route:
            case "GET", "realtime":
                self._open_realtime_session()
            case "GET", "models":
                self.server.requests.append((route, {}))
                self._list_models()
            case "POST", "chat/completions":
                self._create_chat_completion(
                    self._validate_request(route, CompletionCreateParamsStreaming, json.loads(body))
                )
            case "POST", "audio/speech":
                self._create_speech(self._validate_request(route, SpeechCreateParams, json.loads(body)))
            case "POST", "embeddings":
                self._create_embeddings(
                    self._validate_request(route, EmbeddingCreateParams, json.loads(body))
                )
            case "POST", "audio/transcriptions":
                self._create_transcription(route, body)
            case _:
                raise _HttpError(404, build_error(f"Invalid URL ({self.command} {self.path})"))

    def _list_models(self):
        models = [{"id": name, "object": "model", "created": 0, "owned_by": "openai"} for name in MODELS]
        self._send_json({"object": "list", "data": [validate_schema(Model, model) for model in models]})

    def _validate_request(self, route, request_type, fields):
        self.server.requests.append((route, fields))
        try:
            validate_schema(request_type, fields)
        except ValueError as error:
            self._require(False, str(error))
        return fields

    def _require(self, condition, message, code="invalid_value", param=None):
        if not condition:
            self.server.validation_errors.append(f"{code}: {message}")
            raise _HttpError(400, build_error(message, code, param=param))

    def _create_embeddings(self, request):
        """Embed each text as its vowel counts, in floats: the SDK's type has no Base64 form."""
        vectors = ([float(text.count(vowel)) for vowel in "aeiou"] for text in request["input"])
        data = [
            {"object": "embedding", "index": index, "embedding": vector}
            for index, vector in enumerate(vectors)
        ]
        usage = {"prompt_tokens": 1, "total_tokens": 1}
        self._send_json(
            validate_schema(
                CreateEmbeddingResponse,
                {"object": "list", "model": request["model"], "data": data, "usage": usage},
            )
        )

    def _open_realtime_session(self):
        query = parse_qs(urlsplit(self.path).query)
        self._require("OpenAI-Beta" not in self.headers, "The beta protocol is gone.")
        if query == {"intent": ["transcription"]}:
            if self.fault in _FAULT_RESPONSES:
                raise _HttpError(*_FAULT_RESPONSES[self.fault])
            stream = FakeOpenAISttStream(self.server, self.connection)
            self.upgrade_to_websocket()
            stream.run()
            return
        model = query.get("model", [""])[0]
        self._require(model, "You must provide a model parameter.")
        session = FakeOpenAIRealtimeSession(self.server, self.connection, model, self.fault)
        self.server.sessions.append(session)
        self.upgrade_to_websocket()
        session.run()

    def _create_chat_completion(self, request):
        for name in sorted(self.server.unsupported_parameters & request.keys()):
            self._require(False, f"'{name}' is not supported with this model.", "unsupported_parameter", name)
        self._require(request.get("tools") != [], "'tools' must not be empty.")
        self._check_reasoning(request)
        self._check_history(request["messages"])
        if (
            sum(len(message.get("content") or "") for message in request["messages"])
            > self.server.max_context_chars
        ):
            raise _HttpError(
                400, build_error("Your input is too large for this model.", "context_length_exceeded")
            )
        reply = self.server.pop_reply(tools="tools" in request)
        deltas = [{"role": "assistant", "content": ""}, *({"content": word} for word in reply.words)]
        for index, (name, arguments) in enumerate(reply.calls):
            call_id = f"call_{len(self.server.requests)}_{index}"
            first = {"id": call_id, "type": "function", "function": {"name": name, "arguments": ""}}
            rest = [{"function": {"arguments": part}} for part in (arguments[:5], arguments[5:])]
            deltas += [{"tool_calls": [{"index": index, **part}]} for part in (first, *rest)]
        chunks = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
        reason = "tool_calls" if reply.tools else "stop"
        chunks.append({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]})
        if request.get("stream_options", {}).get("include_usage"):
            usage = {"prompt_tokens": 20, "completion_tokens": 10, "total_tokens": 30}
            chunks.append({"choices": [], "usage": usage})
        common_fields = {
            "id": "chatcmpl-1",
            "object": "chat.completion.chunk",
            "created": 0,
            "model": request["model"],
        }
        events = self._encode_events([common_fields | chunk for chunk in chunks])
        delay_seconds = reply.seconds / reply.speed / len(events) if reply.speed else 0
        self._send_stream("text/event-stream", [event.encode() for event in events], delay_seconds)

    def _encode_events(self, chunks):
        lines = [json.dumps(validate_schema(ChatCompletionChunk, chunk)) for chunk in chunks]
        return [f"data: {line}\n\n" for line in [*lines, "[DONE]"]]

    def _check_reasoning(self, request):
        efforts = self.server.reasoning_efforts
        name = "reasoning_effort"
        if efforts and name in request:
            message = f"Unsupported value: '{name}' does not support '{request[name]}' with this model."
            self._require(request[name] in efforts, message, "unsupported_value", name)
        if efforts and request.get(name) != "none":
            message = f"Function tools with {name} are not supported. Set {name} to 'none'."
            self._require(
                not (self.server.tools_need_no_reasoning and "tools" in request), message, None, name
            )
            message = f"Unsupported value: 'temperature' does not support {request.get('temperature')}."
            self._require("temperature" not in request, message, "unsupported_value", "temperature")

    def _check_history(self, messages):
        self._require(messages, "'messages' must not be empty.")
        pending_call_ids = set()
        missing_result = "A message with 'tool_calls' must be followed by a tool message for each call."
        for message in messages:
            if message["role"] == "tool":
                call_id = message["tool_call_id"]
                self._require(call_id in pending_call_ids, "A tool message must follow its 'tool_calls'.")
                pending_call_ids.remove(call_id)
            else:
                self._require(not pending_call_ids, missing_result)
                pending_call_ids = {call["id"] for call in message.get("tool_calls", ())}
        self._require(not pending_call_ids, missing_result)

    def _create_speech(self, request):
        self._require(0 < len(request["input"]) <= 4096, "'input' must have 1 to 4096 characters.")
        self._require(request.get("response_format") == "pcm", "The double synthesizes only pcm.")
        speech = self.server.synthesize_reply(request["input"])
        pcm = generate_samples(speech.hertz, speech.seconds, 24_000, self.server.audible_seconds).tobytes()
        # An odd size, so that chunks split samples.
        self._send_stream("audio/pcm", [pcm[start : start + 2401] for start in range(0, len(pcm), 2401)])

    def _create_transcription(self, route, body):
        form = email.message_from_bytes(
            f"Content-Type: {self.headers['Content-Type']}\r\n\r\n".encode() + body
        )
        parts = {part.get_param("name", header="content-disposition"): part for part in form.get_payload()}
        fields = {name: part.get_payload() for name, part in parts.items()}
        fields["file"] = parts["file"].get_payload(decode=True)
        self.server.requests.append((route, fields))
        # Only the names are checked, because pydantic cannot validate a file.
        known_names = TranscriptionCreateParamsNonStreaming.__annotations__.keys()
        names = {name.partition("[")[0] for name in fields}  # A list is sent as `name[]`.
        self._require({"file", "model"} <= names <= known_names, f"Wrong fields: {list(fields)}.")
        self._require(parts["file"].get_filename().endswith(".wav"), "The double reads only WAV.")
        with wave.open(io.BytesIO(fields["file"])) as wav_file:
            self._require(wav_file.getnframes() >= wav_file.getframerate() / 10, "Audio file is too short.")
        self._require(len(body) <= 25 * 2**20, "Maximum content size limit exceeded.")
        if self.server.recognizes_words:
            words = recognize_words(wav_to_ulaw(fields["file"]))
            text = format_sentence(words)
        else:
            words = []
            text = self.server.transcribe_file(fields["file"]) or ""
        if fields.get("response_format") == "verbose_json":
            self._require(not fields["model"].startswith("gpt-"), "This model has no verbose_json.")
            response = {"text": text, "language": "english", "duration": wav_file.getnframes() / 8000}
            if "word" in [part.get_payload() for part in form.get_payload()]:
                response["words"] = [{"word": word, "start": start, "end": end} for word, start, end in words]
            self._send_json(validate_schema(TranscriptionVerbose, response))
        else:
            detected = {"languages": [{"code": "en"}]} if words else {}
            self._send_json(validate_schema(Transcription, {"text": text, **detected}))

    def _send_json(self, document, status=200):
        text = json.dumps(document).encode()
        headers = {"Content-Type": "application/json"}
        if status == 200:
            self._send_stream("application/json", [text[:1], text[1:2], text[2:]])
        else:
            self.send_body(text, status, headers)

    def _send_stream(self, content_type, chunks, delay_seconds=0):
        if self.fault == "garbage":
            self.send_body(
                b"data: {\n\n", headers={"Content-Type": content_type.replace("audio/pcm", "text/html")}
            )
            return
        self.start_response(headers={"Content-Type": content_type})
        for chunk in chunks[:2] if self.fault else [*chunks, b""]:
            self.write_chunk(chunk)
            self.server.stopping.wait(delay_seconds)
        if self.fault == "stall":
            self.connection.recv(1)  # Blocks until the client disconnects.
        if self.fault:
            self.close_connection = True
