"""The B2BUA bridge, which connects two parties until one hangs up or transfers the other."""

from collections.abc import Callable

from gevent.queue import Queue

from hub.cdr.events import LegAnsweredEvent, NoteEvent
from hub.config.agent.agent import Agent
from hub.config.telephony.extensions import CallQueue, Extension
from media.call import playback
from media.call.call import Call
from media.call.media_handler import AudioPlayer, MediaHandler
from media.call.route import (
    ExternalNumber,
    Hangup,
    build_leg_started_event,
    match_trunk_prefix,
    resolve_number,
)
from media.legs.base import TransferRequest, classify_leg_fault
from media.routing.outbound_party import (
    ConsultedParty,
    NextDestination,
    NoAnswerError,
    OutboundParty,
    format_callee,
)
from media.routing.parallel_ring import ParallelRinger
from media.runtime.call_timers import exit_if_cancelled
from media.transcription.manager import TranscriptionManager, select_transcription
from media.transcription.session import TranscriptionChannel

REPLACES_TIMEOUT_SECONDS = 5
type BridgeParty = Call | OutboundParty


class _BridgeSide(MediaHandler):
    """Forwards each frame from `party` to `other_party` on arrival, so the bridge adds no buffering."""

    def __init__(
        self, party: BridgeParty, other_party: BridgeParty, hold_music: bytes, bridge: Bridge
    ) -> None:
        super().__init__()
        self._party = party
        self._other_party = other_party
        self._bridge = bridge
        self._hold_music = AudioPlayer(hold_music, loop=True)
        self._send_frame = other_party.send_frame
        self.transcription_channel: TranscriptionChannel | None = None

    def receive_frame(self, frame: bytes) -> None:
        self._send_frame(self._hold_music.get_next_frame() if self._party.is_on_hold else frame)
        # Speech during hold is private, so it is not transcribed.
        if self.transcription_channel and not (self._party.is_on_hold or self._other_party.is_on_hold):
            self.transcription_channel.receive_frame(frame)

    def get_next_frame(self) -> bytes:
        return b""

    def receive_dtmf(self, digit: str) -> None:
        self._other_party.leg.send_dtmf(digit)

    def set_hold(self, is_on_hold: bool) -> None:
        self._bridge.handle_hold(self._party, is_on_hold)

    def handle_refer(self, transfer_request: TransferRequest) -> None:
        self._bridge.queue_transfer(self._party, transfer_request)

    def handle_caller_change(self) -> None:
        self._bridge.connect_caller()


class Bridge:
    def __init__(
        self,
        call: Call,
        outbound_party: OutboundParty,
        ringer: ParallelRinger,
        transcription_manager: TranscriptionManager,
    ) -> None:
        self._call = call
        self._outbound_party = outbound_party
        self._ringer = ringer
        self._transcription_manager = transcription_manager
        self._actions: Queue[Callable[[], NextDestination | None]] = Queue()
        # An external number has no recording setting, so it keeps the call's current one.
        self._inherits_recording = call.is_recording and isinstance(outbound_party.callee, ExternalNumber)
        group = outbound_party.group
        hold_music = playback.load_hold_music(call, group.music if isinstance(group, CallQueue) else "")
        self._caller_side = _BridgeSide(call, outbound_party, hold_music, self)
        self._callee_side = _BridgeSide(outbound_party, call, hold_music, self)

    def run(self) -> NextDestination:
        """Block until the callee hangs up or a party transfers the call, and return the next destination."""
        call = self._call
        outbound_party = self._outbound_party
        outbound_party.on_change = lambda: self._actions.put(lambda: None)  # Wakes the loop below.
        outbound_party.media_handler = self._callee_side
        self._log_answer()
        self.connect_caller()
        call.answer()
        while not outbound_party.is_ended:
            action = self._actions.get()
            exit_if_cancelled()
            if next_destination := action():
                return next_destination
        if outbound_party.error_message:
            call.log_note(outbound_party.error_message, classify_leg_fault(outbound_party.error_message))
        return Hangup("system" if outbound_party.error_message else "callee")

    def connect_caller(self) -> None:
        """Connect the current caller, and apply the recording and transcription settings of both parties."""
        call = self._call
        resources = self._outbound_party.group, self._outbound_party.origin.extension, call.origin.extension
        is_recorded = any(resource and resource.record for resource in resources)
        call.set_media_handler(self._caller_side, record=is_recorded or self._inherits_recording)
        self._update_transcription()

    def handle_hold(self, party: BridgeParty, is_on_hold: bool) -> None:
        text = f"{self._format_party(party)} {'put the call on' if is_on_hold else 'took the call off'} hold."
        self._call.log_event(NoteEvent(text=text, held=is_on_hold))
        self._transcription_manager.set_hold(
            self._call, self._call.is_on_hold or self._outbound_party.is_on_hold
        )

    def queue_transfer(self, party: BridgeParty, transfer_request: TransferRequest) -> None:
        self._actions.put(lambda: self._transfer_call(party, transfer_request))

    def _update_transcription(self) -> None:
        call = self._call
        callee = self._outbound_party.callee
        self._caller_side.transcription_channel = None
        self._callee_side.transcription_channel = None
        if call.is_joined:
            self._transcription_manager.hand_off_call(call)
            return
        target = resolve_number(call.config, callee.number) if isinstance(callee, ConsultedParty) else callee
        extension = target if isinstance(target, Extension) else None
        selection = select_transcription(
            call.config,
            call.caller,
            callee.number,
            self._outbound_party.group,
            extension,
            call.origin.extension,
        )
        if transcription := self._transcription_manager.start_or_update(call, *selection):
            caller_channel, callee_channel = transcription.channels.values()
            self._caller_side.transcription_channel = caller_channel
            self._callee_side.transcription_channel = callee_channel

    def _log_answer(self) -> None:
        call = self._call
        callee = self._outbound_party.callee
        group = self._outbound_party.group
        if group and isinstance(callee, Extension):
            call.log_event(build_leg_started_event(callee))
        call.log_event(LegAnsweredEvent())
        if not isinstance(callee, ConsultedParty):
            call.outcome.update("answered", build_leg_started_event(group or callee).kind)

    def _transfer_call(self, party: BridgeParty, transfer_request: TransferRequest) -> NextDestination | None:
        """Perform the REFER from `party`. Return the next destination, or None if it is rejected.

        Only the tenant's extensions may transfer, so that an external caller can never make the hub dial.
        """
        call = self._call
        transferor = party.origin.extension
        number = transfer_request.number
        next_destination: NextDestination | None
        next_destination = resolve_number(call.config, number) or match_trunk_prefix(call.config, number)
        if not transferor or not (next_destination or transfer_request.replaces):
            self._reject_transfer(
                party, transfer_request, 404 if transferor else 603, "They may not dial that number."
            )
            return None
        if transfer_request.replaces:
            try:
                outbound_party = self._ringer.ring_callees(
                    [ConsultedParty(number, transfer_request.replaces, transferor)], REPLACES_TIMEOUT_SECONDS
                )
            except NoAnswerError:
                self._reject_transfer(
                    party, transfer_request, 603, "Their other call has ended, or they did not place it."
                )
                return None
            if isinstance(next_destination, Extension | ExternalNumber):
                call.log_event(build_leg_started_event(next_destination))
            next_destination = outbound_party
        elif isinstance(next_destination, Agent) and not next_destination.enabled:
            self._reject_transfer(
                party, transfer_request, 480, f"The agent {next_destination.name} is switched off."
            )
            return None
        call.log_note(f"{self._format_party(party)} transferred the call to {number}.")
        call.outcome.transferred_to = number
        transfer_request.report_status(200)
        self._outbound_party.media_handler = MediaHandler()
        call.set_media_handler(MediaHandler())
        if party is call and not self._outbound_party.is_ended:
            self._ringer.promote_to_caller(self._outbound_party)
        elif party is call:
            return Hangup("callee")
        else:
            self._outbound_party.hang_up()
        return next_destination

    def _reject_transfer(
        self, party: BridgeParty, transfer_request: TransferRequest, status: int, reason: str
    ) -> None:
        self._call.log_note(
            f"{self._format_party(party)} could not transfer the call to {transfer_request.number}. {reason}"
        )
        transfer_request.report_status(status)

    def _format_party(self, party: BridgeParty) -> str:
        return format_callee(party.callee) if isinstance(party, OutboundParty) else "The caller"
