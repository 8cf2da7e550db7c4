"""Dumping and loading tables as portable JSON. The schema is reflected, since it may be an old revision."""

import gzip
import json
import warnings
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterator
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from sqlalchemy import (
    JSON,
    Column,
    Connection,
    MetaData,
    Table,
    Text,
    cast,
    column,
    func,
    select,
    table,
    text,
)
from sqlalchemy.exc import SAWarning

from hub.db.tables import Base, PassageRow

CHUNK_BYTES = 2_000_000
_DECODERS: dict[type, Callable[[Any], Any]] = {
    bytes: b64decode,
    datetime: datetime.fromisoformat,
    date: date.fromisoformat,
    Decimal: Decimal,
}


def reflect_tables(connection: Connection) -> dict[str, Table]:
    """Reflect the tables, parents first. `passages` is omitted, because triggers rebuild it."""
    metadata = MetaData()
    # The warnings are about indexes, which are not needed.
    with warnings.catch_warnings(action="ignore", category=SAWarning):
        metadata.reflect(connection, only=lambda name, _: name in Base.metadata.tables)
    return {
        reflected.name: reflected
        for reflected in metadata.sorted_tables
        if reflected.name != PassageRow.__tablename__
    }


def dump_table(connection: Connection, source: Table) -> Iterator[bytes]:
    """Yield gzipped JSON Lines chunks. Each has a line of column names, then one line for each row."""
    columns = [cast(field, Text) if isinstance(field.type, JSON) else field for field in source.columns]
    query = select(*columns).execution_options(yield_per=20)
    header = _encode_line(source.columns.keys())
    lines = bytearray()
    for row in connection.execute(query):
        lines += _encode_line(list(row))
        if len(lines) > CHUNK_BYTES:
            yield gzip.compress(header + lines, 1)
            lines.clear()
    if lines:
        yield gzip.compress(header + lines, 1)


def load_table_chunk(connection: Connection, target: Table, chunk: bytes) -> None:
    names, *rows = map(json.loads, gzip.decompress(chunk).splitlines())
    columns = [target.c[name] for name in names]
    decoders = [_get_decoder(connection, field) for field in columns]
    # JSON columns are loaded as raw text, which keeps JSON null distinct from SQL NULL.
    load_columns = (
        column(field.name, None if isinstance(field.type, JSON) else field.type) for field in columns
    )
    values = [
        {
            name: None if value is None else decode(value)
            for name, decode, value in zip(names, decoders, row, strict=True)
        }
        for row in rows
    ]
    connection.execute(table(target.name, *load_columns).insert(), values)


def get_id_counters(connection: Connection) -> dict[str, int]:
    """Return each table's last auto-increment ID, so that IDs of deleted rows are not reused."""
    if connection.dialect.name == "sqlite":
        return {
            row.name: row.seq for row in connection.execute(text("SELECT name, seq FROM sqlite_sequence"))
        }
    return {
        name: connection.scalar(text("SELECT pg_sequence_last_value(:name)"), {"name": sequence}) or 0
        for name, reflected in reflect_tables(connection).items()
        if (sequence := _get_sequence_name(connection, reflected))
    }


def set_id_counter(connection: Connection, target: Table, last_id: int) -> None:
    if (id_column := target.autoincrement_column) is None:
        return
    if not (last_id := max(last_id, connection.scalar(select(func.max(id_column))) or 0)):
        return
    values = {"name": target.name, "last": last_id}
    if connection.dialect.name == "sqlite":
        connection.execute(text("DELETE FROM sqlite_sequence WHERE name = :name"), values)
        connection.execute(text("INSERT INTO sqlite_sequence VALUES (:name, :last)"), values)
    elif sequence := _get_sequence_name(connection, target):
        connection.execute(text("SELECT setval(:name, :last)"), values | {"name": sequence})


def _get_sequence_name(connection: Connection, target: Table) -> str | None:
    id_column = target.autoincrement_column
    return (
        None
        if id_column is None
        else connection.scalar(select(func.pg_get_serial_sequence(target.name, id_column.name)))
    )


def _encode_line(values: list[Any]) -> bytes:
    return json.dumps(values, default=_encode_value).encode() + b"\n"


def _encode_value(value: Any) -> str:
    return b64encode(value).decode() if isinstance(value, bytes) else str(value)


def _get_decoder(connection: Connection, target: Column[Any]) -> Callable[[Any], Any]:
    if isinstance(target.type, JSON):
        return str
    if target.type.python_type is str and connection.dialect.name == "postgresql":
        # SQLite text can contain NUL, and PostgreSQL text cannot.
        return lambda value: value.replace("\0", "\ufffd")
    return _DECODERS.get(target.type.python_type, lambda value: value)
