"""The base class of receive-only legs, for calls that the PBX carries."""

from hub.cdr.events import DisconnectedBy
from media.legs.base import UNEXPECTED_ERROR_MESSAGE, Party, TransferError


class PassiveLeg:
    def __init__(self) -> None:
        self.caller = ""
        self.callee = ""
        self.party: Party | None = None
        self.is_closed = False

    def __str__(self) -> str:
        return f"the passive leg from {self.caller} to {self.callee}"

    def attach_party(self, party: Party) -> None:
        self.party = party

    def answer(self) -> None:
        pass

    def send_frame(self, frame: bytes) -> None:
        pass

    def send_dtmf(self, digit: str) -> None:
        pass

    def transfer(self, number: str) -> None:
        raise TransferError("The hub only listens to this call.")

    def hang_up(self, status: int = 503) -> None:
        self.is_closed = True

    def handle_error(self) -> None:
        self.disconnect("system", UNEXPECTED_ERROR_MESSAGE)

    def disconnect(self, disconnected_by: DisconnectedBy = "caller", error_message: str = "") -> None:
        if not self.is_closed:
            self.hang_up()
            if self.party:
                self.party.handle_hangup(disconnected_by, error_message)
