"""Restoring a backup into an empty installation. One transaction creates, loads and migrates the tables."""

import json
import re
import shutil
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO

from sqlalchemy import Connection, Table, select, update
from sqlalchemy.orm import Session

from hub import storage
from hub.cluster import config_snapshots
from hub.core import keyring
from hub.core.keyring import Keyring
from hub.core.settings import get_settings
from hub.db.engine import (
    get_engine,
    get_schema_revision,
    list_schema_revisions,
    lock_schema,
    migrate_database,
)
from hub.db.tables import TenantRow
from hub.services.audit.log import OPERATOR_ACTOR, record_audit_entry
from hub.services.backup import archive, table_dump
from hub.services.backup.archive import BackupManifest, InvalidBackupError

_CALL_FILE_KEY = re.compile(r"\d+/calls/[\d-]+/([^./]+)\.[^/]+")


def get_restore_marker_path() -> Path:
    """Return the path of the file that exists from the first write of a restore until its last."""
    return get_settings().data_dir / "restoring"


def restore_backup(path: Path) -> BackupManifest:
    """Restore the backup at `path`, or raise `InvalidBackupError`. Any failure leaves the hub empty."""
    manifest = archive.read_manifest(path)
    if manifest.format > archive.FORMAT_VERSION or manifest.revision not in list_schema_revisions():
        raise InvalidBackupError(
            f"The backup is from a newer version of AI Hub ({manifest.version}). Upgrade this one."
        )
    with get_engine().connect() as connection:
        _require_empty_database(connection, manifest)
    keys = _read_verified_keys(path)
    with (
        ExitStack() as rollback,
        tempfile.TemporaryFile("w+") as written_names,
        get_engine().connect() as connection,
    ):
        lock_schema(connection)
        _require_empty_database(connection, manifest)
        get_restore_marker_path().touch()
        rollback.callback(get_restore_marker_path().unlink)
        try:
            _load_archive(connection, path, manifest, written_names)
            if not get_settings().secret_key:
                rollback.callback(keyring.get_key_file_path().unlink, missing_ok=True)
                keyring.write_key_file(keys.current, keys.old)
            connection.commit()
        except BaseException:
            _delete_written_files(written_names)
            raise
        rollback.pop_all()
    get_restore_marker_path().unlink()
    return manifest


def _require_empty_database(connection: Connection, manifest: BackupManifest) -> None:
    tables = table_dump.reflect_tables(connection)
    if any(
        connection.execute(select(tables[name]).limit(1)).first() for name in {"tenants", "users"} & {*tables}
    ):
        # A restore that was killed after its commit is complete.
        get_restore_marker_path().unlink(missing_ok=True)
        raise InvalidBackupError(
            "This hub has data. Restore into a new AIHUB_DATA_DIR, and an empty database."
        )
    revision = get_schema_revision(connection)
    if revision and revision not in list_schema_revisions(manifest.revision):
        raise InvalidBackupError(
            "The database's tables are newer than the backup's. Give it a database with no tables."
        )


def _read_verified_keys(path: Path) -> Keyring:
    """Return the backup's keys. This verifies the whole archive, before anything is written."""
    [keys_json] = [file.read() for name, file in archive.iter_archive_members(path) if name == "keys.json"]
    keys = Keyring(**json.loads(keys_json))
    required_keys = {keys.current, keys.old} - {""}
    if get_settings().secret_key and not required_keys <= set(keyring.read_keyring().accepted_keys):
        raise InvalidBackupError(
            "AIHUB_SECRET_KEY is not the backup's key. Unset it, and the backup's is written to secret.key."
        )
    return keys


def _load_archive(
    connection: Connection, path: Path, manifest: BackupManifest, written_names: IO[str]
) -> None:
    migrate_database(manifest.revision, connection)
    tables = table_dump.reflect_tables(connection)
    for table in reversed(tables.values()):  # A migration may have inserted rows.
        connection.execute(table.delete())
    for name, file in archive.iter_archive_members(path):
        match name.split("/", 1):
            case ["tables", chunk]:
                table_dump.load_table_chunk(connection, tables[chunk.partition("/")[0]], file.read())
            case ["counters.json"]:
                counters = json.loads(file.read())
                for table in tables.values():
                    table_dump.set_id_counter(connection, table, counters.get(table.name, 0))
            case ["files", key] if not _is_orphan(connection, tables["calls"], key):
                if not storage.file_exists(key):  # The bucket may have outlived the database.
                    print(name, file=written_names)
                with storage.get_storage().open_writer(key) as target:
                    shutil.copyfileobj(file, target)
            case ["spool", _]:
                print(name, file=written_names)
                (get_settings().data_dir / name).parent.mkdir(parents=True, exist_ok=True)
                with (get_settings().data_dir / name).open("wb") as target:
                    shutil.copyfileobj(file, target)
    migrate_database("head", connection)
    connection.execute(update(TenantRow).values(revision=config_snapshots.generate_restore_revision()))
    with Session(connection) as session:
        record_audit_entry(
            session,
            OPERATOR_ACTOR,
            None,
            "restored",
            "a backup",
            f"made {manifest.made_at:%Y-%m-%d %H:%M} UTC",
        )
        session.flush()


def _is_orphan(connection: Connection, calls_table: Table, key: str) -> bool:
    """Return whether `key` belongs to a call that was ingested after the database snapshot.

    Neither retention nor erasure would ever find such a file.
    """
    match = _CALL_FILE_KEY.fullmatch(key)
    return bool(match and not connection.scalar(select(calls_table.c.id).filter_by(id=match[1])))


def _delete_written_files(written_names: IO[str]) -> None:
    written_names.seek(0)
    with suppress(OSError):  # The storage backend may be what failed.
        for line in written_names:
            section, _, key = line.removesuffix("\n").partition("/")
            if section == "files":
                storage.get_storage().delete(key)
            else:
                shutil.rmtree((get_settings().spool_dir / key).parent, ignore_errors=True)
