"""The SQLAlchemy engine and sessions, and schema migrations."""

import sqlite3
from functools import cache
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url
from sqlalchemy.orm import Session

from hub.core.paths import get_package_data_path
from hub.core.settings import get_settings


class NewerDatabaseError(Exception):
    """The database has a schema revision that this version does not know."""

    def __str__(self) -> str:
        return "The database is from a newer version of AI Hub. Upgrade this one."


def get_database_url() -> URL:
    url = make_url(get_settings().database_url)
    # Resolve a relative path, so that every process opens the same file.
    if url.get_backend_name() == "sqlite":
        return url.set(database=str(get_settings().data_dir / (url.database or "")))
    return url.set(drivername="postgresql+psycopg")


def get_engine_options() -> dict[str, Any]:
    # Otherwise a logged SQL error would contain callers' numbers and transcripts.
    common_options = {"hide_parameters": True}
    if get_database_url().get_backend_name() == "sqlite":
        # A transaction begins, and waits for the write lock, at its first write. Reads take no lock.
        return common_options | {"connect_args": {"isolation_level": "IMMEDIATE", "timeout": 15}}
    return common_options | {"pool_pre_ping": True, "connect_args": {"connect_timeout": 5}}


@event.listens_for(Engine, "connect")
def _configure_sqlite(connection: object, _: object) -> None:
    if isinstance(connection, sqlite3.Connection):
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA secure_delete = ON")  # Overwrite deleted rows, for erasure requests.


@event.listens_for(Engine, "connect")
def _configure_postgresql(connection: Any, _: object) -> None:
    if not isinstance(connection, sqlite3.Connection):
        connection.execute("SET jit = off")  # JIT compilation of a list query takes longer than running it.
        connection.commit()


@cache
def get_engine() -> Engine:
    return create_engine(get_database_url(), **get_engine_options())


def open_session() -> Session:
    """Open a session for a job or command. Web requests use Flask-SQLAlchemy's session."""
    return Session(get_engine())


def lock_schema(connection: Connection) -> None:
    """Begin a transaction that holds the exclusive lock for schema changes."""
    is_sqlite = connection.dialect.name == "sqlite"
    connection.exec_driver_sql("BEGIN IMMEDIATE" if is_sqlite else "SELECT pg_advisory_xact_lock(1)")


def list_schema_revisions(last_revision: str = "head") -> list[str]:
    """List the Alembic revisions up to `last_revision`, oldest first."""
    from alembic.script import ScriptDirectory

    scripts = ScriptDirectory(get_package_data_path("migrations"))
    return [script.revision for script in scripts.walk_revisions(head=last_revision)][::-1]


def get_schema_revision(connection: Connection) -> str | None:
    from alembic.migration import MigrationContext

    return MigrationContext.configure(connection).get_current_revision()


def migrate_database(target_revision: str = "head", connection: Connection | None = None) -> None:
    """Upgrade the schema to `target_revision`, or raise `NewerDatabaseError`.

    If `connection` is passed, the upgrade runs in its transaction, which must have called `lock_schema`.
    """
    from alembic import command, config, script, util  # Slow to import, and needed only once.

    config_args = {"script_location": str(get_package_data_path("migrations")).replace("%", "%%")}
    try:
        command.upgrade(
            config.Config(config_args=config_args, attributes={"connection": connection}), target_revision
        )
    except util.CommandError as error:
        if isinstance(error.__cause__, script.revision.ResolutionError):
            raise NewerDatabaseError from None
        raise
