"""Client of the PrestaShop webservice API."""

from datetime import date
from typing import Any

from hub.ecommerce.base import StoreClient, StoreOrder, join_nonempty, sum_amounts
from hub.schema.credentials import CredentialField
from hub.text.phone_numbers import PhoneNumber

type ResourceRow = dict[str, Any]


class PrestaShopClient(StoreClient):
    key = "prestashop"
    label = "PrestaShop"
    credentials_hint = (
        "Make a key under Advanced Parameters → Webservice, that can view addresses, carriers, currencies, "
        "order_carriers, order_states and orders."
    )
    credentials = (CredentialField("key", "Webservice key"),)

    def list_statuses(self) -> list[str]:
        return [_get_localized_names(state["name"])[0] for state in self._fetch_rows("order_states", {})]

    def find_last_order(self, phone: PhoneNumber) -> StoreOrder | None:
        # The filter is translated to SQL's LIKE, so this matches the digits with any separators.
        pattern = f"%[{'%'.join(phone.national_number)}]"
        addresses = {
            str(address["id"]): address
            for field in ("phone", "phone_mobile")
            for address in self._fetch_rows("addresses", {field: pattern}, limit=50)
            if phone.matches(address[field] or "", self.country)
        }
        if not addresses:
            return None
        candidates = [
            (order, addresses[str(order[field])])
            for field in ("id_address_delivery", "id_address_invoice")
            for order in self._fetch_rows("orders", {field: f"[{'|'.join(addresses)}]"}, limit=1)
            if str(order[field]) in addresses
        ]
        if not candidates:
            return None
        last_order, customer_address = max(candidates, key=lambda candidate: int(candidate[0]["id"]))
        return self._build_order(last_order, customer_address)

    def _build_order(self, order: ResourceRow, customer_address: ResourceRow) -> StoreOrder:
        if str(order["id_address_delivery"]) == str(customer_address["id"]):
            delivery_address = customer_address
        else:
            delivery_address = self._fetch_row("addresses", "id", order["id_address_delivery"])
        return StoreOrder(
            id=order["reference"],
            created_on=date.fromisoformat(order["date_add"][:10]),
            statuses=_get_localized_names(
                self._fetch_row("order_states", "id", order["current_state"]).get("name", "")
            ),
            currency=self._fetch_row("currencies", "id", order["id_currency"]).get("iso_code", ""),
            total=sum_amounts(order["total_paid_tax_incl"]),
            products_total=sum_amounts(order["total_products_wt"]),
            shipping_total=sum_amounts(order["total_shipping_tax_incl"]),
            payment_method=order["payment"],
            address=join_nonempty(
                delivery_address.get(part) for part in ("address1", "address2", "postcode", "city")
            ),
            products=[
                (row["product_name"], int(row["product_quantity"]))
                for row in order["associations"]["order_rows"]
            ],
            first_name=customer_address["firstname"],
            last_name=customer_address["lastname"],
            delivery_method=self._fetch_row("carriers", "id", order["id_carrier"]).get("name", ""),
            package_number=self._fetch_row("order_carriers", "id_order", order["id"]).get("tracking_number")
            or "",
        )

    def _fetch_row(self, resource: str, field: str, value: Any) -> ResourceRow:
        rows = self._fetch_rows(resource, {field: f"[{int(value)}]"}, limit=1)
        return next((row for row in rows if str(row[field]) == str(value)), {})

    def _fetch_rows(self, resource: str, filters: dict[str, str], limit: int = 200) -> list[ResourceRow]:
        """Fetch up to `limit` rows of `resource` that match `filters`, newest first."""
        query: ResourceRow = {"display": "full", "output_format": "JSON", "sort": "[id_DESC]", "limit": limit}
        query |= {f"filter[{name}]": value for name, value in filters.items()}
        response = self._fetch_json("GET", f"/api/{resource}", params=query, auth=(self.secrets["key"], ""))
        return [] if response == [] else list(response[resource])


def _get_localized_names(name: str | list[ResourceRow]) -> list[str]:
    """Return `name` in each language. A multilingual store sends a list of translations."""
    return [name] if isinstance(name, str) else [translation["value"] for translation in name]
