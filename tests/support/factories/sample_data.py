"""Factories for sample tenants and calls. Calls are ingested from a spool directory, like real ones."""

from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

from hub.cdr import events as cdr_events
from hub.cdr.events import (
    AgentJoinedEvent,
    CallEndedEvent,
    CallStartedEvent,
    DtmfEvent,
    NoteEvent,
    TicketRequestEvent,
    ToolCallEvent,
    UtteranceEvent,
    VendorEvent,
)
from hub.config.agent.agent import Agent
from hub.config.provider import Provider
from hub.config.telephony.trunks import Did, Trunk
from hub.config.tenant import TenantProfile
from hub.db.tenant_scope import TenantScope
from hub.services.audit.log import OPERATOR_ACTOR
from hub.services.tenant_config.transaction import create_tenant, edit_tenant_config
from tests.doubles.openai_script import generate_silence, generate_tone
from workers.ingest.call_importer import import_call

API_KEY = "sk-never-shown-0123456789"
VENDOR_URL = "https://vendor.invalid/v1"
GREETING = "AI assistant here."
ARABIC_TEXT = "مرحبا، أين طلبي؟"
NOON = datetime(2026, 6, 1, 12, tzinfo=UTC)


def create_sample_tenant(session, slug, did):
    profile = TenantProfile(tenant=slug, name=f"{slug.title()} Ltd", timezone="Europe/London")
    with create_tenant(session, OPERATOR_ACTOR, profile) as transaction:
        transaction.save_resource(
            Provider(
                name="Main", vendor="openai", scopes=["sts"], url=VENDOR_URL, credentials={"api_key": API_KEY}
            )
        )
        transaction.save_resource(
            Provider(name="Local", vendor="builtin", scopes=["stt", "text", "tts"]), assigned=True
        )
        transaction.save_resource(
            Agent(
                slug="reception",
                name="Reception",
                number="700",
                greeting=GREETING,
                realtime={"provider": "Main"},
            )
        )
        transaction.save_resource(Trunk(name="Office", addresses=["192.0.2.10"]))
        transaction.save_resource(Did(number=did, name="Main line", agent="reception"))
    return TenantScope.from_slug(session, slug)


def enable_call_transcription(tenant_scope, generation="on_demand", **options):
    """Enable call transcription, on demand only unless `options` override that."""
    summary = {"generation": generation, "provider": "Writer"}
    settings = {"provider": "Local", "disable_automatic": True, "summary": summary} | options
    with edit_tenant_config(tenant_scope, OPERATOR_ACTOR) as transaction:
        if all(row.key != "Writer" for row in tenant_scope.list_resources(Provider)):
            transaction.save_resource(
                Provider(
                    name="Writer",
                    vendor="openai",
                    scopes=["text"],
                    url=VENDOR_URL,
                    credentials={"api_key": API_KEY},
                )
            )
        transaction.save_profile(
            TenantProfile.parse(tenant_scope.tenant.document | {"call_transcription": settings})
        )


def build_agent_joined_event(name, at=0):
    return AgentJoinedEvent(
        at=at, slug=name.lower(), name=name, engine="realtime", providers=["Main"], models=["m-1"]
    )


def build_vendor_event(at, id, type="session.created"):
    return VendorEvent(
        at=at, id=id, provider="Main", direction="received", message={"type": type, "event_id": id}
    )


AGENT_CALL_EVENTS = [
    build_agent_joined_event("Reception"),
    build_vendor_event(0, "event_first"),
    UtteranceEvent(at=0.5, until=3, speaker="agent", text="Hello, how can I help?"),
    UtteranceEvent(at=4, until=6, speaker="caller", text=ARABIC_TEXT),
    UtteranceEvent(at=6.8, until=9, speaker="agent", text="Type your order", delay=0.8, interrupted=True),
    DtmfEvent(at=10, key="7"),
    ToolCallEvent(
        at=11, until=11.5, name="search_knowledge", arguments='{"query": "order"}', result="<b>none</b>"
    ),
    NoteEvent(at=12, text="The call was held."),
    build_agent_joined_event("Sales", at=13),
    build_vendor_event(13, "event_second"),
    UtteranceEvent(at=14, until=17, speaker="agent", text="Sales here."),
    CallEndedEvent(
        at=20,
        outcome="answered",
        outcome_detail="voice_agent",
        disconnected_by="transfer",
        transferred_to="201",
    ),
]
TICKETED_CALL_EVENTS = [
    AGENT_CALL_EVENTS[0],
    TicketRequestEvent(
        questions=[], variants=[{"key": "other", "subject": "A call", "queue": "Support"}], model=None
    ),
    *AGENT_CALL_EVENTS[1:],
]
FAILED_CALL_EVENTS = [
    CallEndedEvent(outcome="failed", outcome_detail="provider_failed", disconnected_by="system")
]


def create_call(
    slug,
    events=AGENT_CALL_EVENTS,
    caller="+15550100123",
    recorded_seconds=None,
    voicemail_audio=b"",
    **fields,
):
    """Ingest a call whose recording has a tone for each utterance in `events`, and return its ID."""
    defaults = {"callee": "700", "trunk": "Office", "started_at": NOON}
    started_event = CallStartedEvent(id=uuid4().hex, tenant=slug, caller=caller, **defaults | fields)
    sample_count = None if recorded_seconds is None else int(recorded_seconds * 8000)
    with TemporaryDirectory() as spool_directory:
        lines = [cdr_events.CALL_EVENT_ADAPTER.dump_json(event) + b"\n" for event in (started_event, *events)]
        Path(spool_directory, cdr_events.EVENTS_FILE).write_bytes(b"".join(lines))
        for speaker, file in zip(("caller", "agent"), cdr_events.AUDIO_FILES, strict=True):
            Path(spool_directory, file).write_bytes(_build_channel_audio(events, speaker)[:sample_count])
        Path(spool_directory, cdr_events.VOICEMAIL_FILE).write_bytes(voicemail_audio)
        import_call(Path(spool_directory))
    return started_event.id


def _build_channel_audio(events, speaker):
    audio = bytearray(generate_silence(events[-1].at))
    for utterance in (
        event for event in events if isinstance(event, UtteranceEvent) and event.speaker == speaker
    ):
        tone = generate_tone(440, utterance.until - utterance.at)
        start = int(utterance.at * 8000)
        audio[start : start + len(tone)] = tone
    return audio
