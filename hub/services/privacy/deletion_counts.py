"""Counts of the objects that a deletion removes."""

from collections.abc import Collection
from dataclasses import asdict, dataclass
from typing import Any

from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from hub.db.tables import CallRow, TicketRow, VoicemailRow
from hub.text.pluralization import pluralize


@dataclass
class DeletionCounts:
    calls: int = 0
    recordings: int = 0
    voicemails: int = 0
    sip_traces: int = 0
    tickets: int = 0
    open_tickets: int = 0  # A subset of `tickets`.

    @classmethod
    def from_calls(cls, session: Session, call_ids: Collection[str] | Select[Any]) -> DeletionCounts:
        columns = (CallRow.id, CallRow.recording, VoicemailRow.id, CallRow.sip_trace, TicketRow.id)
        query = select(
            *map(func.count, columns), func.count(TicketRow.id).filter(TicketRow.status != "closed")
        )
        query = query.select_from(CallRow).outerjoin(VoicemailRow, VoicemailRow.id == CallRow.id)
        query = query.outerjoin(TicketRow, TicketRow.call_id == CallRow.id)
        counts: list[int] = list(session.execute(query.where(CallRow.id.in_(call_ids))).one())
        return cls(*counts)

    def __add__(self, other: DeletionCounts) -> DeletionCounts:
        return DeletionCounts(**{name: count + getattr(other, name) for name, count in asdict(self).items()})

    def __bool__(self) -> bool:
        return any(asdict(self).values())

    def __str__(self) -> str:
        counts = {
            "call": self.calls,
            "recording": self.recordings,
            "voicemail": self.voicemails,
            "SIP trace": self.sip_traces,
            "ticket": self.tickets,
        }
        text = ", ".join(pluralize(count, noun) for noun, count in counts.items() if count)
        return (text or "nothing") + (f" ({self.open_tickets:,} not closed)" if self.open_tickets else "")
