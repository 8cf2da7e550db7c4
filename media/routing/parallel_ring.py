"""Parallel ringing: dial several callees simultaneously, and keep the first that answers."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from gevent.event import Event

from hub.config.telephony.extensions import Extension
from media.call.call import Call
from media.call.route import CallOrigin, ExternalNumber, get_extension_trunk
from media.routing.dialer import Dialer, DialTarget
from media.routing.outbound_party import Callee, ConsultedParty, NoAnswerError, OutboundParty, format_callee
from media.routing.presence import BusyLease, Presence
from media.runtime.call_timers import exit_if_cancelled
from media.transports.outbound import DialError

# Returns the whisper announcement that the callee hears before being connected. It may block.
type WhisperSource = Callable[[], bytes]
BUSY_STATUSES = (486, 600, 603)
WHISPER_DELAY_SECONDS = 0.4  # Gives the callee time to lift the handset.


class ParallelRinger:
    def __init__(self, call: Call, presence: Presence, dialer: Dialer) -> None:
        # The node's timeline, because the call's own does not advance before the answer.
        self.timeline = dialer.timeline
        self._call = call
        self._presence = presence
        self._dialer = dialer
        self._parties: list[OutboundParty] = []
        call.on_end.callback(self._hang_up_all)

    def mark_caller_busy(self) -> None:
        assert self._call.origin.extension
        busy_lease = self._presence.mark_busy(self._call.config.tenant, self._call.origin.extension)
        self._call.on_caller_leave.callback(busy_lease.release_after_call)

    def promote_to_caller(self, party: OutboundParty) -> None:
        """Make `party` the caller, after the original caller has transferred it."""
        self._parties.remove(party)
        self._call.replace_caller_leg(party.leg, party.callee.number, party.origin)
        self._call.on_caller_leave.callback(party.release_presence)

    def ring_callees(
        self,
        callees: Sequence[Callee],
        timeout_seconds: float,
        whisper: WhisperSource | None = None,
        *,
        skip_busy: bool = False,
    ) -> OutboundParty:
        """Ring `callees` and return the first party that answers, or raise NoAnswerError.

        With `skip_busy`, an extension that already has a call is not dialled.
        """
        changed = Event()
        parties: list[OutboundParty] = []
        busy_leases: dict[str, BusyLease] = {}  # Keyed by extension number.
        error_messages: list[str] = []
        mark_busy = self._presence.try_mark_busy if skip_busy else self._presence.mark_busy
        winner = None
        try:
            for callee in callees:
                if isinstance(callee, Extension):
                    busy_lease = mark_busy(self._call.config.tenant, callee)
                    if not busy_lease:
                        continue
                    busy_leases[callee.number] = busy_lease
                try:
                    parties.extend(self._dial_callee(callee, changed.set))
                except DialError as error:
                    error_messages.append(f"{format_callee(callee)} cannot be called: {error}")
            self._wait_until(
                changed,
                timeout_seconds,
                lambda: all(party.is_ended for party in parties) or any(map(_is_connected, parties)),
            )
            winner = next(filter(_is_connected, parties), None)
            if not winner:
                raise _build_no_answer_error(callees, parties, error_messages)
            if winner_lease := busy_leases.pop(winner.callee.number, None):
                winner.release_presence = winner_lease.release_after_call
        finally:
            for party in parties:
                if party is not winner:
                    party.hang_up()
            for unused_lease in busy_leases.values():
                unused_lease.release()
            self._parties = [party for party in self._parties if not party.is_ended]
        if whisper:
            self._play_whisper(winner, whisper(), changed)
        return winner

    def _dial_callee(self, callee: Callee, on_change: Callable[[], None]) -> Iterator[OutboundParty]:
        for dial_target, origin in self._resolve_dial_targets(callee):
            party = OutboundParty(self._call, callee, on_change)
            party.origin = origin
            party.leg = self._dialer.dial_target(self._call, dial_target, party)
            self._parties.append(party)
            yield party

    def _resolve_dial_targets(self, callee: Callee) -> list[tuple[DialTarget, CallOrigin]]:
        config = self._call.config
        dialer = self._dialer
        match callee:
            case ExternalNumber(number, sip_peer, flow):
                return [
                    (
                        dialer.build_trunk_target(config, sip_peer, number, flow),
                        CallOrigin(sip_peer, flow=flow),
                    )
                ]
            case ConsultedParty(_, replaces, transferor):
                nodes = self._presence.get_call_nodes(config.tenant, transferor)
                return [
                    (dial_target, CallOrigin())
                    for dial_target in dialer.build_replaces_targets(config, replaces, nodes)
                ]
            case Extension() if trunk := get_extension_trunk(config, callee):
                trunk_target = dialer.build_trunk_target(config, trunk, callee.dial or callee.number)
                return [(trunk_target, CallOrigin(trunk, callee))]
        if not (phones := self._presence.get_phones(config.tenant, callee)):
            raise DialError("No phone is registered.")
        return [(dialer.build_phone_target(phone, callee), CallOrigin(extension=callee)) for phone in phones]

    def _play_whisper(self, party: OutboundParty, whisper: bytes, changed: Event) -> None:
        self._wait_until(changed, WHISPER_DELAY_SECONDS, lambda: party.is_ended)
        party.media_handler.play_audio(whisper)
        self.timeline.wait_while(lambda: party.media_handler.player.is_playing and not party.is_ended)
        if party.is_ended:
            raise NoAnswerError("busy", f"{format_callee(party.callee)} hung up during the brief.")

    def _wait_until(self, changed: Event, timeout_seconds: float, condition: Callable[[], bool]) -> None:
        with suppress(TimeoutError), self.timeline.timeout(timeout_seconds):
            while not condition():
                changed.clear()
                changed.wait()
        exit_if_cancelled()

    def _hang_up_all(self) -> None:
        for party in self._parties:
            party.hang_up()


def _is_connected(party: OutboundParty) -> bool:
    return party.is_answered and not party.is_ended


def _build_no_answer_error(
    callees: Sequence[Callee], parties: list[OutboundParty], error_messages: list[str]
) -> NoAnswerError:
    names = ", ".join(map(format_callee, callees))
    if any(not party.is_ended for party in parties):
        return NoAnswerError("no_answer", f"{names} did not answer.")
    is_busy = any(party.leg.session.failure_status in BUSY_STATUSES for party in parties)
    all_skipped_as_busy = not parties and not error_messages
    if is_busy or all_skipped_as_busy:
        return NoAnswerError("busy", f"{names} {'is' if len(callees) == 1 else 'are'} busy.")
    error_messages += [
        f"{format_callee(party.callee)} cannot be reached: {party.error_message or 'They hung up.'}"
        for party in parties
    ]
    return NoAnswerError("unavailable", " ".join(error_messages))
