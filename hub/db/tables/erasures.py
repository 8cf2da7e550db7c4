"""Tombstones of recently erased phone numbers, for calls that are ingested after the erasure."""

from datetime import datetime

from sqlalchemy import Index
from sqlalchemy.orm import Mapped, mapped_column

from hub.db.tables.base import TenantOwnedRow, get_utc_now


class ErasureRow(TenantOwnedRow):
    __tablename__ = "erasures"
    __table_args__ = (Index(None, "tenant_id", "at"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    at: Mapped[datetime] = mapped_column(default=get_utc_now)
    digest: Mapped[str]  # An HMAC of the number.
    country: Mapped[str]  # Used to parse numbers that have no country code.
