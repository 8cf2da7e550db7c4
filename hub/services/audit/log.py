"""The single write path for the audit log. Entries name settings and IDs, never values or phone numbers."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

from sqlalchemy import Select, func, insert, literal, select
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from hub.db.tables import AuditRow, UserRow, UtcDateTime, get_utc_now
from hub.services.common.errors import PermissionDeniedError

log = logging.getLogger(__name__)

AuditKind = Literal["change", "sign_in", "access"]

DEDUPLICATION_WINDOW = timedelta(hours=1)
MAX_FAILED_SIGN_IN_ENTRIES = 20  # In one window, for each user and for all unknown user names together.
FAILED_SIGN_IN_ACTION = "failed to sign in as"

# The IP address of the current request's client. Empty in commands and jobs.
client_address: ContextVar[str] = ContextVar("address", default="")


@dataclass(frozen=True)
class Actor:
    """Who performs an action: a user, an API token, the operator or a background job."""

    name: str
    is_system_admin: bool


OPERATOR_ACTOR = Actor("command line", is_system_admin=True)
ANONYMOUS_ACTOR = Actor("not signed in", is_system_admin=False)


def require_system_admin(actor: Actor, action: str) -> None:
    """Raise `PermissionDeniedError`, with `action` in its message, unless `actor` is a system admin."""
    if not actor.is_system_admin:
        raise PermissionDeniedError(f"Only a system admin can {action}.")


def record_audit_entry(
    session: Session,
    actor: Actor,
    tenant_id: int | None,
    action: str,
    subject: str,
    detail: str = "",
    *,
    kind: AuditKind = "change",
) -> AuditRow:
    """Add an entry to the caller's transaction."""
    origin = {"tenant_id": tenant_id, "actor": actor.name, "address": client_address.get()}
    row = AuditRow(**origin, kind=kind, action=action, subject=subject, detail=detail)
    session.add(row)
    return row


def record_read_access(session: Session, actor: Actor, tenant_id: int, subject: str) -> None:
    """Record a "read" access. If the write fails, log it instead, so that pages open on a full disk."""
    with _log_on_write_failure(session, f"{actor.name} read {subject}, from {client_address.get()}"):
        record_access(session, actor, tenant_id, "read", subject)


def record_access(session: Session, actor: Actor, tenant_id: int, action: str, subject: str) -> None:
    """Record an access and commit, unless the same one was recorded within `DEDUPLICATION_WINDOW`.

    An audio player fetches one recording with many range requests.
    """
    entry = {"actor": actor.name, "address": client_address.get(), "action": action, "subject": subject}
    duplicates = _select_recent_entries(tenant_id, "access").filter_by(**entry).exists()
    if session.scalar(select(duplicates)):
        return
    values = entry | {"tenant_id": tenant_id, "kind": "access", "detail": ""}
    # The INSERT repeats the check, because range requests arrive concurrently.
    row = select(literal(get_utc_now(), UtcDateTime), *map(literal, values.values())).where(~duplicates)
    session.execute(insert(AuditRow).from_select(["at", *values], row))
    session.commit()


def record_sign_in_failure(session: Session, user: UserRow | None, reason: str) -> None:
    """Record a failed sign-in and commit. An unknown user name is omitted, since it may be a password."""
    tenant_id, subject = (user.tenant_id, f"user {user.username}") if user else (None, "an unknown user")
    duplicates = _select_recent_entries(tenant_id, "sign_in").filter_by(
        action=FAILED_SIGN_IN_ACTION, subject=subject
    )
    entry_count = session.scalar(duplicates.with_only_columns(func.count(AuditRow.id))) or 0
    if entry_count >= MAX_FAILED_SIGN_IN_ENTRIES:
        return
    is_last_entry = entry_count + 1 == MAX_FAILED_SIGN_IN_ENTRIES
    detail = f"{reason}; more in this hour are not listed" if is_last_entry else reason
    row = record_audit_entry(
        session, ANONYMOUS_ACTOR, tenant_id, FAILED_SIGN_IN_ACTION, subject, detail, kind="sign_in"
    )
    commit_or_log(session, row)


def commit_or_log(session: Session, row: AuditRow) -> None:
    """Commit a transaction that holds only `row`, or log the entry if the write fails.

    A full disk must not lock out the admin who can fix it.
    """
    with _log_on_write_failure(session, f"{row.actor} {row.action} {row.subject}, from {row.address}"):
        session.commit()


@contextmanager
def _log_on_write_failure(session: Session, description: str) -> Iterator[None]:
    try:
        yield
    except OperationalError as error:
        session.rollback()
        log.error("The audit log cannot be written (%s), and lacks this: %s", error.orig, description)


def _select_recent_entries(tenant_id: int | None, kind: AuditKind) -> Select[int]:
    return (
        select(AuditRow.id)
        .filter_by(tenant_id=tenant_id, kind=kind)
        .where(AuditRow.at > get_utc_now() - DEDUPLICATION_WINDOW)
    )
