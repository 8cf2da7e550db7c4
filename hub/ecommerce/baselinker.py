"""Client of the BaseLinker API. The product is also called Base."""

from datetime import datetime
from typing import Any

import orjson

from hub.core.errors import ToolError
from hub.ecommerce.base import STORE_LABEL, StoreClient, StoreOrder, join_nonempty, sum_amounts
from hub.schema.credentials import CredentialField
from hub.text.phone_numbers import PhoneNumber

MAX_ORDERS_CHECKED = 3  # Each costs a request, and the rate limit is 100 requests a minute.


class BaseLinkerClient(StoreClient):
    key = "baselinker"
    label = "BaseLinker"
    credentials_hint = "Make a token in BaseLinker, under My account → API."
    credentials = (CredentialField("token", "API token"),)
    default_url = "https://api.baselinker.com"

    def list_statuses(self) -> list[str]:
        return list(self._fetch_status_names().values())

    def find_last_order(self, phone: PhoneNumber) -> StoreOrder | None:
        # BaseLinker does not document how it matches numbers, so search with and without the calling code.
        search_terms = [phone.national_number]
        if phone.calling_code:
            search_terms.append(f"+{phone.digits}")
        created_at_by_id = {
            match["order_id"]: match["date_add"]
            for term in search_terms
            for match in self._call_method("getOrdersByPhone", phone=term)["orders"]
        }
        order_ids = sorted(created_at_by_id, key=created_at_by_id.__getitem__, reverse=True)
        for order_id in order_ids[:MAX_ORDERS_CHECKED]:
            response = self._call_method("getOrders", order_id=order_id, get_unconfirmed_orders=True)
            for order in response["orders"]:
                if phone.matches(order["phone"], order.get("delivery_country_code") or self.country):
                    return self._parse_order(order)
        return None

    def _parse_order(self, order: dict[str, Any]) -> StoreOrder:
        products_total = sum_amounts(
            *(sum_amounts(product["price_brutto"]) * product["quantity"] for product in order["products"])
        )
        first_name, _, last_name = order["delivery_fullname"].partition(" ")
        return StoreOrder(
            id=str(order.get("shop_order_id") or order["order_id"]),
            created_on=datetime.fromtimestamp(order["date_add"], self.timezone).date(),
            statuses=[
                self._fetch_status_names().get(order["order_status_id"], str(order["order_status_id"]))
            ],
            currency=order["currency"],
            total=products_total + sum_amounts(order["delivery_price"]),
            products_total=products_total,
            shipping_total=sum_amounts(order["delivery_price"]),
            payment_method=order["payment_method"],
            address=join_nonempty(order[f"delivery_{part}"] for part in ("address", "postcode", "city")),
            products=[(product["name"], product["quantity"]) for product in order["products"]],
            first_name=first_name,
            last_name=last_name,
            delivery_method=order["delivery_method"],
            package_number=order["delivery_package_nr"],
        )

    def _fetch_status_names(self) -> dict[int, str]:
        return {
            status["id"]: status["name"] for status in self._call_method("getOrderStatusList")["statuses"]
        }

    def _call_method(self, method: str, **parameters: Any) -> Any:
        form = {"method": method, "parameters": orjson.dumps(parameters).decode()}
        response = self._fetch_json(
            "POST", "/connector.php", data=form, headers={"X-BLToken": self.secrets["token"]}
        )
        if response["status"] != "SUCCESS":
            raise ToolError(f"{STORE_LABEL} refused the request: {response.get('error_message')}")
        return response
