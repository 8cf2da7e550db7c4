"""Streaming STT through Amazon Transcribe's WebSocket."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

import orjson
from websockets.frames import CloseCode

from hub.audio import g711
from hub.core.errors import ProviderError
from hub.core.speech_types import FinalTranscript
from hub.net.websocket_client import WebSocketClient
from hub.providers.aws import event_stream, sentiment
from hub.providers.aws.auth import AwsSigner
from hub.providers.aws.client import AwsClient
from hub.providers.aws.errors import AwsApiError
from hub.providers.aws.sentiment import ComprehendClient
from hub.providers.aws.stt_options import AwsSttSettings
from hub.providers.client import TraceCallback
from hub.providers.common.locales import resolve_locale
from hub.providers.common.stt_progress import SttProgress
from hub.providers.common.websocket_stt import connect_websocket
from hub.providers.error_mapping import ErrorTranslator, get_text_field
from hub.providers.events import InterimTranscript, SttEvent
from hub.providers.stt import BaseStt, SttCapabilities, SttStream
from hub.schema.base import InvalidInputError, ValidationIssue
from hub.schema.model_configs import StreamingSttConfig
from hub.text.languages import get_base_language
from hub.text.stringify import stringify_value

CHUNK_BYTES = 1600  # Of mu-law. AWS recommends at most 200 ms per audio event.

_PII_LANGUAGES = ("de", "en", "es", "fr", "it", "pt")


_AUDIO_EVENT_HEADERS = event_stream.pack_headers(
    {":message-type": "event", ":event-type": "AudioEvent", ":content-type": "application/octet-stream"}
)


class _WordSpan(NamedTuple):
    """A spoken item of a result, and its character offsets in the transcript."""

    item: dict[str, Any]
    start: int
    end: int


def format_labeled_transcript(alternative: dict[str, Any], *, entities: bool, filtered: bool) -> str:
    """Return the transcript with inline labels, such as `I am [NAME: Ann Lee].`

    `entities` labels identified PII, and `filtered` labels the matches of a vocabulary filter.
    """
    text = get_text_field(alternative, "Transcript")
    if not (entities or filtered):
        return text

    def get_label(word: _WordSpan) -> str:
        midpoint = (word.item["StartTime"] + word.item["EndTime"]) / 2
        if entities:
            for entity in alternative.get("Entities") or ():
                if entity["StartTime"] <= midpoint <= entity["EndTime"]:
                    return get_text_field(entity, "Type")
        return "FILTERED" if filtered and word.item.get("VocabularyFilterMatch") else ""

    parts = []
    offset = 0
    for label, group in groupby(_iter_word_spans(text, alternative.get("Items") or []), get_label):
        if label:
            words = list(group)
            start = words[0].start
            end = words[-1].end
            parts += [text[offset:start], f"[{label}: {text[start:end]}]"]
            offset = end
    return "".join([*parts, text[offset:]])


def _iter_word_spans(text: str, items: list[dict[str, Any]]) -> Iterator[_WordSpan]:
    end = 0
    for item in items:
        if item.get("Type") == "punctuation":
            continue
        start = text.find(item["Content"], end)
        if start >= 0:
            end = start + len(item["Content"])
            yield _WordSpan(item, start, end)


class AwsSttStream:
    def __init__(
        self,
        socket: WebSocketClient,
        settings: AwsSttSettings,
        comprehend: ComprehendClient | None,
        error_translator: ErrorTranslator,
        trace: TraceCallback,
        timeout_seconds: float,
    ) -> None:
        self._socket = socket
        self._settings = settings
        self._comprehend = comprehend
        self._error_translator = error_translator
        self._trace = trace
        self._progress = SttProgress(timeout_seconds)

    def iter_events(self) -> Iterator[SttEvent]:
        try:
            with self._error_translator.translate_errors():
                for message in self._iter_messages():
                    for frame in event_stream.decode_messages(message):
                        yield from self._parse_message(frame)
        finally:
            self.close()

    def send_audio(self, ulaw: bytes) -> None:
        if not self._progress.is_input_ended:
            self._progress.record_audio(ulaw)
            for offset in range(0, len(ulaw), CHUNK_BYTES):
                pcm = g711.to_pcm(ulaw[offset : offset + CHUNK_BYTES])
                self._socket.send_binary(event_stream.encode_message(_AUDIO_EVENT_HEADERS, pcm))

    def end_input(self) -> None:
        if not self._progress.is_input_ended:
            self._progress.end_input()
            self._socket.send_binary(event_stream.encode_message(_AUDIO_EVENT_HEADERS, b""))

    def close(self) -> None:
        self._socket.close()

    def _iter_messages(self) -> Iterator[bytes]:
        """Yield messages until a normal close after `end_input`, which is how AWS ends a stream."""
        try:
            yield from self._socket.iter_messages(self._progress.check_timeout)
        except ConnectionError:
            close_frame = self._socket.close_frame
            if not (
                self._progress.is_input_ended and close_frame and close_frame.code == CloseCode.NORMAL_CLOSURE
            ):
                raise

    def _parse_message(self, frame: event_stream.EventStreamMessage) -> Iterator[SttEvent]:
        headers = frame.headers
        if headers[":message-type"] == "exception":
            raise AwsApiError.from_body(0, frame.payload, headers[":exception-type"])
        if headers[":message-type"] == "error":
            raise AwsApiError({"code": headers.get(":error-code"), "message": headers.get(":error-message")})
        if headers[":event-type"] != "TranscriptEvent":
            return
        for result in orjson.loads(frame.payload)["Transcript"].get("Results") or ():
            self._progress.record_result()
            alternative: dict[str, Any] = next(iter(result.get("Alternatives") or ()), {})
            if not result["IsPartial"]:
                yield self._build_final_transcript(result, alternative)
            # AWS redacts only final results, so interim results would leak PII.
            elif not self._settings.content_redaction:
                text = get_text_field(alternative, "Transcript").strip()
                if text:
                    yield InterimTranscript(text)

    def _build_final_transcript(self, result: dict[str, Any], alternative: dict[str, Any]) -> FinalTranscript:
        unlabeled_text = get_text_field(alternative, "Transcript").strip()
        text = format_labeled_transcript(
            alternative,
            entities=self._settings.content_identification,
            filtered=self._settings.vocabulary_filter_method == "tag",
        ).strip()
        start, end = self._progress.clamp_span(float(result["StartTime"]), float(result["EndTime"]))
        self._trace(
            "received", {"type": "TranscriptEvent", "Transcript": text, "StartTime": start, "EndTime": end}
        )
        if self._comprehend and unlabeled_text:
            return FinalTranscript(text, start, end, self._comprehend.detect_sentiment(unlabeled_text))
        return FinalTranscript(text, start, end)


class AwsStt(BaseStt):
    """AWS has no selectable base models, so a config's `model` is a custom language model."""

    capabilities = SttCapabilities(
        supports_streaming=True,
        settings_model=AwsSttSettings,
        live_only_settings=(
            "partial_results_stabilization",
            "partial_results_stability",
            "sentiment_analysis",
        ),
        max_stream_seconds=4 * 3600,
    )

    client: AwsClient

    @classmethod
    def validate_config(cls, config: StreamingSttConfig) -> Iterator[ValidationIssue]:
        yield from super().validate_config(config)
        settings = AwsSttSettings.parse(config.settings)
        locale = resolve_locale(config.language)
        if "-" not in locale:
            yield ValidationIssue(("language",), "AWS needs this language with its country, such as da-DK.")
        if config.model and settings.language_model_name:
            yield ValidationIssue(("model",), "Leave this empty, since a custom language model is named.")
        for name, languages in (
            ("content_identification", _PII_LANGUAGES),
            ("content_redaction", _PII_LANGUAGES),
            ("sentiment_analysis", sentiment.LANGUAGES),
        ):
            if getattr(settings, name) and get_base_language(locale) not in languages:
                yield ValidationIssue(("settings", name), f"AWS has this only for: {', '.join(languages)}.")

    @classmethod
    def has_redaction(cls, config: StreamingSttConfig) -> bool:
        return AwsSttSettings.parse(config.settings).content_redaction

    def open_stt_stream(self, config: StreamingSttConfig) -> SttStream:
        client = self.client
        settings = self._parse_valid_settings(config)
        locale = resolve_locale(config.language)
        region = client.resolve_region(settings.region)
        signer = AwsSigner(client.secrets, region)
        parameters = {"language-model-name": config.model} if config.model else {}
        if not {"identify-language", "identify-multiple-languages"} & config.extra_options.keys():
            parameters["language-code"] = locale
        parameters |= {name: stringify_value(value) for name, value in config.extra_options.items()}
        parameters |= settings.build_query() | {"media-encoding": "pcm", "sample-rate": "8000"}
        url = f"ws{client.get_transcribe_url(region).removeprefix('http')}/stream-transcription-websocket"
        client.trace("sent", {"type": "StartStreamTranscription", "region": region, **parameters})
        with client.error_translator.translate_errors():
            socket = connect_websocket(signer.presign_url("transcribe", url, parameters), {}, AwsApiError)
        comprehend = None
        if settings.sentiment_analysis:
            comprehend = ComprehendClient(
                client.get_comprehend_url(region), locale, signer, client.error_translator, client.trace
            )
        return AwsSttStream(
            socket, settings, comprehend, client.error_translator, client.trace, client.timeout_seconds
        )

    def _parse_valid_settings(self, config: StreamingSttConfig) -> AwsSttSettings:
        """Parse the settings and validate them again: the language may have changed since they were saved."""
        try:
            if issues := list(self.validate_config(config)):
                raise InvalidInputError(*issues)
        except InvalidInputError as error:
            raise ProviderError(f"AWS cannot listen with these settings. {error.issues[0]}") from None
        return AwsSttSettings.parse(config.settings)
