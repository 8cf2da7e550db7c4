"""Reading stored call transcripts."""

from operator import itemgetter

from sqlalchemy import select

from hub.db.tables import CallRow, TranscriptRow
from hub.db.tenant_scope import TenantScope
from hub.schema.base import JsonObject
from hub.services.calls.queries import list_utterances

_BY_START = itemgetter("start")


def list_dialogue_segments(call: CallRow) -> list[JsonObject]:
    """List the speech with agents and between people, in time order. Voicemail is excluded."""
    agent_segments = [
        {"speaker": utterance.speaker, "start": utterance.at, "end": utterance.until, "text": utterance.text}
        for leg in call.agent_legs
        for utterance in list_utterances(leg)
    ]
    return sorted([*agent_segments, *(call.transcript.segments if call.transcript else ())], key=_BY_START)


def list_segments_with_gaps(call: CallRow) -> list[JsonObject]:
    """List the dialogue's segments and the transcript's gaps, in time order. A gap has no `text`."""
    return sorted(
        [*list_dialogue_segments(call), *(call.transcript.gaps if call.transcript else ())], key=_BY_START
    )


def list_latest_live_calls(tenant_scope: TenantScope, count: int) -> list[CallRow]:
    """List the last `count` ingested calls that were transcribed live, newest first."""
    newest = tenant_scope.select(TranscriptRow).filter_by(source="live").order_by(TranscriptRow.id.desc())
    call_ids = newest.with_only_columns(TranscriptRow.call_id).limit(count)
    return list(
        tenant_scope.session.scalars(
            select(CallRow).where(CallRow.id.in_(call_ids)).order_by(CallRow.started_at.desc())
        )
    )
