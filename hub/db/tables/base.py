"""The declarative base, shared column types and the tenants table."""

import secrets
from datetime import UTC, datetime
from typing import Any, ClassVar

from sqlalchemy import (
    JSON,
    DateTime,
    Dialect,
    ForeignKey,
    MetaData,
    TypeDecorator,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from hub.config.tenant import TenantProfile
from hub.schema.base import JsonObject


def get_utc_now() -> datetime:
    return datetime.now(UTC)


def generate_nonce() -> str:
    return secrets.token_hex(8)


class UtcDateTime(TypeDecorator[datetime]):
    """An aware datetime. It is stored as naive UTC in both databases, because SQLite has no time zones."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value.astimezone(UTC).replace(tzinfo=None) if value else None

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value.replace(tzinfo=UTC) if value else None


class Base(DeclarativeBase):
    type_annotation_map: ClassVar[dict[Any, Any]] = {
        datetime: UtcDateTime,
        JsonObject: JSON,
        list[JsonObject]: JSON,
        list[Any]: JSON,
    }
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        }
    )


class TenantRow(Base):
    __tablename__ = "tenants"

    id: Mapped[int] = mapped_column(primary_key=True)
    slug: Mapped[str] = mapped_column(unique=True)
    document: Mapped[JsonObject]
    revision: Mapped[int] = mapped_column(default=0)
    demo: Mapped[bool] = mapped_column(default=False)
    # Changes whenever the cached knowledge index becomes stale.
    knowledge_version: Mapped[str] = mapped_column("knowledge_stamp", default=generate_nonce)

    @property
    def profile(self) -> TenantProfile:
        return TenantProfile.parse(self.document)


class TenantOwnedRow(Base):
    """A row that belongs to one tenant. Query it through `TenantScope`."""

    __abstract__ = True

    tenant_id: Mapped[int] = mapped_column(ForeignKey("tenants.id"))
