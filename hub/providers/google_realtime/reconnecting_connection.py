"""A connection to Gemini that resumes on a new WebSocket between turns, after a `goAway` or a disconnect."""

from collections.abc import Callable, Iterator

import orjson

from hub.core.errors import ProviderError
from hub.providers.client import JsonDict, TraceDirection
from hub.providers.google_realtime.client import GeminiClient
from hub.providers.google_realtime.client_events import build_audio_input
from hub.providers.google_realtime.connection import GeminiConnection
from hub.providers.google_realtime.errors import GeminiApiError
from hub.providers.google_realtime.resumption import AudioReplayBuffer, ResumptionState
from hub.providers.realtime import SessionOptions

REPLAY_CHUNK_BYTES = 8000
_UNTRACED_FIELDS = ("modelTurn", "outputTranscription", "interimInputTranscription")


class ReconnectingConnection:
    """`build_setup` makes each connection's first message from the options and the resumption handle."""

    def __init__(self, client: GeminiClient, build_setup: Callable[[SessionOptions, str], JsonDict]) -> None:
        self.error_translator = client.error_translator
        self.timeout_seconds = client.timeout_seconds
        self.replay_buffer = AudioReplayBuffer()
        self._client = client
        self._build_setup = build_setup
        self._resumption = ResumptionState()
        self._connection: GeminiConnection | None = None
        self._is_ready = False
        self._is_closed = False

    def open(
        self, options: SessionOptions, *, is_busy: Callable[[], bool], has_work: Callable[[], bool]
    ) -> None:
        """Connect. The session is not resumed while `is_busy`, and `has_work` wakes `iter_messages`."""
        self._options = options
        self._is_busy = is_busy
        self._has_work = has_work
        with self.error_translator.translate_errors():
            self._connect()

    def iter_messages(self) -> Iterator[JsonDict]:
        """Yield Gemini's messages, and `{}` whenever `has_work` returns True, until `close`."""
        resumption = self._resumption
        while self._connection and not self._is_closed:
            try:
                for message in self._connection.incoming:
                    resumption.update_from_message(message)
                    self._trace_received(message)
                    yield message
                    self._disconnect_if_requested()
                    if self._is_ready and resumption.is_overdue:
                        raise ProviderError(
                            f"{self._client.label} ended the session in mid-turn.", retryable=True
                        )
            except (OSError, GeminiApiError) as error:
                if not (resumption.handle and self._is_resumable and _is_transient(error)):
                    raise
            self._resume()

    def send(self, message: JsonDict) -> None:
        self._resumption.messages_since_handle.append(message)
        if self._is_ready:
            self._send_traced(message)

    def send_audio(self, ulaw: bytes) -> None:
        self.replay_buffer.append(ulaw)
        if self._is_ready:
            self._send_json(build_audio_input(ulaw))

    def record_turn(self) -> None:
        self._resumption.record_turn()
        self.replay_buffer.unanswered_audio.clear()

    def update_options(self, options: SessionOptions) -> None:
        """Apply `options` by reconnecting as soon as the session is resumable."""
        self._options = options
        self._resumption.is_reconnect_requested = True
        self._resumption.reset_attempts()
        self._disconnect_if_requested()

    def close(self) -> None:
        self._is_closed = True
        self._disconnect()

    @property
    def _is_resumable(self) -> bool:
        return self._resumption.is_handle_current and not self._is_busy()

    def _disconnect_if_requested(self) -> None:
        if self._is_ready and self._resumption.is_reconnect_requested and self._is_resumable:
            self._disconnect()

    def _disconnect(self) -> None:
        self._is_ready = False
        if self._connection:
            self._connection.close()

    def _resume(self) -> None:
        self._disconnect()  # Gemini rejects resumption while the previous WebSocket is open.
        cause = "it keeps closing the connection"
        while not self._is_closed and self._resumption.try_start_attempt():
            try:
                self._connect()
                return
            except (OSError, GeminiApiError) as error:
                detail = error.message if isinstance(error, GeminiApiError) else str(error)
                cause = self.error_translator.redact(detail)
        if not self._is_closed:
            # Retryable whatever the cause, since a new session does not depend on the handle.
            raise ProviderError(f"{self._client.label} did not resume the session ({cause}).", retryable=True)

    def _connect(self) -> None:
        self._resumption.start_connection()
        setup = self._build_setup(self._options, self._resumption.handle)
        self._trace_message(
            "sent", {"setup": setup["setup"] | {"sessionResumption": bool(self._resumption.handle)}}
        )
        connection = self._connection = GeminiConnection(
            self._client.live_url,
            self._client.auth_headers,
            lambda: self._resumption.is_overdue or self._has_work(),
        )
        try:
            if not self._is_closed:
                connection.send_setup(setup, self.timeout_seconds)
        except BaseException:
            connection.close()
            raise
        if self._is_closed:
            connection.close()
            return
        self._is_ready = True
        for message in self._resumption.messages_since_handle:
            self._send_traced(message)
        audio = self.replay_buffer.unanswered_audio
        for offset in range(0, len(audio), REPLAY_CHUNK_BYTES):
            self._send_json(build_audio_input(bytes(audio[offset : offset + REPLAY_CHUNK_BYTES])))
        self._disconnect_if_requested()  # The tools may have changed again during the handshake.

    def _send_traced(self, message: JsonDict) -> None:
        self._trace_message("sent", message)
        self._send_json(message)

    def _send_json(self, message: JsonDict) -> None:
        if self._connection:
            self._connection.send_text(orjson.dumps(message))

    def _trace_received(self, message: JsonDict) -> None:
        """Trace `message` without audio, text fragments or the handle, which grants access to the session."""
        content = message.get("serverContent") or {}
        traced_content = {name: value for name, value in content.items() if name not in _UNTRACED_FIELDS}
        fields = message | {"serverContent": traced_content, "sessionResumptionUpdate": None}
        if summary := {name: value for name, value in fields.items() if value}:
            self._trace_message("received", summary)

    def _trace_message(self, direction: TraceDirection, message: JsonDict) -> None:
        self._client.trace_redacted(direction, {"type": next(iter(message)), **message})


def _is_transient(error: OSError | GeminiApiError) -> bool:
    return error.get_mapping().retryable if isinstance(error, GeminiApiError) else True
