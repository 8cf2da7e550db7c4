"""Calls that have a row in every table and a file of every kind, and dumps of all stored data."""

from datetime import timedelta
from unittest.mock import patch

from sqlalchemy import inspect, select

from hub import storage
from hub.cdr.events import CallEndedEvent, LegStartedEvent, SipMessageEvent, UtteranceEvent
from hub.core.settings import get_settings
from hub.db.engine import get_engine, open_session
from hub.db.search import full_text
from hub.db.tables import (
    CommentRow,
    JobRow,
    JobStepRow,
    PassageRow,
    SummaryRow,
    TicketRow,
    TranscriptRow,
    get_utc_now,
)
from hub.db.tenant_scope import TenantScope
from hub.services.backup import table_dump
from hub.services.calls import queries as call_queries
from tests.doubles.openai_script import generate_tone
from tests.support.factories import sample_data

CALLER_NUMBER = "+442079460958"


def create_full_call(tenant_scope, caller=CALLER_NUMBER, *, days_old=0, word="marmalade", **fields):
    """Ingest a call with an agent leg and a voicemail, and return its ID. All its texts contain `word`."""
    started_at = get_utc_now() - timedelta(days=days_old)
    events = [
        SipMessageEvent(time=started_at, direction="received", peer="UDP", text=f"INVITE\r\nFrom: {caller}"),
        sample_data.build_agent_joined_event("Reception"),
        sample_data.build_vendor_event(0, word),
        UtteranceEvent(at=0.1, until=0.4, speaker="caller", text=f"I want {word}. {sample_data.ARABIC_TEXT}"),
        LegStartedEvent(at=0.5, kind="voicemail", key="201", name="Ann"),
        CallEndedEvent(at=2, outcome="missed", outcome_detail="voicemail", disconnected_by="caller"),
    ]
    call_id = sample_data.create_call(
        tenant_scope.tenant.slug,
        events,
        caller,
        voicemail_audio=generate_tone(440, 1.2),
        started_at=started_at,
        **fields,
    )
    session = tenant_scope.session
    owner_keys = {"tenant_id": tenant_scope.tenant.id, "call_id": call_id}
    source_fields = dict.fromkeys(("source", "configuration", "provider", "model", "language"), "live")
    text_fields = {
        "text": word,
        "segments": [{"speaker": "caller", "start": 0, "end": 1, "text": word, "sentiment": None}],
    }
    for part in ("call", "voicemail"):
        session.add(
            TranscriptRow(
                **owner_keys,
                **source_fields,
                **text_fields,
                part=part,
                redacted=False,
                is_complete=True,
                gaps=[],
            )
        )
    session.add(SummaryRow(**owner_keys, provider="p", model="m", text=word))
    texts = dict.fromkeys(
        ("variant", "subject", "queue", "category", "priority", "summary", "error_message"), word
    )
    session.add(
        TicketRow(
            **owner_keys, **texts, caller=caller, answers=[], comments=[CommentRow(author="", text=word)]
        )
    )
    job = JobRow(tenant_id=tenant_scope.tenant.id, kind="transcript", subject=call_id, details={})
    session.add(job)
    session.flush()
    job.due_at = None  # It has failed permanently.
    session.add(JobStepRow(job_id=job.id, name="0", result=text_fields))
    session.commit()
    full_text.index_stale_passages(session)
    return call_id


def create_two_tenants(session):
    first = sample_data.create_sample_tenant(session, "acme", "+15550100")
    second = sample_data.create_sample_tenant(session, "other", "+15550200")
    return first, second


def dump_all_rows():
    """Return the rows of every table in the current schema, by table name."""
    with get_engine().connect() as connection:
        tables = [*table_dump.reflect_tables(connection).values()]
        if inspect(connection).has_table("passages"):
            tables.append(PassageRow.__table__)
        return {
            table.name: sorted(
                (row._asdict() for row in connection.execute(select(table))),
                key=lambda row: [row[column.name] for column in table.primary_key],
            )
            for table in tables
        }


def dump_all_files():
    return {file.key: storage.read_file(file.key) for file in storage.get_storage().iter_files()}


def find_files_containing(*texts):
    """Return the names of the data directory's files, including the database, that contain any of `texts`."""
    files = (path for path in get_settings().data_dir.rglob("*") if path.is_file())
    return {path.name for path in files if any(text.encode() in path.read_bytes() for text in texts)}


def search_indexed_calls(word, tenant_slug="acme"):
    """Return the IDs of the calls that contain `word`, forcing the use of the full-text index."""
    with open_session() as session, patch.multiple(full_text, SEQUENTIAL_SCAN_CALLS=1, COMMON_TERM_RATIO=0):
        return {
            call.id
            for call in call_queries.search_calls(
                TenantScope.from_slug(session, tenant_slug), call_queries.CallQuery(q=word), 500
            ).items
        }
