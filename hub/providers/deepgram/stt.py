"""Batch and streaming STT through Deepgram's `/listen` endpoint."""

from collections.abc import Iterator
from typing import Any

from hub.audio.g711 import SAMPLE_RATE
from hub.audio.wav import build_pcm_wav
from hub.core.errors import ProviderError
from hub.core.speech_types import FinalTranscript
from hub.providers.common.batch_stt import (
    align_segments,
    pad_short_audio,
    parse_detected_language,
    parse_keyterms,
)
from hub.providers.common.websocket_stt import KeepAliveSttStream
from hub.providers.deepgram.client import DeepgramApiClient
from hub.providers.deepgram.errors import DeepgramApiError
from hub.providers.deepgram.stt_options import (
    DeepgramSttSettings,
    get_keyterm_parameter,
    is_english_only,
    resolve_language,
    validate_model,
)
from hub.providers.error_mapping import get_text_field
from hub.providers.events import InterimTranscript, SttEvent, TextDelta
from hub.providers.stt import BaseStt, ChunkTranscript, SttCapabilities, SttStream
from hub.schema.base import ValidationIssue
from hub.schema.model_configs import BatchSttConfig, StreamingSttConfig
from hub.text.languages import get_base_language

MAX_SENTENCE_SECONDS = 15

_SENTENCE_TERMINATORS = tuple(".?!。？！؟।")


def build_batch_query(model: str, config: BatchSttConfig) -> dict[str, Any]:
    language: dict[str, Any] = {"detect_language": True}
    if config.language or is_english_only(model):
        language = {"language": resolve_language(model, config.language)}
    return {
        "model": model,
        "smart_format": True,
        get_keyterm_parameter(model): parse_keyterms(config.prompt),
        **language,
        **config.extra_options,
    }


def parse_batch_response(response: dict[str, Any], ulaw: bytes) -> ChunkTranscript:
    channel = response["results"]["channels"][0]
    alternative: dict[str, Any] = next(iter(channel["alternatives"]), {})
    words = [
        (get_text_field(word, "punctuated_word") or get_text_field(word, "word"), word["start"], word["end"])
        for word in alternative.get("words") or ()
    ]
    return ChunkTranscript(
        align_segments(get_text_field(alternative, "transcript"), words, ulaw),
        parse_detected_language(get_text_field(channel, "detected_language")),
    )


def get_best_alternative(result: dict[str, Any]) -> dict[str, Any]:
    alternatives: list[dict[str, Any]] = result["channel"]["alternatives"]
    return alternatives[0] if alternatives else {}


class DeepgramSttParser:
    """Joins Deepgram's results into sentences. Sans-I/O.

    A final result covers a few seconds of audio, and may end in the middle of a sentence.
    """

    is_result_pending = False

    def __init__(self, language: str) -> None:
        self.is_input_ended = False
        self.is_complete = False
        self._word_separator = "" if get_base_language(language) in ("ja", "zh") else " "
        self._sent_samples = 0
        self._text = ""  # The joined final results of the current sentence.
        self._interim_text = ""
        self._start = 0.0
        self._end = 0.0  # The end of the audio that final results have covered.

    def record_audio(self, ulaw: bytes) -> None:
        self._sent_samples += len(ulaw)

    def parse_message(self, message: dict[str, Any]) -> Iterator[SttEvent]:
        match message["type"]:
            case "Results":
                yield from self._parse_result(message)
            case "UtteranceEnd":
                yield from self.flush()
            # Deepgram also sends Metadata when it ends a stream early, with a shorter duration than was sent.
            case "Metadata" if (
                self.is_input_ended and message["duration"] > self._sent_samples / SAMPLE_RATE - 0.5
            ):
                self.is_complete = True
                yield from self.flush()
            case "Error":
                raise DeepgramApiError(
                    {"message": message.get("description"), "code": message.get("variant")}
                )

    def flush(self) -> Iterator[SttEvent]:
        """Yield the current sentence, if it has any final text."""
        if self._text:
            text = self._text
            self._text = ""
            self._interim_text = ""
            yield FinalTranscript(text, self._start, self._end)

    def _parse_result(self, result: dict[str, Any]) -> Iterator[SttEvent]:
        alternative = get_best_alternative(result)
        text = get_text_field(alternative, "transcript").strip()
        delta = self._word_separator + text if self._text and text else text
        if not result.get("is_final"):
            if text and self._text + delta != self._interim_text:
                self._interim_text = self._text + delta
                yield InterimTranscript(self._interim_text)
            return
        previous_end = self._end
        end = max(round(float(result["start"] + result["duration"]), 3), previous_end)
        if not text:
            yield from self.flush()
            self._end = end
            self._interim_text = ""
            yield FinalTranscript("", previous_end, end)
            return
        if not self._text:
            first_word = next(iter(alternative.get("words") or ()), result)
            self._start = min(max(float(first_word["start"]), previous_end), end)
        self._text += delta
        self._end = end
        is_too_long = end - self._start >= MAX_SENTENCE_SECONDS
        if result.get("speech_final") or text.endswith(_SENTENCE_TERMINATORS) or is_too_long:
            yield from self.flush()
        else:
            yield TextDelta(delta)


class DeepgramSttStream(KeepAliveSttStream):
    keep_alive_message = b'{"type":"KeepAlive"}'
    keep_alive_seconds = 3.0  # Deepgram closes a stream after 10 s without a message.

    def _build_end_message(self) -> dict[str, Any]:
        return {"type": "CloseStream"}

    def _summarize_message(self, message: dict[str, Any]) -> dict[str, Any] | None:
        if message["type"] != "Results":
            return message
        text = get_best_alternative(message).get("transcript")
        if not (text and message.get("is_final")):
            return None
        field_names = ("type", "start", "duration", "speech_final")
        return {name: message.get(name) for name in field_names} | {"transcript": text}


class DeepgramStt(BaseStt):
    capabilities = SttCapabilities(
        supports_streaming=True,
        settings_model=DeepgramSttSettings,
        max_chunk_seconds=300,
        accepts_prompt=True,
        detects_language=True,
    )
    models = streaming_models = ("nova-3", "nova-3-medical", "nova-2", "nova-2-phonecall")

    client: DeepgramApiClient

    @classmethod
    def validate_config(cls, config: StreamingSttConfig) -> Iterator[ValidationIssue]:
        yield from super().validate_config(config)
        model = cls.resolve_model(config)
        settings = DeepgramSttSettings.parse(config.settings)
        yield from validate_model(model, config.language)
        for issue in settings.validate_for_model(model, config.language):
            yield issue.with_prefix("settings")

    @classmethod
    def has_timestamps(cls, config: BatchSttConfig) -> bool:
        return True

    @classmethod
    def has_redaction(cls, config: StreamingSttConfig) -> bool:
        return bool(DeepgramSttSettings.parse(config.settings).redact)

    @classmethod
    def has_interim_results(cls, config: StreamingSttConfig) -> bool:
        return DeepgramSttSettings.parse(config.settings).has_interim_results

    def transcribe_chunk(self, config: BatchSttConfig, ulaw: bytes) -> ChunkTranscript:
        client = self.client
        model = self.resolve_model(config)
        if issue := next(validate_model(model, config.language), None):
            raise ProviderError(f"{client.label} cannot transcribe with these settings. {issue.message}")
        with client.error_translator.translate_errors():
            response = client.http_api.transcribe_file(
                build_batch_query(model, config),
                build_pcm_wav(pad_short_audio(ulaw)),
                client.batch_timeout_seconds,
            )
            return parse_batch_response(response, ulaw)

    def open_stt_stream(self, config: StreamingSttConfig) -> SttStream:
        client = self.client
        settings = DeepgramSttSettings.parse(config.settings)
        query = settings.build_query(self.resolve_model(config), config.language, config.extra_options)
        client.trace_redacted("sent", {"type": "listen.request", "query": query})
        socket = client.connect_stt_stream(query)
        parser = DeepgramSttParser(config.language)
        return DeepgramSttStream(
            socket, parser, client.error_translator, client.trace, client.timeout_seconds
        )
