"""Partitioning of a call's events into legs, usage, SIP trace, live transcript and call log."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from operator import attrgetter, itemgetter
from typing import BinaryIO

from pydantic import ValidationError

from hub import storage
from hub.cdr.events import (
    CALL_EVENT_ADAPTER,
    AgentJoinedEvent,
    CallEndedEvent,
    CallEvent,
    LegAnsweredEvent,
    LegStartedEvent,
    MediaQualityEvent,
    SipMessageEvent,
    ToolCallEvent,
    TranscriptGapEvent,
    TranscriptionStartedEvent,
    TranscriptSegmentEvent,
    UsageEvent,
    UtteranceEvent,
    VendorEvent,
)
from hub.db.tables import LegRow
from hub.schema.base import JsonObject


def parse_event_lines(lines: Iterable[bytes]) -> Iterator[tuple[CallEvent, bytes]]:
    """Yield each valid event with its raw line."""
    for line in lines:
        try:
            yield CALL_EVENT_ADAPTER.validate_json(line), line
        except ValidationError:  # A partial line, left by a crash or a full disk.
            continue


def replace_nul_characters(text: str) -> str:
    """Replace NUL, which PostgreSQL cannot store in text, with U+FFFD."""
    return text.replace("\0", "\ufffd")


class PartitionedEvents:
    """The events of one call, grouped by where they are stored.

    Vendor events are streamed to storage under `prefix`. The others are few enough to sort in memory.

    Attributes:
        log: The events that belong to no leg.
        is_truncated: Whether the `CallEndedEvent` is missing, in which case `ended` is synthesized.
    """

    def __init__(self, events: Iterable[tuple[CallEvent, bytes]], prefix: str) -> None:
        self.legs: list[LegRow] = []
        self.log: list[JsonObject] = []
        self.usage_events: list[UsageEvent] = []
        self.sip_messages: list[SipMessageEvent] = []
        self.live_transcript_events: list[
            TranscriptionStartedEvent | TranscriptSegmentEvent | TranscriptGapEvent
        ] = []
        self._events_before_first_leg: list[JsonObject] = []
        self._agent_leg: LegRow | None = None
        ended: CallEndedEvent | None = None
        latest_time = 0.0
        vendor_event_file: BinaryIO | None = None
        with ExitStack() as open_files:
            for event, line in events:
                event_time = event.until if isinstance(event, TranscriptSegmentEvent) else event.at
                latest_time = max(latest_time, event_time)
                if isinstance(event, CallEndedEvent):
                    ended = event
                if isinstance(event, VendorEvent):
                    if vendor_event_file:
                        vendor_event_file.write(line.rstrip() + b"\n")
                elif isinstance(event, AgentJoinedEvent):
                    leg = self._start_leg(event, "agent", event.slug)
                    leg.answered = True
                    leg.events = f"{prefix}.{leg.position}.jsonl"
                    self._agent_leg = leg
                    writer = storage.get_storage().open_writer(leg.events)
                    vendor_event_file = open_files.enter_context(writer)
                else:
                    self._add_event(event)
        self.is_truncated = ended is None
        self.ended = ended or CallEndedEvent(
            at=latest_time, outcome="failed", outcome_detail="interrupted", disconnected_by="system"
        )
        self.log += self._events_before_first_leg
        self.sip_messages.sort(key=attrgetter("time"))
        for leg in self.legs:
            leg.log[1:] = sorted(leg.log[1:], key=itemgetter("at"))

    def _add_event(self, event: CallEvent) -> None:
        match event:
            case LegStartedEvent():
                self._start_leg(event, event.kind, event.key)
            case UsageEvent():
                self.usage_events.append(event)
            case SipMessageEvent():
                self.sip_messages.append(event)
            case TranscriptionStartedEvent() | TranscriptSegmentEvent() | TranscriptGapEvent():
                self.live_transcript_events.append(event)
            case MediaQualityEvent():
                self.log.append(_serialize_event(event))
            case UtteranceEvent() | ToolCallEvent() if self._agent_leg:
                # These are written on completion, which can be after the agent's leg has ended.
                self._agent_leg.log.append(_serialize_event(event))
            case _ if self.legs:
                self.legs[-1].log.append(_serialize_event(event))
                self.legs[-1].answered |= isinstance(event, LegAnsweredEvent)
            case _:
                self._events_before_first_leg.append(_serialize_event(event))

    def _start_leg(self, event: AgentJoinedEvent | LegStartedEvent, kind: str, key: str) -> LegRow:
        leg = LegRow(
            position=len(self.legs),
            kind=kind,
            key=replace_nul_characters(key),
            name=replace_nul_characters(event.name),
            start=event.at,
            answered=False,
            log=[_serialize_event(event), *self._events_before_first_leg],
            events="",
        )
        self._events_before_first_leg.clear()
        self.legs.append(leg)
        return leg


def _serialize_event(event: CallEvent) -> JsonObject:
    fields: JsonObject = CALL_EVENT_ADAPTER.dump_python(event, mode="json")
    return {
        name: replace_nul_characters(value) if isinstance(value, str) else value
        for name, value in fields.items()
    }
