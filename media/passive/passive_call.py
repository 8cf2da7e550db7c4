"""The media handler of a passive call, which writes its CDR legs and feeds recording and transcription."""

from collections.abc import Callable, Mapping

from hub.cdr.events import CallSide, LegAnsweredEvent, NoteEvent
from hub.config.telephony.extensions import CallQueue, Extension, RingGroup
from media.call.call import Call
from media.call.media_handler import MediaHandler
from media.call.route import ExternalNumber, build_leg_started_event
from media.legs.base import Leg
from media.passive.participants import Participants
from media.transcription.manager import BOTH_SIDES, TranscriptionManager
from media.transcription.session import MAX_LAG_FRAMES, TranscriptionChannel


class PassiveCall(MediaHandler):
    def __init__(self, call: Call, transcription_manager: TranscriptionManager) -> None:
        super().__init__()
        self.call = call
        self.is_answered = False
        self.is_mixed = False  # Whether both sides share one stream. Set it before the answer.
        self._transcription_manager = transcription_manager
        self._group: CallQueue | RingGroup | None = None
        self._answering_party: Extension | ExternalNumber | None = None
        self._has_left_group = False
        self._is_connected = False
        self._state: tuple[Participants, bool, bool] | None = None
        self._channels: Mapping[CallSide, TranscriptionChannel] = {}
        self._is_paused = True
        call.outcome.update("missed", "abandoned")
        call.set_media_handler(self)

    def update_state(
        self, participants: Participants, *, is_on_hold: bool, has_party_left: bool = False
    ) -> None:
        """Apply the call's complete current state. Idempotent.

        If `has_party_left` is true, audio is discarded, as it is during hold.
        """
        state = participants, is_on_hold, has_party_left
        if state == self._state:
            return
        self._state = state
        call = self.call
        self._log_legs(participants)
        if self.is_answered and is_on_hold != call.is_on_hold:
            call.set_hold(is_on_hold)
            self._transcription_manager.set_hold(call, is_on_hold)
            text = f"The call was {'put on' if is_on_hold else 'taken off'} hold."
            call.log_event(NoteEvent(text=text, held=is_on_hold))
        self._is_paused = is_on_hold or has_party_left or not participants.answered_by
        if not self._is_paused:
            if self._has_left_group:
                participants = participants._replace(group=None)
            call.set_media_handler(self, record=participants.is_recorded)
            self.pad_recording()
            transcription = self._transcription_manager.start_or_update(
                call, *participants.select_transcription(), ("mixed",) if self.is_mixed else BOTH_SIDES
            )
            self._channels = transcription.channels if transcription else {}

    def receive_side_frame(self, side: CallSide, frame: bytes) -> None:
        if self._is_paused:
            return
        if side == "callee":
            self.call.send_frame(frame)
        else:
            self.call.receive_frame(frame)
        if channel := self._channels.get(side):
            channel.receive_frame(frame)

    def get_next_frame(self) -> bytes:
        self.pad_recording(MAX_LAG_FRAMES)
        return b""

    def close(self) -> None:
        self.pad_recording()

    def pad_recording(self, lag_frames: int = 0) -> None:
        """Pad a paused or missing side with silence, up to `lag_frames` behind the call's time."""
        if self.call.is_recording:
            self.call.writer.pad_recording(self.call.timeline.frame_count - lag_frames)

    def _log_legs(self, participants: Participants) -> None:
        call = self.call
        party = participants.answering_party
        if participants.group and participants.group is not self._group:
            self._group = participants.group
            self._has_left_group = False
            self._is_connected = False
            call.log_event(build_leg_started_event(participants.group))
        if party and party != self._answering_party:
            if self._answering_party:
                call.outcome.transferred_to = party.number
                self._has_left_group = self._is_connected
            self._answering_party = party
            self._is_connected = False
            call.log_event(build_leg_started_event(party))
        answering_target = participants.group or party
        if participants.answered_by and not self._is_connected and answering_target:
            self.is_answered = True
            self._is_connected = True
            call.log_event(LegAnsweredEvent())
            call.outcome.update("answered", build_leg_started_event(answering_target).kind)


# Takes the leg, its participants and the diverting number. May raise CallRejectedError.
type StartPassiveCall = Callable[[Leg, Participants, str], PassiveCall]
