"""A transcription session of the OpenAI double. It recognizes the tone words of `stt_base`."""

import base64
import itertools

from openai.types.realtime import RealtimeClientEvent, RealtimeServerEvent

from tests.doubles.openai_script import build_error, validate_event
from tests.doubles.stt_base import FakeWebSocketSttStream

LIVE_MODELS = ("gpt-live-transcribe", "gpt-realtime-whisper")
MULTI_LANGUAGE_MODELS = ("gpt-transcribe", "gpt-live-transcribe")
TRANSCRIPTION_EVENT = "conversation.item.input_audio_transcription"


class FakeOpenAISttStream(FakeWebSocketSttStream):
    def __init__(self, server, socket):
        super().__init__(server, socket)
        self.settings = {}  # The merged `audio.input` of all `session.update` events.
        self._id_counter = itertools.count(1)
        self._item_id = None
        self._words = []
        self._committed_bytes = 0
        self._delayed_items = []

    @property
    def _is_live_model(self):
        return self.settings.get("transcription", {}).get("model") in LIVE_MODELS

    def _on_open(self):
        self._send_event("session.created", session={"type": "transcription"})

    def _on_message(self, event):
        try:
            validate_event(RealtimeClientEvent, event)
        except ValueError as error:
            self._reject_request("unknown_parameter", str(error))
            return
        if event["type"] != "input_audio_buffer.append":
            self.received.append(event)
        match event["type"]:
            case "session.update":
                self._update_session(event["session"])
            case "input_audio_buffer.append" if self.settings.get("format") == {"type": "audio/pcmu"}:
                self._receive_audio(base64.b64decode(event["audio"], validate=True))
            case "input_audio_buffer.commit":
                self._commit_manually()
            case event_type:
                self._reject_request("invalid_value", f"The session is not set up for {event_type}.")

    def _on_binary(self, data):
        self._reject_request("invalid_event", "Binary frames are not supported.")

    def _update_session(self, session):
        input_settings = session["audio"]["input"]
        model = input_settings["transcription"]["model"]
        unsupported_field = "language" if model in MULTI_LANGUAGE_MODELS else "languages"
        if session["type"] != "transcription":
            self._reject_request("invalid_parameter", "This is a transcription session.")
        elif model in LIVE_MODELS and input_settings.get("turn_detection"):
            self._reject_request(
                "invalid_value", "Turn detection is not supported for this transcription model."
            )
        elif unsupported_field in input_settings["transcription"]:
            self._reject_request("invalid_value", f"{model} does not take '{unsupported_field}'.")
        else:
            self.settings |= input_settings
            self._send_event("session.updated", session=session)

    def _on_frame(self, word):
        self._append_word(word)
        if not self.settings.get("turn_detection"):
            return
        now_ms = round(self._recognizer.seconds * 1000)
        if not self._item_id and not self._recognizer.silence_seconds:
            self._item_id = self._create_id("item")
            start_ms = max(now_ms - 320, 0)
            self._send_event(
                "input_audio_buffer.speech_started", item_id=self._item_id, audio_start_ms=start_ms
            )
        elif self._item_id and self._recognizer.silence_seconds >= 0.5:
            self._send_event("input_audio_buffer.speech_stopped", item_id=self._item_id, audio_end_ms=now_ms)
            self._commit_audio(self._item_id, self._processed_bytes)

    def _append_word(self, word):
        if word:
            self._words.append(f" {word.text}" if self._words else word.text)
            if self._is_live_model:
                self._item_id = self._item_id or self._create_id("item")
                self._send_event(
                    f"{TRANSCRIPTION_EVENT}.delta",
                    item_id=self._item_id,
                    content_index=0,
                    delta=self._words[-1],
                )

    def _commit_manually(self):
        if len(self.audio) - self._committed_bytes < 800:
            message = "Error committing input audio buffer: buffer too small."
            self._send_event("error", error=build_error(message, "input_audio_buffer_commit_empty"))
        else:
            self._append_word(self._recognizer.flush())
            self._commit_audio(
                self._item_id if self._is_live_model and self._item_id else self._create_id("item"),
                len(self.audio),
            )
        self._flush_delayed_items()

    def _commit_audio(self, item_id, end_offset):
        words = self._words
        self._words = []
        self._item_id = None
        self._committed_bytes = end_offset
        self._send_event("input_audio_buffer.committed", item_id=item_id)
        outcome = self._server.item_outcomes.popleft() if self._server.item_outcomes else "done"
        if outcome == "late":
            self._delayed_items.append((item_id, words))
        elif outcome == "done":
            self._transcribe_audio(item_id, words)
            self._flush_delayed_items()
        elif outcome != "lost":
            error = build_error("Input transcription failed.", outcome, "transcription_error")
            self._send_event(f"{TRANSCRIPTION_EVENT}.failed", item_id=item_id, content_index=0, error=error)

    def _flush_delayed_items(self):
        while self._delayed_items:
            self._transcribe_audio(*self._delayed_items.pop())

    def _transcribe_audio(self, item_id, words):
        position = {"item_id": item_id, "content_index": 0}
        if not self._is_live_model:
            words = words or [self._server.hallucinated_text]
            for word in words:
                self._send_event(f"{TRANSCRIPTION_EVENT}.delta", **position, delta=word)
        usage = {"type": "duration", "seconds": 1}
        self._send_event(
            f"{TRANSCRIPTION_EVENT}.completed", **position, transcript="".join(words), usage=usage
        )

    def _on_idle_timeout(self):
        self._close(1001)

    def _on_duration_limit(self):
        self._send_event(
            "error", error=build_error("Your session hit the maximum duration.", "session_expired")
        )
        self._close(1001)

    def _reject_request(self, code, message):
        self._server.validation_errors.append(f"{code}: {message}")
        self._send_event("error", error=build_error(message, code))

    def _send_event(self, event_type, **fields):
        self._send_json(
            validate_event(
                RealtimeServerEvent, {"type": event_type, "event_id": self._create_id("event"), **fields}
            )
        )

    def _create_id(self, prefix):
        return f"{prefix}_{next(self._id_counter)}"
