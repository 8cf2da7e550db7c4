"""A strict fake of Speechmatics, which recognizes the tone words of `stt_base`.

A word becomes final after the next word, or at a pause. The word of a partial transcript is wrong. The
config
must match the dataclasses of the speechmatics-rt SDK, which must also be able to parse each transcript.
"""

import json

from speechmatics import rt

from tests.doubles.http_server import LoopbackHandler, LoopbackServer
from tests.doubles.stt_base import FakeWebSocketSttStream, SttServerMixin

LANGUAGES = ("ar", "ar_en", "cmn", "de", "en", "pl")

_FAULT_ERRORS = {
    "rate_limit": ("quota_exceeded", "Concurrent Quota Exceeded", 4005),
    "no_credit": ("timelimit_exceeded", "Usage quota reached", 4006),
    "outage": ("job_error", "Unable to process the job", 4013),
}


class SpeechmaticsServer(SttServerMixin, LoopbackServer):
    def __init__(self, key="Sm0123456789abcdefghijklmnopqrst", certificate=None):
        super().__init__(_Handler, certificate)
        self.url = f"{self.origin}/v2"
        self.key = key
        self.faults = []
        self.requires_exact_seq_no = True

    def inject_fault(self, fault, times=1):
        """Reject the next `times` streams after the upgrade: rate_limit, no_credit or outage."""
        self.faults += [_FAULT_ERRORS[fault]] * times


class _Handler(LoopbackHandler):
    def handle_request(self, body):
        path = self.path.partition("?")[0]
        authorization = self.headers.get("Authorization")
        if path == "/v1/discovery/features":
            features = {"realtime": {"transcription": [{"version": "latest", "languages": LANGUAGES}]}}
            self.send_body(json.dumps(features).encode())
        elif authorization != f"Bearer {self.server.key}":
            error = {"code": 401, "error": f"Permission Denied: {authorization}"}
            self.send_body(json.dumps(error).encode(), 401)
        elif path != "/v2":
            self.send_body(status=404)
        else:
            stream = FakeSpeechmaticsSttStream(self.server, self.connection)
            self.upgrade_to_websocket()
            stream.run()


def _validate_config(audio_format, transcription_config, message):
    if rt.AudioFormat(rt.AudioEncoding.MULAW, 8000).to_dict() != audio_format:
        raise ValueError("The double accepts only mu-law at 8 kHz.")
    config = rt.TranscriptionConfig(**transcription_config)
    silence_trigger = rt.ConversationConfig(
        **config.conversation_config or {}
    ).end_of_utterance_silence_trigger
    rt.Model(config.model)
    if config.language not in LANGUAGES:
        raise ValueError(f"The language {config.language} is not supported.")
    max_delay = config.max_delay or 4
    if not (0.7 <= max_delay <= 4 and (silence_trigger or 0) < max_delay):
        raise ValueError("max_delay must be from 0.7 to 4, and more than the silence trigger.")
    if not all(entry["content"] for entry in config.additional_vocab or ()):
        raise ValueError("A word of additional_vocab is empty.")
    return config, silence_trigger


class FakeSpeechmaticsSttStream(FakeWebSocketSttStream):
    def __init__(self, server, socket):
        super().__init__(server, socket)
        self.config = None
        self._chunk_count = 0
        self._pending = []
        self._final_until = 0
        self._is_speaking = False

    def _on_message(self, message):
        self.received.append(message)
        if message.get("message") == rt.ClientMessageType.START_RECOGNITION and not self.config:
            self._start_recognition(message)
        elif self.config and message in self._list_valid_end_messages():
            self._pending += filter(None, [self._recognizer.flush()])
            self._finalize_words(self._recognizer.seconds)
            self._send_event("EndOfTranscript")
            self._close(1000)
        else:
            self._reject_request("protocol_error", f"Unexpected message: {message}")

    def _list_valid_end_messages(self):
        min_seq_no = self._chunk_count if self._server.requires_exact_seq_no else 0
        return [
            {"message": "EndOfStream", "last_seq_no": seq_no}
            for seq_no in range(min_seq_no, self._chunk_count + 1)
        ]

    def _start_recognition(self, message):
        if self._server.faults:
            self._send_error(*self._server.faults.pop(0))
            return
        try:
            self.config, self._endpointing_seconds = _validate_config(**message)
        except (TypeError, ValueError, KeyError) as error:
            self._reject_request("invalid_config", str(error))
            return
        self._send_event("Info", type="concurrent_session_usage", reason="1 concurrent sessions active")
        space = "" if self.config.language == "cmn" else " "
        self._send_event("RecognitionStarted", id="0" * 32, language_pack_info={"word_delimiter": space})

    def _on_binary(self, data):
        if not self.config:
            self._reject_request("protocol_error", "Audio came before recognition started.")
            return
        self._chunk_count += 1
        self._send_event("AudioAdded", seq_no=self._chunk_count)
        self._receive_audio(data)

    def _on_frame(self, word):
        if word:
            if self._pending:
                self._finalize_words(word.start)
            self._pending = [word]
            self._is_speaking = True
            if self.config.enable_partials:
                self._send_transcript("AddPartialTranscript", [word._replace(text=word.text[:2])], word.end)
        now = self._recognizer.seconds
        if self._is_speaking and self._recognizer.silence_seconds >= (self._endpointing_seconds or 1):
            self._is_speaking = False
            self._finalize_words(now)
            if self._endpointing_seconds:
                self._send_event("EndOfUtterance", metadata={"start_time": now, "end_time": now})
        elif not self._is_speaking and self._recognizer.silence_seconds and now - self._final_until >= 1:
            self._finalize_words(now)

    def _finalize_words(self, end_time):
        self._send_transcript("AddTranscript", self._pending, end_time)
        self._pending = []
        self._final_until = end_time

    def _send_transcript(self, name, words, end_time):
        results = [
            {
                "type": "word",
                "start_time": start,
                "end_time": end,
                "alternatives": [{"content": text, "confidence": 0.9, "language": "en"}],
            }
            for text, start, end in words
        ]
        text = "".join(f"{word.text} " for word in words)
        metadata = {"start_time": self._final_until, "end_time": end_time, "transcript": text}
        message = self._send_event(name, format="2.9", metadata=metadata, results=results)
        assert len(rt.TranscriptResult.from_message(message).results) == len(words)

    def _on_idle_timeout(self):
        self._send_error("idle_timeout", "Session timed out due to inactivity", 1008)

    def _on_duration_limit(self):
        self._send_error("session_timeout", "Session reached its longest duration", 1008)

    def _reject_request(self, error_type, reason):
        self._server.validation_errors.append(reason)
        self._send_error(error_type, reason, 1003)

    def _send_error(self, error_type, reason, code):
        self._send_event("Error", type=error_type, reason=reason)
        self._close(code, error_type)

    def _send_event(self, name, **fields):
        message = {"message": rt.ServerMessageType(name).value, **fields}
        self._send_json(message)
        return message
