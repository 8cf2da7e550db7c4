"""Add the agent report's tables, and aggregate the existing calls into them."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql, sqlite

revision = "0006"
down_revision = "0005"

BATCH_SIZE = 1000
ALL_AGENTS = ""
MAX_LATENCY_CENTISECONDS = 0xFFFF
KEY_COLUMNS = ("tenant_id", "agent", "started_at")
SUM_COLUMNS = ("calls", "transferred", "talks", "seconds", "delays")
CALLS = sa.table(
    "calls",
    *map(sa.column, ("id", "tenant_id", "test", "disconnected_by", "transferred_to")),
    sa.column("started_at", sa.DateTime),
)
LEGS = sa.table(
    "call_legs",
    *map(sa.column, ("call_id", "position", "kind", "key", "name", "seconds")),
    sa.column("log", sa.JSON),
)


def upgrade() -> None:
    calls = op.create_table(
        "agent_calls",
        sa.Column("call_id", sa.String(), nullable=False),
        sa.Column("names", sa.String(), nullable=False),
        sa.Column("transferred_to", sa.String(), nullable=False),
        sa.Column("disconnected_by", sa.String(), nullable=False),
        *build_total_columns("agent_calls"),
        sa.ForeignKeyConstraint(
            ["call_id"], ["calls.id"], name=op.f("fk_agent_calls_call_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("call_id", "agent", name=op.f("pk_agent_calls")),
    )
    totals = op.create_table(
        "agent_totals",
        *build_total_columns("agent_totals"),
        sa.PrimaryKeyConstraint("tenant_id", "agent", "started_at", name=op.f("pk_agent_totals")),
    )
    aggregate_calls(op.get_bind(), calls, totals)
    op.create_index(
        op.f("ix_agent_calls_tenant_id_agent_started_at_call_id"),
        "agent_calls",
        ["tenant_id", "agent", "started_at", "call_id"],
    )


def build_total_columns(table: str) -> list[sa.schema.SchemaItem]:
    return [
        sa.Column("tenant_id", sa.Integer(), nullable=False),
        sa.Column("agent", sa.String(), nullable=False),
        sa.Column("started_at", sa.DateTime(), nullable=False),
        sa.Column("calls", sa.Integer(), nullable=False),
        sa.Column("transferred", sa.Integer(), nullable=False),
        sa.Column("talks", sa.Integer(), nullable=False),
        sa.Column("seconds", sa.Double(), nullable=False),
        sa.Column("delays", sa.String(), nullable=False),
        sa.ForeignKeyConstraint(
            ["tenant_id"], ["tenants.id"], name=op.f(f"fk_{table}_tenant_id"), ondelete="CASCADE"
        ),
    ]


def aggregate_calls(connection: sa.Connection, calls: sa.Table, totals: sa.Table) -> None:
    """Read the calls in index order, so that each batch updates few totals."""
    order = CALLS.c.tenant_id, CALLS.c.started_at, CALLS.c.id
    first_batch = next_batch = sa.select(CALLS).order_by(*order).limit(BATCH_SIZE)
    while batch := {call.id: call for call in connection.execute(next_batch)}:
        query = sa.select(LEGS).where(LEGS.c.call_id.in_(batch)).order_by(LEGS.c.call_id, LEGS.c.position)
        legs_by_call = groupby(connection.execute(query), attrgetter("call_id"))
        rows = [row for call_id, legs in legs_by_call for row in build_rows(batch[call_id], list(legs))]
        if rows:
            connection.execute(sa.insert(calls), rows)
            add_to_totals(connection, totals, rows)
        *_, last = batch.values()
        next_batch = first_batch.where(sa.tuple_(*order) > (last.tenant_id, last.started_at, last.id))


def add_to_totals(connection: sa.Connection, totals: sa.Table, rows: list[dict[str, Any]]) -> None:
    """Add `rows` to the totals of their quarter of an hour."""
    sums: dict[tuple[Any, ...], dict[str, Any]] = {}
    for row in rows:
        started_at = row["started_at"]
        quarter = started_at.replace(second=0, microsecond=0) - timedelta(minutes=started_at.minute % 15)
        key = row["tenant_id"], row["agent"], quarter
        previous = sums.get(key)
        sums[key] = {name: previous[name] + row[name] if previous else row[name] for name in SUM_COLUMNS}
    insert = (sqlite if connection.dialect.name == "sqlite" else postgresql).insert(totals)
    additions = {name: totals.c[name] + insert.excluded[name] for name in SUM_COLUMNS}
    connection.execute(
        insert.on_conflict_do_update(index_elements=KEY_COLUMNS, set_=additions),
        [dict(zip(KEY_COLUMNS, key, strict=True)) | sums[key] for key in sorted(sums)],
    )


class AgentSegment(NamedTuple):
    """An agent's leg, and how it ended."""

    leg: Any
    disconnected_by: str
    transferred_to: str = ""
    is_handoff: bool = False


def build_rows(call: Any, legs: Sequence[Any]) -> list[dict[str, Any]]:
    """Return one `agent_calls` row for all of the call's agents together, and one for each."""
    segments = [build_segment(call, legs, index) for index, leg in enumerate(legs) if leg.kind == "agent"]
    if call.test or not segments:
        return []
    rows = [build_row(call, ALL_AGENTS, segments)]
    for slug in sorted({segment.leg.key for segment in segments}):
        rows.append(build_row(call, slug, [segment for segment in segments if segment.leg.key == slug]))
    return rows


def build_row(call: Any, agent: str, segments: list[AgentSegment]) -> dict[str, Any]:
    seconds = round(sum(segment.leg.seconds for segment in segments), 3)
    transfers = [
        segment for segment in segments if segment.disconnected_by == "transfer" and not segment.is_handoff
    ]
    return {
        "tenant_id": call.tenant_id,
        "call_id": call.id,
        "agent": agent,
        "started_at": call.started_at,
        "calls": 1,
        "transferred": int(bool(transfers)),
        "talks": int(seconds > 0),
        "seconds": seconds,
        "delays": "".join(
            f"{latency:04x}" for segment in segments for latency in iter_latencies(segment.leg)
        ),
        "names": " → ".join(name for name, _ in groupby(segment.leg.name for segment in segments)),
        "transferred_to": (transfers or segments)[-1].transferred_to,
        "disconnected_by": segments[-1].disconnected_by,
    }


def iter_latencies(leg: Any) -> Iterator[int]:
    for event in leg.log:
        if event["type"] == "said" and event.get("delay") is not None:
            yield min(max(round(100 * event["delay"]), 0), MAX_LATENCY_CENTISECONDS)


def build_segment(call: Any, legs: Sequence[Any], index: int) -> AgentSegment:
    """Infer how `legs[index]` ended from the next leg, or from `call` if it is the last."""
    leg = legs[index]
    if index == len(legs) - 1:
        is_referred = call.disconnected_by == "transfer"
        return AgentSegment(leg, call.disconnected_by, (call.transferred_to or "") if is_referred else "")
    next_leg = legs[index + 1]
    flow_keys = [earlier.key for earlier in legs[:index] if earlier.kind == "call_flow"]
    if next_leg.kind == "call_flow" and flow_keys[-1:] == [next_leg.key]:
        # Only call control tools have no result.
        exit_tools = [event["name"] for event in leg.log if event["type"] == "tool" and not event["result"]]
        exit_tool = exit_tools[-1] if exit_tools else ""
        if exit_tool in ("end_call", "end_call_tool"):
            return AgentSegment(leg, "agent")
        if not (exit_tool and call.transferred_to):  # The flow resumed after a limit or a failure.
            return AgentSegment(leg, "system")
    return AgentSegment(leg, "transfer", format_leg_name(next_leg), is_handoff=next_leg.kind == "agent")


def format_leg_name(leg: Any) -> str:
    if leg.kind == "outside" or not leg.name:  # An external leg's name is its trunk's.
        return str(leg.key)
    return f"{leg.name} ({leg.key})" if leg.kind in ("extension", "voicemail") else str(leg.name)
