"""ElevenLabs' Scribe streaming STT.

Scribe does not say which commit a transcript answers, or that a stream is done. So after the input has ended,
a stream is complete once its transcripts reach the last non-silent audio.
"""

import time
from base64 import b64encode
from bisect import bisect_left
from collections.abc import Iterator

import httpx2
import orjson

from hub.audio.g711 import FRAME_SECONDS, SAMPLE_RATE, SILENCE, is_quiet
from hub.core.speech_types import FinalTranscript
from hub.providers.client import JsonDict
from hub.providers.common.websocket_stt import WebSocketSttStream
from hub.providers.elevenlabs.client import ElevenLabsClient
from hub.providers.elevenlabs.errors import ElevenLabsApiError
from hub.providers.elevenlabs.stt_options import ElevenLabsSttSettings
from hub.providers.error_mapping import get_text_field
from hub.providers.events import InterimTranscript, SttEvent
from hub.providers.stt import BaseStt, SttCapabilities, SttStream
from hub.schema.model_configs import StreamingSttConfig

KEEP_ALIVE_SECONDS = 5.0  # Scribe closes a stream that receives no audio.
END_IDLE_SECONDS = 1.5  # Without a message for this long, trailing sound is assumed to contain no words.
WORD_DECAY_SECONDS = 0.2  # How long sound may continue after a word's end timestamp.
COMMIT_PADDING = SILENCE * 20  # Scribe rejects a commit of less than 0.3 s.

_SILENCE_FRAME_BYTES = 160  # The resolution of silence detection.
_UNTRACED_TYPES = ("partial_transcript", "committed_transcript_with_timestamps")


class ElevenLabsStt(BaseStt):
    capabilities = SttCapabilities(supports_streaming=True, settings_model=ElevenLabsSttSettings)
    streaming_models = ("scribe_v2_realtime", "scribe_v3_live")

    client: ElevenLabsClient

    def open_stt_stream(self, config: StreamingSttConfig) -> SttStream:
        client = self.client
        settings = ElevenLabsSttSettings.parse(config.settings)
        query = settings.build_query(self.resolve_model(config), config.language, config.extra_options)
        client.trace_redacted("sent", {"type": "listen.request", "query": query})
        socket = client.open_websocket(
            client.build_url(f"v1/speech-to-text/realtime?{httpx2.QueryParams(query)}")
        )
        return ElevenLabsSttStream(
            socket, ElevenLabsSttParser(), client.error_translator, client.trace, client.timeout_seconds
        )


class ElevenLabsSttParser:
    def __init__(self) -> None:
        self.is_input_ended = False
        self.is_result_pending = False  # A sentence's timestamps arrive in a message after its text.
        self.is_commit_acknowledged = False  # Any commit, since the input ended.
        self._sent_seconds = 0.0
        self._last_sound_seconds = 0.0
        self._watermark = 0.0  # The end of the last final transcript.
        self._interim_text = ""
        self._keep_alive_times: list[float] = []  # When each keep-alive frame was sent, on Scribe's timeline.

    @property
    def is_complete(self) -> bool:
        return (
            self.is_commit_acknowledged
            and not self._interim_text
            and self._last_sound_seconds <= self._watermark + WORD_DECAY_SECONDS
        )

    def record_audio(self, ulaw: bytes) -> None:
        for offset in range(0, len(ulaw), _SILENCE_FRAME_BYTES):
            frame = ulaw[offset : offset + _SILENCE_FRAME_BYTES]
            self._sent_seconds += len(frame) / SAMPLE_RATE
            if not is_quiet(frame):
                self._last_sound_seconds = self._sent_seconds

    def record_keep_alive(self) -> None:
        self._keep_alive_times.append(self._sent_seconds + len(self._keep_alive_times) * FRAME_SECONDS)

    def parse_message(self, message: JsonDict) -> Iterator[SttEvent]:
        text = get_text_field(message, "text").strip()
        message_type = message["message_type"]
        match message_type:
            case "partial_transcript":
                yield from self._update_interim(text)
            case "committed_transcript" if text:
                self.is_result_pending = True
                yield from self._update_interim(text)
            case "committed_transcript":
                yield from self._finalize_commit("", [])
            case "committed_transcript_with_timestamps" if text:
                yield from self._finalize_commit(text, message.get("words") or [])
            case "commit_throttled" if self.is_input_ended:  # The VAD had just committed all the audio.
                self._last_sound_seconds = 0
                self.is_commit_acknowledged = True
            case _ if message.get("error"):
                raise ElevenLabsApiError({"message": message["error"], "code": message_type})

    def flush(self) -> Iterator[SttEvent]:
        return iter(())

    def _update_interim(self, text: str) -> Iterator[SttEvent]:
        if text and text != self._interim_text:
            self._interim_text = text
            yield InterimTranscript(text)

    def _finalize_commit(self, text: str, words: list[JsonDict]) -> Iterator[SttEvent]:
        timestamps = [
            self._to_stream_seconds(word[boundary])
            for word in words
            for boundary in ("start", "end")
            if word.get("type") != "spacing" and word.get(boundary) is not None
        ]
        if not timestamps:
            timestamps = [self._watermark, self._last_sound_seconds if text else self._watermark]
        previous_end = self._watermark
        self._watermark = max(previous_end, min(max(timestamps), self._sent_seconds))
        if text or self._interim_text:
            yield FinalTranscript(text, max(previous_end, min(*timestamps, self._watermark)), self._watermark)
        self._interim_text = ""
        self.is_result_pending = False
        self.is_commit_acknowledged = self.is_input_ended

    def _to_stream_seconds(self, vendor_seconds: float) -> float:
        """Subtract the keep-alive frames from one of Scribe's timestamps."""
        return vendor_seconds - bisect_left(self._keep_alive_times, vendor_seconds) * FRAME_SECONDS


class ElevenLabsSttStream(WebSocketSttStream):
    _parser: ElevenLabsSttParser
    _sent_at = _received_at = 0.0

    def _send_audio(self, ulaw: bytes) -> None:
        self._sent_at = time.monotonic()
        for offset in range(0, len(ulaw), SAMPLE_RATE):
            self._socket.send_text(orjson.dumps(_build_audio_message(ulaw[offset : offset + SAMPLE_RATE])))

    def _send_end_of_input(self) -> None:
        self._send_audio(COMMIT_PADDING)
        self.send_json(_build_audio_message(b"", commit=True))

    def _summarize_message(self, message: JsonDict) -> JsonDict | None:
        self._received_at = time.monotonic()
        if message["message_type"] in _UNTRACED_TYPES:
            return None
        return message | {"type": message["message_type"]}

    def _on_poll(self) -> None:
        super()._on_poll()
        parser = self._parser
        now = time.monotonic()
        is_idle = not parser.is_result_pending and now - self._received_at > END_IDLE_SECONDS
        last_activity_at = self._sent_at or self._received_at or now
        if parser.is_commit_acknowledged and is_idle:
            self.close()
        elif not parser.is_input_ended and now - last_activity_at > KEEP_ALIVE_SECONDS:
            parser.record_keep_alive()
            self._send_audio(SILENCE)


def _build_audio_message(ulaw: bytes, *, commit: bool = False) -> JsonDict:
    return {
        "message_type": "input_audio_chunk",
        "audio_base_64": b64encode(ulaw).decode(),
        "commit": commit,
        "sample_rate": SAMPLE_RATE,
    }
