"""Tickets created from agent calls, and their comments."""

from datetime import datetime

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column, relationship

from hub.db.tables.base import Base, TenantOwnedRow, get_utc_now
from hub.schema.base import JsonObject


class TicketRow(TenantOwnedRow):
    __tablename__ = "tickets"
    __table_args__ = (
        Index(None, "tenant_id", "id"),
        *(Index(None, "tenant_id", name, "id") for name in ("status", "queue", "category", "priority")),
        {"sqlite_autoincrement": True},
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    call_id: Mapped[str] = mapped_column(ForeignKey("calls.id"), unique=True)
    created_at: Mapped[datetime] = mapped_column(default=get_utc_now)
    status: Mapped[str] = mapped_column(default="new")
    caller: Mapped[str]
    variant: Mapped[str]
    subject: Mapped[str]
    queue: Mapped[str]
    category: Mapped[str]
    priority: Mapped[str]
    summary: Mapped[str]
    answers: Mapped[list[JsonObject]]  # Each has a `question` and an `answer`.
    error_message: Mapped[str] = mapped_column("problem")  # Why LLM extraction failed, or empty.

    comments: Mapped[list[CommentRow]] = relationship(order_by="CommentRow.id", cascade="all, delete-orphan")


class CommentRow(Base):
    __tablename__ = "ticket_comments"

    id: Mapped[int] = mapped_column(primary_key=True)
    ticket_id: Mapped[int] = mapped_column(ForeignKey("tickets.id"), index=True)
    at: Mapped[datetime] = mapped_column(default=get_utc_now)
    author: Mapped[str]  # Empty for a generated comment.
    text: Mapped[str]
