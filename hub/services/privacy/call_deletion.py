"""Deleting a batch of calls, or one kind of their data. The caller commits.

Files are deleted before rows, so that a crash leaves a row to delete again and never an orphaned file.
They are also deleted before the first write, so that no transaction waits for storage.
"""

import time
from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, delete, select, update

from hub import storage
from hub.db.tables import (
    AgentCallRow,
    CallExtensionRow,
    CallRow,
    CommentRow,
    DeliveryRow,
    LegRow,
    PassageRow,
    SummaryRow,
    TicketRow,
    TranscriptRow,
    UsageRow,
    VoicemailRow,
)
from hub.db.tenant_scope import TenantScope
from hub.services.jobs.kinds import CALL_JOB_KINDS, VOICEMAIL_JOB_KINDS
from hub.services.jobs.queue import delete_jobs

DELETE_BATCH_SIZE = 100
YIELD_SECONDS = 0.05

# The call ID column of each table whose rows are deleted with a call, in deletion order.
DELETED_WITH_CALL: list[Any] = [
    AgentCallRow.call_id,
    DeliveryRow.call_id,
    TicketRow.call_id,
    TranscriptRow.call_id,
    SummaryRow.call_id,
    LegRow.call_id,
    CallExtensionRow.call_id,
    VoicemailRow.id,
    PassageRow.call_id,
    CallRow.id,
]
# These refer to a call but outlive it. They hold neither phone numbers nor speech.
RETAINED_AFTER_CALL: list[Any] = [UsageRow.call_id]
_FILE_COLUMNS: list[tuple[Any, Any]] = [
    (CallRow.id, CallRow.recording),
    (CallRow.id, CallRow.sip_trace),
    (LegRow.call_id, LegRow.events),
    (VoicemailRow.id, VoicemailRow.audio),
]


def delete_calls(tenant_scope: TenantScope, call_ids: Sequence[str]) -> None:
    for id_column, key_column in _FILE_COLUMNS:
        _delete_files(tenant_scope, key_column, id_column.in_(call_ids))
    _lock_calls(tenant_scope, call_ids)
    delete_jobs(tenant_scope, CALL_JOB_KINDS, call_ids)
    ticket_ids = select(TicketRow.id).where(TicketRow.call_id.in_(call_ids))
    tenant_scope.session.execute(delete(CommentRow).where(CommentRow.ticket_id.in_(ticket_ids)))
    for column in DELETED_WITH_CALL:
        tenant_scope.session.execute(delete(column.class_).where(column.in_(call_ids)))


def delete_recordings(tenant_scope: TenantScope, call_ids: Sequence[str]) -> None:
    _delete_files(tenant_scope, CallRow.recording, CallRow.id.in_(call_ids))
    _lock_calls(tenant_scope, call_ids, recording=None, waveform={"caller": [], "agent": []})
    delete_jobs(tenant_scope, ["transcript"], call_ids)


def delete_sip_traces(tenant_scope: TenantScope, call_ids: Sequence[str]) -> None:
    _delete_files(tenant_scope, CallRow.sip_trace, CallRow.id.in_(call_ids))
    _lock_calls(tenant_scope, call_ids, sip_trace=None)


def delete_voicemails(tenant_scope: TenantScope, call_ids: Sequence[str]) -> None:
    _delete_files(tenant_scope, VoicemailRow.audio, VoicemailRow.id.in_(call_ids))
    tenant_scope.session.execute(delete(VoicemailRow).where(VoicemailRow.id.in_(call_ids)))
    delete_jobs(tenant_scope, VOICEMAIL_JOB_KINDS, call_ids)
    transcripts = delete(TranscriptRow).filter_by(part="voicemail")
    tenant_scope.session.execute(transcripts.where(TranscriptRow.call_id.in_(call_ids)))


def yield_to_writers() -> None:
    """Sleep between batches. SQLite's writers poll for the lock, so they need a gap to acquire it."""
    time.sleep(YIELD_SECONDS)


def _lock_calls(tenant_scope: TenantScope, call_ids: Sequence[str], **changes: object) -> None:
    """Apply `changes`. Even a no-op UPDATE locks the calls, so that no job adds to them meanwhile."""
    tenant_scope.session.execute(
        update(CallRow).where(CallRow.id.in_(call_ids)).values(seconds=CallRow.seconds, **changes)
    )


def _delete_files(tenant_scope: TenantScope, key_column: Any, condition: ColumnElement[bool]) -> None:
    for storage_key in filter(None, tenant_scope.session.scalars(select(key_column).where(condition)).all()):
        storage.get_storage().delete(storage_key)
