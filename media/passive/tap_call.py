"""A passive call whose audio arrives as listen-only tap streams, described by its call context."""

import re
from typing import NamedTuple

from hub.cdr.events import CallSide
from hub.cluster.call_contexts import PassiveCallMetadata, PbxCallUpdate
from hub.config.snapshot import ConfigSnapshot
from hub.config.telephony.extensions import CallQueue, RingGroup
from hub.config.telephony.trunks import SipPeer
from media.legs.taps import TapLeg
from media.passive.participants import Participants, find_group
from media.passive.passive_call import StartPassiveCall
from media.runtime.media_clock import MediaClock
from media.sip.caller_id import ANONYMOUS, sanitize_number

STREAM_TIMEOUT_SECONDS = 15  # With no chunk for this long, the node that relays a stream is presumed dead.
# An Asterisk channel name, such as PJSIP/201-0000002a.
_ASTERISK_CHANNEL_PATTERN = re.compile(r"\w+/([^@]+?)(@.*|-[0-9a-f]{8})?")


class TapChunk(NamedTuple):
    """Audio from a tap stream. A chunk with no audio is a keep-alive."""

    stream_id: str
    role: str
    ulaw: bytes = b""
    is_playback: bool = False  # Whether this is audio sent to the tapped party, not from it.
    is_last: bool = False


class TapCall:
    def __init__(
        self,
        clock: MediaClock,
        start_passive_call: StartPassiveCall,
        config: ConfigSnapshot,
        transport_name: str,
        metadata: PassiveCallMetadata,
        update: PbxCallUpdate,
    ) -> None:
        """Start the call, or raise CallRejectedError."""
        self._config = config
        self._sip_peer = SipPeer(name=transport_name)
        self._metadata = metadata
        self._update = update
        self._last_chunk_at: dict[str, float] = {}  # Keyed by stream ID.
        self._has_callee_stream = False
        self._lost_sides: set[CallSide] = set()  # Sides whose stream has ended since the last answer.
        self.leg = TapLeg()
        self.leg.caller = sanitize_number(metadata.caller) or ANONYMOUS
        self.leg.callee = sanitize_number(metadata.callee)
        participants = self._build_participants()
        self._passive_call = start_passive_call(
            self.leg, participants, sanitize_number(metadata.diverted_from)
        )
        self.call = self._passive_call.call
        self.leg.on_frame = self._passive_call.receive_side_frame
        reference_clause = f", to {metadata.reference}" if metadata.reference else ""
        self.call.log_note(f"The hub listens by {transport_name}{reference_clause}.")
        if metadata.queue and not participants.group:
            self.call.log_note(f"The tenant has no queue or ring group {metadata.queue}.")
        clock.add_ticker(self.leg)
        self.call.on_end.callback(clock.remove_ticker, self.leg)

    def receive_chunk(self, chunk: TapChunk) -> None:
        sides = self._get_sides(chunk.role)
        is_new = chunk.stream_id not in self._last_chunk_at
        self._last_chunk_at[chunk.stream_id] = self.call.timeline.now
        if is_new:
            for side in sides:
                self.leg.attach_stream(chunk.stream_id, side)
            self._passive_call.pad_recording()
            self._has_callee_stream |= chunk.role == "callee"
            self._lost_sides -= set(sides)
            self._update_state()
        if chunk.is_last:
            self._drop_stream(chunk.stream_id)
        elif not chunk.is_playback:
            self.leg.receive_audio(chunk.stream_id, sides[0], chunk.ulaw)
        elif len(sides) > 1:
            self.leg.receive_audio(chunk.stream_id, sides[1], chunk.ulaw)

    def apply_update(self, update: PbxCallUpdate) -> None:
        """Apply the PBX's merged `update`, and drop the streams that have timed out."""
        if update.ended:
            self.leg.disconnect()
        elif update != self._update:
            if update.answered_by != self._update.answered_by:
                self._lost_sides.clear()
            self._update = update
            self._update_state()
        for stream_id, _ in list(self.leg.taps.values()):
            if self.call.timeline.now - self._last_chunk_at[stream_id] > STREAM_TIMEOUT_SECONDS:
                self.call.log_note("A stream was lost, with the media node that it had reached.", "other")
                self._drop_stream(stream_id)

    def _drop_stream(self, stream_id: str) -> None:
        previous_sides = set(self.leg.taps)
        self.leg.detach_stream(stream_id)
        self._lost_sides |= previous_sides - self.leg.taps.keys()
        if self.leg.taps:
            self._update_state()
        else:
            self.leg.disconnect()

    def _update_state(self) -> None:
        # A party whose peer has left is waiting for the next one, and must not be recorded meanwhile.
        if not self.leg.is_closed:
            self._passive_call.update_state(
                self._build_participants(),
                is_on_hold=bool(self._update.held),
                has_party_left=bool(self._lost_sides),
            )

    def _get_sides(self, role: str) -> tuple[CallSide, ...]:
        """Return the side of a stream's inbound audio and, if `role` is "both", of its playback audio."""
        if role == "both":
            return ("callee", "caller") if self._metadata.outgoing else ("caller", "callee")
        return ("caller",) if role == "caller" else ("callee",)

    def _build_participants(self) -> Participants:
        config = self._config
        metadata = self._metadata
        leg = self.leg
        group_name = self._update.queue or metadata.queue
        group = _find_group_by_name(config, group_name) or find_group(config, leg.callee)
        answered_by = _resolve_answering_number(config, self._update.answered_by or metadata.answered_by)
        if not answered_by and self._has_callee_stream:
            answered_by = leg.callee
        return Participants(
            config, self._sip_peer, leg.caller, leg.callee, group, answered_by, metadata.live_transcription
        )


def _find_group_by_name(config: ConfigSnapshot, name: str) -> CallQueue | RingGroup | None:
    """Return the group whose name, ignoring case, or whose number is `name`."""
    groups: list[CallQueue | RingGroup] = [*config.queues, *config.ring_groups]
    for group in groups:
        if group.name.casefold() == name.casefold():
            return group
    return find_group(config, sanitize_number(name))


def _resolve_answering_number(config: ConfigSnapshot, answered_by: str) -> str:
    """Convert `answered_by`, which is a number, an extension's name or an Asterisk channel, to a number."""
    if channel_match := _ASTERISK_CHANNEL_PATTERN.fullmatch(answered_by):
        answered_by = channel_match[1]
    number = sanitize_number(answered_by)
    if answered_by and number not in config.number_plan:
        for extension in config.extensions:
            if extension.name.casefold() == answered_by.casefold():
                return extension.number
    return number
