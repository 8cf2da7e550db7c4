"""Add `refused`, `held` and `backup` to call events that were stored before those fields existed.

The values are inferred from the message text that version 0.1.0 wrote.
"""

import re
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0016"
down_revision = "0015"

BATCH_SIZE = 500
PRIMARY_KEYS = {"calls": ("id",), "call_legs": ("call_id", "position")}
REFUSED_RESULT = re.compile(
    r'\{"error":"(Not done, because|No more tools|There is no tool named|The arguments must|The parameter '
    r"|A part of the address|Give the question|You may transfer only)"
)
FAILOVER_NOTE = re.compile(r"The backup (.+) took over\.$")


def upgrade() -> None:
    for table_name, key_names in PRIMARY_KEYS.items():
        upgrade_table(op.get_bind(), table_name, key_names)


def upgrade_table(connection: sa.Connection, table_name: str, key_names: tuple[str, ...]) -> None:
    """Rewrite the `log` of each row that has an outdated event, reading in batches by primary key."""
    table = sa.table(table_name, *map(sa.column, key_names), sa.column("log", sa.JSON))
    key_columns = [table.c[name] for name in key_names]
    log_text = sa.cast(table.c.log, sa.Text)
    # Quotes inside JSON strings are escaped, so message text cannot imitate a key followed by a colon.
    may_be_outdated = sa.or_(
        log_text.contains('"tool"') & ~log_text.contains('"refused":'),
        log_text.contains('"note"') & ~log_text.contains('"held":'),
    )
    first_batch = sa.select(table).where(may_be_outdated).order_by(*key_columns).limit(BATCH_SIZE)
    query = first_batch
    while rows := connection.execute(query).all():
        for *key, log in rows:
            upgraded_log = [upgrade_event(event) for event in log]
            if upgraded_log != log:
                is_row = sa.tuple_(*key_columns) == tuple(key)
                connection.execute(table.update().where(is_row).values(log=upgraded_log))
        query = first_batch.where(sa.tuple_(*key_columns) > tuple(rows[-1][:-1]))


def upgrade_event(event: dict[str, Any]) -> dict[str, Any]:
    if event["type"] == "tool" and "refused" not in event:
        is_refused = bool(event.get("failed") and REFUSED_RESULT.match(event["result"]))
        return event | {"refused": is_refused}
    if event["type"] == "note" and "held" not in event:
        failover = FAILOVER_NOTE.search(event["text"])
        return {
            "backup": failover[1] if failover else "",
            "held": event["text"].endswith(" on hold."),
        } | event
    return event
