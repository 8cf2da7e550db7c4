"""Add legs for destinations other than agents, the extensions of a call, and voicemail."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

# When a leg's first entry, the agent's joining, was written.
JOINED_AT = {"sqlite": "json_extract(log, '$[0].at')", "postgresql": "CAST(log -> 0 ->> 'at' AS float)"}


def upgrade() -> None:
    op.add_column("items", sa.Column("keyed_at", sa.DateTime(), nullable=True))
    _widen_calls()
    _widen_legs()
    _create_table_of_extension(
        "call_extensions",
        sa.Column("call_id", sa.String(), nullable=False),
        sa.Column("started_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["call_id"], ["calls.id"], name=op.f("fk_call_extensions_call_id")),
        sa.PrimaryKeyConstraint("call_id", "number", name=op.f("pk_call_extensions")),
    )
    _create_index("call_extensions", "tenant_id", "number", "started_at", "call_id")
    _create_index("call_extensions", "extension_id", "started_at", "call_id")
    _create_table_of_extension(
        "voicemails",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("left_at", sa.DateTime(), nullable=False),
        sa.Column("caller", sa.String(), nullable=False),
        sa.Column("seconds", sa.Double(), nullable=False),
        sa.Column("heard", sa.Boolean(), nullable=False),
        sa.Column("audio", sa.String(), nullable=False),
        sa.ForeignKeyConstraint(["id"], ["calls.id"], name=op.f("fk_voicemails_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_voicemails")),
    )
    _create_index("voicemails", "tenant_id", "left_at", "id")
    _create_index("voicemails", "extension_id", "left_at", "id")


def _widen_calls() -> None:
    for column in (
        sa.Column("recorded_seconds", sa.Double(), nullable=False, server_default="0"),
        sa.Column("direction", sa.String(), nullable=False, server_default="inbound"),
        sa.Column("extension", sa.String(), nullable=False, server_default=""),
        sa.Column("diverted_from", sa.String(), nullable=False, server_default=""),
        sa.Column("service_plan", sa.String(), nullable=False, server_default=""),
        sa.Column("rating_extension", sa.String(), nullable=False, server_default=""),
        sa.Column("sip_trace", sa.String(), nullable=True),
        sa.Column("log", sa.JSON(), nullable=False, server_default="[]"),
    ):
        op.add_column("calls", column)
    op.execute("UPDATE calls SET recorded_seconds = seconds WHERE recording IS NOT NULL")


def _widen_legs() -> None:
    op.drop_index("ix_call_legs_agent_slug", "call_legs")
    op.alter_column("call_legs", "agent_slug", new_column_name="key")
    op.alter_column("call_legs", "agent_name", new_column_name="name")
    _create_index("call_legs", "key")
    for column in (
        sa.Column("kind", sa.String(), nullable=False, server_default="agent"),
        sa.Column("start", sa.Double(), nullable=False, server_default="0"),
        sa.Column("seconds", sa.Double(), nullable=False, server_default="0"),
        sa.Column("answered", sa.Boolean(), nullable=False, server_default=sa.true()),
    ):
        op.add_column("call_legs", column)
    op.execute(f"UPDATE call_legs SET start = coalesce({JOINED_AT[op.get_bind().dialect.name]}, 0)")
    op.execute(
        """
        UPDATE call_legs SET seconds = coalesce(
            (SELECT later.start FROM call_legs AS later
             WHERE later.call_id = call_legs.call_id AND later.position = call_legs.position + 1),
            (SELECT calls.seconds FROM calls WHERE calls.id = call_legs.call_id)
        ) - start
        """
    )


def _create_table_of_extension(name: str, *parts: sa.schema.SchemaItem) -> None:
    op.create_table(
        name,
        sa.Column("tenant_id", sa.Integer(), nullable=False),
        sa.Column("extension_id", sa.Integer(), nullable=True),
        sa.Column("number", sa.String(), nullable=False),
        sa.ForeignKeyConstraint(["tenant_id"], ["tenants.id"], name=op.f(f"fk_{name}_tenant_id")),
        sa.ForeignKeyConstraint(
            ["extension_id"], ["items.id"], name=op.f(f"fk_{name}_extension_id"), ondelete="SET NULL"
        ),
        *parts,
    )


def _create_index(table: str, *columns: str) -> None:
    op.create_index("_".join(("ix", table, *columns)), table, list(columns))
