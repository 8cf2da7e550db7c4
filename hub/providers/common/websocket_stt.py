"""Base classes for STT streams over a WebSocket with JSON messages."""

import re
import time
from collections.abc import Iterator, Mapping
from typing import ClassVar, Protocol

import orjson

from hub.core.errors import ProviderError
from hub.net.websocket_client import HandshakeRejectedError, WebSocketClient
from hub.providers.client import JsonDict, TraceCallback
from hub.providers.error_mapping import ErrorTranslator, VendorApiError
from hub.providers.events import SttEvent


def connect_websocket(
    url: str, headers: Mapping[str, str], error_class: type[VendorApiError]
) -> WebSocketClient:
    """Connect to `url`, reading http(s) as ws(s). Raise `error_class` if the handshake is rejected."""
    try:
        return WebSocketClient(re.sub("^http", "ws", url), headers)
    except HandshakeRejectedError as rejection:
        raise error_class.from_response(rejection) from None


class SttMessageParser(Protocol):
    """A sans-I/O parser of one vendor's streaming STT messages."""

    is_input_ended: bool

    @property
    def is_complete(self) -> bool:
        """Whether the last final transcript has been emitted."""

    @property
    def is_result_pending(self) -> bool:
        """Whether the vendor must send a result soon, even though the input has not ended."""

    def record_audio(self, ulaw: bytes) -> None: ...

    def parse_message(self, message: JsonDict) -> Iterator[SttEvent]: ...

    def flush(self) -> Iterator[SttEvent]:
        """Yield the buffered final text as a transcript, after the stream has failed."""


class WebSocketSttStream:
    """An `SttStream` whose subclasses encode the outgoing messages, and whose `parser` reads the rest."""

    def __init__(
        self,
        socket: WebSocketClient,
        parser: SttMessageParser,
        error_translator: ErrorTranslator,
        trace: TraceCallback,
        timeout_seconds: float,
    ) -> None:
        self._socket = socket
        self._parser = parser
        self._error_translator = error_translator
        self._trace = trace
        self._timeout_seconds = timeout_seconds
        self._last_progress_at = time.monotonic()

    def iter_events(self) -> Iterator[SttEvent]:
        try:
            with self._error_translator.translate_errors():
                for message in self._iter_messages():
                    self._trace_received(message)
                    for event in self._parser.parse_message(message):
                        yield event
                        self._last_progress_at = time.monotonic()
                    if self._parser.is_complete:
                        return
        except ProviderError:
            yield from self._parser.flush()
            raise
        finally:
            self.close()

    def send_audio(self, ulaw: bytes) -> None:
        if ulaw and not self._parser.is_input_ended:
            self._parser.record_audio(ulaw)
            self._send_audio(ulaw)

    def end_input(self) -> None:
        if not self._parser.is_input_ended:
            self._last_progress_at = time.monotonic()
            self._parser.is_input_ended = True
            self._send_end_of_input()

    def close(self) -> None:
        self._socket.close()

    def send_json(self, message: JsonDict) -> None:
        self._trace("sent", self._error_translator.redact(message))
        self._socket.send_text(orjson.dumps(message))

    def _iter_messages(self) -> Iterator[JsonDict]:
        return map(orjson.loads, self._socket.iter_messages(self._on_poll))

    def _trace_received(self, message: JsonDict) -> None:
        if summary := self._summarize_message(message):
            self._trace("received", self._error_translator.redact(summary))

    def _send_audio(self, ulaw: bytes) -> None:
        raise NotImplementedError

    def _send_end_of_input(self) -> None:
        self.send_json(self._build_end_message())

    def _build_end_message(self) -> JsonDict:
        raise NotImplementedError

    def _summarize_message(self, message: JsonDict) -> JsonDict | None:
        """Return the fields of `message` to trace, or None to skip it."""
        raise NotImplementedError

    def _on_poll(self) -> None:
        """Raise `TimeoutError` if a result is overdue. A stalled server may still answer WebSocket pings."""
        if not (self._parser.is_input_ended or self._parser.is_result_pending):
            self._last_progress_at = time.monotonic()
        elif time.monotonic() - self._last_progress_at > self._timeout_seconds:
            raise TimeoutError


class KeepAliveSttStream(WebSocketSttStream):
    """Sends audio as binary messages, and `keep_alive_message` after `keep_alive_seconds` without any."""

    keep_alive_message: ClassVar[bytes]
    keep_alive_seconds: ClassVar[float]
    _sent_at = 0.0

    def _send_audio(self, ulaw: bytes) -> None:
        self._sent_at = time.monotonic()
        self._socket.send_binary(ulaw)

    def _on_poll(self) -> None:
        super()._on_poll()
        if not self._parser.is_input_ended and time.monotonic() - self._sent_at > self.keep_alive_seconds:
            self._sent_at = time.monotonic()
            self._socket.send_text(self.keep_alive_message)
