"""API tokens. Only a token's SHA-256 hash is stored.

With access "all", a tenant token has a tenant admin's permissions, and a system token a system admin's.
"""

import hashlib
import secrets
from contextlib import suppress
from datetime import timedelta
from typing import Annotated, Literal

from pydantic import Field
from sqlalchemy import Select, select, update
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from hub.db.engine import open_session
from hub.db.tables import ApiTokenRow, TenantRow, get_utc_now
from hub.db.tenant_scope import NotFoundError, TenantScope
from hub.schema.base import ChoiceLabels, ConfigModel, SingleLineStr
from hub.services.audit.log import Actor, record_audit_entry

LAST_USED_UPDATE_INTERVAL = timedelta(minutes=5)
ACCESS_LABELS = {  # Each level includes those below it.
    "all": "All that an admin can do",
    "report_calls": "Read, report and upload calls",
    "read_calls": "Read calls and voicemail",
}

TokenAccess = Literal["all", "report_calls", "read_calls"]


class TokenSettings(ConfigModel):
    name: Annotated[SingleLineStr, Field(max_length=100)] = Field(
        "", title="Name", description="The program that will use it, such as Billing."
    )
    access: Annotated[TokenAccess, ChoiceLabels(ACCESS_LABELS)] = Field(
        "all", title="Access", description="A phone system needs no more than to report and upload calls."
    )


def create_tenant_token(
    tenant_scope: TenantScope, actor: Actor, name: str = "", access: TokenAccess = "all"
) -> str:
    """Issue a token for the tenant, and return its plaintext."""
    settings = TokenSettings(name=name, access=access)
    _, token = issue_api_token(tenant_scope.session, actor, tenant_scope.tenant, settings)
    return token


def issue_api_token(
    session: Session, actor: Actor, tenant: TenantRow | None, settings: TokenSettings
) -> tuple[ApiTokenRow, str]:
    """Create and commit a token, and return its row and plaintext. Without `tenant` it is a system token."""
    token = f"aihub_{secrets.token_urlsafe(32)}"
    row = ApiTokenRow(tenant=tenant, name=settings.name, access=settings.access, digest=_hash_token(token))
    session.add(row)
    session.flush()
    record_audit_entry(session, actor, row.tenant_id, "created", _format_audit_subject(row), row.name)
    session.commit()
    return row, token


def select_api_tokens(tenant: TenantRow | None) -> Select[ApiTokenRow]:
    return select(ApiTokenRow).filter_by(tenant_id=tenant and tenant.id).order_by(ApiTokenRow.id.desc())


def revoke_api_token(session: Session, actor: Actor, tenant: TenantRow | None, token_id: int) -> None:
    if not (row := session.scalar(select_api_tokens(tenant).where(ApiTokenRow.id == token_id))):
        raise NotFoundError
    record_audit_entry(session, actor, row.tenant_id, "revoked", _format_audit_subject(row), row.name)
    session.delete(row)
    session.commit()


def find_api_token(session: Session, token: str) -> ApiTokenRow | None:
    return session.scalar(select(ApiTokenRow).filter_by(digest=_hash_token(token)))


def get_token_actor(row: ApiTokenRow) -> Actor:
    return Actor(_format_audit_subject(row), is_system_admin=row.tenant_id is None)


def has_access(row: ApiTokenRow, required_access: TokenAccess) -> bool:
    return list(ACCESS_LABELS).index(row.access) <= list(ACCESS_LABELS).index(required_access)


def is_last_used_current(row: ApiTokenRow) -> bool:
    """Return whether `last_used_at` was updated within `LAST_USED_UPDATE_INTERVAL`."""
    return row.last_used_at is not None and get_utc_now() - row.last_used_at < LAST_USED_UPDATE_INTERVAL


def update_last_used(token_id: int) -> None:
    """Set the token's `last_used_at`. If the database is busy or down, leave that to a later request."""
    with suppress(OperationalError), open_session() as session:
        session.execute(update(ApiTokenRow).filter_by(id=token_id).values(last_used_at=get_utc_now()))
        session.commit()


def _format_audit_subject(row: ApiTokenRow) -> str:
    return f"API token {row.id}" if row.tenant_id else f"system API token {row.id}"


def _hash_token(token: str) -> str:
    """Hash `token`. It has 256 random bits, so a fast hash is sufficient."""
    return hashlib.sha256(token.encode()).hexdigest()
