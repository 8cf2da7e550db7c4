"""The `Leg` and `Party` protocols: a connection that carries audio, and the hub's endpoint on it."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from hub.cdr.events import CallEvent, DisconnectedBy, FaultKind

UNEXPECTED_ERROR_MESSAGE = "The hub met an unexpected error. Its log has the details."


def classify_leg_fault(reason: str, *, is_test: bool = False) -> FaultKind:
    """Classify a leg that ended abnormally with `reason`. A test leg does that only at a limit."""
    if reason == UNEXPECTED_ERROR_MESSAGE:
        return "hub"
    return "harmless" if is_test else "leg_lost"


class TransferError(Exception):
    """A transfer failed, and the caller is still on the leg. The message goes to the call log."""

    def __init__(self, message: str, fault: FaultKind = "transfer") -> None:
        super().__init__(message)
        self.fault = fault


class TransferRequest(NamedTuple):
    """A request (SIP REFER) from a leg's remote end to transfer the other party to `number`."""

    number: str
    replaces: str  # For an attended transfer, the Replaces value of the consultation call (RFC 3891).
    report_status: Callable[[int], None]  # Takes the final SIP status, which is 200 on success.


class Party(Protocol):
    """Receives a leg's audio and events. No method may block. A frame is 20 ms of mu-law."""

    def receive_frame(self, frame: bytes) -> None:
        """Handle one `frame`. Frames come in sequence order with gaps filled, 50 each second."""

    def get_next_frame(self) -> bytes:
        """Return the next frame to send. Called every 20 ms after the answer, during hold too.

        Return b"" while using `Leg.send_frame` instead.
        """

    def receive_dtmf(self, digit: str) -> None: ...

    def set_hold(self, is_on_hold: bool) -> None: ...

    def handle_refer(self, transfer_request: TransferRequest) -> None: ...

    def log_event(self, event: CallEvent) -> None:
        """Append `event` to the call's CDR. A leg may call this while it hangs up."""

    def handle_hangup(self, disconnected_by: DisconnectedBy, reason: str = "") -> None:
        """Handle the end of the leg, other than by `hang_up` or `transfer`. Called at most once."""


class Leg(Protocol):
    caller: str
    callee: str

    def attach_party(self, party: Party) -> None:
        """Send the leg's events, including a hangup, to `party` in place of any earlier party."""

    def answer(self) -> None:
        """Answer without blocking. The first `Party.get_next_frame` comes once media can flow."""

    def send_frame(self, frame: bytes) -> None:
        """Send a bridged `frame` immediately, without waiting for the next tick."""

    def send_dtmf(self, digit: str) -> None:
        """Send a bridged DTMF `digit`, if this type of leg supports it."""

    def transfer(self, number: str) -> None:
        """Ask the PBX to transfer the caller to `number`, and block until the leg has ended.

        Raise TransferError on failure. The waiting greenlet may be killed.
        """

    def hang_up(self, status: int = 503) -> None:
        """End the leg without blocking. An unanswered leg is rejected with `status`; 503 allows failover."""
