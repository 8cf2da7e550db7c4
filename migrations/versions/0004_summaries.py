"""Add summaries, transcripts of recordings, uploaded calls and interactive jobs."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("urgent", sa.Boolean(), nullable=False, server_default=sa.true()))
    op.add_column("jobs", sa.Column("progress", sa.String(), nullable=False, server_default=""))
    op.execute(
        "DELETE FROM jobs WHERE id NOT IN (SELECT max(id) FROM jobs GROUP BY tenant_id, kind, subject)"
    )
    op.create_index("ix_jobs_tenant_id_kind_subject", "jobs", ["tenant_id", "kind", "subject"], unique=True)
    op.add_column("calls", sa.Column("external_id", sa.String(), nullable=True))
    op.add_column("calls", sa.Column("file_name", sa.String(), nullable=False, server_default=""))
    op.create_index("ix_calls_tenant_id_external_id", "calls", ["tenant_id", "external_id"], unique=True)
    op.create_table(
        "summaries",
        sa.Column("call_id", sa.String(), nullable=False),
        sa.Column("tenant_id", sa.Integer(), nullable=False),
        sa.Column("made_at", sa.DateTime(), nullable=False),
        sa.Column("provider", sa.String(), nullable=False),
        sa.Column("model", sa.String(), nullable=False),
        sa.Column("text", sa.String(), nullable=False),
        sa.ForeignKeyConstraint(["tenant_id"], ["tenants.id"], name=op.f("fk_summaries_tenant_id")),
        sa.ForeignKeyConstraint(["call_id"], ["calls.id"], name=op.f("fk_summaries_call_id")),
        sa.PrimaryKeyConstraint("call_id", name=op.f("pk_summaries")),
    )
    op.create_table(
        "job_steps",
        sa.Column("job_id", sa.Integer(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("result", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(
            ["job_id"], ["jobs.id"], name=op.f("fk_job_steps_job_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("job_id", "name", name=op.f("pk_job_steps")),
    )
