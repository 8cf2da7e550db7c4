"""Migration 0016 adds flags to call events that were stored without them."""

from datetime import datetime

import pytest
from sqlalchemy import MetaData, select

from hub.db.engine import get_engine, migrate_database

pytestmark = pytest.mark.filterwarnings("ignore:.*expression-based index")

TOOL = {"type": "tool", "at": 1, "until": 2, "name": "book", "arguments": "{}", "failed": True}
NOTE = {"type": "note", "at": 3}
# Each stored event, and the fields that the migration must add to it.
OUTDATED_EVENTS = [
    (TOOL | {"result": '{"error":"There is no tool named book."}'}, {"refused": True}),
    (TOOL | {"result": '{"error":"The server answered 500.", "refused": 1}'}, {"refused": False}),
    (NOTE | {"text": "It broke. The backup Other took over."}, {"backup": "Other", "held": False}),
    (NOTE | {"text": "The call was put on hold."}, {"backup": "", "held": True}),
]
CURRENT_EVENTS = [
    TOOL | {"result": '{"error":"There is no tool named book."}', "refused": False},
    NOTE | {"text": "Brief: on hold.", "held": False, "backup": ""},
]
CALL_COUNT = 501  # More than one batch.


def build_row(table, **values):
    """Return `values` with an empty value for each other column of `table` that needs one."""
    required_columns = [column for column in table.c if not column.nullable and column.name not in values]
    return {column.name: column.type.python_type() for column in required_columns} | values


def test_adds_flags_to_outdated_events_only(any_database):
    migrate_database("0015")
    stored_log = [event for event, _ in OUTDATED_EVENTS]
    logs = {f"outdated-{index}": stored_log for index in range(CALL_COUNT)} | {"current": CURRENT_EVENTS}
    metadata = MetaData()
    with get_engine().begin() as connection:
        metadata.reflect(connection, only=["tenants", "calls", "call_legs"])
        tenants, calls, legs = (metadata.tables[name] for name in ("tenants", "calls", "call_legs"))
        connection.execute(tenants.insert(), build_row(tenants, id=1, slug="acme", document={}))
        call = {"tenant_id": 1, "started_at": datetime.fromisoformat("2026-06-01"), "waveform": {}}
        connection.execute(calls.insert(), [build_row(calls, id=id, log=logs[id], **call) for id in logs])
        connection.execute(legs.insert(), [build_row(legs, call_id=id, log=logs[id]) for id in logs])

    migrate_database("0016")

    upgraded_log = [event | added_fields for event, added_fields in OUTDATED_EVENTS]
    expected = dict.fromkeys(logs, upgraded_log) | {"current": CURRENT_EVENTS}
    with get_engine().connect() as connection:
        assert dict(connection.execute(select(calls.c.id, calls.c.log)).all()) == expected
        assert dict(connection.execute(select(legs.c.call_id, legs.c.log)).all()) == expected
