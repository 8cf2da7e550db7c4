"""INSERT ... ON CONFLICT for both databases."""

from typing import Any

from sqlalchemy import Connection
from sqlalchemy.dialects import postgresql, sqlite


def build_upsert(connection: Connection, table: Any) -> postgresql.Insert | sqlite.Insert:
    """Build the INSERT construct of the dialect of `connection`, which supports ON CONFLICT."""
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)
