"""Deleting data that is older than its tenant's retention policy allows."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from sqlalchemy import Select, exists, func, select
from sqlalchemy.orm import Session

from hub.config.retention import RetentionPolicy
from hub.db.tables import CallRow, TenantRow, TicketRow, VoicemailRow, get_utc_now
from hub.db.tenant_scope import TenantScope
from hub.schema.base import InvalidInputError
from hub.services.audit.log import Actor, record_audit_entry
from hub.services.jobs.context import JobContext, JobDeferredError
from hub.services.jobs.queue import ensure_job
from hub.services.privacy import call_deletion
from hub.services.privacy.deletion_counts import DeletionCounts
from hub.services.tenant_config.transaction import edit_tenant_config

RETENTION_INTERVAL_SECONDS = 3600
RETENTION_ACTOR = Actor("retention", is_system_admin=False)
_COUNTS_CHECKPOINT = "deleted"


class ExpiredData(NamedTuple):
    name: str  # The field of `DeletionCounts` that counts it.
    ids: Select[Any]
    delete: Callable[[TenantScope, Sequence[str]], None]


def preview_retention(tenant_scope: TenantScope, policy: RetentionPolicy) -> DeletionCounts:
    """Count what `policy` would delete now, or raise `InvalidInputError` if it is invalid."""
    if issues := list(policy.iter_issues()):
        raise InvalidInputError(*issues)
    counts = DeletionCounts()
    expired_calls = None
    for name, call_ids, _ in _list_expired_data(tenant_scope, policy):
        if name == "calls":
            counts = DeletionCounts.from_calls(tenant_scope.session, call_ids)
            expired_calls = call_ids
            continue
        remaining_ids = call_ids if expired_calls is None else call_ids.except_(expired_calls)
        count = tenant_scope.session.scalar(select(func.count()).select_from(remaining_ids.subquery()))
        counts += DeletionCounts(**{name: count or 0})
    return counts


def save_retention(tenant_scope: TenantScope, actor: Actor, policy: RetentionPolicy) -> None:
    if issues := list(policy.iter_issues()):
        raise InvalidInputError(*issues)
    with edit_tenant_config(tenant_scope, actor) as transaction:
        transaction.save_profile(tenant_scope.tenant.profile.model_copy(update={"retention": policy}))
    _enqueue_if_expired(tenant_scope)


def enqueue_retention_jobs(session: Session) -> None:
    """Enqueue a job for each tenant that has expired data."""
    tenants = session.execute(select(TenantRow.id, TenantRow.document)).all()
    for tenant_id, document in tenants:
        if any(document.get("retention", {}).values()):
            _enqueue_if_expired(TenantScope(session, session.get_one(TenantRow, tenant_id)))


def run_retention_job(job_context: JobContext) -> None:
    """Delete expired data in batches. Each commits its counts, so the audit entry survives a crash."""
    tenant_scope = job_context.tenant_scope
    counts = DeletionCounts(**job_context.load_checkpoints().get(_COUNTS_CHECKPOINT, {}))
    while batch := _get_next_batch(tenant_scope):
        expired, call_ids = batch
        counts += (
            DeletionCounts.from_calls(tenant_scope.session, call_ids)
            if expired.name == "calls"
            else DeletionCounts(**{expired.name: len(call_ids)})
        )
        expired.delete(tenant_scope, call_ids)
        job_context.save_checkpoint(_COUNTS_CHECKPOINT, asdict(counts))
        if job_context.is_time_slice_expired:
            raise JobDeferredError
        call_deletion.yield_to_writers()
    if counts:
        record_audit_entry(
            tenant_scope.session,
            RETENTION_ACTOR,
            tenant_scope.tenant.id,
            "deleted",
            "what was past its age",
            str(counts),
        )


def _enqueue_if_expired(tenant_scope: TenantScope) -> None:
    if _get_next_batch(tenant_scope):
        ensure_job(tenant_scope, "retention", "", is_interactive=False)
        tenant_scope.session.commit()


def _get_next_batch(tenant_scope: TenantScope) -> tuple[ExpiredData, Sequence[str]] | None:
    """Select by the current policy, so that an admin can stop a mistaken deletion by changing it."""
    policy = RetentionPolicy.parse(tenant_scope.tenant.document.get("retention", {}))
    for expired in _list_expired_data(tenant_scope, policy):
        if call_ids := tenant_scope.session.scalars(expired.ids.limit(call_deletion.DELETE_BATCH_SIZE)).all():
            return expired, call_ids
    return None


def _list_expired_data(tenant_scope: TenantScope, policy: RetentionPolicy) -> list[ExpiredData]:
    """List a query for each kind of data that `policy` limits, with entire calls first."""
    expired_data = []
    calls = select(CallRow.id).filter_by(tenant_id=tenant_scope.tenant.id)
    if days := policy.call_days:
        expired_ids = calls.where(CallRow.started_at < _get_cutoff(days))
        if policy.keep_open_tickets:
            open_ticket = exists().where(TicketRow.call_id == CallRow.id, TicketRow.status != "closed")
            expired_ids = expired_ids.where(~open_ticket.correlate(CallRow))
        expired_data.append(ExpiredData("calls", expired_ids.correlate(None), call_deletion.delete_calls))
    if days := policy.audio_days:
        expired_ids = calls.where(CallRow.started_at < _get_cutoff(days), CallRow.recording.is_not(None))
        expired_data.append(ExpiredData("recordings", expired_ids, call_deletion.delete_recordings))
    if days := policy.sip_trace_days:
        expired_ids = calls.where(CallRow.started_at < _get_cutoff(days), CallRow.sip_trace.is_not(None))
        expired_data.append(ExpiredData("sip_traces", expired_ids, call_deletion.delete_sip_traces))
    if days := policy.voicemail_days:
        messages = select(VoicemailRow.id).filter_by(tenant_id=tenant_scope.tenant.id)
        expired_data.append(
            ExpiredData(
                "voicemails",
                messages.where(VoicemailRow.left_at < _get_cutoff(days)),
                call_deletion.delete_voicemails,
            )
        )
    return expired_data


def _get_cutoff(days: int) -> datetime:
    return get_utc_now() - timedelta(days=days)
