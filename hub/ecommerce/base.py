"""The base class of store clients, and the order that they return."""

from codecs import BOM_UTF8
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Any, ClassVar
from zoneinfo import ZoneInfo

import httpx2
import orjson

from hub.net import http_client
from hub.net.connect import CONNECT_TIMEOUT_SECONDS
from hub.schema.credentials import CredentialField
from hub.text.phone_numbers import PhoneNumber

STORE_LABEL = "The store"
RESPONSE_TIMEOUT_SECONDS = 8
MAX_RESPONSE_BYTES = 4_000_000


@dataclass(frozen=True)
class StoreOrder:
    id: str
    created_on: date
    statuses: list[str]  # Every name of its status, such as translations. The first is the default.
    currency: str
    total: Decimal
    products_total: Decimal
    shipping_total: Decimal
    payment_method: str
    address: str
    products: list[tuple[str, int]]  # Name and quantity.
    first_name: str
    last_name: str
    delivery_method: str
    package_number: str


class StoreClient:
    """A client for one store account. Each subclass implements one e-commerce platform."""

    key: ClassVar[str]
    label: ClassVar[str]
    credentials_hint: ClassVar[str]  # Tells the admin where to get the credentials.
    credentials: ClassVar[tuple[CredentialField, ...]]
    default_url: ClassVar[str] = ""

    def __init__(self, url: str, secrets: Mapping[str, str], timezone: ZoneInfo, country: str) -> None:
        self.url = url
        self.secrets = secrets
        self.timezone = timezone
        # Assumed for a phone number without a calling code, if the order has no country either.
        self.country = country

    def list_statuses(self) -> list[str]:
        """Fetch the names of the order statuses. This also serves as the credentials check."""
        raise NotImplementedError

    def find_last_order(self, phone: PhoneNumber) -> StoreOrder | None:
        """Return the newest order whose phone number matches `phone`, if any.

        A platform's search is fuzzy, so an implementation must compare the number of each result itself.
        """
        raise NotImplementedError

    def _fetch_json(self, method: str, path: str, **request_options: Any) -> Any:
        timeout = httpx2.Timeout(RESPONSE_TIMEOUT_SECONDS, connect=CONNECT_TIMEOUT_SECONDS)
        client = http_client.get_guarded_client()
        with client.stream(method, self.url + path, timeout=timeout, **request_options) as response:
            http_client.check_response_status(response, STORE_LABEL)
            http_client.limit_response(
                response, max_bytes=MAX_RESPONSE_BYTES, timeout_seconds=RESPONSE_TIMEOUT_SECONDS
            )
            return orjson.loads(response.read().removeprefix(BOM_UTF8))


def sum_amounts(*amounts: str | float | Decimal | None) -> Decimal:
    """Add `amounts` of money as decimals. None and "" count as zero."""
    return sum((Decimal(str(amount or 0)) for amount in amounts), Decimal())


def join_nonempty(parts: Iterable[str | None]) -> str:
    return ", ".join(filter(None, parts))
