"""Runs the migrations on the database that the settings name."""

from alembic import context
from sqlalchemy import Connection

from hub.db.engine import get_engine, lock_schema
from hub.db.search_ddl import is_managed_by_alembic
from hub.db.tables import Base, UtcDateTime


def render_item(kind: str, item: object, _: object) -> str | bool:
    """Render `UtcDateTime` as a plain SQLAlchemy type, so that migrations import no application code."""
    return kind == "type" and isinstance(item, UtcDateTime) and "sa.DateTime()"


def run_migrations(connection: Connection) -> None:
    context.configure(
        connection,
        target_metadata=Base.metadata,
        render_as_batch=True,
        render_item=render_item,
        include_name=is_managed_by_alembic,
    )
    context.run_migrations()


if shared_connection := context.config.attributes.get("connection"):
    run_migrations(shared_connection)
else:
    # One transaction holds all the steps, so an interrupted upgrade leaves no trace and two never overlap.
    with get_engine().begin() as connection:
        lock_schema(connection)
        run_migrations(connection)
