"""Users, API tokens and the audit log."""

from datetime import datetime
from enum import StrEnum

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column, relationship

from hub.db.tables.base import Base, TenantRow, get_utc_now


class Role(StrEnum):
    SYSTEM_ADMIN = "system_admin"
    TENANT_ADMIN = "tenant_admin"
    END_USER = "end_user"


class UserRow(Base):
    __tablename__ = "users"
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: Mapped[int] = mapped_column(primary_key=True)
    # None for a system admin.
    tenant_id: Mapped[int | None] = mapped_column(ForeignKey("tenants.id"), index=True)
    username: Mapped[str] = mapped_column(unique=True)
    name: Mapped[str]
    role: Mapped[Role]
    password_hash: Mapped[str]
    must_change_password: Mapped[bool] = mapped_column(default=False)
    # Changing it invalidates all of the user's sessions.
    session_stamp: Mapped[str] = mapped_column(default="")
    totp_secret: Mapped[str] = mapped_column(default="")  # Encrypted. Empty if two-factor sign-in is off.
    totp_step: Mapped[int] = mapped_column(default=0)  # The time step of the last accepted code.
    code_attempts: Mapped[int] = mapped_column(default=0)  # Since the last accepted code.
    code_tried_at: Mapped[datetime | None]

    tenant: Mapped[TenantRow | None] = relationship()


class RecoveryCodeRow(Base):
    """The hash of an unused two-factor recovery code."""

    __tablename__ = "recovery_codes"

    user_id: Mapped[int] = mapped_column(ForeignKey("users.id", ondelete="CASCADE"), primary_key=True)
    digest: Mapped[str] = mapped_column(primary_key=True)


class ApiTokenRow(Base):
    __tablename__ = "api_tokens"
    # IDs are never reused, because the audit log refers to them.
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: Mapped[int] = mapped_column(primary_key=True)
    tenant_id: Mapped[int | None] = mapped_column(ForeignKey("tenants.id"))  # None for a system token.
    name: Mapped[str] = mapped_column(default="")
    access: Mapped[str] = mapped_column(default="all")
    digest: Mapped[str] = mapped_column(unique=True)
    created_at: Mapped[datetime] = mapped_column(default=get_utc_now)
    last_used_at: Mapped[datetime | None]

    tenant: Mapped[TenantRow | None] = relationship(lazy="joined")


class AuditRow(Base):
    __tablename__ = "audit"
    __table_args__ = (
        Index(None, "tenant_id", "at", "id"),
        Index(None, "at", "id"),
        Index(None, "tenant_id", "kind", "at", "id"),
        Index(None, "kind", "at", "id"),
        Index(None, "address", "at", "id"),
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    tenant_id: Mapped[int | None] = mapped_column(ForeignKey("tenants.id"))
    at: Mapped[datetime] = mapped_column(default=get_utc_now)
    kind: Mapped[str] = mapped_column(default="change")
    actor: Mapped[str]
    address: Mapped[str] = mapped_column(default="")  # The client's IP address.
    action: Mapped[str]
    subject: Mapped[str]
    detail: Mapped[str] = mapped_column(default="")
