"""Factories for extensions, and for calls routed to extensions, queues and voicemail."""

from datetime import timedelta

from hub.cdr.events import (
    CallEndedEvent,
    DtmfEvent,
    LegAnsweredEvent,
    LegStartedEvent,
    MediaQualityEvent,
    NoteEvent,
    SipMessageEvent,
    TranscriptGapEvent,
    TranscriptionStartedEvent,
    TranscriptSegmentEvent,
    UtteranceEvent,
)
from hub.config.telephony.extensions import Extension
from hub.db.tables import get_utc_now
from hub.services.audit.log import OPERATOR_ACTOR
from hub.services.tenant_config.transaction import edit_tenant_config
from tests.doubles.openai_script import generate_tone
from tests.support.factories import sample_data

PBX_PEER = "UDP 192.0.2.10:5060"
PHONE_PEER = "TLS 192.0.2.77:49152"


def create_extension(tenant_scope, number, row=None, **fields):
    with edit_tenant_config(tenant_scope, OPERATOR_ACTOR) as transaction:
        return transaction.save_resource(
            Extension(number=number, password="long enough to do", **fields), row
        )


def build_sip_event(seconds, direction, peer, start_line, method="INVITE"):
    call_id_header = "Call-ID: first" if peer == PBX_PEER else "i: second"
    text = f"{start_line}\r\n{call_id_header}\r\nCSeq: 1 {method}\r\nFrom: <b>Ann</b>\r\n\r\n"
    return SipMessageEvent(
        time=sample_data.NOON + timedelta(seconds=seconds), direction=direction, peer=peer, text=text
    )


def build_quality_event(party, **metrics):
    defaults = {
        "codec": "PCMU",
        "encrypted": False,
        "packets": 1500,
        "loss_percent": 0,
        "jitter_ms": 2,
        "mos": 4.4,
    }
    return MediaQualityEvent(at=30, party=party, **defaults | metrics)


QUEUED_CALL_EVENTS = [
    LegStartedEvent(kind="call_flow", key="Main menu", name="Main menu"),
    build_sip_event(0.01, "sent", PBX_PEER, "SIP/2.0 200 OK"),
    build_sip_event(0, "received", PBX_PEER, "INVITE sip:700@hub SIP/2.0"),
    DtmfEvent(at=3, key="1"),
    sample_data.build_agent_joined_event("Reception", at=4),
    UtteranceEvent(at=5, until=7, speaker="caller", text="A person, please."),
    LegStartedEvent(at=10, kind="queue", key="Support", name="Support"),
    UtteranceEvent(at=8, until=10, speaker="agent", text="One moment."),
    NoteEvent(at=16, text="202 did not answer."),
    build_sip_event(16, "sent", PHONE_PEER, "INVITE sip:201@phone SIP/2.0"),
    build_sip_event(18, "received", PHONE_PEER, "SIP/2.0 200 OK"),
    LegStartedEvent(at=18, kind="extension", key="201", name="Ann"),
    LegAnsweredEvent(at=18),
    build_sip_event(30, "received", PHONE_PEER, "BYE sip:hub SIP/2.0", "BYE"),
    build_quality_event("201", encrypted=True, far_loss_percent=0, far_jitter_ms=1, round_trip_ms=24),
    build_quality_event("+15550100123", loss_percent=6.5, jitter_ms=45, mos=3.1),
    CallEndedEvent(at=30, outcome="answered", outcome_detail="queue", disconnected_by="callee"),
]
LIVE_TRANSCRIPTION_EVENTS = [
    TranscriptionStartedEvent(
        configuration="Assist", provider="Ears", model="m-1", language="en", redacted=False
    ),
    TranscriptSegmentEvent(
        at=3, until=5, speaker="caller", text=sample_data.ARABIC_TEXT, sentiment="NEGATIVE"
    ),
    TranscriptSegmentEvent(at=1, until=2.5, speaker="callee", text="Hello <b>there</b>"),
    TranscriptGapEvent(at=6, until=8),
]
DIRECT_CALL_EVENTS = [
    LegStartedEvent(kind="extension", key="201", name="Ann"),
    LegAnsweredEvent(),
    CallEndedEvent(at=9, outcome="answered", outcome_detail="extension", disconnected_by="caller"),
]


def build_unanswered_events(number):
    return [
        LegStartedEvent(kind="extension", key=number, name=""),
        LegStartedEvent(kind="voicemail", key=number, name=""),
        CallEndedEvent(at=8, outcome="missed", outcome_detail="voicemail", disconnected_by="caller"),
    ]


def create_voicemail(slug, number, **fields):
    """Ingest a two-second voicemail for extension `number`, and return its call ID."""
    defaults = {
        "started_at": get_utc_now(),
        "callee": number,
        "recorded_seconds": 0,
        "voicemail_audio": generate_tone(440, 2),
    }
    return sample_data.create_call(slug, build_unanswered_events(number), **defaults | fields)
