"""Usage and prices. These rows hold no phone numbers, and are not deleted with their calls."""

from datetime import datetime
from decimal import Decimal

from sqlalchemy import BigInteger, Dialect, Index, Integer, PrimaryKeyConstraint, TypeDecorator
from sqlalchemy.orm import Mapped, mapped_column

from hub.db.tables.base import Base, TenantOwnedRow
from hub.schema.base import JsonObject

MONEY_DECIMAL_PLACES = 6


class MoneyType(TypeDecorator[Decimal]):
    """A decimal amount. It is stored as integer millionths, because SQLite has no exact decimals."""

    impl = BigInteger
    cache_ok = True

    def process_bind_param(self, value: Decimal | None, dialect: Dialect) -> int | None:
        return None if value is None else int(Decimal(value).scaleb(MONEY_DECIMAL_PLACES))

    def process_result_value(self, value: int | None, dialect: Dialect) -> Decimal | None:
        return None if value is None else Decimal(value).scaleb(-MONEY_DECIMAL_PLACES)


class UsageQuantitiesMixin(TenantOwnedRow):
    __abstract__ = True

    month: Mapped[str]  # Such as 2027-01, in the tenant's time zone at the time.
    feature: Mapped[str]
    provider: Mapped[str]  # The provider's name at the time. Empty for call duration.
    vendor: Mapped[str]
    model: Mapped[str]
    milliseconds: Mapped[int] = mapped_column(BigInteger)
    characters: Mapped[int] = mapped_column(BigInteger)
    input_tokens: Mapped[int] = mapped_column(BigInteger)
    output_tokens: Mapped[int] = mapped_column(BigInteger)
    input_audio_tokens: Mapped[int] = mapped_column(BigInteger)
    output_audio_tokens: Mapped[int] = mapped_column(BigInteger)
    cost: Mapped[Decimal] = mapped_column(MoneyType)  # Visible only to system admins.
    price: Mapped[Decimal] = mapped_column(MoneyType)


class UsageRow(UsageQuantitiesMixin):
    __tablename__ = "usage"
    __table_args__ = (Index(None, "month", "tenant_id", "id"),)

    id: Mapped[int] = mapped_column(BigInteger().with_variant(Integer, "sqlite"), primary_key=True)
    at: Mapped[datetime]
    call_id: Mapped[str]  # Empty if the usage belongs to no call.


class UsageTotalRow(UsageQuantitiesMixin):
    """Monthly sums, updated in the same transaction as each `UsageRow`, so that readers never aggregate."""

    __tablename__ = "usage_totals"
    __table_args__ = (PrimaryKeyConstraint("month", "tenant_id", "feature", "provider", "vendor", "model"),)


class PriceListRow(Base):
    """The operator's price list. The table has at most one row."""

    __tablename__ = "price_list"

    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    document: Mapped[JsonObject]
