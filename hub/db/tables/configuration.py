"""Tenant resources, agent versions and knowledge base articles."""

from datetime import datetime
from typing import Any

from sqlalchemy import ForeignKey, Index, UniqueConstraint, text
from sqlalchemy.orm import Mapped, WriteOnlyMapped, mapped_column, relationship, validates

from hub.config.tenant import RESOURCE_CLASSES
from hub.db.tables.base import Base, TenantOwnedRow, TenantRow, get_utc_now
from hub.schema.base import JsonObject, Resource


class ResourceRow(TenantOwnedRow):
    """A provider, agent, tool, trunk or any other resource of a tenant."""

    __tablename__ = "items"
    __table_args__ = (
        UniqueConstraint("tenant_id", "kind", "key"),
        Index(
            "ix_items_did",
            text("ltrim(key, '+')"),
            unique=True,
            sqlite_where=text("kind = 'dids'"),
            postgresql_where=text("kind = 'dids'"),
        ),
        {"sqlite_autoincrement": True},
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    kind: Mapped[str]
    key: Mapped[str]
    # In calls that began before this time, `key` referred to another resource.
    key_changed_at: Mapped[datetime | None] = mapped_column("keyed_at")
    document: Mapped[JsonObject]
    assigned: Mapped[bool] = mapped_column(default=False)  # By a system admin, and read-only to the tenant.
    # An agent's unpublished changes, which may be invalid. An agent that was never published has an empty
    # `document` and `version` 0.
    draft: Mapped[JsonObject | None]
    version: Mapped[int] = mapped_column(default=1)

    tenant: Mapped[TenantRow] = relationship()
    versions: WriteOnlyMapped[VersionRow] = relationship(passive_deletes=True, cascade="all, delete-orphan")

    @validates("key")
    def _record_key_change(self, _: str, key: str) -> str:
        if key != self.key:
            self.key_changed_at = get_utc_now()
        return key

    @property
    def resource(self) -> Resource:
        return RESOURCE_CLASSES[self.kind].parse(self.document)


class VersionRow(TenantOwnedRow):
    """One published version of an agent."""

    __tablename__ = "agent_versions"

    item_id: Mapped[int] = mapped_column(ForeignKey("items.id", ondelete="CASCADE"), primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    at: Mapped[datetime] = mapped_column(default=get_utc_now)
    actor: Mapped[str]
    document: Mapped[JsonObject]


class ArticleRow(TenantOwnedRow):
    __tablename__ = "articles"
    __table_args__ = (UniqueConstraint("tenant_id", "directory", "title"), {"sqlite_autoincrement": True})

    id: Mapped[int] = mapped_column(primary_key=True)
    directory: Mapped[str]
    title: Mapped[str]
    source: Mapped[str]  # The name of the uploaded file. Empty if the article was written or edited here.
    size: Mapped[int]
    is_non_english: Mapped[bool] = mapped_column("foreign")
    # A nonce that changes with the article and with its index segment.
    version: Mapped[str] = mapped_column("stamp")
    # The ID of the model that embedded its segment. Empty if the segment is missing or stale.
    embedded_by: Mapped[str]
    text: Mapped[str]  # Last, because SQLite reads a row's columns in order.


class IndexSegmentRow(Base):
    """One article's segment of the knowledge index. `IndexSegment.from_row` decodes it."""

    __tablename__ = "article_parts"

    article_id: Mapped[int] = mapped_column(ForeignKey("articles.id", ondelete="CASCADE"), primary_key=True)
    chunks: Mapped[list[Any]] = mapped_column("fragments")
    terms: Mapped[bytes]
    vectors: Mapped[bytes]
