"""The webhook outbox and delivery log."""

import secrets
from datetime import datetime

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column, relationship

from hub.db.tables.base import TenantOwnedRow, get_utc_now
from hub.db.tables.configuration import ResourceRow
from hub.schema.base import JsonObject


class DeliveryRow(TenantOwnedRow):
    """The delivery of one event to one webhook. It holds no copy of the call's data."""

    __tablename__ = "webhook_deliveries"
    __table_args__ = (
        Index(None, "tenant_id", "created_at", "id"),
        Index(None, "tenant_id", "status", "created_at", "id"),
        Index(None, "tenant_id", "event", "created_at", "id"),
        Index(None, "webhook_id", "created_at", "id"),
        Index(None, "webhook_id", "due_at"),
        Index(None, "due_at", "tenant_id", "webhook_id"),
    )

    id: Mapped[str] = mapped_column(primary_key=True, default=lambda: f"msg_{secrets.token_hex(16)}")
    webhook_id: Mapped[int] = mapped_column(ForeignKey("items.id", ondelete="CASCADE"))
    call_id: Mapped[str | None] = mapped_column(ForeignKey("calls.id", ondelete="CASCADE"), index=True)
    event: Mapped[str]
    created_at: Mapped[datetime] = mapped_column(default=get_utc_now, index=True)
    status: Mapped[str] = mapped_column(default="pending")
    due_at: Mapped[datetime | None] = mapped_column(default=get_utc_now)  # None unless `status` is "pending".
    attempt_count: Mapped[int] = mapped_column("tries", default=0)  # Since it was created or last resent.
    attempts: Mapped[list[JsonObject]] = mapped_column(default=list)  # The latest attempts, oldest first.

    webhook: Mapped[ResourceRow] = relationship()
