"""Background jobs and their checkpoints."""

from datetime import datetime

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from hub.db.tables.base import Base, TenantOwnedRow, get_utc_now
from hub.schema.base import JsonObject


class JobRow(TenantOwnedRow):
    __tablename__ = "jobs"
    __table_args__ = (
        Index(None, "tenant_id", "kind", "subject", unique=True),
        {"sqlite_autoincrement": True},
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    kind: Mapped[str]
    subject: Mapped[str]  # What the job operates on, such as a call ID. Its meaning depends on `kind`.
    details: Mapped[JsonObject]
    attempts: Mapped[int] = mapped_column(default=0)
    # None after a permanent failure.
    due_at: Mapped[datetime | None] = mapped_column(default=get_utc_now, index=True)
    error_message: Mapped[str] = mapped_column("problem", default="")  # Of the last attempt.
    # Whether a user is waiting for the job, which then runs ahead of batch jobs.
    is_interactive: Mapped[bool] = mapped_column("urgent", default=True)
    progress: Mapped[str] = mapped_column(default="")  # A status message for that user.


class JobStepRow(Base):
    """A checkpoint of a long job, so that later attempts do not repeat the step."""

    __tablename__ = "job_steps"

    job_id: Mapped[int] = mapped_column(ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    result: Mapped[JsonObject]
