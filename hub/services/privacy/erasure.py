"""Erasing all of a tenant's data about one phone number. Nothing that this module stores has the number."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from itertools import batched
from typing import NamedTuple

from pydantic import Field
from redis import RedisError
from sqlalchemy import select

from hub.cluster import call_contexts, node_registry
from hub.db import sqlite_secure_delete
from hub.db.tables import AuditRow, CallRow, JobRow, generate_nonce
from hub.db.tenant_scope import TenantScope
from hub.schema.base import ConfigModel, InvalidInputError, ValidationIssue
from hub.services.audit.log import Actor, record_audit_entry
from hub.services.jobs.context import JobContext, JobDeferredError
from hub.services.jobs.queue import delete_jobs, ensure_job
from hub.services.privacy import call_deletion, tombstones
from hub.services.privacy.deletion_counts import DeletionCounts
from hub.services.privacy.phone_number_match import PhoneNumberMatcher
from hub.transcription import live_call_store

log = logging.getLogger(__name__)

INLINE_TIMEOUT_SECONDS = 10  # After this, a worker continues the erasure.
ERASURE_ACTOR = Actor("erasure", is_system_admin=False)
_CALLS_DELETED_CHECKPOINT = "removed"


class ErasureRequest(ConfigModel):
    number: str = Field(
        min_length=1,
        max_length=100,
        title="Phone number",
        description="In any spelling. Without a country's code, it is taken to be in the tenant's country.",
    )


class ErasureMatch(NamedTuple):
    matcher: PhoneNumberMatcher
    call_ids: list[str]
    counts: DeletionCounts


def find_erasure_match(tenant_scope: TenantScope, number: str) -> ErasureMatch:
    """Find the calls of `number`, or raise `InvalidInputError` if it cannot be erased."""
    return _build_match(tenant_scope, PhoneNumberMatcher.from_user_input(tenant_scope, number))


def erase_phone_number(
    tenant_scope: TenantScope,
    actor: Actor,
    match: ErasureMatch,
    *,
    timeout_seconds: float = INLINE_TIMEOUT_SECONDS,
    with_redis: bool = True,
) -> bool:
    """Erase the calls of `match`, and return whether that finished within `timeout_seconds`.

    If not, or after a crash, the erasure job does the rest. Raises `InvalidInputError` if Redis is down.
    """
    session = tenant_scope.session
    deadline = time.monotonic() + timeout_seconds
    if with_redis:
        _clear_redis(tenant_scope.tenant.slug, actor, match)
    tombstones.add_tombstone(tenant_scope, match.matcher)
    # More calls may have been ingested since the admin saw the preview.
    match = _build_match(tenant_scope, match.matcher)
    record_audit_entry(session, actor, tenant_scope.tenant.id, "erased", "a phone number", str(match.counts))
    if not match.call_ids:
        session.commit()
        return True
    subject = _enqueue_erasure(tenant_scope, match.call_ids)
    session.commit()

    def is_time_up() -> bool:
        return time.monotonic() > deadline

    try:
        is_finished = _delete_in_batches(tenant_scope, match.call_ids, is_time_up) and _purge_deleted_data(
            tenant_scope, is_time_up
        )
    except OSError as error:
        log.warning("An erasure failed, and its job will continue it: %s", error)
        session.rollback()
        return False
    if is_finished:
        delete_jobs(tenant_scope, ["erasure"], [subject])
        session.commit()
    return is_finished


def erase_late_call(tenant_scope: TenantScope, call: CallRow) -> bool:
    """If the call's number was erased after it began, enqueue its erasure and return True.

    This runs in the ingestion transaction. The call is ingested first, so that its usage is charged.
    """
    if is_erased := tombstones.matches_tombstone(tenant_scope, call):
        _enqueue_erasure(tenant_scope, [call.id])
        record_audit_entry(
            tenant_scope.session,
            ERASURE_ACTOR,
            tenant_scope.tenant.id,
            "erased",
            f"call {call.id}",
            "filed after its number's erasure",
        )
    return is_erased


def was_erased_on_ingestion(tenant_scope: TenantScope, call_id: str, started_at: datetime) -> bool:
    """Return whether the call was ingested and then erased, in which case its row may be deleted."""
    entries = select(AuditRow.id).filter_by(
        tenant_id=tenant_scope.tenant.id, actor=ERASURE_ACTOR.name, subject=f"call {call_id}"
    )
    return bool(tenant_scope.session.scalar(select(entries.where(AuditRow.at >= started_at).exists())))


def run_erasure_job(job_context: JobContext) -> None:
    if _CALLS_DELETED_CHECKPOINT not in job_context.load_checkpoints():
        if not _delete_in_batches(
            job_context.tenant_scope, job_context.details["calls"], lambda: job_context.is_time_slice_expired
        ):
            raise JobDeferredError
        job_context.save_checkpoint(_CALLS_DELETED_CHECKPOINT, {})
    if not _purge_deleted_data(job_context.tenant_scope, lambda: job_context.is_time_slice_expired):
        raise JobDeferredError(1)


def vacuum_database(tenant_scope: TenantScope) -> None:
    """Purge deleted data from a SQLite file of any size. This blocks all writers."""
    sqlite_secure_delete.begin_secure_delete(tenant_scope.session)
    while not sqlite_secure_delete.run_secure_delete_step(tenant_scope.session, ignore_size_limit=True):
        call_deletion.yield_to_writers()


def _build_match(tenant_scope: TenantScope, matcher: PhoneNumberMatcher) -> ErasureMatch:
    call_ids = matcher.find_call_ids(tenant_scope)
    counts = DeletionCounts()
    for batch in _iter_batches(call_ids):
        counts += DeletionCounts.from_calls(tenant_scope.session, batch)
    return ErasureMatch(matcher, call_ids, counts)


def _enqueue_erasure(tenant_scope: TenantScope, call_ids: list[str]) -> str:
    """Add a job that deletes `call_ids`, due after the inline attempt, and return its subject."""
    subject = generate_nonce()
    ensure_job(tenant_scope, "erasure", subject, is_interactive=True, delay_seconds=INLINE_TIMEOUT_SECONDS)
    tenant_scope.get_row(JobRow, kind="erasure", subject=subject).details = {"calls": call_ids}
    return subject


def _delete_in_batches(
    tenant_scope: TenantScope, call_ids: Sequence[str], is_time_up: Callable[[], bool]
) -> bool:
    session = tenant_scope.session
    for batch in _iter_batches(call_ids):
        if remaining_ids := session.scalars(select(CallRow.id).where(CallRow.id.in_(batch))).all():
            call_deletion.delete_calls(tenant_scope, remaining_ids)
            session.commit()
            if is_time_up():
                return False
            call_deletion.yield_to_writers()
    sqlite_secure_delete.begin_secure_delete(session)
    return True


def _purge_deleted_data(tenant_scope: TenantScope, is_time_up: Callable[[], bool]) -> bool:
    while not sqlite_secure_delete.run_secure_delete_step(tenant_scope.session):
        if is_time_up():
            return False
        call_deletion.yield_to_writers()
    return True


def _clear_redis(tenant_slug: str, actor: Actor, match: ErasureMatch) -> None:
    """Erase the number from Redis. This cannot be left to the job, which does not know the number.

    Rejected calls that belong to no tenant are erased only for a system admin.
    """
    try:
        node_registry.delete_rejected_calls(
            {tenant_slug, ""} if actor.is_system_admin else {tenant_slug}, match.matcher.matches_text
        )
        call_contexts.erase_number_from_contexts(tenant_slug, match.matcher.matches_text)
        live_call_store.delete_live_transcripts(tenant_slug, match.call_ids)
    except RedisError:
        raise InvalidInputError(
            ValidationIssue((), "Redis cannot be reached, so no call was erased. Try again soon.")
        ) from None


def _iter_batches(call_ids: Sequence[str]) -> Iterator[Sequence[str]]:
    return batched(call_ids, call_deletion.DELETE_BATCH_SIZE, strict=False)
