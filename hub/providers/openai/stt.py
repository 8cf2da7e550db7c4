"""STT through OpenAI's `/audio/transcriptions` endpoint, or through a Realtime transcription session."""

from collections import deque
from collections.abc import Iterator
from copy import replace
from dataclasses import dataclass

import orjson

from hub.audio.g711 import SAMPLE_RATE
from hub.audio.wav import build_pcm_wav
from hub.core.errors import ProviderError
from hub.core.speech_types import FinalTranscript
from hub.providers.client import JsonDict
from hub.providers.common.batch_stt import pad_short_audio
from hub.providers.common.websocket_stt import WebSocketSttStream
from hub.providers.error_mapping import get_text_field
from hub.providers.events import SttEvent, TextDelta
from hub.providers.openai import client_events
from hub.providers.openai.batch_stt import (
    TIMESTAMP_FIELDS,
    build_language_hint,
    encode_form_fields,
    parse_transcription,
)
from hub.providers.openai.client import OpenAICompatibleClient, build_model_field
from hub.providers.openai.errors import OpenAIApiError
from hub.providers.openai.models import DEFAULT_STT_MODEL, STREAMING_STT_MODELS
from hub.providers.stt import BaseStt, ChunkTranscript, SttCapabilities, SttStream
from hub.schema.model_configs import BatchSttConfig, StreamingSttConfig, SttConfig

MAX_CONSECUTIVE_FAILURES = 2  # More failed items in a row than this fail the whole stream.

_QUIET_ULAW_CODES = bytes(code for code in range(256) if code & 0x7F >= 0x60)  # Below -38 dBFS.


class OpenAISttStream(WebSocketSttStream):
    """A transcription session on the Realtime WebSocket."""

    def _send_audio(self, ulaw: bytes) -> None:
        self._socket.send_text(orjson.dumps(client_events.build_audio_append(ulaw)))

    def _build_end_message(self) -> JsonDict:
        return client_events.build_audio_commit()

    def _summarize_message(self, message: JsonDict) -> JsonDict | None:
        return None if message["type"].endswith(".delta") else message


@dataclass(slots=True)
class _TranscriptionItem:
    start: float = 0
    end: float | None = None  # None while the speech continues.
    text: str = ""
    emitted_chars: int = 0  # How much of `text` has been emitted as `TextDelta`.
    is_done: bool = False
    error: OpenAIApiError | None = None


class OpenAISttParser:
    """Emits the items of a transcription session in audio order. Sans-I/O.

    OpenAI transcribes items independently, so a short one may complete before a longer, earlier one.
    """

    def __init__(self, *, has_endpointing: bool) -> None:
        self.is_input_ended = False
        # Without endpointing, a stream is one utterance. It has no later text to lose, so fail for a retry.
        self._max_failures = MAX_CONSECUTIVE_FAILURES if has_endpointing else 0
        self._has_endpointing = has_endpointing
        self._items: dict[str, _TranscriptionItem] = {}
        self._pending_items: deque[_TranscriptionItem] = deque()  # Their final transcript is not emitted yet.
        self._sent_samples = 0
        self._last_sound_seconds = 0.0
        self._stopped_at = 0.0
        self._watermark = 0.0
        self._failure_count = 0
        self._is_commit_acknowledged = False

    @property
    def is_complete(self) -> bool:
        return self._is_commit_acknowledged and not self._pending_items

    @property
    def is_result_pending(self) -> bool:
        return bool(self._pending_items) and self._pending_items[0].end is not None

    def record_audio(self, ulaw: bytes) -> None:
        if audible_samples := len(ulaw.rstrip(_QUIET_ULAW_CODES)):
            self._last_sound_seconds = (self._sent_samples + audible_samples) / SAMPLE_RATE
        self._sent_samples += len(ulaw)

    def parse_message(self, message: JsonDict) -> Iterator[SttEvent]:
        item_id = get_text_field(message, "item_id")
        match message["type"].removeprefix("conversation.item.input_audio_"):
            case "input_audio_buffer.speech_started":
                self._get_or_create_item(item_id).start = message["audio_start_ms"] / 1000
            case "input_audio_buffer.speech_stopped":
                self._stopped_at = message["audio_end_ms"] / 1000
                self._get_or_create_item(item_id).end = self._stopped_at
            case "input_audio_buffer.committed":
                is_vad_commit = item_id in self._items and self._items[item_id].end is not None
                if self.is_input_ended and not is_vad_commit:
                    self._handle_commit(item_id)
            case "transcription.delta" if not (item := self._get_or_create_item(item_id)).is_done:
                item.text += get_text_field(message, "delta")
            case "transcription.completed" if not (item := self._get_or_create_item(item_id)).is_done:
                item.text = get_text_field(message, "transcript")
                item.is_done = True
            case "transcription.failed" if not (item := self._get_or_create_item(item_id)).is_done:
                item.error = OpenAIApiError(message.get("error") or "a transcription failed")
                item.is_done = True
            case "error":
                error = OpenAIApiError(message.get("error") or message)
                if error.code != "input_audio_buffer_commit_empty":
                    raise error
                self._mark_last_item(self._find_open_item() or self._create_item()).is_done = True
        yield from self._emit_ready_items()

    def flush(self) -> Iterator[SttEvent]:
        return iter(())

    def _get_or_create_item(self, item_id: str) -> _TranscriptionItem:
        if item_id not in self._items:
            self._items[item_id] = self._create_item()
        return self._items[item_id]

    def _create_item(self) -> _TranscriptionItem:
        self._pending_items.append(_TranscriptionItem())
        return self._pending_items[-1]

    def _find_open_item(self) -> _TranscriptionItem | None:
        return next((item for item in self._pending_items if item.end is None and not item.is_done), None)

    def _handle_commit(self, item_id: str) -> None:
        """Handle the acknowledgement of the final commit, which gives an item in progress a new ID."""
        speech_item = self._items.get(item_id) or self._find_open_item()
        item = self._mark_last_item(speech_item or self._create_item())
        self._items[item_id] = item
        # A model may hallucinate words when it is given only silence.
        if self._has_endpointing and not speech_item and self._last_sound_seconds <= self._stopped_at:
            item.is_done = True

    def _mark_last_item(self, item: _TranscriptionItem) -> _TranscriptionItem:
        self._is_commit_acknowledged = True
        item.end = self._sent_samples / SAMPLE_RATE
        return item

    def _emit_ready_items(self) -> Iterator[SttEvent]:
        while self._pending_items and self._pending_items[0].is_done:
            item = self._pending_items.popleft()
            self._count_failure(item.error)
            start = max(
                item.start, self._watermark
            )  # An item's prefix padding may overlap the previous item.
            self._watermark = max(item.end or 0, start)
            yield FinalTranscript(item.text.strip(), start, self._watermark)
        if self._pending_items:
            item = self._pending_items[0]
            text = item.text.lstrip()
            if delta := text[item.emitted_chars :]:
                item.emitted_chars = len(text)
                yield TextDelta(delta)

    def _count_failure(self, error: OpenAIApiError | None) -> None:
        if not error or error.code == "audio_unintelligible":
            self._failure_count = 0
            return
        self._failure_count += 1
        if error.code in error.mappings or self._failure_count > self._max_failures:
            raise error


class OpenAICompatibleStt(BaseStt):
    capabilities = SttCapabilities(accepts_prompt=True, detects_language=True)

    client: OpenAICompatibleClient

    def transcribe(self, config: SttConfig, ulaw: bytes) -> str:
        result = self._request_transcription(config, ulaw, {}, self.client.timeout_seconds)
        return get_text_field(result, "text").strip()

    def transcribe_chunk(self, config: BatchSttConfig, ulaw: bytes) -> ChunkTranscript:
        fields: JsonDict = {"prompt": config.prompt} if config.prompt else {}
        if self.has_timestamps(config):
            fields |= TIMESTAMP_FIELDS
        result = self._request_transcription(
            config, pad_short_audio(ulaw), fields, self.client.batch_timeout_seconds
        )
        with self.client.error_translator.translate_errors():
            return parse_transcription(result, ulaw)

    def _request_transcription(
        self, config: SttConfig, ulaw: bytes, fields: JsonDict, timeout_seconds: float
    ) -> JsonDict:
        client = self.client
        model = self.resolve_model(config)
        overridable = build_model_field(model) | build_language_hint(model, config.language)
        form = encode_form_fields(overridable | config.extra_options | {"response_format": "json"} | fields)
        file = ("speech.wav", build_pcm_wav(ulaw), "audio/wav")
        client.trace_redacted(
            "sent", {"type": "transcription.request", **form, "seconds": len(ulaw) / SAMPLE_RATE}
        )
        with (
            client.error_translator.translate_errors(),
            client.http_api.create_transcription(form, file, timeout_seconds) as response,
        ):
            result: JsonDict = orjson.loads(response.read())
            if "text" not in result:
                raise OpenAIApiError(result["error"]) if "error" in result else KeyError("text")
            text = get_text_field(result, "text").strip()
            client.trace_redacted(
                "received", {"type": "transcription.result", "text": text, "usage": result.get("usage")}
            )
        return result


class OpenAIStt(OpenAICompatibleStt):
    capabilities = replace(
        OpenAICompatibleStt.capabilities,
        supports_streaming=True,
        max_stream_seconds=3300,  # A session lasts an hour at most.
        max_chunk_seconds=120,  # 2 MB. The limit is 25 MB.
    )
    models = (DEFAULT_STT_MODEL, "whisper-1")
    streaming_models = (DEFAULT_STT_MODEL, *STREAMING_STT_MODELS)

    @classmethod
    def has_timestamps(cls, config: BatchSttConfig) -> bool:
        return cls.resolve_model(config).startswith("whisper")

    @classmethod
    def has_endpointing(cls, config: StreamingSttConfig) -> bool:
        return not cls.resolve_model(config).startswith(STREAMING_STT_MODELS)

    @classmethod
    def is_streaming_for_agents(cls, config: SttConfig) -> bool:
        return cls.resolve_model(config).startswith(STREAMING_STT_MODELS)

    def transcribe(self, config: SttConfig, ulaw: bytes) -> str:
        if self.is_streaming_for_agents(config):
            return BaseStt.transcribe(self, config, ulaw)
        return super().transcribe(config, ulaw)

    def transcribe_chunk(self, config: BatchSttConfig, ulaw: bytes) -> ChunkTranscript:
        if self.is_streaming_for_agents(config):
            raise ProviderError(
                f"{self.client.label}'s {config.model} is for live audio. "
                "Choose gpt-transcribe for recordings."
            )
        return super().transcribe_chunk(config, ulaw)

    def open_stt_stream(self, config: StreamingSttConfig) -> SttStream:
        client = self.client
        has_endpointing = self.has_endpointing(config)
        socket = client.connect_realtime(intent="transcription")
        parser = OpenAISttParser(has_endpointing=has_endpointing)
        stream = OpenAISttStream(
            socket, parser, client.error_translator, client.trace, client.timeout_seconds
        )
        stream.send_json(
            client_events.build_transcription_session(
                self.resolve_model(config),
                config.language,
                config.extra_options,
                has_endpointing=has_endpointing,
            )
        )
        return stream
