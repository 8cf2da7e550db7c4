"""A strict fake of Deepgram, with the tone words and stream faults of `stt_base`.

    with DeepgramServer() as deepgram:  # The hub needs AIHUB_ALLOW_NETWORKS=127.0.0.0/8.
        ...  # Give a provider deepgram.url and deepgram.key.
        assert deepgram.streams[0].query["model"] == ["nova-3"]
        assert deepgram.validation_errors == []

A result is final at a pause, after three words, or after two seconds of silence. The last word of an interim
result is wrong. Redaction replaces every word. The query must match the signature of the SDK's client, and
messages in both directions must match the SDK's types, with extra fields forbidden.
"""

import inspect
import json
from urllib.parse import parse_qs, urlsplit

from deepgram.listen.v1 import types
from deepgram.listen.v1.client import V1Client
from deepgram.listen.v1.media.client import MediaClient
from deepgram.types import ListenV1Response

from tests.doubles.batch_stt_base import format_sentence, recognize_words, wav_to_ulaw
from tests.doubles.http_server import LoopbackHandler, LoopbackServer
from tests.doubles.openai_script import validate_schema
from tests.doubles.stt_base import FakeWebSocketSttStream, SttServerMixin

# The SDK lacks filler_words, which Deepgram documents for streams.
PARAMETERS = {*inspect.signature(V1Client.connect).parameters, "filler_words"}
BOOLEAN_PARAMETERS = (
    *("dictation", "filler_words", "interim_results", "numerals"),
    *("profanity_filter", "punctuate", "smart_format"),
)
REGIONAL_LANGUAGES = (
    "en-US",
    "en-GB",
    "en-AU",
    "en-IN",
    "en-NZ",
    "es-419",
    "fr-CA",
    "pt-BR",
    "pt-PT",
    "de-CH",
    "zh-TW",
)
CONTROL_MESSAGES = {
    "KeepAlive": types.ListenV1KeepAlive,
    "Finalize": types.ListenV1Finalize,
    "CloseStream": types.ListenV1CloseStream,
}
REQUEST_ID = "00000000-0000-4000-8000-000000000000"

_FAULT_RESPONSES = {
    "rate_limit": (429, "TOO_MANY_REQUESTS", "Too many requests. Please try again later."),
    "no_credit": (402, "ASR_PAYMENT_REQUIRED", "Project does not have enough credits."),
    "outage": (503, "SERVICE_UNAVAILABLE", "Please try again later."),
}


class DeepgramServer(SttServerMixin, LoopbackServer):
    idle_timeout_seconds = 10

    def __init__(self, key="0123456789abcdef0123456789abcdef01234567", certificate=None):
        super().__init__(_Handler, certificate)
        self.url = f"{self.origin}/v1"
        self.key = key
        self.faults = []
        self.batch_requests = []  # The query of each prerecorded request.

    def inject_fault(self, fault, times=1):
        """Make the next `times` requests fail: rate_limit, no_credit, outage, stall or drop."""
        self.faults += [fault] * times


class _Handler(LoopbackHandler):
    def handle_request(self, body):
        url = urlsplit(self.path)
        query = parse_qs(url.query, keep_blank_values=True)
        authorization = self.headers.get("Authorization")
        if authorization != f"Token {self.server.key}":
            self._reject_request(401, "INVALID_AUTH", f"Invalid credentials: {authorization}.")
        elif url.path != "/v1/listen":
            self._reject_request(404, "NOT_FOUND", "Not found.")
        elif self.server.faults and self.server.faults[0] in _FAULT_RESPONSES:
            self._reject_request(*_FAULT_RESPONSES[self.server.faults.pop(0)])
        elif self.server.faults:
            self.abort_response(self.server.faults.pop(0), b"{")
        elif self.command == "POST":
            self._transcribe_audio(query, body)
        elif error := next(_iter_query_errors(query), None):
            self.server.validation_errors.append(error)
            self._reject_request(400, "Bad Request", error)
        else:
            stream = FakeDeepgramSttStream(self.server, self.connection, query)
            self.upgrade_to_websocket()
            stream.run()

    def _transcribe_audio(self, query, wav):
        self.server.batch_requests.append(query)
        supported_names = set(inspect.signature(MediaClient.transcribe_file).parameters)
        supported_names.discard(_get_unsupported_keyterm_parameter(query["model"][0]))
        if unknown_names := query.keys() - supported_names:
            self.server.validation_errors.append(f"Unknown parameters {unknown_names}.")
            self._reject_request(400, "Bad Request", self.server.validation_errors[-1])
            return
        ulaw = wav_to_ulaw(wav)
        words = recognize_words(ulaw)
        timed_words = [{"word": text, "start": start, "end": end} for text, start, end in words]
        channel = {"alternatives": [{"transcript": format_sentence(words), "words": timed_words}]}
        if query.get("detect_language") == ["true"]:
            channel["detected_language"] = "en"
        metadata = {"request_id": REQUEST_ID, "created": "2027-01-01T00:00:00Z", "duration": len(ulaw) / 8000}
        metadata |= {"channels": 1, "models": query["model"], "model_info": {}, "sha256": "0" * 64}
        response = {"metadata": metadata, "results": {"channels": [channel]}}
        ListenV1Response.model_validate(response, extra="forbid")
        self.send_body(json.dumps(response).encode(), headers={"Content-Type": "application/json"})

    def _reject_request(self, status, code, message):
        self.send_body(
            json.dumps({"err_code": code, "err_msg": message, "request_id": REQUEST_ID}).encode(), status
        )


def _get_unsupported_keyterm_parameter(model):
    return "keywords" if model.startswith("nova-3") else "keyterm"


def _iter_query_errors(query):
    parameters = {name: values[0] for name, values in query.items()}
    yield from (f"Unknown parameter {name}." for name in query.keys() - PARAMETERS)
    yield from (
        f"Invalid {name}."
        for name in BOOLEAN_PARAMETERS
        if parameters.get(name, "true") not in ("true", "false")
    )
    if (parameters.get("encoding"), parameters.get("sample_rate")) != ("mulaw", "8000"):
        yield "The double accepts only mu-law at 8 kHz."
    unsupported_name = _get_unsupported_keyterm_parameter(parameters.get("model", ""))
    if unsupported_name in query:
        yield f"This model does not support {unsupported_name}."
    if "utterance_end_ms" in query and parameters.get("interim_results") != "true":
        yield "utterance_end_ms needs interim_results."
    if "-" in parameters.get("language", "") and parameters["language"] not in REGIONAL_LANGUAGES:
        yield "No such model/language/tier combination found."


class FakeDeepgramSttStream(FakeWebSocketSttStream):
    def __init__(self, server, socket, query):
        super().__init__(server, socket)
        self.query = query
        self._words = []
        self._final_until = 0
        self._is_speaking = False
        self._last_word_end = None  # Reset when UtteranceEnd is sent.

    def _on_binary(self, data):
        if data:
            self._receive_audio(data)
        else:
            self._close_stream()

    def _on_message(self, message):
        self.received.append(message)
        try:
            validate_schema(CONTROL_MESSAGES[message.get("type")], message)
        except (KeyError, ValueError) as error:
            self._server.validation_errors.append(f"SchemaError: {error}")
            self._send_event(types.ListenV1Error, type="Error", variant="SchemaError", description=str(error))
            return
        if message["type"] == "Finalize":
            self._finalize_words(from_finalize=True)
        elif message["type"] == "CloseStream":
            self._close_stream()

    def _on_frame(self, word):
        silence_ms = self._recognizer.silence_seconds * 1000
        if word:
            self._words.append(word)
            self._is_speaking = True
            self._last_word_end = word.end
            if self._is_enabled("interim_results"):
                self._send_result([*self._words[:-1], word._replace(text=word.text[:2])], is_final=False)
        if self._is_speaking and silence_ms >= self._get_number("endpointing", 10):
            self._is_speaking = False
            self._finalize_words(speech_final=True)
        elif silence_ms and (len(self._words) == 3 or self._recognizer.seconds - self._final_until >= 2):
            self._finalize_words()
        if self._last_word_end and silence_ms >= self._get_number("utterance_end_ms", float("inf")):
            fields = {"channel": [0, 1], "last_word_end": self._last_word_end}
            self._last_word_end = None
            self._send_event(types.ListenV1UtteranceEnd, type="UtteranceEnd", **fields)

    def _finalize_words(self, **flags):
        words = [*self._words, *filter(None, [self._recognizer.flush()])]
        self._words = []
        self._send_result(words, is_final=True, **flags)
        self._final_until = self._recognizer.seconds

    def _send_result(self, words, **flags):
        if "redact" in self.query and flags["is_final"]:
            words = [word._replace(text="[REDACTED]") for word in words]
        alternative = {
            "transcript": " ".join(word.text for word in words),
            "confidence": 0.9,
            "words": [
                {"word": text, "start": start, "end": end, "confidence": 0.9} for text, start, end in words
            ],
        }
        model = {"name": self.query["model"][0], "version": "1", "arch": "nova"}
        self._send_event(
            types.ListenV1Results,
            type="Results",
            channel_index=[0, 1],
            start=self._final_until,
            duration=self._recognizer.seconds - self._final_until,
            channel={"alternatives": [alternative]},
            metadata={"request_id": REQUEST_ID, "model_info": model, "model_uuid": REQUEST_ID},
            **{"speech_final": False} | flags,
        )

    def _close_stream(self):
        if self.audio:
            self._finalize_words()
        self._end_stream(1000)

    def _on_idle_timeout(self):
        self._end_stream(1011, "NET-0001")

    def _on_duration_limit(self):
        self._end_stream(1011, "NET-0000")

    def _end_stream(self, code, reason=""):
        self._send_event(
            types.ListenV1Metadata,
            type="Metadata",
            transaction_key="deprecated",
            request_id=REQUEST_ID,
            sha256="0" * 64,
            created="2027-01-01T00:00:00.000Z",
            duration=self._recognizer.seconds,
            channels=1,
        )
        self._close(code, reason)

    def _send_event(self, message_type, **message):
        self._send_json(validate_schema(message_type, message))

    def _is_enabled(self, name):
        return self.query.get(name) == ["true"]

    def _get_number(self, name, default):
        value = self.query.get(name, [default])[0]
        return float("inf" if value == "false" else value)
