"""The leg of a test call from the browser or a saved test case. A transfer only ends it."""

from collections.abc import Callable
from typing import Protocol

import orjson

from hub.audio import g711
from hub.audio.g711 import FRAME_BYTES, FRAME_SECONDS, SILENCE
from hub.cdr.events import CallEvent, DisconnectedBy, VendorEvent
from hub.cluster import test_calls
from media.legs.base import UNEXPECTED_ERROR_MESSAGE, Party

MAX_DRIFT_FRAMES = 25  # How far the client's audio may lag or lead the media clock.
IDLE_TIMEOUT_MINUTES = 10
MAX_INPUT_MESSAGES = 1000


class TestCallParty(Party, Protocol):
    """A party that also supports text input, and reports when it waits for the caller."""

    @property
    def is_waiting_for_caller(self) -> bool: ...

    def receive_text(self, text: str) -> None: ...


class TestCallLeg:
    party: TestCallParty  # Must be set before the call starts.

    def __init__(
        self,
        caller: str,
        callee: str,
        send_message: Callable[[str | bytes | None], None],
        *,
        audio_enabled: bool,
    ) -> None:
        """Create the leg. `send_message` must not block, and receives None when the call ends."""
        self.caller = caller
        self.callee = callee
        self._send_message = send_message
        self._audio_enabled = audio_enabled
        self._is_active = False
        self._is_waiting = False
        self._audio_buffer = b""
        self._lag_frames = 0
        self._input_count = 0
        self._idle_seconds = 0.0

    def __str__(self) -> str:
        return f"the test of {self.callee}"

    # Called by the party.

    def attach_party(self, party: object) -> None:
        pass

    def answer(self) -> None:
        self._is_active = True

    def send_frame(self, frame: bytes) -> None:
        pass

    def send_dtmf(self, digit: str) -> None:
        pass

    def transfer(self, number: str) -> None:
        pass

    def hang_up(self, status: int = 503) -> None:
        self._is_active = False
        self._send_message(None)

    def send_event(self, event: CallEvent) -> None:
        if not isinstance(event, VendorEvent):
            self._send_message(orjson.dumps(event).decode())

    # Called by the media clock.

    def tick(self, up_to_date: bool) -> None:
        if not self._is_active:
            return
        frame = self.party.get_next_frame()
        if self._audio_enabled:
            self._send_message(g711.to_pcm(frame))
            self._lag_frames += 1
            if self._lag_frames > MAX_DRIFT_FRAMES:
                self._forward_frame(SILENCE)
        was_waiting = self._is_waiting
        self._is_waiting = self.party.is_waiting_for_caller
        if self._is_waiting and not was_waiting:
            self._send_message(orjson.dumps({"type": test_calls.WAITING_MESSAGE_TYPE}).decode())
        self._idle_seconds = self._idle_seconds + FRAME_SECONDS if self._is_waiting else 0
        if self._idle_seconds > IDLE_TIMEOUT_MINUTES * 60:
            self.disconnect(
                "system", f"Nothing was said for {IDLE_TIMEOUT_MINUTES} minutes, so the test ended."
            )

    def handle_error(self) -> None:
        self.disconnect("system", UNEXPECTED_ERROR_MESSAGE)

    # Called for messages from the client.

    def receive_message(self, message: str | bytes) -> None:
        """Handle PCM audio (bytes) or a JSON input (str). Raise ValueError if `message` is invalid."""
        if isinstance(message, bytes):
            self._receive_audio(g711.from_pcm(message))
            return
        self._input_count += 1
        match test_calls.CLIENT_INPUT_ADAPTER.validate_json(message):
            case _ if self._input_count > MAX_INPUT_MESSAGES:
                self.disconnect("system", f"A test takes at most {MAX_INPUT_MESSAGES:,} messages and keys.")
            case test_calls.TextInput(text=text):
                self._is_waiting = False
                self.party.receive_text(text)
            case test_calls.DtmfInput(key=digit):
                self.party.receive_dtmf(digit)

    def disconnect(self, disconnected_by: DisconnectedBy = "caller", reason: str = "") -> None:
        self.party.handle_hangup(disconnected_by, reason)

    def _receive_audio(self, ulaw: bytes) -> None:
        self._audio_buffer += ulaw
        while len(self._audio_buffer) >= FRAME_BYTES:
            frame = self._audio_buffer[:FRAME_BYTES]
            self._audio_buffer = self._audio_buffer[FRAME_BYTES:]
            if self._is_active and self._audio_enabled and self._lag_frames > -MAX_DRIFT_FRAMES:
                self._forward_frame(frame)

    def _forward_frame(self, frame: bytes) -> None:
        self._lag_frames -= 1
        self.party.receive_frame(frame)
