"""Client of the WooCommerce REST API, version 3."""

from datetime import date
from typing import Any

from hub.ecommerce.base import StoreClient, StoreOrder, join_nonempty, sum_amounts
from hub.schema.credentials import CredentialField
from hub.text.phone_numbers import PhoneNumber

MIN_SEARCH_DIGITS = 3


class WooCommerceClient(StoreClient):
    key = "woocommerce"
    label = "WooCommerce"
    credentials_hint = "Make a key that can read, under WooCommerce → Settings → Advanced → REST API."
    credentials = (
        CredentialField("consumer_key", "Consumer key"),
        CredentialField("consumer_secret", "Consumer secret"),
    )

    def list_statuses(self) -> list[str]:
        return [total["slug"] for total in self._fetch_resource("reports/orders/totals")]

    def find_last_order(self, phone: PhoneNumber) -> StoreOrder | None:
        # WooCommerce searches the number as the customer formatted it, so also search for its last digits.
        *_, previous_group, last_group = ["", *phone.digit_groups]
        if len(last_group) >= MIN_SEARCH_DIGITS:
            suffixes = [last_group]
        else:
            suffixes = [f"{previous_group} {last_group}", phone.national_number[-MIN_SEARCH_DIGITS:]]
        matches = [
            order
            for term in dict.fromkeys([phone.national_number, *suffixes])
            for order in self._fetch_resource(
                "orders", search=term, per_page=100, _fields="id,status,date_created,billing"
            )
            if order["status"] != "checkout-draft"
            and phone.matches(order["billing"]["phone"], order["billing"]["country"] or self.country)
        ]
        if not matches:
            return None
        last_order = max(matches, key=lambda order: (order["date_created"], order["id"]))
        return _parse_order(self._fetch_resource(f"orders/{int(last_order['id'])}"))

    def _fetch_resource(self, path: str, **query: Any) -> Any:
        basic_auth = self.secrets["consumer_key"], self.secrets["consumer_secret"]
        return self._fetch_json("GET", f"/wp-json/wc/v3/{path}", params=query, auth=basic_auth)


def _parse_order(order: dict[str, Any]) -> StoreOrder:
    address = order["shipping"] if order["shipping"]["address_1"] else order["billing"]
    # Tracking numbers come from plugins. Shipment Tracking and compatible plugins use this key.
    tracking_lists = [
        entry["value"] for entry in order["meta_data"] if entry["key"] == "_wc_shipment_tracking_items"
    ]
    return StoreOrder(
        id=order["number"],
        created_on=date.fromisoformat(order["date_created"][:10]),
        statuses=[order["status"]],
        currency=order["currency"],
        total=sum_amounts(order["total"]),
        products_total=sum_amounts(
            *(sum_amounts(line_item["total"], line_item["total_tax"]) for line_item in order["line_items"])
        ),
        shipping_total=sum_amounts(order["shipping_total"], order["shipping_tax"]),
        payment_method=order["payment_method_title"],
        address=join_nonempty(address[part] for part in ("address_1", "address_2", "postcode", "city")),
        products=[(line_item["name"], line_item["quantity"]) for line_item in order["line_items"]],
        first_name=order["billing"]["first_name"],
        last_name=order["billing"]["last_name"],
        delivery_method=join_nonempty(
            shipping_line["method_title"] for shipping_line in order["shipping_lines"]
        ),
        package_number=join_nonempty(
            tracking.get("tracking_number")
            for tracking_list in tracking_lists
            for tracking in tracking_list or ()
        ),
    )
