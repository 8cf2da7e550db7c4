"""Call detail records (CDRs), with their legs, transcripts, summaries and voicemail."""

from datetime import datetime
from functools import cached_property

from sqlalchemy import ForeignKey, Index, PrimaryKeyConstraint, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from hub.cdr.events import CALL_EVENT_ADAPTER, CallEvent, MediaQualityEvent
from hub.db.tables.base import Base, TenantOwnedRow, get_utc_now
from hub.db.tables.configuration import ResourceRow
from hub.schema.base import JsonObject


class CallRow(TenantOwnedRow):
    __tablename__ = "calls"
    __table_args__ = (
        Index(None, "tenant_id", "started_at", "id"),
        Index(None, "tenant_id", "external_id", unique=True),
        # A covering index for substring searches of the numbers.
        Index(None, "tenant_id", "test", "started_at", "id", "caller", "callee"),
        Index(None, "tenant_id", "test", "outcome", "started_at", "id"),
        Index(None, "tenant_id", "test", "direction", "started_at", "id"),
    )

    id: Mapped[str] = mapped_column(primary_key=True)
    started_at: Mapped[datetime]
    seconds: Mapped[float]
    caller: Mapped[str]
    callee: Mapped[str]
    trunk: Mapped[str]
    outcome: Mapped[str]
    outcome_detail: Mapped[str]
    disconnected_by: Mapped[str]
    transferred_to: Mapped[str | None]
    test: Mapped[bool] = mapped_column(default=False)  # Made in the tester, and excluded from reports.
    recording: Mapped[str | None]  # Storage key of a stereo WAV file, with the caller on the left channel.
    # For "caller" and "agent": the level, from 0 to 100, of each equal slice of the recording.
    waveform: Mapped[JsonObject] = mapped_column(deferred=True)
    recorded_seconds: Mapped[float] = mapped_column(default=0)  # May be less than `seconds`.
    direction: Mapped[str] = mapped_column(default="inbound")
    extension: Mapped[str] = mapped_column(default="")  # The extension that placed the call.
    diverted_from: Mapped[str] = mapped_column(default="")
    service_plan: Mapped[str] = mapped_column(default="")
    rating_extension: Mapped[str] = mapped_column(default="")
    external_id: Mapped[str | None]  # The idempotency key of an uploaded call.
    file_name: Mapped[str] = mapped_column(default="")  # The original name of an uploaded file.
    sip_trace: Mapped[str | None]  # Storage key of a JSON Lines file of SIP messages, in time order.
    # Events that belong to no leg: each party's media quality, and all events of a call without legs.
    log: Mapped[list[JsonObject]] = mapped_column(deferred=True, default=list)

    legs: Mapped[list[LegRow]] = relationship(order_by="LegRow.position", cascade="all, delete-orphan")
    extensions: Mapped[list[CallExtensionRow]] = relationship(cascade="all, delete-orphan")
    voicemail: Mapped[VoicemailRow | None] = relationship(back_populates="call")
    summary: Mapped[SummaryRow | None] = relationship(cascade="all, delete-orphan")
    transcripts: Mapped[list[TranscriptRow]] = relationship(cascade="all, delete-orphan")

    @property
    def transcript(self) -> TranscriptRow | None:
        return next((transcript for transcript in self.transcripts if transcript.part == "call"), None)

    @property
    def voicemail_transcript(self) -> TranscriptRow | None:
        return next((transcript for transcript in self.transcripts if transcript.part == "voicemail"), None)

    @cached_property
    def entries(self) -> list[CallEvent]:
        """The events of all legs, followed by the call's own."""
        return [
            *(event for leg in self.legs for event in leg.entries),
            *map(CALL_EVENT_ADAPTER.validate_python, self.log),
        ]

    @property
    def quality(self) -> list[MediaQualityEvent]:
        return [
            event
            for event in map(CALL_EVENT_ADAPTER.validate_python, self.log)
            if isinstance(event, MediaQualityEvent)
        ]

    @property
    def agent_legs(self) -> list[LegRow]:
        return [leg for leg in self.legs if leg.kind == "agent"]

    def find_agent_leg(self, position: int) -> LegRow | None:
        return next((leg for leg in self.agent_legs if leg.position == position), None)


class LegRow(Base):
    """The part of a call that was spent with one agent, or at one destination of its route."""

    __tablename__ = "call_legs"

    call_id: Mapped[str] = mapped_column(ForeignKey("calls.id"), primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True)
    kind: Mapped[str] = mapped_column(default="agent")  # Or another `LegKind`.
    key: Mapped[str] = mapped_column(index=True)  # `key` and `name` are the values at the time of the call.
    name: Mapped[str]
    start: Mapped[float] = mapped_column(default=0)
    seconds: Mapped[float] = mapped_column(default=0)
    answered: Mapped[bool] = mapped_column(default=True)  # By an agent or a person.
    # The leg's events in time order, from its `AgentJoinedEvent` or `LegStartedEvent` on.
    log: Mapped[list[JsonObject]] = mapped_column(deferred=True)
    # Storage key of a JSON Lines file of vendor events, which are too many for `log`. Only for agent legs.
    events: Mapped[str]

    @cached_property
    def entries(self) -> list[CallEvent]:
        """The parsed events in `log`. The stored column `events` is the storage key of vendor events."""
        return list(map(CALL_EVENT_ADAPTER.validate_python, self.log))


class TranscriptRow(TenantOwnedRow):
    """The transcript of a conversation between people. Agent conversations are in `LegRow.log`."""

    __tablename__ = "transcripts"
    __table_args__ = (
        UniqueConstraint("call_id", "part"),
        Index(None, "tenant_id", "id"),
        Index(None, "tenant_id", "source", "id"),
        {"sqlite_autoincrement": True},
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    call_id: Mapped[str] = mapped_column(ForeignKey("calls.id"))
    part: Mapped[str] = mapped_column(default="call")  # Or "voicemail".
    source: Mapped[str]  # "live", or "recording" if it was transcribed after the call.
    configuration: Mapped[str]  # `configuration` and `provider` are the names at the time of the call.
    provider: Mapped[str]
    model: Mapped[str]
    language: Mapped[str]
    redacted: Mapped[bool]  # If set, the call must not be transcribed again without redaction.
    is_complete: Mapped[bool] = mapped_column("whole")  # Whether it has no gaps.
    gaps: Mapped[list[JsonObject]]  # Each has a `start` and an `end`, in seconds into the recording.
    # In time order. Each has a `speaker`, `start`, `end`, `text` and `sentiment`.
    segments: Mapped[list[JsonObject]] = mapped_column(deferred=True)
    text: Mapped[str] = mapped_column(deferred=True)  # One line for each segment, for full-text search.


class SummaryRow(TenantOwnedRow):
    __tablename__ = "summaries"

    call_id: Mapped[str] = mapped_column(ForeignKey("calls.id"), primary_key=True)
    made_at: Mapped[datetime] = mapped_column(default=get_utc_now)
    provider: Mapped[str]
    model: Mapped[str]
    text: Mapped[str]


class ExtensionOwnedRow(TenantOwnedRow):
    """A row that follows its extension to a new number, and never passes to the old number's next owner."""

    __abstract__ = True

    extension_id: Mapped[int | None] = mapped_column(ForeignKey("items.id", ondelete="SET NULL"))
    number: Mapped[str]  # The extension's number at the time of the call.


class CallExtensionRow(ExtensionOwnedRow):
    """Links a call to an extension that placed or received it. Its indexes list an extension's calls."""

    # Immutable columns copied from the call, so that the indexes can filter without reading `calls`.
    FILTER_COLUMNS = ("direction", "outcome", "caller", "callee")

    __tablename__ = "call_extensions"
    __table_args__ = (
        PrimaryKeyConstraint("call_id", "number"),
        # Without this, SQLite scans all of an extension's calls to test one for membership.
        Index(None, "call_id", "extension_id", unique=True),
        Index(
            "ix_call_extensions_by_number", "tenant_id", "number", "started_at", "call_id", *FILTER_COLUMNS
        ),
        Index("ix_call_extensions_by_extension_id", "extension_id", "started_at", "call_id", *FILTER_COLUMNS),
    )

    call_id: Mapped[str] = mapped_column(ForeignKey("calls.id"))
    started_at: Mapped[datetime]
    direction: Mapped[str]
    outcome: Mapped[str]
    caller: Mapped[str]
    callee: Mapped[str]


class VoicemailRow(ExtensionOwnedRow):
    __tablename__ = "voicemails"
    __table_args__ = (
        Index(None, "tenant_id", "left_at", "id"),
        Index(None, "extension_id", "left_at", "id"),
        Index(None, "tenant_id", "heard", "left_at", "id"),
    )

    # A call leaves at most one voicemail.
    id: Mapped[str] = mapped_column(ForeignKey("calls.id"), primary_key=True)
    left_at: Mapped[datetime]
    caller: Mapped[str]
    seconds: Mapped[float]
    heard: Mapped[bool] = mapped_column(default=False)  # Whether the message is marked as read.
    audio: Mapped[str]  # Storage key of a mono WAV file.

    call: Mapped[CallRow] = relationship(back_populates="voicemail")
    extension: Mapped[ResourceRow | None] = relationship()
