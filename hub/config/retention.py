"""A tenant's data retention policy."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from hub.schema.base import ConfigModel, Unit, ValidationIssue

RetentionDays = Annotated[int | None, Unit("days"), Field(ge=1, le=36_500)]


class RetentionPolicy(ConfigModel):
    audio_days: RetentionDays = Field(
        None, title="Recordings", description="The audio alone. The call keeps its transcript and summary."
    )
    voicemail_days: RetentionDays = Field(
        None, title="Voicemail", description="Each message, heard or not, with its text."
    )
    sip_trace_days: RetentionDays = Field(
        None, title="SIP traces", description="They may hold withheld numbers."
    )
    call_days: RetentionDays = Field(
        None,
        title="Whole calls",
        description="With all of the above, and their transcripts, summaries, vendors' events and tickets.",
    )
    keep_open_tickets: bool = Field(
        False,
        title="Keep a call until its ticket is closed",
        description="Its recording, voicemail and SIP trace still go at their own ages.",
    )

    @property
    def days_by_field(self) -> dict[str, int]:
        """The retention periods that are set, keyed by field name."""
        return {name: days for name, days in self if name.endswith("_days") and days}

    def iter_issues(self) -> Iterator[ValidationIssue]:
        for name, days in self.days_by_field.items():
            if self.call_days and days > self.call_days and not self.keep_open_tickets:
                yield ValidationIssue(
                    (name,), f"This goes with its call after {self.call_days} days. Give no more."
                )
