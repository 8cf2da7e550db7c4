"""Add system tokens, and each token's name, access level and last use."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    with op.batch_alter_table("api_tokens", table_kwargs={"sqlite_autoincrement": True}) as tokens:
        tokens.alter_column("tenant_id", existing_type=sa.Integer(), nullable=True)
        tokens.add_column(sa.Column("name", sa.String(), nullable=False, server_default=""))
        # Earlier tokens were handed out to read calls, and must not become admins.
        tokens.add_column(sa.Column("access", sa.String(), nullable=False, server_default="read_calls"))
        tokens.add_column(sa.Column("last_used_at", sa.DateTime(), nullable=True))
