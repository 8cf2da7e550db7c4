"""The event log of a call."""

from collections.abc import Callable
from dataclasses import dataclass, field

from hub.cdr.events import CallEvent, ToolCallEvent, UtteranceEvent


@dataclass
class EventLog:
    """Passes CDR events to `sink`, and keeps in `history` those that a model joining mid-call needs."""

    sink: Callable[[CallEvent], None]
    history: list[UtteranceEvent | ToolCallEvent] = field(default_factory=list)

    def write(self, event: CallEvent) -> None:
        if isinstance(event, UtteranceEvent | ToolCallEvent):
            self.history.append(event)
        self.sink(event)
