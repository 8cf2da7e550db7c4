"""Partial indexes of the calls that still have a file, so that retention skips those it has processed."""

from sqlalchemy import Index, text

from hub.db.tables.calls import CallRow

INDEXES = [
    Index(
        f"ix_calls_with_{column}",
        CallRow.tenant_id,
        CallRow.started_at,
        sqlite_where=text(f"{column} IS NOT NULL"),
        postgresql_where=text(f"{column} IS NOT NULL"),
    )
    for column in ("recording", "sip_trace")
]
