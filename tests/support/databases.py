"""Fast per-test databases, copied from a template."""

import sqlite3
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from sqlalchemy import Engine, event
from sqlalchemy.util import LRUCache

from hub.db import engine

DATABASE_BACKENDS = ["sqlite", pytest.param("postgresql", marks=pytest.mark.postgresql)]
_templates = {}  # Maps a `create_tables` function to a PostgreSQL URL, or to the bytes of a SQLite file.


class SharedStatementCache(LRUCache):
    """Shares compiled statements between engines, by keying on the dialect's name and not its instance."""

    def get(self, key):
        return super().get((key[0].name, *key[1:]))

    def __setitem__(self, key, compiled):
        super().__setitem__((key[0].name, *key[1:]), compiled)


_statement_cache = SharedStatementCache(2000)


@event.listens_for(Engine, "engine_connect")
def _use_shared_statement_cache(connection):
    connection.execution_options(compiled_cache=_statement_cache)


@event.listens_for(Engine, "connect")
def _disable_fsync(connection, _):
    if isinstance(connection, sqlite3.Connection):
        connection.execute("PRAGMA synchronous = OFF")


def get_postgres_cluster(request):
    """Return the PostgreSQL cluster, or None unless the run has `--postgresql`."""
    return request.getfixturevalue("postgres_cluster") if request.config.getoption("postgresql") else None


@contextmanager
def open_database_factory(request):
    """Yield a function that creates a database of the run's backend, and returns its variables."""
    cluster = get_postgres_cluster(request)
    with ExitStack() as cleanup:

        def create_database(template_url=None):
            if not cluster:
                return {}
            url = cluster.create_database(template_url)
            cleanup.callback(cluster.drop_database, url)
            return {"DATABASE_URL": url}

        yield create_database


@contextmanager
def open_test_session(request, set_env, create_tables):
    """Yield a session on a copy of the template database, which `create_tables` builds once."""
    with open_database_factory(request) as create_database:
        if cluster := get_postgres_cluster(request):
            set_env(**create_database(_get_postgresql_template(cluster, set_env, create_tables)))
        elif engine.get_database_url().get_backend_name() == "sqlite":
            _initialize_sqlite_file(Path(engine.get_database_url().database), create_tables)
        else:  # `any_database` has created an empty PostgreSQL database.
            create_tables()
        with engine.open_session() as session:
            yield session
        session.get_bind().dispose()
        engine.get_engine().dispose()


def _get_postgresql_template(cluster, set_env, create_tables):
    if create_tables not in _templates:
        url = cluster.create_database()
        set_env(DATABASE_URL=url)
        create_tables()
        engine.get_engine().dispose()  # A database with open connections cannot be a template.
        _templates[create_tables] = url
    return _templates[create_tables]


def _initialize_sqlite_file(file, create_tables):
    if file.exists():
        create_tables()
    elif create_tables in _templates:
        file.write_bytes(_templates[create_tables])
    else:
        create_tables()
        engine.get_engine().dispose()  # Checkpoints the WAL into the file.
        _templates[create_tables] = file.read_bytes()
