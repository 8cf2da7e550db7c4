"""Soniox's streaming STT."""

import re
from collections.abc import Iterator

from hub.providers.client import JsonDict
from hub.providers.common.batch_stt import SHORT_SILENCE
from hub.providers.common.sentence_builder import WORD_GAP_SECONDS, SentenceBuilder
from hub.providers.common.websocket_stt import KeepAliveSttStream
from hub.providers.error_mapping import get_text_field
from hub.providers.events import SttEvent
from hub.providers.soniox.client import SonioxClient
from hub.providers.soniox.errors import SonioxApiError
from hub.providers.soniox.stt_options import SonioxSttSettings, get_language_hint
from hub.providers.stt import BaseStt, SttCapabilities, SttStream
from hub.schema.base import ValidationIssue
from hub.schema.model_configs import StreamingSttConfig

ENDPOINT_TOKENS = ("<end>", "<fin>")

# A space, or a letter of a script that is written without spaces: Thai, kana or Han.
_WORD_START = re.compile(r"[\s\u0e01-\u0e2e\u3041-\u30fa\u3400-\u9fff]")
_SENTENCE_TERMINATORS = tuple(".?!。？！؟।")


class SonioxStt(BaseStt):
    capabilities = SttCapabilities(
        supports_streaming=True, settings_model=SonioxSttSettings, max_stream_seconds=300 * 60
    )
    models = streaming_models = ("stt-rt-v5",)

    client: SonioxClient

    @classmethod
    def validate_config(cls, config: StreamingSttConfig) -> Iterator[ValidationIssue]:
        yield from super().validate_config(config)
        if SonioxSttSettings.parse(config.settings).strict_language and not get_language_hint(
            config.language
        ):
            yield ValidationIssue(
                ("settings", "strict_language"), "This needs a language with a two-letter code."
            )

    def open_stt_stream(self, config: StreamingSttConfig) -> SttStream:
        client = self.client
        settings = SonioxSttSettings.parse(config.settings)
        start_message = settings.build_start_message(
            self.resolve_model(config), config.language, config.extra_options
        )
        socket = client.open_websocket(client.stream_url)
        stream = SonioxSttStream(
            socket, SonioxSttParser(), client.error_translator, client.trace, client.timeout_seconds
        )
        stream.send_json(start_message)
        return stream


class SonioxSttStream(KeepAliveSttStream):
    keep_alive_message = b'{"type":"keepalive"}'
    keep_alive_seconds = 5.0  # The interval of Soniox's own SDK.
    _has_audio = False

    def _send_audio(self, ulaw: bytes) -> None:
        self._has_audio = True
        super()._send_audio(ulaw)

    def _send_end_of_input(self) -> None:
        if not self._has_audio:  # Soniox rejects a stream without audio.
            self._send_audio(SHORT_SILENCE)
        self.send_json({"type": "finalize"})
        self._socket.send_text(b"")

    def _summarize_message(self, message: JsonDict) -> JsonDict | None:
        text = "".join(token["text"] for token in message.get("tokens") or () if token.get("is_final"))
        status: JsonDict = {
            name: message[name] for name in ("finished", "error_code", "error_message") if name in message
        }
        return {"type": "result", "text": text, **status} if text or any(status.values()) else None


class SonioxSttParser:
    """Joins Soniox's sub-word tokens into sentences.

    A word is buffered until it is complete, so that a failed stream emits no partial word, which the next
    stream would transcribe again.
    """

    is_result_pending = False

    def __init__(self) -> None:
        self.is_input_ended = False
        self.is_complete = False
        self._sentence = SentenceBuilder()
        self._word = ""
        self._word_start = self._word_end = 0.0
        self._has_endpoint = False  # One of `ENDPOINT_TOKENS`, which have no timestamps, has arrived.

    def record_audio(self, ulaw: bytes) -> None:
        pass

    def parse_message(self, message: JsonDict) -> Iterator[SttEvent]:
        if status := message.get("error_code"):
            raise SonioxApiError(get_text_field(message, "error_message"), int(status))
        finalized_seconds = float(message.get("final_audio_proc_ms") or 0) / 1000
        interim_text = ""
        for token in message.get("tokens") or ():
            text = get_text_field(token, "text")
            if text in ENDPOINT_TOKENS:
                self._has_endpoint |= bool(token.get("is_final"))
            elif token.get("is_final"):
                yield from self._parse_final_token(text, token["start_ms"] / 1000, token["end_ms"] / 1000)
            else:
                interim_text += text
                finalized_seconds = min(finalized_seconds, token["start_ms"] / 1000)
        self.is_complete = self.is_input_ended and bool(message.get("finished"))
        if self._has_endpoint or self.is_complete or finalized_seconds - self._word_end >= WORD_GAP_SECONDS:
            yield from self._flush_word()
            yield from self._end_sentence(finalized_seconds)
            yield from self._sentence.advance_to(finalized_seconds)
        if not self.is_complete:
            yield from self._sentence.update_interim(self._word + interim_text)

    def flush(self) -> Iterator[SttEvent]:
        return self._end_sentence(self._word_start if self._word else 0)

    def _parse_final_token(self, text: str, start: float, end: float) -> Iterator[SttEvent]:
        if self._has_endpoint or _WORD_START.match(text):
            yield from self._flush_word()
            sentence = self._sentence
            if self._has_endpoint or sentence.is_too_long or sentence.text.endswith(_SENTENCE_TERMINATORS):
                yield from self._end_sentence(start)
        if not self._word:
            self._word_start = start
        self._word += text
        self._word_end = end

    def _flush_word(self) -> Iterator[SttEvent]:
        word = self._word
        self._word = ""
        return self._sentence.add_word(word, self._word_start, self._word_end)

    def _end_sentence(self, until: float) -> Iterator[SttEvent]:
        self._has_endpoint = False
        return self._sentence.end_sentence(until)
