"""Index the calls that still have a recording or a SIP trace, for retention."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    for column in ("recording", "sip_trace"):
        has = sa.text(f"{column} IS NOT NULL")
        op.create_index(
            f"ix_calls_with_{column}",
            "calls",
            ["tenant_id", "started_at"],
            sqlite_where=has,
            postgresql_where=has,
        )
