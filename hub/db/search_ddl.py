"""DDL of the full-text index and its triggers, for each dialect. A change here needs a migration."""

from collections.abc import Iterator

from sqlalchemy import Connection

INDEX_NAME = "passages_index"
# PostgreSQL's own text parser is not used, because it depends on the locale.
TSVECTOR_SQL = "array_to_tsvector(string_to_array(words, ' '))"

# By table: the column that holds the text, and an SQL expression for the passage's `part`.
_SOURCE_TABLES = {
    "transcripts": ("text", "{row}.part"),
    "summaries": ("text", "'call'"),
    "call_legs": ("log", "'call'"),
}
_INVALIDATE_SQL = "SET words = NULL, version = passages.version + 1"
_INSERT_NEW_SQL = f"INSERT INTO {INDEX_NAME} (rowid, words) VALUES (NEW.id, NEW.words);"
_DELETE_OLD_SQL = (
    f"INSERT INTO {INDEX_NAME} ({INDEX_NAME}, rowid, words) VALUES ('delete', OLD.id, OLD.words);"
)


def create_search_index(connection: Connection) -> None:
    for statement in _iter_sqlite_ddl() if connection.dialect.name == "sqlite" else _iter_postgresql_ddl():
        connection.exec_driver_sql(statement)


def is_managed_by_alembic(name: str | None, *_: object) -> bool:
    """Return False for the index's own tables, which Alembic's autogenerate would otherwise drop."""
    return not (name or "").startswith(INDEX_NAME)


def _iter_sqlite_ddl() -> Iterator[str]:
    yield (
        f"CREATE VIRTUAL TABLE {INDEX_NAME} "
        "USING fts5(words, content=passages, content_rowid=id, tokenize=ascii)"
    )
    bodies = {"passages": ("words", _DELETE_OLD_SQL, _INSERT_NEW_SQL)} | {
        table: (column, _build_invalidate_sql(part), _build_upsert_sql(part))
        for table, (column, part) in _SOURCE_TABLES.items()
    }
    for table, (column, on_remove, on_add) in bodies.items():
        yield f"CREATE TRIGGER {table}_added AFTER INSERT ON {table} BEGIN {on_add} END"
        yield (
            f"CREATE TRIGGER {table}_changed AFTER UPDATE OF {column} ON {table} "
            f"BEGIN {on_remove} {on_add} END"
        )
        yield f"CREATE TRIGGER {table}_removed AFTER DELETE ON {table} BEGIN {on_remove} END"


def _iter_postgresql_ddl() -> Iterator[str]:
    yield f"CREATE INDEX {INDEX_NAME} ON passages USING gin (({TSVECTOR_SQL}))"
    for table, (column, part) in _SOURCE_TABLES.items():
        yield (
            f"CREATE FUNCTION {table}_changed() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
            f"IF TG_OP = 'DELETE' THEN {_build_invalidate_sql(part)} "
            f"ELSE {_build_upsert_sql(part)} END IF; RETURN NULL; END $$"
        )
        yield (
            f"CREATE TRIGGER changed AFTER INSERT OR DELETE OR UPDATE OF {column} ON {table} "
            f"FOR EACH ROW EXECUTE FUNCTION {table}_changed()"
        )


def _build_upsert_sql(part: str) -> str:
    return (
        f"INSERT INTO passages (call_id, part, version) VALUES (NEW.call_id, {part.format(row='NEW')}, 0) "
        f"ON CONFLICT (call_id, part) DO UPDATE {_INVALIDATE_SQL};"
    )


def _build_invalidate_sql(part: str) -> str:
    return (
        f"UPDATE passages {_INVALIDATE_SQL} WHERE call_id = OLD.call_id AND part = {part.format(row='OLD')};"
    )
