"""Azure's streaming STT. It is sent 16-bit PCM, the default format of Microsoft's own SDKs.

Azure recognizes a stream in turns, and may end a turn at any time. The next turn must be sent all audio since
the last phrase again, and its timestamps restart from there. Offsets are in samples from the start.
"""

import threading
import time
import uuid
from collections.abc import Iterator
from urllib.parse import urlencode

from websockets.frames import CloseCode

from hub.audio import g711
from hub.audio.g711 import SAMPLE_RATE
from hub.audio.wav import build_wav_header
from hub.core.speech_types import FinalTranscript
from hub.providers.azure_speech.client import AzureSpeechClient
from hub.providers.azure_speech.errors import AzureSpeechApiError
from hub.providers.azure_speech.stt_options import AzureSttSettings
from hub.providers.azure_speech.stt_protocol import (
    encode_audio_message,
    encode_text_message,
    parse_text_message,
)
from hub.providers.client import JsonDict
from hub.providers.common.locales import resolve_locale
from hub.providers.common.websocket_stt import WebSocketSttStream
from hub.providers.error_mapping import get_text_field
from hub.providers.events import InterimTranscript, SttEvent
from hub.providers.stt import BaseStt, SttCapabilities, SttStream
from hub.schema.base import ValidationIssue
from hub.schema.model_configs import StreamingSttConfig
from hub.text.stringify import stringify_value

KEEP_ALIVE_SECONDS = 5.0
KEEP_ALIVE_AUDIO = b"\xff" * (SAMPLE_RATE // 50)  # The protocol has no keep-alive message.
MAX_MESSAGE_SAMPLES = 4000  # Keeps a message under 8 KB.
TICKS_PER_SAMPLE = 10_000_000 // SAMPLE_RATE  # Azure's timestamps are in ticks of 100 ns.
REPLAY_BUFFER_SAMPLES = 40 * SAMPLE_RATE
MIN_WORD_SAMPLES = SAMPLE_RATE // 5

_STT_PATH = "/speech/recognition/conversation/cognitiveservices/v1"
_NON_ERROR_STATUSES = ("Success", "NoMatch", "InitialSilenceTimeout", "BabbleTimeout", "EndOfDictation")
_CLIENT_CONFIG = {
    "context": {
        "system": {"name": "aihub", "version": "1", "build": "Python", "lang": "Python"},
        "os": {"platform": "Python", "name": "unknown", "version": "unknown"},
        "audio": {"source": {"type": "Stream", "bitspersample": 16, "channelcount": 1, "samplerate": 8000}},
    },
    "recognition": "conversation",
}


class AzureStt(BaseStt):
    capabilities = SttCapabilities(
        supports_streaming=True,
        settings_model=AzureSttSettings,
        max_stream_seconds=600,  # Azure may close a connection after ten minutes.
    )

    client: AzureSpeechClient

    @classmethod
    def validate_config(cls, config: StreamingSttConfig) -> Iterator[ValidationIssue]:
        yield from super().validate_config(config)
        if not config.model and "-" not in resolve_locale(config.language):
            yield ValidationIssue(("language",), "Azure needs this language with its country, such as da-DK.")

    def open_stt_stream(self, config: StreamingSttConfig) -> SttStream:
        client = self.client
        settings = AzureSttSettings.parse(config.settings)
        query = settings.build_query(config.model, resolve_locale(config.language), config.extra_options)
        query_string = urlencode({name: stringify_value(value) for name, value in query.items()})
        url = f"{client.get_base_url('stt')}{_STT_PATH}?{query_string}"
        client.trace_redacted("sent", {"type": "listen.request", "query": query})
        socket = client.open_websocket(url, {"X-ConnectionId": uuid.uuid4().hex})
        stream = AzureSttStream(
            socket, AzureSttParser(), client.error_translator, client.trace, client.timeout_seconds
        )
        stream.start(settings.build_context())
        return stream


class AzureSttParser:
    """An `SttMessageParser` that also buffers the audio to replay in the next turn."""

    is_result_pending = False

    def __init__(self) -> None:
        self.is_input_ended = False
        self.is_complete = False
        self._replay_buffer = bytearray()  # The most recent audio sent.
        self._sent_samples = 0
        self._turn_start = 0
        self._final_offset = 0  # The end of the last phrase.
        self._processed_offset = 0  # How far Azure has reported processing the audio.
        self._keep_alive_offsets: list[int] = []
        self._interim_text = ""

    def record_audio(self, ulaw: bytes) -> None:
        self._replay_buffer += ulaw
        self._sent_samples += len(ulaw)
        replay_samples = min(self._sent_samples - self._final_offset, REPLAY_BUFFER_SAMPLES)
        del self._replay_buffer[: -max(replay_samples, 1)]

    def record_keep_alive(self) -> bytes:
        """Return silence to send on an idle stream. It is excluded from the transcripts' timestamps."""
        self._keep_alive_offsets.append(self._sent_samples)
        self.record_audio(KEEP_ALIVE_AUDIO)
        return KEEP_ALIVE_AUDIO

    def parse_message(self, message: JsonDict) -> Iterator[SttEvent]:
        match message["type"]:
            case "speech.hypothesis":
                text = get_text_field(message, "Text")
                if text not in ("", self._interim_text):
                    self._interim_text = text
                    yield InterimTranscript(text)
            case "speech.enddetected":
                end_offset = self._ticks_to_offset(message.get("Offset", 0))
                self._processed_offset = max(self._processed_offset, end_offset)
            case "speech.phrase":
                yield self._parse_phrase(message)

    def end_turn(self) -> bytes:
        """Return the audio to replay in the next turn, or set `is_complete` if no turn is needed."""
        has_advanced = self._final_offset > self._turn_start
        # Azure may have ended the turn by itself just as the input ended, with speech still in transit.
        unprocessed_samples = self._sent_samples - max(self._final_offset, self._processed_offset)
        has_no_speech_left = unprocessed_samples < MIN_WORD_SAMPLES or g711.is_quiet(
            self._replay_buffer[-unprocessed_samples:]
        )
        if self.is_input_ended and (has_no_speech_left or not (has_advanced or self._interim_text)):
            self.is_complete = True
            return b""
        replay_samples = self._sent_samples - self._final_offset
        if not has_advanced or replay_samples > len(self._replay_buffer):
            raise ConnectionError("it stopped listening")
        self._turn_start = self._processed_offset = self._final_offset
        return bytes(self._replay_buffer[len(self._replay_buffer) - replay_samples :])

    def flush(self) -> Iterator[SttEvent]:
        return iter(())

    def _parse_phrase(self, message: JsonDict) -> FinalTranscript:
        status = get_text_field(message, "RecognitionStatus")
        if status not in _NON_ERROR_STATUSES:
            raise AzureSpeechApiError({"code": status})
        start_ticks = message.get("Offset", 0)
        start_offset = max(self._ticks_to_offset(start_ticks), self._final_offset)
        self._final_offset = max(
            self._ticks_to_offset(start_ticks + message.get("Duration", 0)), start_offset
        )
        self._interim_text = ""
        return FinalTranscript(
            get_text_field(message, "DisplayText").strip(),
            self._offset_to_seconds(start_offset),
            self._offset_to_seconds(self._final_offset),
        )

    def _ticks_to_offset(self, ticks: int) -> int:
        return min(self._turn_start + round(ticks / TICKS_PER_SAMPLE), self._sent_samples)

    def _offset_to_seconds(self, offset: int) -> float:
        keep_alive_samples = sum(
            min(offset - start, len(KEEP_ALIVE_AUDIO)) for start in self._keep_alive_offsets if start < offset
        )
        return (offset - keep_alive_samples) / SAMPLE_RATE


class AzureSttStream(WebSocketSttStream):
    _parser: AzureSttParser

    def start(self, context: JsonDict) -> None:
        """Configure the connection and begin the first turn. `context` is sent again with every turn."""
        self._context = context
        self._turn_lock = threading.Lock()  # The reading thread also sends audio, when it begins a turn.
        self._request_id = uuid.uuid4().hex
        self._sent_at = time.monotonic()
        self._send_text("speech.config", _CLIENT_CONFIG)
        self._begin_turn(b"")

    def send_audio(self, ulaw: bytes) -> None:
        with self._turn_lock:
            super().send_audio(ulaw)

    def end_input(self) -> None:
        with self._turn_lock:
            super().end_input()

    def _begin_turn(self, replay_audio: bytes) -> None:
        self._request_id = uuid.uuid4().hex
        self._send_text("speech.context", self._context)
        self._socket.send_binary(encode_audio_message(self._request_id, build_wav_header(0)))
        self._send_audio(replay_audio)
        if self._parser.is_input_ended:
            self._send_end_of_input()

    def _send_text(self, path: str, body: JsonDict) -> None:
        self._trace("sent", self._error_translator.redact({"type": path, **body}))
        self._socket.send_text(encode_text_message(path, self._request_id, body))

    def _send_audio(self, ulaw: bytes) -> None:
        self._sent_at = time.monotonic()
        for offset in range(0, len(ulaw), MAX_MESSAGE_SAMPLES):
            pcm = g711.to_pcm(ulaw[offset : offset + MAX_MESSAGE_SAMPLES])
            self._socket.send_binary(encode_audio_message(self._request_id, pcm))

    def _send_end_of_input(self) -> None:
        self._socket.send_binary(encode_audio_message(self._request_id, b""))

    def _iter_messages(self) -> Iterator[JsonDict]:
        try:
            for message in map(parse_text_message, self._socket.iter_messages(self._on_poll)):
                if message.pop("request_id") != self._request_id:
                    continue
                if message["type"] == "turn.end":
                    self._end_turn()
                yield message
        except ConnectionError as error:
            close_frame = self._socket.close_frame
            if close_frame and close_frame.code == CloseCode.INVALID_DATA:
                raise AzureSpeechApiError({"code": "1007", "message": str(error)}) from None
            raise

    def _end_turn(self) -> None:
        with self._turn_lock:
            replay_audio = self._parser.end_turn()
            if not self._parser.is_complete:
                self._begin_turn(replay_audio)

    def _summarize_message(self, message: JsonDict) -> JsonDict | None:
        has_final_text = message["type"] == "speech.phrase" and message.get("DisplayText")
        return message if has_final_text or message["type"].startswith("turn.") else None

    def _on_poll(self) -> None:
        super()._on_poll()
        with self._turn_lock:
            if not self._parser.is_input_ended and time.monotonic() - self._sent_at > KEEP_ALIVE_SECONDS:
                self._send_audio(self._parser.record_keep_alive())
