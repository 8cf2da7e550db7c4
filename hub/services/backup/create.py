"""Creating a backup while the hub is running.

A call moves from the spool to storage, and then to the database. The backup reads the spool, then the
database, then storage, so it finds each call at least once. Ingestion is idempotent, so twice is harmless.
"""

import json
import os
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib.metadata import version
from io import FileIO
from pathlib import Path
from typing import IO

from sqlalchemy import Connection, inspect, select

from hub import storage
from hub.core import keyring
from hub.core.paths import rename_durably
from hub.core.settings import get_settings
from hub.db.engine import (
    NewerDatabaseError,
    get_engine,
    get_schema_revision,
    list_schema_revisions,
    open_session,
)
from hub.db.tables import IdentityRow, get_utc_now
from hub.services.backup import archive, table_dump
from hub.services.backup.archive import BackupManifest, BackupWriter, InvalidBackupError
from hub.services.installation import identity_check


def create_backup(path: Path) -> Counter[str]:
    """Write a backup to `path`, and return the counts of its `files` and `spooled_calls`.

    The database is neither migrated nor changed.
    """
    if path.exists():
        try:
            archive.read_manifest(path)
        except InvalidBackupError:
            raise InvalidBackupError(f"{path} exists and is not a backup, so it is left alone.") from None
    with get_engine().connect() as connection:
        revision = get_schema_revision(connection)
    if not revision:
        raise InvalidBackupError("The database is empty, so there is nothing to back up.")
    if revision not in list_schema_revisions():
        raise NewerDatabaseError
    _check_installation_identity()
    with _write_atomically(path) as file:
        writer = BackupWriter(
            file, BackupManifest(version=version("aihub"), revision=revision, made_at=get_utc_now())
        )
        spooled_call_count = _add_spool(writer)
        with _open_snapshot() as connection:
            if get_schema_revision(connection) != revision:
                raise InvalidBackupError("The database was upgraded meanwhile. Make the backup again.")
            _add_database(writer, connection)
        backend = storage.get_storage()
        file_count = sum(
            _add_file(writer, f"files/{file_info.key}", partial(backend.open_reader, file_info.key))
            for file_info in backend.iter_files()
        )
        writer.finish_archive()
    return Counter(files=file_count, spooled_calls=spooled_call_count)


def _check_installation_identity() -> None:
    """Verify the key and storage. A cron job with missing variables would back up the wrong ones."""
    with open_session() as session:
        if inspect(session.connection()).has_table(IdentityRow.__tablename__):
            for is_marked in session.scalars(select(IdentityRow.storage_marked)).all():
                identity_check.check_secret_key(session)
                if is_marked:
                    identity_check.check_storage(session)


@contextmanager
def _write_atomically(path: Path) -> Iterator[IO[bytes]]:
    """Yield a temporary file that only its owner can read, and rename it to `path` on success."""
    try:
        descriptor, name = tempfile.mkstemp(".part", f".{path.name}.", path.parent)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
        rename_durably(Path(name), path)
    finally:
        Path(name).unlink(missing_ok=True)


@contextmanager
def _open_snapshot() -> Iterator[Connection]:
    """Open a consistent read-only view of the database that does not block writers."""
    with get_engine().connect() as connection:
        if connection.dialect.name == "sqlite":
            connection.exec_driver_sql("BEGIN DEFERRED")
        else:
            connection.execution_options(isolation_level="REPEATABLE READ")
        yield connection


def _add_database(writer: BackupWriter, connection: Connection) -> None:
    # The keys are read after the snapshot starts, so they can decrypt every secret in it.
    writer.add_bytes("keys.json", json.dumps(keyring.read_keyring()._asdict()).encode())
    for name, table in table_dump.reflect_tables(connection).items():
        for index, chunk in enumerate(table_dump.dump_table(connection, table)):
            writer.add_bytes(f"tables/{name}/{index}.jsonl.gz", chunk)
    writer.add_bytes("counters.json", json.dumps(table_dump.get_id_counters(connection)).encode())


def _add_spool(writer: BackupWriter) -> int:
    """Add the spooled calls, including the current state of active ones, and return their count."""
    spool_directory = get_settings().spool_dir
    call_count = 0
    for node_directory in _list_directory(spool_directory):
        for call_directory in _list_directory(node_directory):
            results = [
                _add_file(writer, f"spool/{path.relative_to(spool_directory)}", partial(FileIO, path))
                for path in _list_directory(call_directory)
            ]
            if any(results):
                call_count += 1
    return call_count


def _list_directory(directory: Path) -> list[Path]:
    try:
        return [path for path in directory.iterdir() if not path.name.startswith(".")]
    except FileNotFoundError, NotADirectoryError:
        return []


def _add_file(writer: BackupWriter, name: str, open_file: Callable[[], IO[bytes]]) -> bool:
    """Add a file. Return False if it was ingested or deleted after it was listed."""
    # Copy it first, because an S3 object can be deleted between reading its size and its content.
    with tempfile.SpooledTemporaryFile(archive.BLOCK_BYTES * 8) as copy:
        try:
            with open_file() as file:
                shutil.copyfileobj(file, copy)
        except FileNotFoundError:
            return False
        size = copy.tell()
        copy.seek(0)
        writer.add_file(name, copy, size)
    return True
