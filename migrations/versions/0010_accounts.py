"""Add two-factor authentication, and audit entries for sign-ins and access."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("users", sa.Column("session_stamp", sa.String(), nullable=False, server_default=""))
    op.add_column("users", sa.Column("totp_secret", sa.String(), nullable=False, server_default=""))
    op.add_column("users", sa.Column("totp_step", sa.Integer(), nullable=False, server_default="0"))
    op.add_column("users", sa.Column("code_attempts", sa.Integer(), nullable=False, server_default="0"))
    op.add_column("users", sa.Column("code_tried_at", sa.DateTime(), nullable=True))
    op.create_table(
        "recovery_codes",
        sa.Column("user_id", sa.Integer(), nullable=False),
        sa.Column("digest", sa.String(), nullable=False),
        sa.ForeignKeyConstraint(
            ["user_id"], ["users.id"], name=op.f("fk_recovery_codes_user_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("user_id", "digest", name=op.f("pk_recovery_codes")),
    )
    op.add_column("audit", sa.Column("kind", sa.String(), nullable=False, server_default="change"))
    op.add_column("audit", sa.Column("address", sa.String(), nullable=False, server_default=""))
    op.drop_index("ix_audit_tenant_id", "audit")
    op.create_index("ix_audit_tenant_id_at_id", "audit", ["tenant_id", "at", "id"])
    op.create_index("ix_audit_at_id", "audit", ["at", "id"])
