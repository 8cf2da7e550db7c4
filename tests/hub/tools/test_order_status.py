import json
from functools import partial

import pytest

from hub.config.tenant import TenantProfile
from hub.config.tools.ecommerce import TAG_LABELS, OnlineStore, OrderStatusConfig
from hub.core.errors import ToolError
from hub.schema.base import InvalidInputError
from hub.text.phone_numbers import PhoneNumber, get_caller_digits, get_time_zone_country
from hub.tools import order_status
from tests.doubles.ecommerce import CREDENTIALS, SECRET, STORE_HANDLERS
from tests.doubles.http_api import ApiResponse

TENANT = TenantProfile(tenant="shop", name="Shop", timezone="Europe/Warsaw")
CALLER = "+48555010123"
CONFIG = OrderStatusConfig(
    messages=[{"status": "Fulfilled", "message": "Order {{STORE_ORDER.ID}} has left."}]
)


@pytest.fixture(params=STORE_HANDLERS)
def store(request, api):
    """Return the config of a store on each platform. `api.set_orders(orders)` sets its data."""

    def set_orders(orders, ignores_filter=False):
        api.respond = partial(STORE_HANDLERS[request.param], orders, ignores_filter)

    api.set_orders = set_orders
    return OnlineStore(
        name="Shop", platform=request.param, url=api.origin, credentials=CREDENTIALS[request.param]
    ).encrypt_secrets(None)


def get_message(store, caller=CALLER, config=CONFIG):
    return json.loads(order_status.look_up_order_status(config, store, TENANT, caller))["say"]


def test_every_tag_is_filled(store, api):
    api.set_orders([(7, CALLER, "fulfilled")])
    message = " | ".join(f"{{{{{tag}}}}}" for tag in TAG_LABELS)
    config = OrderStatusConfig(messages=[{"status": "fulfilled", "message": message, "confirmed": True}])
    assert dict(zip(TAG_LABELS.values(), get_message(store, config=config).split(" | "), strict=True)) == {
        "Order number": "7",
        "Date": "2026-06-01",
        "Status": "fulfilled",
        "Total": "52.70 PLN",
        "Cost of products": "40.20 PLN",
        "Cost of shipping": "12.50 PLN",
        "Payment method": "Card",
        "Shipping address": "Street 1, 00-001, Town",
        "Products": "2 × Mug",
        "First name": "First",
        "Surname": "Last",
        "Full name": "First Last",
        "Delivery method": "Courier",
        "Tracking number": "PKG1",
    }


@pytest.mark.parametrize("ignores_filter", [False, True])
@pytest.mark.parametrize("caller", [CALLER, "555010123", "48555010123", "0048555010123"])
def test_the_last_order_is_found_in_any_number_format(store, api, caller, ignores_filter):
    api.set_orders(
        [(1, "555010123", "on-hold"), (2, "+48 555-010-123", "fulfilled"), (3, "555010124", "on-hold")],
        ignores_filter,
    )
    assert get_message(store, caller) == "Order 2 has left."


@pytest.mark.parametrize("ignores_filter", [False, True])
def test_another_customers_order_is_never_disclosed(store, api, ignores_filter):
    api.set_orders(
        [(555010123, "555999888", "fulfilled"), (2, "+420555010123", "fulfilled"), (3, "", "fulfilled")],
        ignores_filter,
    )
    assert get_message(store) == CONFIG.not_found


@pytest.mark.parametrize("order_has_country", [False, True])
def test_the_same_digits_with_another_calling_code_do_not_match(store, api, order_has_country):
    api.set_orders([(1, "601234567", "fulfilled")], ignores_filter=True)
    if not order_has_country:
        respond = api.respond
        api.respond = lambda request: json.dumps(respond(request)).replace('"PL"', '""').encode()
    assert get_message(store, "+48601234567") == "Order 1 has left."
    assert get_message(store, "+420601234567") == CONFIG.not_found


@pytest.mark.parametrize("caller", ["", "anonymous", "Restricted", "201", "0000000000"])
def test_an_anonymous_caller_causes_no_request(store, api, caller):
    assert (get_message(store, caller), api.connections) == (CONFIG.not_found, [])


def test_a_status_without_a_message_gets_the_general_one(store, api):
    api.set_orders([(1, CALLER, "on-hold")])
    assert get_message(store) == CONFIG.unmapped
    assert (
        get_message(store, config=OrderStatusConfig(messages=[{"status": "On hold", "message": "Held."}]))
        == "Held."
    )


@pytest.mark.parametrize(
    "response",
    [
        ApiResponse(status=503),
        ApiResponse(b"<html>"),
        ApiResponse({"unexpected": 1}),
        ApiResponse(status=401),
    ],
)
def test_an_outage_is_not_reported_as_no_order(store, api, response):
    api.respond = lambda request: response
    with pytest.raises(ToolError, match="there may well be one"):
        get_message(store)


def test_listing_statuses_checks_the_credentials(store, api):
    api.set_orders([])
    with order_status.open_store_client(store, TENANT) as client:
        assert "fulfilled" in client.list_statuses()
    misconfigured_store = store.model_copy(
        update={"credentials": dict.fromkeys(store.credentials, SECRET + "x")}
    ).encrypt_secrets(None)
    with (
        pytest.raises(ToolError, match="refused"),
        order_status.open_store_client(misconfigured_store, TENANT) as client,
    ):
        client.list_statuses()


@pytest.mark.parametrize(
    "tag", ["SHIPPING_ADDRESS", "CUSTOMER_NAME", "CUSTOMER_SURNAME", "CUSTOMER_FULL_NAME"]
)
def test_personal_details_need_confirming(tag):
    message = {"status": "sent", "message": f"Hello {{{{ STORE_ORDER.{tag} }}}}"}
    assert len(list(OrderStatusConfig(messages=[message]).iter_unconfirmed_issues())) == 1
    assert list(OrderStatusConfig(messages=[message | {"confirmed": True}]).iter_unconfirmed_issues()) == []


def test_an_unknown_tag_is_refused():
    with pytest.raises(InvalidInputError, match="no tag"):
        OrderStatusConfig.parse({"messages": [{"status": "sent", "message": "{{STORE_ORDER.COLOUR}}"}]})


@pytest.mark.parametrize(
    ("caller", "country", "digits"),
    [
        ("+1 (555) 010-0123", "", "15550100123"),
        ("020 7946 0018", "GB", "442079460018"),
        ("442079460018", "PL", "442079460018"),
        ("442079460018", "", "442079460018"),
        ("02079460018", "", "02079460018"),
        ("+390612345678", "PL", "390612345678"),
        ("201", "PL", "201"),
        ("anonymous", "PL", ""),
    ],
)
def test_the_callers_digits_have_the_countrys_prefix(caller, country, digits):
    assert get_caller_digits(caller, country) == digits


def test_a_number_without_a_prefix_is_in_the_orders_country():
    phone = PhoneNumber.parse("+442079460018", get_time_zone_country("Europe/Warsaw"))
    assert [phone.matches("020 7946 0018", country) for country in ("", "GB", "DE")] == [True, True, False]
    assert (get_time_zone_country("Europe/Warsaw"), get_time_zone_country("UTC")) == ("PL", "")
