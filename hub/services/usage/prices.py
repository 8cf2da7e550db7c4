"""The operator's price list, and the cost and price of a tenant's usage."""

from collections.abc import Iterator, Mapping, Sequence
from decimal import ROUND_HALF_UP, Decimal

from sqlalchemy import or_, select
from sqlalchemy.orm import Session

from hub.cdr.usage_counter import UsageSource
from hub.config.billing import PRICE_UNITS, Price, PriceList
from hub.db.tables import PriceListRow, UsageTotalRow
from hub.db.tables.usage import MONEY_DECIMAL_PLACES
from hub.schema.base import InvalidInputError, ValidationIssue
from hub.services.audit.log import Actor, record_audit_entry

PRICE_LIST_ROW_ID = 1
MONEY_QUANTUM = Decimal(1).scaleb(-MONEY_DECIMAL_PLACES)


def get_price_list(session: Session) -> PriceList:
    row = session.get(PriceListRow, PRICE_LIST_ROW_ID)
    return PriceList.parse(row.document if row else {})


def save_price_list(session: Session, actor: Actor, prices: PriceList) -> None:
    """Save `prices` and commit. They apply only to future usage."""
    previous = get_price_list(session)
    charged = select(UsageTotalRow).where(or_(UsageTotalRow.cost > 0, UsageTotalRow.price > 0))
    if prices.currency != previous.currency and session.scalar(select(charged.exists())):
        message = f"Usage has been charged in {previous.currency}, so the currency cannot change."
        raise InvalidInputError(ValidationIssue(("currency",), message))
    if changed_fields := [name for name, value in prices if value != getattr(previous, name)]:
        session.merge(PriceListRow(id=PRICE_LIST_ROW_ID, document=prices.to_json_object()))
        record_audit_entry(session, actor, None, "changed", "price list", ", ".join(changed_fields))
        session.commit()


class Tariff:
    """A tenant's effective prices. Its own override the list's, and a model's overrides its vendor's."""

    def __init__(self, prices: PriceList, tenant_prices: Sequence[Price]) -> None:
        self._list_prices = {entry.key: entry for entry in prices.prices}
        self._tenant_prices = {entry.key: entry for entry in tenant_prices}

    def compute_charge(
        self, feature: str, source: UsageSource, counts: Mapping[str, int]
    ) -> dict[str, Decimal]:
        """Return the operator's `cost` and the tenant's `price` for `counts`."""
        cost = price = Decimal(0)
        for unit in _iter_units(feature, source):
            count = counts[PRICE_UNITS[unit].quantity]
            size = PRICE_UNITS[unit].size
            if list_price := _find_price(self._list_prices, source, unit):
                cost += list_price.cost * count / size
            if selling_price := _find_price(self._tenant_prices, source, unit) or list_price:
                price += selling_price.price * count / size
        return {
            "cost": cost.quantize(MONEY_QUANTUM, ROUND_HALF_UP),
            "price": price.quantize(MONEY_QUANTUM, ROUND_HALF_UP),
        }

    def has_price(self, feature: str, source: UsageSource, counts: Mapping[str, int]) -> bool:
        """Return whether any nonzero quantity in `counts` has a price, even a price of zero."""
        used_units = (unit for unit in _iter_units(feature, source) if counts[PRICE_UNITS[unit].quantity])
        return any(
            _find_price(self._tenant_prices, source, unit) or _find_price(self._list_prices, source, unit)
            for unit in used_units
        )

    def list_selling_prices(self) -> list[Price]:
        """List the effective prices, without the operator's costs."""
        list_prices = (
            entry
            for entry in self._list_prices.values()
            if (entry.vendor, "", entry.unit) not in self._tenant_prices
        )
        effective_prices = {entry.key: entry for entry in (*list_prices, *self._tenant_prices.values())}
        fields = set(Price.model_fields)
        return [
            Price.parse(effective_prices[key].model_dump(include=fields)) for key in sorted(effective_prices)
        ]


def _iter_units(feature: str, source: UsageSource) -> Iterator[str]:
    return (key for key, unit in PRICE_UNITS.items() if unit.feature == ("" if source.vendor else feature))


def _find_price[P: Price](
    prices: Mapping[tuple[str, str, str], P], source: UsageSource, unit: str
) -> P | None:
    return prices.get((source.vendor, source.model, unit)) or prices.get((source.vendor, "", unit))
