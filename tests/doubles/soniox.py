"""A strict fake of Soniox, with the tone words and stream faults of `stt_base`.

Each word is two tokens. The second becomes final only after the next word, or at a pause.
Messages in both directions must match the soniox SDK's types, with extra fields forbidden.
"""

import json

from soniox.types import GetModelsResponse, RealtimeEvent, RealtimeSTTConfig

from tests.doubles.http_server import LoopbackHandler, LoopbackServer
from tests.doubles.stt_base import FakeWebSocketSttStream, SttServerMixin

MODELS = {"stt-rt-v5": "real_time", "stt-async-v5": "async"}

_FAULT_ERRORS = {
    "rate_limit": (429, "Rate limit for your organization has been exceeded."),
    "no_credit": (402, "Organization balance exhausted."),
    "outage": (503, "Cannot continue request (code 1). Please restart the request."),
}


class SonioxServer(SttServerMixin, LoopbackServer):
    idle_timeout_seconds = 20

    def __init__(self, key="50" * 32, certificate=None):
        super().__init__(_Handler, certificate)
        self.url = self.origin
        self.key = key
        self.faults = []

    def inject_fault(self, fault, times=1):
        """Reject the next `times` streams after the upgrade: rate_limit, no_credit or outage."""
        self.faults += [_FAULT_ERRORS[fault]] * times


class _Handler(LoopbackHandler):
    def handle_request(self, body):
        authorization = self.headers.get("Authorization")
        if authorization != f"Bearer {self.server.key}":
            message = f"Invalid key: {authorization}"
            error = {"status_code": 401, "error_type": "unauthenticated", "message": message}
            self.send_body(json.dumps(error).encode(), 401)
        elif self.path == "/v1/models":
            self._list_models()
        elif self.path != "/transcribe-websocket":
            self.send_body(status=404)
        else:
            stream = FakeSonioxSttStream(self.server, self.connection)
            self.upgrade_to_websocket()
            stream.run()

    def _list_models(self):
        common_fields = {
            "context_version": 2,
            "languages": [{"code": "en", "name": "English"}, {"code": "ar", "name": "Arabic"}],
            "supports_language_hints_strict": True,
            "translation_targets": [],
            "two_way_translation_pairs": [],
            "one_way_translation": None,
            "two_way_translation": None,
        }
        models = [
            {"id": name, "name": name, "transcription_mode": mode, **common_fields}
            for name, mode in MODELS.items()
        ]
        self.send_body(
            GetModelsResponse.model_validate({"models": models}, extra="forbid").model_dump_json().encode()
        )


class FakeSonioxSttStream(FakeWebSocketSttStream):
    def __init__(self, server, socket):
        super().__init__(server, socket)
        self.config = None
        self._pending = []
        self._final_ms = 0
        self._is_first_word = True

    def _on_text(self, text):
        if text or not self.config:
            super()._on_text(text or "{}")
        elif not self.audio:
            self._send_error(400, "No audio received.")
        else:
            self._finalize_words()
            self._send_result([], finished=True)
            self._close(1000)

    def _on_message(self, message):
        self.received.append(message)
        if not self.config:
            self._start_recognition(message)
        elif message == {"type": "finalize"}:
            self._finalize_words("<fin>")
        elif message != {"type": "keepalive"}:
            self._reject_request("Control request is malformed.")

    def _start_recognition(self, message):
        try:
            config = RealtimeSTTConfig.model_validate(message, extra="forbid")
        except ValueError as error:
            self._reject_request(str(error))
            return
        if self._server.faults:
            self._send_error(*self._server.faults.pop(0))
        elif MODELS.get(config.model) != "real_time":
            self._reject_request("Invalid model specified.")
        elif (config.audio_format, config.sample_rate, config.num_channels) != ("mulaw", 8000, 1):
            self._reject_request("The double accepts only mu-law at 8 kHz.")
        else:
            self.config = config

    def _on_binary(self, data):
        if self.config:
            self._receive_audio(data)
        else:
            self._reject_request("Start request must be a text message.")

    def _on_frame(self, word):
        if word:
            head, tail = self._build_tokens(word)
            final = [*self._pending, head]
            self._pending = [tail]
            self._final_ms = head["end_ms"]
            self._send_result([*(token | {"is_final": True} for token in final), tail | {"text": "?"}])
        elif self._pending and self._recognizer.silence_seconds >= 0.5:
            self._finalize_words("<end>" if self.config.enable_endpoint_detection else None)
        elif not self._pending and self._recognizer.silence_seconds and self._now_ms - self._final_ms >= 1000:
            self._finalize_words()

    def _build_tokens(self, word):
        start = round(word.start * 1000)
        end = round(word.end * 1000)
        space = "" if self._is_first_word else " "
        self._is_first_word = False
        parts = [(space + word.text[:2], start, start + 60), (word.text[2:], start + 60, end)]
        return [
            {"text": text, "start_ms": start_ms, "end_ms": end_ms, "is_final": False}
            for text, start_ms, end_ms in parts
        ]

    def _finalize_words(self, marker=None):
        last_word = self._recognizer.flush()
        tokens = [*self._pending, *(self._build_tokens(last_word) if last_word else ())]
        if marker:
            tokens.append({"text": marker, "start_ms": 0, "end_ms": 0})
        self._pending = []
        self._final_ms = self._now_ms
        self._send_result([token | {"is_final": True} for token in tokens])

    @property
    def _now_ms(self):
        return round(self._recognizer.seconds * 1000)

    def _send_result(self, tokens, **fields):
        self._send_event(
            tokens=tokens, final_audio_proc_ms=self._final_ms, total_audio_proc_ms=self._now_ms, **fields
        )

    def _on_idle_timeout(self):
        self._send_error(408, "Request timeout.")

    def _on_duration_limit(self):
        self._send_error(*_FAULT_ERRORS["outage"])

    def _reject_request(self, reason):
        self._server.validation_errors.append(reason)
        self._send_error(400, reason)

    def _send_error(self, status, reason):
        self._send_event(tokens=[], error_code=status, error_message=reason)
        self._close(1000)

    def _send_event(self, **message):
        RealtimeEvent.model_validate(message, strict=True, extra="forbid")
        self._send_json(message)
