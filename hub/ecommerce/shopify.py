"""Client of the Shopify GraphQL Admin API."""

from datetime import datetime
from decimal import Decimal
from typing import Any

from cachetools import TTLCache

from hub.core.errors import ToolError
from hub.ecommerce.base import STORE_LABEL, StoreClient, StoreOrder, join_nonempty, sum_amounts
from hub.schema.credentials import CredentialField
from hub.text.phone_numbers import PhoneNumber

API_VERSION = "2026-10"
STATUSES_QUERY = """
query {
  orders(first: 1) { nodes { id } }
  __type(name: "OrderDisplayFulfillmentStatus") { enumValues { name } }
}
"""
LAST_ORDER_QUERY = """
query ($phone: String!) {
  customer: customerByIdentifier(identifier: {phoneNumber: $phone}) {
    firstName lastName defaultPhoneNumber { phoneNumber }
    lastOrder {
      name createdAt cancelledAt displayFulfillmentStatus presentmentCurrencyCode paymentGatewayNames
      total: currentTotalPriceSet { presentmentMoney { amount } }
      products: currentSubtotalPriceSet { presentmentMoney { amount } }
      shipping: currentShippingPriceSet { presentmentMoney { amount } }
      shippingAddress { address1 address2 zip city }
      shippingLine { title }
      lineItems(first: 50) { nodes { name currentQuantity } }
      fulfillments(first: 10) { trackingInfo(first: 5) { number } }
    }
  }
}
"""

# By store URL, client ID and client secret. Shopify's access tokens are valid for 24 hours.
_token_cache: TTLCache[tuple[str, str, str], str] = TTLCache(1000, ttl=3600)


class ShopifyClient(StoreClient):
    key = "shopify"
    label = "Shopify"
    credentials_hint = (
        "The URL is https://NAME.myshopify.com. Install your own app with the scopes read_customers and "
        "read_orders. Give its client ID and secret, or for an older custom app, its access token."
    )
    credentials = (
        CredentialField("client_id", "Client ID", required=False),
        CredentialField("client_secret", "Client secret", required=False),
        CredentialField("access_token", "Access token", required=False),
    )

    def list_statuses(self) -> list[str]:
        enum_values = self._run_query(STATUSES_QUERY)["__type"]["enumValues"]
        return ["cancelled", *(_format_status(value["name"]) for value in enum_values)]

    def find_last_order(self, phone: PhoneNumber) -> StoreOrder | None:
        customer = self._run_query(LAST_ORDER_QUERY, phone=f"+{phone.digits}")["customer"] or {}
        order = customer.get("lastOrder")
        number = customer.get("defaultPhoneNumber")
        if not (order and number and phone.matches(number["phoneNumber"], self.country)):
            return None
        return StoreOrder(
            id=order["name"].lstrip("#"),
            created_on=datetime.fromisoformat(order["createdAt"]).astimezone(self.timezone).date(),
            statuses=[
                "cancelled" if order["cancelledAt"] else _format_status(order["displayFulfillmentStatus"])
            ],
            currency=order["presentmentCurrencyCode"],
            total=_parse_money(order["total"]),
            products_total=_parse_money(order["products"]),
            shipping_total=_parse_money(order["shipping"]),
            payment_method=join_nonempty(order["paymentGatewayNames"]),
            address=join_nonempty((order["shippingAddress"] or {}).values()),
            products=[
                (line_item["name"], line_item["currentQuantity"])
                for line_item in order["lineItems"]["nodes"]
                if line_item["currentQuantity"]
            ],
            first_name=customer["firstName"] or "",
            last_name=customer["lastName"] or "",
            delivery_method=(order["shippingLine"] or {}).get("title", ""),
            package_number=join_nonempty(
                info["number"]
                for fulfillment in order["fulfillments"]
                for info in fulfillment["trackingInfo"]
            ),
        )

    def _run_query(self, query: str, **variables: str) -> Any:
        response = self._fetch_json(
            "POST",
            f"/admin/api/{API_VERSION}/graphql.json",
            json={"query": query, "variables": variables},
            headers={"X-Shopify-Access-Token": self._get_access_token()},
        )
        if response.get("errors"):
            raise ToolError(f"{STORE_LABEL} refused the request: {response['errors'][0]['message']}")
        return response["data"]

    def _get_access_token(self) -> str:
        """Return a token from the OAuth client credentials grant, or else the stored access token."""
        client_id = self.secrets.get("client_id", "")
        client_secret = self.secrets.get("client_secret", "")
        cache_key = (self.url, client_id, client_secret)
        if not all(cache_key):
            if "access_token" not in self.secrets:
                raise ToolError("Give a client ID and secret, or an access token.")
            return self.secrets["access_token"]
        token = _token_cache.get(cache_key)
        if not token:
            grant = {
                "grant_type": "client_credentials",
                "client_id": client_id,
                "client_secret": client_secret,
            }
            token = str(self._fetch_json("POST", "/admin/oauth/access_token", data=grant)["access_token"])
            _token_cache[cache_key] = token
        return token


def _parse_money(money_bag: dict[str, Any]) -> Decimal:
    return sum_amounts(money_bag["presentmentMoney"]["amount"])


def _format_status(status: str) -> str:
    return status.lower().replace("_", " ")
