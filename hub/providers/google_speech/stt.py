"""Google Cloud Speech-to-Text: `StreamingRecognize` for streams, and `Recognize` for recordings."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any

from hub.audio.g711 import SAMPLE_RATE
from hub.core.speech_types import FinalTranscript
from hub.net.grpc_client import GrpcCall
from hub.providers.client import JsonDict, TraceCallback
from hub.providers.common.batch_stt import align_segments, pad_short_audio, parse_keyterms
from hub.providers.common.locales import resolve_locale
from hub.providers.common.stt_progress import SttProgress
from hub.providers.error_mapping import ErrorTranslator
from hub.providers.events import InterimTranscript, SttEvent
from hub.providers.google_speech.client import GoogleSpeechClient, fill_message, finish_call, iter_responses
from hub.providers.google_speech.errors import GoogleSpeechApiError
from hub.providers.google_speech.protobuf_messages import (
    STT_MULAW_ENCODING,
    RecognizeRequest,
    RecognizeResponse,
    Request,
    Response,
    duration_to_seconds,
)
from hub.providers.google_speech.stt_options import GoogleSttSettings
from hub.providers.stt import BaseStt, ChunkTranscript, SttCapabilities, SttStream
from hub.schema.model_configs import BatchSttConfig, ModelConfig, StreamingSttConfig, SttConfig

CHUNK_BYTES = 8000  # Google's limit is 25 KB per message.

_MODELS = ("phone_call", "telephony", "telephony_short", "latest_long", "latest_short")
_PHONE_CALL_LOCALES = ("en-US", "en-GB", "en-AU")
_LOCALE_ALIASES = {"zh-CN": "cmn-Hans-CN", "zh-TW": "cmn-Hant-TW", "zh-HK": "yue-Hant-HK"}


class GoogleStt(BaseStt):
    capabilities = SttCapabilities(
        supports_streaming=True,
        settings_model=GoogleSttSettings,
        max_stream_seconds=300,
        max_chunk_seconds=55,  # Google rejects more than a minute.
        accepts_prompt=True,
    )
    models = ("default", *_MODELS)  # A quick setup selects the first, whatever the language.
    streaming_models = (*_MODELS, "default")

    client: GoogleSpeechClient

    @classmethod
    def resolve_model(cls, config: ModelConfig) -> str:
        """Default to `phone_call` only in its locales, since Google rejects it for the others."""
        language = config.language if isinstance(config, SttConfig) else ""
        default_model = "phone_call" if resolve_locale(language) in _PHONE_CALL_LOCALES else "default"
        return config.model or default_model

    @classmethod
    def has_timestamps(cls, config: BatchSttConfig) -> bool:
        return True

    def transcribe_chunk(self, config: BatchSttConfig, ulaw: bytes) -> ChunkTranscript:
        client = self.client
        recognition_config = self._build_recognition_config(config.streaming_config)
        if keyterms := parse_keyterms(config.prompt):
            recognition_config["speech_contexts"] = [{"phrases": keyterms}]
        request = RecognizeRequest(audio={"content": pad_short_audio(ulaw)})
        fill_message(request.config, recognition_config)
        with (
            closing(client.start_call("Recognize", request)) as call,
            client.error_translator.translate_errors(),
        ):
            [response] = finish_call(call, RecognizeResponse, client.batch_timeout_seconds)
            return _parse_batch_response(response, ulaw)

    def open_stt_stream(self, config: StreamingSttConfig) -> SttStream:
        client = self.client
        recognition_config = self._build_recognition_config(config)
        request = Request()
        fill_message(request.streaming_config, {"config": recognition_config, "interim_results": True})
        client.trace("sent", {"type": "StreamingRecognize", "config": recognition_config})
        call = client.start_call("StreamingRecognize", request)
        return GoogleSttStream(call, client.error_translator, client.trace, client.timeout_seconds)

    def _build_recognition_config(self, config: StreamingSttConfig) -> JsonDict:
        settings = GoogleSttSettings.parse(config.settings)
        locale = resolve_locale(config.language)
        return {
            "language_code": _LOCALE_ALIASES.get(locale, locale),
            "model": self.resolve_model(config),
            "profanity_filter": settings.profanity_filter,
            "enable_automatic_punctuation": settings.automatic_punctuation,
            "use_enhanced": settings.use_enhanced,
            **config.extra_options,
            "encoding": STT_MULAW_ENCODING,
            "sample_rate_hertz": SAMPLE_RATE,
            "enable_word_time_offsets": True,
        }


class GoogleSttStream:
    def __init__(
        self, call: GrpcCall, error_translator: ErrorTranslator, trace: TraceCallback, timeout_seconds: float
    ) -> None:
        self._call = call
        self._error_translator = error_translator
        self._trace = trace
        self._progress = SttProgress(timeout_seconds)
        self._is_closed = False

    def iter_events(self) -> Iterator[SttEvent]:
        try:
            with self._error_translator.translate_errors():
                for response in self._iter_responses():
                    yield from self._parse_response(response)
        finally:
            self.close()

    def send_audio(self, ulaw: bytes) -> None:
        self._progress.record_audio(ulaw)
        for offset in range(0, len(ulaw), CHUNK_BYTES):
            request = Request(audio_content=bytes(ulaw[offset : offset + CHUNK_BYTES]))
            self._call.send_message(request.SerializeToString())

    def end_input(self) -> None:
        self._progress.end_input()
        self._call.half_close()

    def close(self) -> None:
        self._is_closed = True
        self._call.close()

    def _iter_responses(self) -> Iterator[Any]:
        yield from iter_responses(self._call, Response, self._progress.check_timeout)
        if not (self._progress.is_input_ended or self._is_closed):
            raise ConnectionError("it ended the stream before the audio did")

    def _parse_response(self, response: Any) -> Iterator[SttEvent]:
        """Parse `response`: at most one final result, followed by the parts of an interim transcript."""
        if response.error.code:
            raise GoogleSpeechApiError.from_grpc_status(response.error.code, response.error.message)
        interim_text = ""
        for result in response.results:
            self._progress.record_result()
            if result.is_final:
                yield self._build_final_transcript(result)
            elif result.alternatives:
                interim_text += result.alternatives[0].transcript
        if interim_text.strip():
            yield InterimTranscript(interim_text.strip())

    def _build_final_transcript(self, result: Any) -> FinalTranscript:
        alternative = result.alternatives[0] if result.alternatives else result.alternatives.add()
        first_word_start = duration_to_seconds(alternative.words[0].start_time) if alternative.words else 0
        start, end = self._progress.clamp_span(first_word_start, duration_to_seconds(result.result_end_time))
        text = alternative.transcript.strip()
        self._trace(
            "received", {"type": "StreamingRecognitionResult", "transcript": text, "result_end_time": end}
        )
        return FinalTranscript(text, start, end)


def _parse_batch_response(response: Any, ulaw: bytes) -> ChunkTranscript:
    alternatives = [result.alternatives[0] for result in response.results if result.alternatives]
    words = [
        # A Japanese word is followed by "|" and its reading.
        (
            word.word.partition("|")[0],
            duration_to_seconds(word.start_time),
            duration_to_seconds(word.end_time),
        )
        for alternative in alternatives
        for word in alternative.words
    ]
    text = " ".join(alternative.transcript.strip() for alternative in alternatives)
    return ChunkTranscript(align_segments(text, words, ulaw))
