"""The installation's identity."""

from sqlalchemy.orm import Mapped, mapped_column

from hub.db.tables.base import Base


class IdentityRow(Base):
    """The single row by which a host verifies that its key, storage and Redis match this database."""

    __tablename__ = "identity"

    name: Mapped[str] = mapped_column(primary_key=True)  # Random.
    encrypted_name: Mapped[str] = mapped_column("sealed")
    storage_marked: Mapped[bool] = mapped_column(default=False)
