"""A leg over an AudioSocket or Twilio audio stream. The PBX has already answered the caller."""

from collections.abc import Callable

from gevent.queue import Queue

from hub.audio.g711 import SILENCE
from hub.cdr.events import DisconnectedBy
from media.legs.base import UNEXPECTED_ERROR_MESSAGE, Party
from media.legs.frame_pacer import FramePacer

MAX_QUEUED_FRAMES = 50
MAX_IDLE_TICKS = 10  # After this, silence is sent, because Asterisk closes an idle stream.


class StreamLeg:
    def __init__(self, caller: str, callee: str, on_transfer: Callable[[str], None]) -> None:
        """Create the leg. `on_transfer` stores a transfer's number for the PBX, or raises TransferError."""
        self.caller = caller
        self.callee = callee
        self.send_queue: Queue[bytes | None] = Queue()  # None marks the end of the stream.
        self.is_answered = False
        self.transferred_to: str | None = None
        self.rejection_status: int | None = None  # The SIP status, if the hub hung up before answering.
        self.error_message = ""
        self._on_transfer = on_transfer
        self._party: Party | None = None
        self._is_closed = False
        self._is_on_hold = False
        self._pacer = FramePacer(self._forward_frame)
        self._idle_ticks = 0

    def __str__(self) -> str:
        return f"the stream from {self.caller} to {self.callee}"

    # Called by the party.

    def attach_party(self, party: Party) -> None:
        self._party = party

    def answer(self) -> None:
        self.is_answered = True

    def send_frame(self, frame: bytes) -> None:
        self._idle_ticks = 0
        if not self._is_closed and self.send_queue.qsize() < MAX_QUEUED_FRAMES:
            self.send_queue.put(frame)

    def send_dtmf(self, digit: str) -> None:
        """Do nothing: neither AudioSocket nor Twilio accepts DTMF from the hub."""

    def transfer(self, number: str) -> None:
        self._on_transfer(number)
        self.transferred_to = number
        self._close()

    def hang_up(self, status: int = 503) -> None:
        if not (self._is_closed or self.is_answered):
            self.rejection_status = status
        self._close()

    # Called by the media clock.

    def tick(self, up_to_date: bool) -> None:
        if self._is_closed or not self._party:
            return
        self._idle_ticks += 1
        if frame := self._party.get_next_frame():
            self.send_frame(frame)
        elif self._idle_ticks > MAX_IDLE_TICKS:
            self.send_frame(SILENCE)
        self._pacer.tick(up_to_date)

    def handle_error(self) -> None:
        self.disconnect("system", UNEXPECTED_ERROR_MESSAGE)

    # Called for events from the PBX.

    def receive_audio(self, ulaw: bytes) -> None:
        self._pacer.receive_audio(ulaw)

    def receive_dtmf(self, digit: str) -> None:
        if self._party and not self._is_closed:
            self._party.receive_dtmf(digit)

    def set_hold(self, is_on_hold: bool) -> None:
        if self._party and not self._is_closed and is_on_hold != self._is_on_hold:
            self._is_on_hold = is_on_hold
            self._party.set_hold(is_on_hold)

    def disconnect(self, disconnected_by: DisconnectedBy = "caller", error_message: str = "") -> None:
        if not self._is_closed:
            self.error_message = error_message
            self._close()
            if self._party:
                self._party.handle_hangup(disconnected_by, error_message)

    def _forward_frame(self, frame: bytes) -> None:
        if self._party and not self._is_closed:
            self._party.receive_frame(frame)

    def _close(self) -> None:
        if not self._is_closed:
            self._is_closed = True
            self.send_queue.put(None)
