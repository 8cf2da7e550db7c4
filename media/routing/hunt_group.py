"""Hunting: finding the party that answers for an extension, an external number, a queue or a ring group."""

from contextlib import closing

from hub.audio import tones
from hub.config.telephony.extensions import CallQueue, Extension, RingGroup
from media.call import playback
from media.call.call import Call
from media.call.route import ExternalNumber
from media.routing.outbound_party import NoAnswerError, OutboundParty
from media.routing.parallel_ring import ParallelRinger, WhisperSource
from media.routing.presence import Presence

HuntTarget = Extension | ExternalNumber | CallQueue | RingGroup

EXTERNAL_RING_TIMEOUT_SECONDS = 60
QUEUE_POLL_INTERVAL_SECONDS = 0.5  # How often a queued caller checks whether it is next.
RING_RETRY_DELAY_SECONDS = 3  # After a round in which no member answered.


class Hunter:
    def __init__(self, call: Call, presence: Presence, ringer: ParallelRinger) -> None:
        self._call = call
        self._presence = presence
        self._ringer = ringer
        self._timeline = ringer.timeline
        self._tenant = call.config.tenant
        self._logged_reasons: set[str] = set()

    def find_party(
        self,
        target: HuntTarget,
        whisper: WhisperSource | None = None,
        external_timeout_seconds: float = EXTERNAL_RING_TIMEOUT_SECONDS,
    ) -> OutboundParty:
        """Ring `target` and return the party that answers, or raise NoAnswerError.

        `external_timeout_seconds` applies to an external number, which has no ring timeout setting.
        """
        if isinstance(target, CallQueue):
            party = self._wait_in_queue(target, whisper)
        elif isinstance(target, RingGroup):
            self._play_greeting(target)
            self._play_ringback()
            party = self._ring_members(target, whisper)
        else:
            self._play_ringback()
            timeout_seconds = (
                target.ring_seconds if isinstance(target, Extension) else external_timeout_seconds
            )
            return self._ringer.ring_callees([target], timeout_seconds, whisper)
        party.group = target
        return party

    def _wait_in_queue(self, queue: CallQueue, whisper: WhisperSource | None) -> OutboundParty:
        members = self._get_members(queue)
        if queue.skip_when_empty and not self._presence.filter_reachable(self._tenant, members):
            raise NoAnswerError("unavailable", f"No member of the queue {queue.name} has a phone registered.")
        with closing(self._presence.join_queue(self._tenant, queue)) as position:
            if position.count_callers_ahead() >= queue.max_callers:
                raise NoAnswerError("queue_full", f"The queue {queue.name} is full.")
            self._call.answer()
            self._play_greeting(queue)
            self._call.media_handler.play_audio(playback.load_hold_music(self._call, queue.music), loop=True)
            deadline = self._timeline.now + queue.timeout_seconds
            while self._timeline.now < deadline:
                delay_seconds: float = QUEUE_POLL_INTERVAL_SECONDS
                if position.is_next() and self._presence.filter_available(self._tenant, members):
                    try:
                        with position.mark_ringing():
                            return self._ring_members(queue, whisper, deadline)
                    except NoAnswerError:
                        delay_seconds = RING_RETRY_DELAY_SECONDS
                self._timeline.sleep(min(delay_seconds, deadline - self._timeline.now))
        reason = f"Nobody in the queue {queue.name} answered in {queue.timeout_seconds} seconds."
        raise NoAnswerError("queue_timeout", reason)

    def _ring_members(
        self, group: CallQueue | RingGroup, whisper: WhisperSource | None, deadline: float = float("inf")
    ) -> OutboundParty:
        members = self._presence.filter_reachable(self._tenant, self._get_members(group))
        members = self._presence.sort_by_strategy(self._tenant, group, members)
        is_ring_all = bool(members) and group.strategy == "ring_all"
        batches = [members] if is_ring_all else [[member] for member in members]
        details = set()
        for batch in batches:
            timeout_seconds = min(group.ring_seconds, deadline - self._timeline.now)
            if timeout_seconds <= 0:
                break
            if group.strategy == "round_robin" and self._presence.filter_available(self._tenant, batch):
                self._presence.advance_round_robin(self._tenant, group, batch[0])
            try:
                return self._ringer.ring_callees(batch, timeout_seconds, whisper, skip_busy=True)
            except NoAnswerError as error:
                details.add(error.detail)
                if str(error) not in self._logged_reasons:
                    self._logged_reasons.add(str(error))
                    self._call.log_note(str(error))
        detail = next((detail for detail in ("no_answer", "busy") if detail in details), "unavailable")
        raise NoAnswerError(detail, f"Nobody in the {group.noun} {group.name} answered.")

    def _get_members(self, group: CallQueue | RingGroup) -> list[Extension]:
        """Return the extensions in `group`, except the caller's own."""
        members = (self._call.config.find_resource(Extension.kind, number) for number in group.members)
        calling_extension = self._call.origin.extension
        return [member for member in members if isinstance(member, Extension) and member != calling_extension]

    def _play_greeting(self, group: CallQueue | RingGroup) -> None:
        if group.greeting:
            playback.play_to_end(self._call, playback.load_sound(self._call, group.greeting))

    def _play_ringback(self) -> None:
        """Play in-band ringback to an answered caller. Before the answer, the caller's phone generates it."""
        self._call.media_handler.play_audio(
            tones.generate_ringback(self._call.config.phone_country), loop=True
        )
