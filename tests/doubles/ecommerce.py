"""Fakes of four e-commerce APIs, which return the same orders with the fields that their docs specify.

Each handler takes `orders` as (number, phone, status), oldest first. With `ignores_filter`, a search by
phone
number returns every order.
"""

import json
import re
from base64 import b64encode

from tests.doubles.http_api import ApiResponse

SECRET = "store-secret-0123456789"
CREDENTIALS = {
    "baselinker": {"token": SECRET},
    "prestashop": {"key": SECRET},
    "shopify": {"client_id": "app", "client_secret": SECRET},
    "woocommerce": {"consumer_key": "ck_1", "consumer_secret": SECRET},
}
STATUSES = ["fulfilled", "on-hold"]
UNAUTHORIZED = ApiResponse(b"", 401)


def _build_basic_auth(user, password):
    return f"Basic {b64encode(f'{user}:{password}'.encode()).decode()}"


def _extract_digits(text):
    return re.sub(r"\D", "", text)


def handle_baselinker(orders, ignores_filter, request):
    assert (request.method, request.path) == ("POST", "/connector.php")
    if request.headers.get("x-bltoken") != SECRET:
        return {"status": "ERROR", "error_code": "ERROR_BAD_TOKEN", "error_message": "Invalid user token"}
    parameters = json.loads(request.form["parameters"])
    rows = [
        {
            "order_id": number,
            "shop_order_id": 0,
            "order_status_id": STATUSES.index(status),
            "date_add": 1_780_315_200 + index,
            "phone": phone,
            "currency": "PLN",
            "payment_method": "Card",
            "delivery_method": "Courier",
            "delivery_price": 12.5,
            "delivery_package_nr": "PKG1",
            "delivery_fullname": "First Last",
            "delivery_address": "Street 1",
            "delivery_postcode": "00-001",
            "delivery_city": "Town",
            "delivery_country_code": "PL",
            "products": [{"name": "Mug", "price_brutto": 20.1, "quantity": 2}],
        }
        for index, (number, phone, status) in enumerate(orders)
    ]
    match request.form["method"]:
        case "getOrdersByPhone":
            matches = [
                row
                for row in rows
                if ignores_filter or _extract_digits(row["phone"]) == _extract_digits(parameters["phone"])
            ]
            response = {"orders": [{name: row[name] for name in ("order_id", "date_add")} for row in matches]}
        case "getOrders":
            response = {"orders": [row for row in rows if row["order_id"] == parameters["order_id"]]}
        case "getOrderStatusList":
            response = {"statuses": [{"id": row_id, "name": name} for row_id, name in enumerate(STATUSES)]}
    return {"status": "SUCCESS"} | response


def handle_woocommerce(orders, ignores_filter, request):
    if request.headers.get("authorization") != _build_basic_auth("ck_1", SECRET):
        return UNAUTHORIZED
    address = {
        "address_1": "Street 1",
        "address_2": "",
        "postcode": "00-001",
        "city": "Town",
        "country": "PL",
    }
    rows = [
        {
            "id": number,
            "number": str(number),
            "status": status,
            "currency": "PLN",
            "date_created": f"2026-06-01T14:00:0{position}",
            "total": "52.70",
            "shipping_total": "10.00",
            "shipping_tax": "2.50",
            "billing": address | {"first_name": "First", "last_name": "Last", "phone": phone},
            "shipping": address,
            "payment_method_title": "Card",
            "meta_data": [{"key": "_wc_shipment_tracking_items", "value": [{"tracking_number": "PKG1"}]}],
            "line_items": [{"name": "Mug", "quantity": 2, "total": "35.00", "total_tax": "5.20"}],
            "shipping_lines": [{"method_title": "Courier"}],
        }
        for position, (number, phone, status) in enumerate(orders)
    ]
    match request.path.removeprefix("/wp-json/wc/v3/").split("/"):
        case ["reports", "orders", "totals"]:
            return [{"slug": status} for status in STATUSES]
        case ["orders"]:
            matches = [
                row
                for row in rows
                if ignores_filter or request.query["search"] in f"{row['id']} {row['billing']['phone']}"
            ]
            return [
                {name: row[name] for name in request.query["_fields"].split(",")} for row in matches[::-1]
            ]
        case ["orders", row_id]:
            return next(row for row in rows if row["id"] == int(row_id))


def handle_prestashop(orders, ignores_filter, request):
    if request.headers.get("authorization") != _build_basic_auth(SECRET, ""):
        return UNAUTHORIZED
    assert (request.query["output_format"], request.query["display"]) == ("JSON", "full")
    address = {
        "firstname": "First",
        "lastname": "Last",
        "address1": "Street 1",
        "postcode": "00-001",
        "city": "Town",
    }
    order_fields = {
        "id_currency": "1",
        "id_carrier": "1",
        "date_add": "2026-06-01 14:00:00",
        "payment": "Card",
        "total_paid_tax_incl": "52.700000",
        "total_products_wt": "40.200000",
        "total_shipping_tax_incl": "12.500000",
        "associations": {"order_rows": [{"product_name": "Mug", "product_quantity": "2"}]},
    }
    numbered_orders = list(enumerate(orders, 1))
    resource = request.path.removeprefix("/api/")
    rows = {
        "addresses": [
            address | {"id": row_id, "phone": None, "phone_mobile": order[1]}
            for row_id, order in numbered_orders
        ],
        "orders": [
            order_fields
            | dict.fromkeys(("id_address_delivery", "id_address_invoice"), str(row_id))
            | {"id": row_id, "reference": str(number), "current_state": str(STATUSES.index(status))}
            for row_id, (number, _, status) in numbered_orders
        ],
        "order_states": [
            {"id": row_id, "name": [{"id": "1", "value": name}, {"id": "2", "value": f"stan {row_id}"}]}
            for row_id, name in enumerate(STATUSES)
        ],
        "currencies": [{"id": 1, "iso_code": "PLN"}],
        "carriers": [{"id": 1, "name": "Courier"}],
        "order_carriers": [
            {"id": row_id, "id_order": str(row_id), "tracking_number": "PKG1"}
            for row_id, _ in numbered_orders
        ],
    }[resource]
    for name, filter_value in request.query.items():
        if (field := re.fullmatch(r"filter\[(\w+)\]", name)) and not (
            ignores_filter and resource == "addresses"
        ):
            pattern = re.sub(r"[][]", "", filter_value).replace("%", ".*")
            rows = [row for row in rows if re.fullmatch(pattern, str(row[field[1]]))]
    return {resource: rows[::-1][: int(request.query["limit"])]} if rows else []


def _to_e164(phone):
    """Format `phone` as Shopify stores it. A 9-digit number is Polish."""
    if not phone:
        return ""
    digits = _extract_digits(phone)
    return f"+48{digits}" if len(digits) == 9 else f"+{digits}"


def handle_shopify(orders, ignores_filter, request):
    if request.path == "/admin/oauth/access_token":
        expected_form = {"grant_type": "client_credentials", **CREDENTIALS["shopify"]}
        return (
            {"access_token": "shpat_1", "expires_in": 86399}
            if request.form == expected_form
            else UNAUTHORIZED
        )
    assert re.fullmatch(r"/admin/api/\d{4}-\d\d/graphql.json", request.path)
    if request.headers.get("x-shopify-access-token") != "shpat_1":
        return UNAUTHORIZED
    if "__type" in request.json["query"]:
        return {"data": {"__type": {"enumValues": [{"name": "FULFILLED"}, {"name": "ON_HOLD"}]}}}
    stored_orders = [(number, _to_e164(phone), status) for number, phone, status in orders]
    matches = [order for order in stored_orders if order[1] == request.json["variables"]["phone"]]
    if ignores_filter and not matches:
        matches = stored_orders
    if not matches:
        return {"data": {"customer": None}}
    number, phone, status = matches[-1]
    order = {
        name: {"presentmentMoney": {"amount": amount}}
        for name, amount in {"total": "52.7", "products": "40.2", "shipping": "12.5"}.items()
    } | {
        "name": f"#{number}",
        "createdAt": "2026-05-31T23:00:00Z",
        "cancelledAt": None,
        "displayFulfillmentStatus": status.upper().replace("-", "_"),
        "presentmentCurrencyCode": "PLN",
        "paymentGatewayNames": ["Card"],
        "shippingAddress": {"address1": "Street 1", "address2": None, "zip": "00-001", "city": "Town"},
        "shippingLine": {"title": "Courier"},
        "lineItems": {"nodes": [{"name": "Mug", "currentQuantity": 2}]},
        "fulfillments": [{"trackingInfo": [{"number": "PKG1"}]}],
    }
    customer = {"firstName": "First", "lastName": "Last", "defaultPhoneNumber": {"phoneNumber": phone}}
    return {"data": {"customer": customer | {"lastOrder": order}}}


STORE_HANDLERS = {
    "baselinker": handle_baselinker,
    "prestashop": handle_prestashop,
    "shopify": handle_shopify,
    "woocommerce": handle_woocommerce,
}
