"""Heuristics for which participant of a SIPREC session is the caller. RFC 7865 does not specify it."""

from collections.abc import Mapping

from sipmessage import Request

from hub.cdr.events import CallSide
from hub.config.snapshot import ConfigSnapshot
from hub.config.telephony.extensions import CallQueue, Extension, RingGroup
from hub.config.telephony.trunks import SipPeer, Trunk
from hub.schema.base import strip_plus_prefix
from media.passive.participants import Participants, find_extension, find_group
from media.sip.caller_id import ANONYMOUS, parse_callee, parse_caller, sanitize_number
from media.sip.message import get_header_token
from media.sip.siprec_metadata import SiprecMetadata, SiprecParticipant

OPPOSITE_SIDE: dict[CallSide, CallSide] = {"caller": "callee", "callee": "caller", "mixed": "mixed"}


def list_callee_candidates(invite: Request, metadata: SiprecMetadata) -> list[str]:
    """Return the possible called numbers, most likely first, for identifying the tenant.

    Participants who may be the caller are left out, because caller ID can be spoofed.
    """
    participants = metadata.active_participants
    best_hints = min((_get_caller_hints(invite, participant) for participant in participants), default=())
    candidates = _get_addressed_numbers(invite)
    for participant in participants:
        if _get_caller_hints(invite, participant) != best_hints:
            candidates += _get_numbers(participant)
    return candidates


class SiprecRoleResolver:
    """Assigns the participants and streams of one SIPREC session to the caller or callee side."""

    def __init__(self, config: ConfigSnapshot, sip_peer: SipPeer, invite: Request) -> None:
        self._config = config
        self._sip_peer = sip_peer
        self._invite = invite
        self._is_private_call = _is_private(invite)
        self._swap_streams = isinstance(sip_peer, Trunk) and sip_peer.swap_speakers
        self._side_by_participant: dict[str, CallSide] = {}  # Keyed by participant ID.
        self._side_by_label: dict[str, CallSide] = {}  # The side of each stream's latest senders.
        self._withheld_numbers: set[str] = set()
        sender = self._apply_privacy(parse_caller(invite))
        # From may hold only the name of the recording client (SRC).
        self._caller = sender if strip_plus_prefix(sender).isdecimal() else ANONYMOUS
        self._callee = ""
        self._participants: Participants | None = None

    def resolve_participants(self, metadata: SiprecMetadata) -> Participants:
        """Return the call's participants. Call this after each change, before `resolve_stream_sides`."""
        active_participants = metadata.active_participants
        for participant in active_participants:
            if participant.is_private:
                self._withheld_numbers.update(_get_numbers(participant))
        self._assign_sides(active_participants)
        if callers := self._list_side_numbers(active_participants, "caller"):
            self._caller = callers[-1]
        callees = self._list_side_numbers(active_participants, "callee")
        if not self._callee:
            self._callee = self._select_callee(callees)
        self._participants = Participants(
            self._config,
            self._sip_peer,
            self._caller,
            self._callee,
            self._select_group(callees),
            self._select_answering_number(callees),
        )
        return self._participants

    def resolve_stream_sides(
        self, metadata: SiprecMetadata, labels: Mapping[int, str]
    ) -> dict[int, CallSide]:
        """Return the side of each media line in `labels`. Streams with no sender are assigned in order."""
        for label in labels.values():
            if senders := {self._side_by_participant[sender.id] for sender in metadata.get_senders(label)}:
                self._side_by_label[label] = senders.pop() if len(senders) == 1 else "mixed"
        sides = {
            index: self._side_by_label[label]
            for index, label in labels.items()
            if label in self._side_by_label
        }
        first_side: CallSide = next(iter(self._side_by_participant.values()), "caller")
        for index in sorted(labels.keys() - sides.keys()):
            sides[index] = OPPOSITE_SIDE[first_side] if first_side in sides.values() else first_side
        return {index: OPPOSITE_SIDE[side] if self._swap_streams else side for index, side in sides.items()}

    def is_stream_abandoned(self, metadata: SiprecMetadata, label: str) -> bool:
        """Return whether the stream `label` had a sender and now has none."""
        return (
            label in self._side_by_label
            and label in metadata.labels.values()
            and not metadata.get_senders(label)
        )

    def _list_side_numbers(self, participants: list[SiprecParticipant], side: CallSide) -> list[str]:
        """Return the numbers of the `participants` on `side`, with those that send audio last."""
        return [
            self._select_number(participant)
            for participant in sorted(participants, key=_is_sending)
            if self._side_by_participant[participant.id] == side
        ]

    def _select_callee(self, callees: list[str]) -> str:
        """Select the dialled number, preferring one of the tenant's own."""
        addressed_numbers = [
            self._apply_privacy(number)
            for number in _get_addressed_numbers(self._invite)
            if number != self._caller
        ]
        tenant_numbers = filter(self._is_tenant_number, (*addressed_numbers, *callees))
        return next(filter(None, (*tenant_numbers, *callees, *addressed_numbers)), ANONYMOUS)

    def _select_group(self, callees: list[str]) -> CallQueue | RingGroup | None:
        for number in reversed(callees):
            if group := find_group(self._config, number):
                return group
        if self._participants:
            return self._participants.group
        return find_group(self._config, self._callee)

    def _select_answering_number(self, callees: list[str]) -> str:
        previous = self._participants
        candidates = callees or [previous.answered_by if previous else self._callee]
        # A group's own number means that the call is still waiting. If the group is behind a DID, the
        # recording client gives no such signal.
        numbers = [number for number in candidates if not self._is_group_number(number)]
        if not (previous and previous.answering_party):
            numbers = self._filter_extension_numbers(numbers) or numbers
        return numbers[-1] if numbers else ""

    def _assign_sides(self, participants: list[SiprecParticipant]) -> None:
        """Assign each new participant to the caller side if vacant, else to the callee side."""
        ranked = sorted(participants, key=self._rank_as_caller)
        sides = self._side_by_participant
        if not sides and len(ranked) > 1:
            caller = ranked[0]
            if self._swap_streams and self._rank_as_caller(ranked[0]) == self._rank_as_caller(ranked[1]):
                # The caller is a guess, so the trunk's `swap_speakers` swaps the roles, not the streams.
                caller = ranked[1]
                self._swap_streams = False
            sides = {
                participant.id: "caller" if participant is caller else "callee"
                for participant in participants
            }
        sides = {
            participant.id: sides[participant.id] for participant in participants if participant.id in sides
        }
        for participant in sorted(ranked, key=lambda other: self._select_number(other) != self._caller):
            if participant.id in sides:
                continue
            number = self._select_number(participant)
            is_likely_callee = (
                self._is_tenant_number(number) and number != self._caller and "callee" not in sides.values()
            )
            is_caller = "caller" not in sides.values() and not is_likely_callee
            sides[participant.id] = "caller" if is_caller else "callee"
        self._side_by_participant = sides

    def _rank_as_caller(self, participant: SiprecParticipant) -> tuple[bool, ...]:
        """Return a sort key, likeliest caller first: external number, extension, then DID or group."""
        number = next(filter(self._is_tenant_number, _get_numbers(participant)), "")
        return (
            *_get_caller_hints(self._invite, participant),
            bool(number),
            bool(number and not self._filter_extension_numbers([number])),
        )

    def _select_number(self, participant: SiprecParticipant) -> str:
        numbers = [] if participant.is_private else list(map(self._apply_privacy, _get_numbers(participant)))
        return next(filter(None, (*filter(self._is_tenant_number, numbers), *numbers)), ANONYMOUS)

    def _apply_privacy(self, number: str) -> str:
        is_withheld = number in self._withheld_numbers or (
            self._is_private_call and not self._is_tenant_number(number)
        )
        return ANONYMOUS if is_withheld else number

    def _is_tenant_number(self, number: str) -> bool:
        return strip_plus_prefix(number) in self._config.number_plan or bool(
            find_extension(self._config, number)
        )

    def _is_group_number(self, number: str) -> bool:
        group = find_group(self._config, number)
        return group is not None and strip_plus_prefix(group.number) == strip_plus_prefix(number)

    def _filter_extension_numbers(self, numbers: list[str]) -> list[str]:
        return [number for number in numbers if self._config.find_resource(Extension.kind, number)]


def _is_sending(participant: SiprecParticipant) -> bool:
    return bool(participant.sent_stream_ids)


def _get_numbers(participant: SiprecParticipant) -> list[str]:
    return [number for user in participant.users if (number := sanitize_number(user))]


def _get_addressed_numbers(invite: Request) -> list[str]:
    return [parse_callee(invite), sanitize_number(invite.to_address.uri.user or "")]


def _get_caller_hints(invite: Request, participant: SiprecParticipant) -> tuple[bool, ...]:
    """Return a sort key that is lowest for the caller.

    Some recording clients mark the calling party, and some copy From and To from the recorded call.
    """
    numbers = set(_get_numbers(participant))
    is_sender = sanitize_number(invite.from_address.uri.user or "") in numbers
    return (
        not participant.is_calling_party,
        not is_sender,
        not numbers.isdisjoint(_get_addressed_numbers(invite)),
    )


def _is_private(invite: Request) -> bool:
    """Return whether the caller ID is withheld. A From with no user is common, and does not imply it."""
    has_privacy_header = get_header_token(invite, "Privacy") not in ("", "none") or invite.headers.get(
        "Remote-Party-ID"
    )
    return bool(has_privacy_header or invite.from_address.uri.user) and parse_caller(invite) == ANONYMOUS
