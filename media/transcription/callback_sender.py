"""Delivers a call's transcripts to the tenant's callback receiver over a WebSocket.

A write to a dead connection can succeed, so final transcripts and gaps are retained until the receiver
answers a ping sent after them. Deltas and interim transcripts have no later value, and are sent at most
once.
"""

import time
from collections import deque
from collections.abc import Callable
from contextlib import closing
from typing import Any

import gevent
import orjson
from gevent.event import Event

from hub.config.live_transcription import LiveTranscription
from hub.net.websocket_client import WebSocketClient
from hub.transcription import callback_client
from hub.transcription.messages import (
    CallbackMessage,
    CompletedPayload,
    DeltaPayload,
    GapPayload,
    TranscriptionPayload,
)
from media.speech.safe_stt_stream import log_unexpected_error

MAX_UNACKED_MESSAGES = 1000
MAX_UNACKED_BYTES = 500_000
BACKOFF_SECONDS = (0, 0.5, 1, 2, 3)
STABLE_CONNECTION_SECONDS = 3  # A connection that lasts this long resets the backoff.
DELIVERY_TIMEOUT_SECONDS = 300  # How long delivery is retried after the call ends.


class CallbackSender:
    """One call's connection, with reconnection. `on_status` gets each error message, or "" on recovery."""

    def __init__(
        self, tenant: str, configuration: LiveTranscription, call_id: str, on_status: Callable[[str], None]
    ) -> None:
        self.metadata: dict[str, Any] = {}
        self._tenant = tenant
        self._configuration = configuration
        self._call_id = call_id
        self._on_status = on_status
        self._socket: WebSocketClient | None = None
        self._sequence = 0
        self._failure_count = 0
        self._unacked: deque[tuple[CallbackMessage, bytes]] = deque()
        self._unacked_bytes = 0
        self._gap: CallbackMessage | None = None  # Replaces the messages that overflowed `_unacked`.
        # By item ID, the socket that got a sentence's first delta. Its other deltas are useless on any other.
        self._first_delta_sockets: dict[str, WebSocketClient | None] = {}
        self._is_failing = False
        self._finishing = Event()
        self._task = gevent.spawn(self._run)

    def send(self, payload: TranscriptionPayload) -> None:
        """Send `payload` without blocking. A final transcript or gap is retained until it is acknowledged."""
        socket = self._socket
        is_durable = isinstance(payload, CompletedPayload | GapPayload)
        if isinstance(payload, CompletedPayload):
            self._first_delta_sockets.pop(payload.item_id, None)
        elif (
            isinstance(payload, DeltaPayload)
            and self._first_delta_sockets.setdefault(payload.item_id, socket) is not socket
        ):
            return
        if not (socket or is_durable):
            return
        self._sequence += 1
        message = CallbackMessage(
            metadata=self.metadata, transcribed_data=payload, call_id=self._call_id, sequence=self._sequence
        )
        serialized = orjson.dumps(message)
        if socket:
            socket.send_text(serialized)
        if is_durable:
            self._retain_message(message, serialized)
            self._request_ack()

    def finish(self) -> bool:
        """Wait up to `DELIVERY_TIMEOUT_SECONDS`, and return whether every message was acknowledged."""
        self._finishing.set()
        self._close_if_done()
        self._task.join(DELIVERY_TIMEOUT_SECONDS)
        self._task.kill()
        return not (self._unacked or self._gap)

    def _retain_message(self, message: CallbackMessage, serialized: bytes) -> None:
        """Keep `message` for redelivery, merging the oldest messages into one gap if a limit is exceeded."""
        self._unacked.append((message, serialized))
        self._unacked_bytes += len(serialized)
        while len(self._unacked) > MAX_UNACKED_MESSAGES or self._unacked_bytes > MAX_UNACKED_BYTES:
            dropped = self._drop_oldest()
            payloads = [item.transcribed_data for item in (self._gap, dropped) if item]
            timed = [payload for payload in payloads if isinstance(payload, CompletedPayload | GapPayload)]
            dropped.transcribed_data = GapPayload(
                cause="receiver",
                start=min(payload.start for payload in timed),
                end=max(payload.end for payload in timed),
            )
            self._gap = dropped

    def _drop_oldest(self) -> CallbackMessage:
        message, serialized = self._unacked.popleft()
        self._unacked_bytes -= len(serialized)
        return message

    def _request_ack(self) -> None:
        if self._socket:
            self._socket.send_ping(str(self._sequence).encode())

    def _handle_ack(self, pong_payload: bytes) -> None:
        acked_sequence = int(pong_payload) if pong_payload.isdigit() else 0
        if self._gap and self._gap.sequence <= acked_sequence:
            self._gap = None
        while self._unacked and self._unacked[0][0].sequence <= acked_sequence:
            self._drop_oldest()
        if self._is_failing:
            self._is_failing = False
            self._on_status("")
        self._close_if_done()

    def _close_if_done(self) -> None:
        if self._socket and self._is_done:
            self._socket.close()

    @property
    def _is_done(self) -> bool:
        return self._finishing.is_set() and not (self._unacked or self._gap)

    def _run(self) -> None:
        while not self._is_done:
            try:
                self._run_connection()
            except callback_client.CallbackConnectionError as error:
                self._back_off(str(error))
            except OSError as error:
                self._back_off(f"The receiver dropped the connection: {error}.")
            except Exception as error:
                log_unexpected_error(error)
                self._back_off("Sending to the receiver failed unexpectedly. See the hub's log.")

    def _back_off(self, error_message: str) -> None:
        self._is_failing = True
        self._on_status(error_message)
        gevent.sleep(BACKOFF_SECONDS[min(self._failure_count, len(BACKOFF_SECONDS) - 1)])
        self._failure_count += 1

    def _run_connection(self) -> None:
        """Connect, redeliver the unacknowledged messages, and block until the connection closes."""
        with closing(
            callback_client.connect_callback(self._tenant, self._configuration, self._call_id)
        ) as socket:
            self._socket = socket
            socket.on_pong = self._handle_ack
            opened_at = time.monotonic()
            try:
                backlog = [serialized for _, serialized in self._unacked]
                if self._gap:
                    backlog.insert(0, orjson.dumps(self._gap))
                for serialized in backlog:
                    socket.send_text(serialized)
                self._request_ack()
                for _ in socket.iter_messages():
                    pass  # Reading processes pongs. The receiver's messages are ignored.
            finally:
                self._socket = None
                if time.monotonic() - opened_at > STABLE_CONNECTION_SECONDS:
                    self._failure_count = 0
