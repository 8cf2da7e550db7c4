"""Prices, and the limits that the operator sets for a tenant."""

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Annotated, Any, NamedTuple, Self

from pydantic import AfterValidator, Field, PlainSerializer, PlainValidator, WithJsonSchema, model_validator

from hub.providers.registry import VENDORS
from hub.schema.base import (
    ChoiceLabels,
    ConfigModel,
    SingleLineStr,
    iter_duplicate_indexes,
    require_choice,
    require_pattern,
)
from hub.text import input_normalization

MAX_PRICES = 300


class PriceUnit(NamedTuple):
    label: str
    quantity: str  # The usage quantity that is priced.
    size: int  # How much of that quantity one unit is.
    feature: str = ""  # Set if the unit is a minute of the call itself, and not a vendor's usage.


PRICE_UNITS = {
    "minute": PriceUnit("Minute of audio", "milliseconds", 60_000),
    "characters": PriceUnit("Million characters", "characters", 10**6),
    "input_tokens": PriceUnit("Million input tokens", "input_tokens", 10**6),
    "output_tokens": PriceUnit("Million output tokens", "output_tokens", 10**6),
    "input_audio_tokens": PriceUnit("Million input audio tokens", "input_audio_tokens", 10**6),
    "output_audio_tokens": PriceUnit("Million output audio tokens", "output_audio_tokens", 10**6),
    "call_minute": PriceUnit("Call minute", "milliseconds", 60_000, "call"),
    "agent_minute": PriceUnit("Call minute with an agent", "milliseconds", 60_000, "agent"),
    "live_minute": PriceUnit(
        "Call minute with live transcription", "milliseconds", 60_000, "live_transcription"
    ),
}
_UNIT_LABELS = {key: unit.label for key, unit in PRICE_UNITS.items()}
_VENDOR_LABELS = {"": "None, for a call minute"} | {key: vendor.info.label for key, vendor in VENDORS.items()}


def _build_amount_validator(
    integer_digits: int, decimal_places: int, example: str
) -> tuple[PlainValidator, WithJsonSchema]:
    pattern = rf"[0-9]{{1,{integer_digits}}}([.,][0-9]{{1,{decimal_places}}})?"

    def parse_amount(value: Any) -> Decimal:
        if isinstance(value, float):
            text = f"{Decimal(repr(value)):f}"
        else:
            text = input_normalization.normalize_numeral(str(value))
        if not re.fullmatch(pattern, text):
            raise ValueError(
                f"Write an amount such as {example}, with no thousands separator, and at most "
                f"{integer_digits} digits before the point and {decimal_places} after it."
            )
        return Decimal(text)

    return PlainValidator(parse_amount), WithJsonSchema({"type": "string", "pattern": f"^{pattern}$"})


_FIXED_POINT_SERIALIZER = PlainSerializer(lambda amount: f"{amount:f}", return_type=str, when_used="json")
_RATE_VALIDATOR, _RATE_SCHEMA = _build_amount_validator(7, 6, "0.015")
# With two decimal places, 1.500 is rejected instead of being read as one and a half.
_AMOUNT_VALIDATOR, _AMOUNT_SCHEMA = _build_amount_validator(11, 2, "1500.50")
Rate = Annotated[Decimal, _RATE_VALIDATOR, _FIXED_POINT_SERIALIZER, _RATE_SCHEMA]
MoneyAmount = Annotated[Decimal, _AMOUNT_VALIDATOR, _FIXED_POINT_SERIALIZER, _AMOUNT_SCHEMA]


class Price(ConfigModel):
    vendor: Annotated[str, ChoiceLabels(_VENDOR_LABELS), require_choice(_VENDOR_LABELS)] = Field(
        "", title="Vendor"
    )
    model: SingleLineStr = Field(
        "", title="Model", description="Leave empty for each that has no price of its own."
    )
    unit: Annotated[str, ChoiceLabels(_UNIT_LABELS), require_choice(_UNIT_LABELS)] = Field(title="Per")
    price: Rate = Field(title="Selling price")

    @model_validator(mode="after")
    def _validate_vendor_and_unit(self) -> Self:
        if PRICE_UNITS[self.unit].feature and (self.vendor or self.model):
            raise ValueError("A call minute has no vendor and no model.")
        if not (PRICE_UNITS[self.unit].feature or self.vendor):
            raise ValueError("Choose the vendor.")
        return self

    @property
    def key(self) -> tuple[str, str, str]:
        return self.vendor, self.model, self.unit


class ListedPrice(Price):
    cost: Rate = Field(title="Cost", description="What the operator pays. Tenants never see it.")


def _validate_unique_prices[Prices: Sequence[Price]](prices: Prices) -> Prices:
    for index in iter_duplicate_indexes(price.key for price in prices):
        raise ValueError(f"Price {index + 1} has the vendor, model and unit of an earlier one.")
    return prices


TenantPrices = Annotated[list[Price], Field(max_length=MAX_PRICES), AfterValidator(_validate_unique_prices)]


class PriceList(ConfigModel):
    currency: Annotated[str, require_pattern("[A-Z]{3}", "Write three capital letters, such as EUR.")] = (
        Field(
            "USD",
            title="Currency",
            description="Of all prices and limits. It is fixed once anything is charged.",
        )
    )
    prices: Annotated[list[ListedPrice], AfterValidator(_validate_unique_prices)] = Field(
        [], max_length=MAX_PRICES, title="Prices", description="What has no price is counted, and is free."
    )


class TenantLimits(ConfigModel):
    concurrent_calls: int | None = Field(
        None, ge=1, le=100_000, title="Concurrent calls", description="Leave empty for no limit."
    )
    monthly_spending: MoneyAmount | None = Field(
        None, title="Monthly spending", description="At selling prices. Leave empty for no limit."
    )
