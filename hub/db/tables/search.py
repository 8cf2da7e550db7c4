"""The passages that `hub.db.search` indexes."""

from sqlalchemy import Connection, ForeignKey, Index, Table, UniqueConstraint, event, text
from sqlalchemy.orm import Mapped, mapped_column

from hub.db import search_ddl
from hub.db.tables.base import Base

_IS_STALE = text("words IS NULL")


class PassageRow(Base):
    """The normalized text of a call's conversation and summary, or of its voicemail. Triggers insert it."""

    __tablename__ = "passages"
    __table_args__ = (
        UniqueConstraint("call_id", "part"),
        Index("ix_passages_stale", "id", sqlite_where=_IS_STALE, postgresql_where=_IS_STALE),
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    call_id: Mapped[str] = mapped_column(ForeignKey("calls.id", ondelete="CASCADE"))
    part: Mapped[str]  # "call" or "voicemail".
    # Incremented by each source change, so that a concurrent rebuild cannot store old text.
    version: Mapped[int]
    words: Mapped[str | None]  # None while the passage is stale.


@event.listens_for(Base.metadata, "after_create")
def _create_index(_: object, connection: Connection, tables: list[Table], **__: object) -> None:
    if PassageRow.__table__ in tables:
        search_ddl.create_search_index(connection)
