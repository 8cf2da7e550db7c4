"""The schema of a call's event log, which media writes and the other processes read.

Each call has a directory in the spool, with one JSON line per event and one mu-law file per channel. Media
holds a `flock` on the events file during the call, so an unlocked directory is either finished or orphaned
by a crash. A directory whose name starts with a dot is still being created.

The field names and `type` values are stored and public.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import Discriminator, TypeAdapter

from hub.cdr.usage_counter import UsageCounts, UsageFeature
from hub.core.speech_types import Sentiment, Speaker

EVENTS_FILE = "entries.jsonl"
AUDIO_FILES = ("caller.ulaw", "agent.ulaw")  # The left and right channels of the recording.
VOICEMAIL_FILE = "voicemail.ulaw"  # The message, if the call's last leg is a voicemail.
INGEST_ERROR_FILE = "problem.txt"  # The error of the last ingest attempt. Its mtime is that attempt's time.
FINISHED_QUEUE = "spool:{host}"  # A Redis list that media pushes to, to wake this host's ingest worker.

# The speaker in a call between people. It is "mixed" if one stream carries both.
CallSide = Literal["caller", "callee", "mixed"]
# The stages that make up reply latency. "turn" is endpointing, followed by STT, LLM, tool calls and TTS.
PipelineStage = Literal["turn", "recognition", "model", "tools", "voice"]
Outcome = Literal["answered", "missed", "failed", "cancelled"]
DisconnectedBy = Literal["caller", "callee", "agent", "transfer", "system"]
CallDirection = Literal["inbound", "internal", "outbound"]
LegKind = Literal["call_flow", "queue", "ring_group", "extension", "outside", "voicemail"]
# The category of an error note. The writer sets it, so that no reader has to parse the note's text.
FaultKind = Literal[
    "leg_lost",
    "pbx_transfer",
    "transfer",
    "provider_full",
    "live_transcription",
    "tool_server",
    "tenant_limit",
    "setting",
    "disk",
    "node_stopped",
    "hub",
    "harmless",  # Shown to admins, although the call neither failed nor was slow.
    "other",
]


@dataclass(slots=True, kw_only=True)
class TimedEvent:
    at: float = 0  # The offset into the recording, in seconds. So are `until` and `since` in subclasses.


@dataclass(slots=True, kw_only=True)
class CallStartedEvent(TimedEvent):
    type: Literal["started"] = "started"
    id: str
    tenant: str
    caller: str
    callee: str
    trunk: str
    started_at: datetime
    test: bool = False  # Whether it is a test call. Reports exclude those.
    direction: CallDirection = "inbound"
    extension: str = ""  # The extension that placed the call.
    diverted_from: str = ""  # The number that forwarded the call.
    service_plan: str = ""  # Copied from the DID.
    rating_extension: str = ""  # Copied from the DID.


@dataclass(slots=True, kw_only=True)
class AgentJoinedEvent(TimedEvent):
    """An agent joined the call. Later events belong to it until another agent joins."""

    type: Literal["agent"] = "agent"
    slug: str
    name: str
    version: int | None = None  # None for a draft.
    engine: Literal["realtime", "cascade"]
    providers: list[str]
    models: list[str]


@dataclass(slots=True, kw_only=True)
class LegStartedEvent(TimedEvent):
    """The start of a leg other than an agent's. A leg lasts until the next one starts."""

    type: Literal["reached"] = "reached"
    kind: LegKind
    key: str  # The resource's key, the extension for a voicemail, or the number for an external call.
    name: str


@dataclass(slots=True, kw_only=True)
class LegAnsweredEvent(TimedEvent):
    """The callee of the current leg answered."""

    type: Literal["connected"] = "connected"


@dataclass(slots=True, kw_only=True)
class TicketRequestEvent(TimedEvent):
    """The agent's ticket configuration when it joined, from which the call's ticket is generated."""

    type: Literal["brief"] = "brief"
    questions: list[str]
    variants: list[dict[str, Any]]
    model: dict[str, Any] | None


@dataclass(slots=True, kw_only=True)
class UtteranceEvent(TimedEvent):
    """One transcript entry. For the agent, `text` is only the part that was played before any barge-in.

    It is logged once `text` is final, which may be out of order, so readers must sort by `at`.
    """

    type: Literal["said"] = "said"
    speaker: Speaker
    text: str
    until: float
    interrupted: bool = False
    delay: float | None = None  # Reply latency: seconds from the end of caller speech to the first audio.
    delay_by_stage: dict[PipelineStage, float] = field(default_factory=dict)


@dataclass(slots=True, kw_only=True)
class TranscriptionStartedEvent(TimedEvent):
    """The start of live transcription, which continues until the call ends."""

    type: Literal["transcribing"] = "transcribing"
    configuration: str
    provider: str
    model: str
    language: str
    redacted: bool
    heard: bool = True  # False if STT could not start. The event then only blocks other transcription.


@dataclass(slots=True, kw_only=True)
class TranscriptSegmentEvent(TimedEvent):
    """A final transcript from live transcription. The last one may be logged after `CallEndedEvent`."""

    type: Literal["transcribed"] = "transcribed"
    speaker: CallSide
    text: str
    until: float
    sentiment: Sentiment | None = None


@dataclass(slots=True, kw_only=True)
class TranscriptGapEvent(TimedEvent):
    """The STT provider did not transcribe `at` to `until`, so the live transcript is incomplete."""

    type: Literal["untranscribed"] = "untranscribed"
    until: float


@dataclass(slots=True, kw_only=True)
class DtmfEvent(TimedEvent):
    type: Literal["key"] = "key"
    key: str


@dataclass(slots=True, kw_only=True)
class ToolCallEvent(TimedEvent):
    type: Literal["tool"] = "tool"
    name: str
    arguments: str
    result: str
    until: float
    failed: bool = False
    refused: bool = False  # Whether the hub rejected the model's request without running the tool.
    label: str = ""  # The display name, if `name` is generated.


@dataclass(slots=True, kw_only=True)
class NoteEvent(TimedEvent):
    """A call log message for admins, such as a hold or the reason that a transfer failed."""

    type: Literal["note"] = "note"
    text: str
    problem: bool = False  # Whether the note reports an error.
    fault: FaultKind | None = None  # Set for an error, except for provider failures and in old records.
    tool_server: str = ""  # The tool server that caused the error.
    held: bool = False  # Whether the call was put on hold.
    # For a provider failure: the provider, the stage that failed, and the failover provider.
    provider: str = ""
    lap: PipelineStage | None = None
    backup: str = ""


@dataclass(slots=True, kw_only=True)
class VendorEvent(TimedEvent):
    type: Literal["vendor"] = "vendor"
    id: str  # The vendor's event ID, if there is one.
    provider: str
    direction: Literal["sent", "received"]
    message: dict[str, Any] = field(default_factory=dict)


@dataclass(slots=True, kw_only=True)
class SipMessageEvent(TimedEvent):
    """A SIP message with credentials and SRTP keys redacted. Admins only: it may show a withheld number."""

    type: Literal["sip"] = "sip"
    time: datetime
    direction: Literal["sent", "received"]
    peer: str  # The transport and address, such as "UDP 192.0.2.1:5060".
    text: str


@dataclass(slots=True, kw_only=True)
class MediaQualityEvent(TimedEvent):
    """One party's RTP statistics and MOS, logged when that party leaves the call."""

    type: Literal["quality"] = "quality"
    party: str  # The party's number.
    codec: str
    encrypted: bool
    packets: int  # The number of RTP packets that the hub received.
    loss_percent: float
    jitter_ms: float
    # These three come from the party's RTCP reports, if any, and describe the stream that the hub sent.
    far_loss_percent: float | None = None
    far_jitter_ms: float | None = None
    round_trip_ms: float | None = None
    mos: float  # Estimated for the worse direction.


@dataclass(slots=True, kw_only=True)
class UsageEvent(TimedEvent):
    """A provider's usage since its previous `UsageEvent`. A negative count corrects an earlier estimate."""

    type: Literal["used"] = "used"
    feature: UsageFeature
    since: float = 0  # When the feature started on this call.
    provider: str
    vendor: str
    model: str
    counts: UsageCounts


@dataclass(slots=True, kw_only=True)
class CallEndedEvent(TimedEvent):
    type: Literal["ended"] = "ended"
    outcome: Outcome
    outcome_detail: str  # Who answered, such as "voice_agent" or "queue", or why nobody did.
    disconnected_by: DisconnectedBy
    transferred_to: str | None = None


CallEvent = (
    CallStartedEvent
    | AgentJoinedEvent
    | LegStartedEvent
    | LegAnsweredEvent
    | TicketRequestEvent
    | UtteranceEvent
    | TranscriptionStartedEvent
    | TranscriptSegmentEvent
    | TranscriptGapEvent
    | DtmfEvent
    | ToolCallEvent
    | NoteEvent
    | VendorEvent
    | SipMessageEvent
    | MediaQualityEvent
    | UsageEvent
    | CallEndedEvent
)
CALL_EVENT_ADAPTER: TypeAdapter[CallEvent] = TypeAdapter(Annotated[CallEvent, Discriminator("type")])


def is_ticket_required(events: Sequence[CallEvent]) -> bool:
    """Return whether an agent with ticket variants joined the call, and the caller spoke."""
    has_spoken = any(isinstance(event, UtteranceEvent) and event.speaker == "caller" for event in events)
    return has_spoken and any(isinstance(event, TicketRequestEvent) and event.variants for event in events)
