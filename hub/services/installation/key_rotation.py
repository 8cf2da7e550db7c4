"""Re-encrypting all stored secrets with the current key. It is safe to interrupt and to run again."""

from typing import NamedTuple

from sqlalchemy import JSON, String, inspect, select, update
from sqlalchemy.orm import Session

from hub.config.live_transcription import LiveTranscription
from hub.core import keyring
from hub.core.crypto import encrypt_secret, reencrypt_secrets
from hub.db.tables import Base, IdentityRow, ResourceRow, TenantRow, UserRow, VersionRow
from hub.db.tenant_scope import TenantScope
from hub.transcription.callback_client import derive_tenant_signing_secret

ENCRYPTED_TABLES = (ResourceRow, VersionRow, UserRow)  # The tenant's own row is handled separately.


class KeyRotationResult(NamedTuple):
    row_count: int
    revisions: dict[str, int]  # By tenant: the first config snapshot that has no secret under the old key.


def reencrypt_all_secrets(session: Session) -> KeyRotationResult:
    """Re-encrypt every secret, committing one tenant at a time."""
    row_count = 0
    revisions = {}
    for tenant_id in session.scalars(select(TenantRow.id)).all():
        # Incrementing the revision locks the tenant, and makes every node reload its config snapshot.
        session.execute(update(TenantRow).filter_by(id=tenant_id).values(revision=TenantRow.revision + 1))
        tenant = session.get_one(TenantRow, tenant_id, populate_existing=True)
        if _reencrypt_row(tenant):
            row_count += 1
        row_count += sum(_reencrypt_rows(session, table, tenant_id) for table in ENCRYPTED_TABLES)
        row_count += _pin_signing_secrets(TenantScope(session, tenant))
        revisions[tenant.slug] = tenant.revision
        session.commit()
    # A no-op UPDATE, to lock the rows.
    session.execute(update(UserRow).filter_by(tenant_id=None).values(name=UserRow.name))
    row_count += _reencrypt_rows(session, UserRow, None)
    for identity in session.scalars(select(IdentityRow)):
        _reencrypt_row(identity)
    session.commit()
    return KeyRotationResult(row_count, revisions)


def _reencrypt_rows(session: Session, table: type[Base], tenant_id: int | None) -> int:
    rows = session.scalars(select(table).filter_by(tenant_id=tenant_id).with_for_update()).all()
    return sum(map(_reencrypt_row, rows))


def _reencrypt_row(row: Base) -> bool:
    """Re-encrypt the secrets in the text and JSON columns of `row`. Return whether any changed."""
    has_changed = False
    for name, column in inspect(type(row)).columns.items():
        if not isinstance(column.type, JSON | String):
            continue
        old_value = getattr(row, name)
        new_value = reencrypt_secrets(old_value)
        if new_value != old_value:
            setattr(row, name, new_value)
            has_changed = True
    return has_changed


def _pin_signing_secrets(tenant_scope: TenantScope) -> int:
    """Store the tenant's derived signing secret in each live transcription that has none.

    That secret is derived from the key, and receivers verify it, so it must survive the rotation.
    """
    if not keyring.read_keyring().old:
        return 0
    rows = [
        row
        for row in tenant_scope.list_resources(LiveTranscription)
        if not row.document.get("signing_secret")
    ]
    for row in rows:
        row.document = row.document | {
            "signing_secret": encrypt_secret(derive_tenant_signing_secret(tenant_scope.tenant.slug))
        }
    return len(rows)
