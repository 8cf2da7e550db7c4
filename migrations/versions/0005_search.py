"""Add full-text search. Existing calls get empty passages, which the worker or the first search fills."""

from collections.abc import Iterator

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

# For each table: the column that holds its text, and the SQL for the passage part that a row belongs to.
SOURCES = {
    "transcripts": ("text", "{row}.part"),
    "summaries": ("text", "'call'"),
    "call_legs": ("log", "'call'"),
}
MARK_STALE = "SET words = NULL, version = passages.version + 1"
INDEX_NEW_ROW = "INSERT INTO passages_index (rowid, words) VALUES (NEW.id, NEW.words);"
UNINDEX_OLD_ROW = (
    "INSERT INTO passages_index (passages_index, rowid, words) VALUES ('delete', OLD.id, OLD.words);"
)


def upgrade() -> None:
    op.create_table(
        "passages",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("call_id", sa.String(), nullable=False),
        sa.Column("part", sa.String(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("words", sa.String(), nullable=True),
        sa.ForeignKeyConstraint(
            ["call_id"], ["calls.id"], name=op.f("fk_passages_call_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_passages")),
        sa.UniqueConstraint("call_id", "part", name=op.f("uq_passages_call_id_part")),
    )
    stale = sa.text("words IS NULL")
    op.create_index("ix_passages_stale", "passages", ["id"], sqlite_where=stale, postgresql_where=stale)
    connection = op.get_bind()
    is_sqlite = connection.dialect.name == "sqlite"
    for statement in iter_sqlite_statements() if is_sqlite else iter_postgresql_statements():
        connection.exec_driver_sql(statement)
    op.execute(
        "INSERT INTO passages (call_id, part, version) SELECT call_id, part, 0 FROM transcripts "
        "UNION SELECT call_id, 'call', 0 FROM summaries UNION SELECT call_id, 'call', 0 FROM call_legs"
    )


def iter_sqlite_statements() -> Iterator[str]:
    yield (
        "CREATE VIRTUAL TABLE passages_index "
        "USING fts5(words, content=passages, content_rowid=id, tokenize=ascii)"
    )
    bodies = {"passages": ("words", UNINDEX_OLD_ROW, INDEX_NEW_ROW)} | {
        table: (column, build_delete_action(part), build_insert_action(part))
        for table, (column, part) in SOURCES.items()
    }
    for table, (column, old, new) in bodies.items():
        yield f"CREATE TRIGGER {table}_added AFTER INSERT ON {table} BEGIN {new} END"
        yield f"CREATE TRIGGER {table}_changed AFTER UPDATE OF {column} ON {table} BEGIN {old} {new} END"
        yield f"CREATE TRIGGER {table}_removed AFTER DELETE ON {table} BEGIN {old} END"


def iter_postgresql_statements() -> Iterator[str]:
    yield (
        "CREATE INDEX passages_index ON passages USING gin ((array_to_tsvector(string_to_array(words, ' '))))"
    )
    for table, (column, part) in SOURCES.items():
        yield (
            f"CREATE FUNCTION {table}_changed() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
            f"IF TG_OP = 'DELETE' THEN {build_delete_action(part)} ELSE {build_insert_action(part)} END IF; "
            "RETURN NULL; END $$"
        )
        yield (
            f"CREATE TRIGGER changed AFTER INSERT OR DELETE OR UPDATE OF {column} ON {table} "
            f"FOR EACH ROW EXECUTE FUNCTION {table}_changed()"
        )


def build_insert_action(part: str) -> str:
    return (
        f"INSERT INTO passages (call_id, part, version) VALUES (NEW.call_id, {part.format(row='NEW')}, 0) "
        f"ON CONFLICT (call_id, part) DO UPDATE {MARK_STALE};"
    )


def build_delete_action(part: str) -> str:
    return f"UPDATE passages {MARK_STALE} WHERE call_id = OLD.call_id AND part = {part.format(row='OLD')};"
