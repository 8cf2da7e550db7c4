"""Verifying that this host's secret key, storage and Redis belong to the database.

With any others, it would write secrets or recordings that the rest of the cluster cannot read.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from hub import storage
from hub.cluster import node_registry
from hub.core.crypto import encrypt_secret
from hub.core.redis_client import get_redis
from hub.core.settings import get_settings
from hub.db.engine import get_engine
from hub.db.tables import CallRow, IdentityRow, generate_nonce
from hub.services.installation import stored_secrets

RECORDING_SAMPLE_SIZE = 20
_REDIS_KEY = "identity"

log = logging.getLogger(__name__)


class IdentityMismatchError(Exception):
    """The key, storage or Redis belongs to another installation. The message is for the operator."""


@contextmanager
def hold_startup_lock() -> Iterator[None]:
    """Serialize the startup of hosts that share PostgreSQL. With SQLite, the data directory's locks do."""
    with get_engine().begin() as connection:
        if connection.dialect.name == "postgresql":
            connection.exec_driver_sql("SELECT pg_advisory_xact_lock(2)")
        yield


def check_secret_key(session: Session) -> None:
    """Raise `IdentityMismatchError` unless the key decrypts the identity row.

    A database without that row is checked by its stored secrets, so that a wrong key is not adopted.
    """
    encrypted_names = list(session.scalars(select(IdentityRow.encrypted_name)))
    ciphertexts = encrypted_names or [secret for _, secret in stored_secrets.iter_stored_secrets(session)]
    if ciphertexts and not any(map(stored_secrets.can_decrypt, ciphertexts)):
        key_source = (
            "AIHUB_SECRET_KEY"
            if get_settings().secret_key
            else f"The key in {get_settings().data_dir / 'secret.key'}"
        )
        raise IdentityMismatchError(
            f"{key_source} is not this database's key. Set AIHUB_SECRET_KEY to the hub's own. "
            "If that is lost, run `aihub up --accept-loss` and enter every credential again."
        )
    _get_or_create_identity(session)


def check_storage(session: Session) -> None:
    """Raise `IdentityMismatchError` unless storage has the marker or, if unmarked, a recent recording."""
    row = _get_or_create_identity(session)
    expected_keys = [_get_marker_key(row)] if row.storage_marked else _list_latest_recordings(session)
    session.commit()
    try:
        is_match = not expected_keys or any(map(storage.file_exists, expected_keys))
    except OSError as error:  # Calls can wait in the spool.
        if not row.storage_marked:
            raise
        log.warning("The storage cannot be checked: %s", error)
        return
    if not is_match:
        location = (
            "The bucket of AIHUB_STORAGE_URL"
            if get_settings().storage_url
            else get_settings().data_dir / "files"
        )
        raise IdentityMismatchError(
            f"{location} does not hold this database's files. Give every machine the same AIHUB_STORAGE_URL, "
            f"or copy all the files over, with {expected_keys[0]}. "
            "If they are lost, run `aihub up --accept-loss`."
        )


def claim_storage(session: Session) -> None:
    """Check the storage, and write the marker file on the first start."""
    check_storage(session)
    if not (row := _get_or_create_identity(session)).storage_marked:
        _write_storage_marker(session, row)


def check_redis(session: Session) -> None:
    """Claim Redis, or raise `IdentityMismatchError` if another installation's nodes are using it."""
    name = _get_or_create_identity(session).name
    session.commit()
    if get_redis().get(_REDIS_KEY) not in (None, name) and node_registry.list_running_nodes():
        raise IdentityMismatchError(
            "A hub with another database is using the Redis of REDIS_URL. "
            "Give every machine the same DATABASE_URL, or give each hub its own Redis."
        )
    get_redis().set(_REDIS_KEY, name)


def reset_identity(session: Session) -> None:
    """Adopt this host's key and storage as the installation's."""
    name = _get_or_create_identity(session).name
    session.execute(delete(IdentityRow))
    row = IdentityRow(name=name, encrypted_name=encrypt_secret(name))
    session.add(row)
    _write_storage_marker(session, row)


def _write_storage_marker(session: Session, row: IdentityRow) -> None:
    marker_key = _get_marker_key(row)
    session.commit()
    with storage.get_storage().open_writer(marker_key) as file:
        file.write(b"AI Hub knows its storage by this file. Keep it with the others.\n")
    row.storage_marked = True
    session.commit()


def _get_marker_key(row: IdentityRow) -> str:
    return f"hub-{row.name}"


def _list_latest_recordings(session: Session) -> list[str]:
    recorded = select(CallRow.recording).where(CallRow.recording.is_not(None))
    latest = recorded.order_by(CallRow.started_at.desc()).limit(RECORDING_SAMPLE_SIZE)
    return list(filter(None, session.scalars(latest)))


def _get_or_create_identity(session: Session) -> IdentityRow:
    if not (row := session.scalar(select(IdentityRow))):
        name = generate_nonce()
        row = IdentityRow(name=name, encrypted_name=encrypt_secret(name))
        session.add(row)
        session.commit()
    return row
