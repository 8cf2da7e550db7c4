"""Incremental aggregation of the agent report, in the transaction that ingests each call."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Connection, insert
from sqlalchemy.orm import Session

from hub.db.tables import AgentCallRow, AgentTotalRow, CallRow
from hub.db.upserts import build_upsert
from hub.schema.base import JsonObject
from hub.services.agent_report.rows import build_report_rows

KEY_COLUMNS = ("tenant_id", "agent", "started_at")
SUM_COLUMNS = ("calls", "transferred", "talks", "seconds", "delays")  # Stored column names.


def add_call_to_report(session: Session, call: CallRow) -> None:
    session.flush()
    insert_report_rows(
        session.connection(),
        build_report_rows(call, call.legs),
        AgentCallRow.__table__,
        AgentTotalRow.__table__,
    )


def insert_report_rows(
    connection: Connection, rows: list[JsonObject], calls_table: Any, totals_table: Any
) -> None:
    """Insert `rows`, and add them to the totals in SQL, so that concurrent workers lose no update."""
    if not rows:
        return
    connection.execute(insert(calls_table), rows)
    upsert = build_upsert(connection, totals_table)
    sums = {name: totals_table.c[name] + upsert.excluded[name] for name in SUM_COLUMNS}
    connection.execute(
        upsert.on_conflict_do_update(index_elements=KEY_COLUMNS, set_=sums), _aggregate_by_quarter_hour(rows)
    )


def floor_to_quarter_hour(timestamp: datetime) -> datetime:
    return timestamp.replace(second=0, microsecond=0) - timedelta(minutes=timestamp.minute % 15)


def _aggregate_by_quarter_hour(rows: Iterable[JsonObject]) -> list[JsonObject]:
    """Sum `rows` by key. The result is sorted, so that workers lock in one order and cannot deadlock."""
    totals: dict[tuple[int, str, datetime], JsonObject] = {}
    for row in rows:
        key = row["tenant_id"], row["agent"], floor_to_quarter_hour(row["started_at"])
        previous = totals.get(key)
        totals[key] = {name: previous[name] + row[name] if previous else row[name] for name in SUM_COLUMNS}
    return [dict(zip(KEY_COLUMNS, key, strict=True)) | totals[key] for key in sorted(totals)]
