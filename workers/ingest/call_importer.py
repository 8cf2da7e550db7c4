"""Import of one call from its spool directory into database rows and stored files."""

from contextlib import suppress
from pathlib import Path

from redis import RedisError
from sqlalchemy import or_, select
from sqlalchemy.orm import Session

from hub import storage
from hub.cdr.events import (
    AUDIO_FILES,
    CALL_EVENT_ADAPTER,
    EVENTS_FILE,
    VOICEMAIL_FILE,
    CallStartedEvent,
    SipMessageEvent,
    is_ticket_required,
)
from hub.config.telephony.extensions import Extension
from hub.db.engine import open_session
from hub.db.tables import CallRow, ResourceRow
from hub.db.tenant_scope import TenantScope
from hub.services.agent_report import aggregation
from hub.services.calls import pbx_annotations, post_processing, recordings
from hub.services.jobs.queue import enqueue_job
from hub.services.privacy import erasure
from hub.services.usage import call_usage
from workers.ingest import event_splitter, live_transcript
from workers.ingest.event_splitter import replace_nul_characters

MAX_NUMBER_CHARS = 200  # PostgreSQL limits the size of an index entry.


def import_call(directory: Path) -> None:
    """Import the call in `directory`.

    This is idempotent, and safe to repeat after a crash: storage keys are deterministic, and the rows are
    committed last.

    Raises:
        ValueError: The first event is not a `CallStartedEvent`.
    """
    with (directory / EVENTS_FILE).open("rb") as lines:
        events = event_splitter.parse_event_lines(lines)
        started, _ = next(events, (None, b""))
        if not isinstance(started, CallStartedEvent):
            raise ValueError(f"{EVENTS_FILE} does not say whose call this is.")
        with open_session() as session:
            if session.get(CallRow, started.id):
                # The previous attempt may have crashed between its commit and this step.
                _apply_pbx_annotations(started.id)
                return
            tenant_scope = TenantScope.from_slug(session, started.tenant)
            if erasure.was_erased_on_ingestion(tenant_scope, started.id, started.started_at):
                return
            tenant_id = tenant_scope.tenant.id
        prefix = recordings.build_storage_prefix(tenant_id, started.started_at, started.id)
        partitioned = event_splitter.PartitionedEvents(events, prefix)
    call = _build_call_row(tenant_id, started, partitioned)
    recordings.store_recording(call, [directory / name for name in AUDIO_FILES], prefix)
    _store_sip_trace(call, partitioned.sip_messages, f"{prefix}.sip.jsonl")
    voicemail_leg = next((leg for leg in reversed(call.legs) if leg.kind == "voicemail"), None)
    if voicemail_leg:
        recordings.store_voicemail(call, voicemail_leg, directory / VOICEMAIL_FILE, prefix)
    _set_leg_durations(call)
    live_transcript.attach_live_transcript(call, partitioned)
    with open_session() as session, session.begin():
        _link_extensions(session, call)
        session.add(call)
        tenant_scope = TenantScope.from_slug(session, started.tenant)
        call_usage.record_call_usage(tenant_scope, call, partitioned.usage_events)
        aggregation.add_call_to_report(session, call)
        if erasure.erase_late_call(tenant_scope, call):
            return  # An erased call must not reach any provider, webhook or e-mail.
        if not call.test and is_ticket_required(call.entries):
            enqueue_job(session, tenant_id, "ticket", call.id)
        post_processing.handle_call_ingested(tenant_scope, call)
    _apply_pbx_annotations(started.id)


def _apply_pbx_annotations(call_id: str) -> None:
    with suppress(RedisError):
        pbx_annotations.apply_pbx_annotations(call_id)


def _build_call_row(
    tenant_id: int, started: CallStartedEvent, partitioned: event_splitter.PartitionedEvents
) -> CallRow:
    ended = partitioned.ended
    return CallRow(
        id=started.id,
        tenant_id=tenant_id,
        started_at=started.started_at,
        seconds=ended.at,
        direction=started.direction,
        caller=replace_nul_characters(started.caller)[:MAX_NUMBER_CHARS],
        callee=replace_nul_characters(started.callee)[:MAX_NUMBER_CHARS],
        trunk=replace_nul_characters(started.trunk),
        extension=replace_nul_characters(started.extension),
        diverted_from=replace_nul_characters(started.diverted_from),
        service_plan=replace_nul_characters(started.service_plan),
        rating_extension=replace_nul_characters(started.rating_extension),
        outcome=ended.outcome,
        outcome_detail=replace_nul_characters(ended.outcome_detail),
        disconnected_by=ended.disconnected_by,
        transferred_to=ended.transferred_to and replace_nul_characters(ended.transferred_to),
        test=started.test,
        waveform={"caller": [], "agent": []},
        log=partitioned.log,
        legs=partitioned.legs,
    )


def _store_sip_trace(call: CallRow, messages: list[SipMessageEvent], key: str) -> None:
    if messages:
        with storage.get_storage().open_writer(key) as file:
            file.writelines(CALL_EVENT_ADAPTER.dump_json(message) + b"\n" for message in messages)
        call.sip_trace = key


def _set_leg_durations(call: CallRow) -> None:
    """Set each leg's duration to the time until the next leg starts or the call ends."""
    end = call.seconds
    for leg in reversed(call.legs):
        leg.seconds = max(0, round(end - leg.start, 3))
        end = leg.start


def _link_extensions(session: Session, call: CallRow) -> None:
    """Link `call` to the extensions that had its numbers when it started.

    Ingestion can be delayed, so an extension that got its number after the start of the call is ignored.
    """
    if not (numbers := recordings.get_extension_numbers(call)):
        return
    extension_query = (
        select(ResourceRow)
        .filter_by(tenant_id=call.tenant_id, kind=Extension.kind)
        .where(
            ResourceRow.key.in_(numbers),
            or_(ResourceRow.key_changed_at.is_(None), ResourceRow.key_changed_at <= call.started_at),
        )
    )
    recordings.link_extensions(call, {row.key: row.id for row in session.scalars(extension_query)})
