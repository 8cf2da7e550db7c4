"""The called party (B party) of a leg that the hub originated."""

from collections.abc import Callable
from typing import NamedTuple

from hub.cdr.events import CallEvent, DisconnectedBy
from hub.config.telephony.extensions import CallQueue, Extension, RingGroup
from media.call.call import Call
from media.call.media_handler import Participant
from media.call.route import CallOrigin, ExternalNumber, Hangup, RouteTarget
from media.legs.sip import SipLeg


class ConsultedParty(NamedTuple):
    """The target of an attended transfer, reached by replacing `transferor`'s consultation call."""

    number: str
    replaces: str
    transferor: Extension


Callee = Extension | ExternalNumber | ConsultedParty


class NoAnswerError(Exception):
    """Nobody answered. `detail` is the CDR's outcome detail; the call log and the agent get `reason`."""

    def __init__(self, detail: str, reason: str) -> None:
        super().__init__(reason)
        self.detail = detail


class OutboundParty(Participant):
    """The `Party` of an outbound leg. `on_change` is called when the leg is answered or hung up."""

    leg: SipLeg

    def __init__(self, call: Call, callee: Callee, on_change: Callable[[], None]) -> None:
        super().__init__()
        self.callee = callee
        self.on_change = on_change
        self.group: CallQueue | RingGroup | None = None  # The group that selected `callee`.
        self.origin = CallOrigin()
        self.is_answered = False
        self.is_ended = False
        self.error_message = ""
        self.release_presence: Callable[[], None] = lambda: None  # Makes `callee` available for other calls.
        self._call = call

    def send_frame(self, frame: bytes) -> None:
        self.leg.send_frame(frame)

    def hang_up(self) -> None:
        if not self.is_ended:
            self.is_ended = True
            self.leg.hang_up()
            self.release_presence()

    def handle_answer(self) -> None:
        self.is_answered = True
        self.on_change()

    def receive_frame(self, frame: bytes) -> None:
        self.media_handler.receive_frame(frame)

    def get_next_frame(self) -> bytes:
        return self.media_handler.get_next_frame()

    def log_event(self, event: CallEvent) -> None:
        self._call.log_event(event)

    def handle_hangup(self, disconnected_by: DisconnectedBy, reason: str = "") -> None:
        self.error_message = reason
        self.hang_up()
        self.on_change()


NextDestination = RouteTarget | OutboundParty | Hangup


def format_callee(callee: Callee) -> str:
    return callee.label if isinstance(callee, Extension) else callee.number
