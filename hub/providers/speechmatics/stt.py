"""Speechmatics' streaming STT. WebSocket pings keep an idle stream open, without a keep-alive message."""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise, starmap

from hub.providers.client import JsonDict
from hub.providers.common.sentence_builder import SentenceBuilder
from hub.providers.common.websocket_stt import WebSocketSttStream
from hub.providers.error_mapping import get_text_field
from hub.providers.events import SttEvent
from hub.providers.speechmatics.client import SpeechmaticsClient
from hub.providers.speechmatics.errors import SpeechmaticsApiError
from hub.providers.speechmatics.stt_options import SpeechmaticsSttSettings
from hub.providers.stt import BaseStt, SttCapabilities, SttStream
from hub.schema.model_configs import StreamingSttConfig


class SpeechmaticsStt(BaseStt):
    capabilities = SttCapabilities(
        supports_streaming=True, settings_model=SpeechmaticsSttSettings, max_stream_seconds=48 * 3600
    )
    models = streaming_models = ("enhanced", "standard")

    client: SpeechmaticsClient

    def open_stt_stream(self, config: StreamingSttConfig) -> SttStream:
        client = self.client
        settings = SpeechmaticsSttSettings.parse(config.settings)
        socket = client.open_websocket(client.url)
        stream = SpeechmaticsSttStream(
            socket, SpeechmaticsSttParser(), client.error_translator, client.trace, client.timeout_seconds
        )
        stream.start(
            settings.build_start_message(self.resolve_model(config), config.language, config.extra_options)
        )
        return stream


class SpeechmaticsSttParser:
    """Joins Speechmatics' word and punctuation results into sentences."""

    def __init__(self) -> None:
        self.is_result_pending = True  # Until `RecognitionStarted`.
        self.is_input_ended = False
        self.is_complete = False
        self.chunk_count = 0
        self._sentence = SentenceBuilder()
        self._word_separator = " "
        self._previous_result: JsonDict = {}

    def record_audio(self, ulaw: bytes) -> None:
        self.chunk_count += 1

    def parse_message(self, message: JsonDict) -> Iterator[SttEvent]:
        match message["message"]:
            case "RecognitionStarted":
                self.is_result_pending = False
                if language_pack := message.get("language_pack_info"):
                    self._word_separator = get_text_field(language_pack, "word_delimiter")
            case "AddPartialTranscript":
                results = message["results"]
                interim_text = "".join(
                    starmap(self._format_result, pairwise([self._previous_result, *results]))
                )
                yield from self._sentence.update_interim(interim_text)
            case "AddTranscript":
                for result in message["results"]:
                    yield from self._parse_final_result(result)
                yield from self._sentence.advance_to(float(message["metadata"]["end_time"]))
            case "EndOfUtterance":
                yield from self._sentence.end_sentence()
            case "EndOfTranscript" if self.is_input_ended:
                self.is_complete = True
                yield from self._sentence.end_sentence()
            case "Error":
                raise SpeechmaticsApiError({"message": message.get("reason"), "code": message.get("type")})

    def flush(self) -> Iterator[SttEvent]:
        return self._sentence.end_sentence()

    def _parse_final_result(self, result: JsonDict) -> Iterator[SttEvent]:
        text = self._format_result(self._previous_result, result)
        self._previous_result = result
        is_punctuation = result["type"] == "punctuation"
        start = float(result["start_time"])
        if not is_punctuation and self._sentence.is_too_long:
            yield from self._sentence.end_sentence()
        # Drop the closing punctuation of a sentence that endpointing has ended, or it would start the next.
        if self._sentence.text or not is_punctuation or result.get("attaches_to") == "next":
            yield from self._sentence.add_word(text, start, float(result["end_time"]))
        if result.get("is_eos"):
            yield from self._sentence.end_sentence()

    def _format_result(self, previous_result: JsonDict, result: JsonDict) -> str:
        """Return the text of `result`, after a word separator unless it attaches to `previous_result`."""
        is_attached = previous_result.get("attaches_to") in ("next", "both")
        is_attached |= result.get("attaches_to") in ("previous", "both")
        alternative: JsonDict = next(iter(result.get("alternatives") or ()), {})
        separator = "" if is_attached else self._word_separator
        return separator + get_text_field(alternative, "content")


class SpeechmaticsSttStream(WebSocketSttStream):
    _parser: SpeechmaticsSttParser

    def start(self, start_message: JsonDict) -> None:
        """Send `start_message`, and block until `RecognitionStarted`, before which no audio may be sent."""
        try:
            with self._error_translator.translate_errors():
                self.send_json(start_message)
                for message in self._incoming:
                    self._trace_received(message)
                    list(self._parser.parse_message(message))
                    if not self._parser.is_result_pending:
                        return
        except BaseException:
            self.close()
            raise

    @cached_property
    def _incoming(self) -> Iterator[JsonDict]:
        """One iterator for `start` and `iter_events`, so that no message of the same read is lost."""
        return super()._iter_messages()

    def _iter_messages(self) -> Iterator[JsonDict]:
        return self._incoming

    def _send_audio(self, ulaw: bytes) -> None:
        self._socket.send_binary(ulaw)

    def _build_end_message(self) -> JsonDict:
        return {"message": "EndOfStream", "last_seq_no": self._parser.chunk_count}

    def _summarize_message(self, message: JsonDict) -> JsonDict | None:
        match message["message"]:
            case "AudioAdded" | "AddPartialTranscript":
                return None
            case "AddTranscript":
                return {"type": "AddTranscript", **message["metadata"]} if message["results"] else None
        return message | {"type": message["message"], "code": message.get("type")}
