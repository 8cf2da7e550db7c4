"""The order status tool, which looks up a caller's last order in an online store."""

from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from zoneinfo import ZoneInfo

import orjson

from hub.config.tenant import TenantProfile
from hub.config.tools.ecommerce import (
    TAG_LABELS,
    TAG_PATTERN,
    OnlineStore,
    OrderStatusConfig,
    normalize_status,
)
from hub.core.crypto import build_redactor
from hub.core.errors import ToolError
from hub.ecommerce.base import STORE_LABEL, StoreClient, StoreOrder
from hub.ecommerce.registry import STORE_CLIENTS
from hub.text.phone_numbers import PhoneNumber
from hub.tools.errors import translate_tool_errors

MAX_TAG_VALUE_CHARS = 500
RESULT_INSTRUCTIONS = "Tell the caller what it returns under say, changing as little as you can."


@contextmanager
def open_store_client(encrypted_store: OnlineStore, tenant: TenantProfile) -> Iterator[StoreClient]:
    """Yield a client for `encrypted_store`, and translate errors in the block to a redacted `ToolError`."""
    with translate_tool_errors(STORE_LABEL):
        secrets = encrypted_store.decrypt_secrets().credentials
        client_class = STORE_CLIENTS[encrypted_store.platform]
    with translate_tool_errors(STORE_LABEL, build_redactor(secrets.values())):
        url = encrypted_store.url or client_class.default_url
        yield client_class(url, secrets, ZoneInfo(tenant.timezone), tenant.phone_country)


def look_up_order_status(
    config: OrderStatusConfig, store: OnlineStore, tenant: TenantProfile, caller: str
) -> str:
    """Return JSON for the LLM with the admin's message about the last order of `caller`.

    The LLM receives no other order data, so it cannot disclose more than that message.
    """
    phone = PhoneNumber.parse(caller, tenant.phone_country)
    try:
        with open_store_client(store, tenant) as client:
            order = phone and client.find_last_order(phone)
            message = _render_message(config, order) if order else config.not_found
    except ToolError as error:
        raise ToolError(f"Orders cannot be looked up right now, so there may well be one. {error}") from None
    return orjson.dumps({"say": message}).decode()


def _render_message(config: OrderStatusConfig, order: StoreOrder) -> str:
    statuses = set(map(normalize_status, order.statuses))
    template = next(
        (entry.message for entry in config.messages if normalize_status(entry.status) in statuses), None
    )
    values = dict(zip(TAG_LABELS, _format_tag_values(order), strict=True))
    return TAG_PATTERN.sub(
        lambda tag: " ".join(values[tag[1]].split())[:MAX_TAG_VALUE_CHARS], template or config.unmapped
    )


def _format_tag_values(order: StoreOrder) -> list[str]:
    """Format the value of each template tag, in the order of `TAG_LABELS`."""

    def format_money(amount: Decimal) -> str:
        return f"{amount:.2f} {order.currency}"

    return [
        order.id,
        order.created_on.isoformat(),
        order.statuses[0],
        format_money(order.total),
        format_money(order.products_total),
        format_money(order.shipping_total),
        order.payment_method,
        order.address,
        ", ".join(name if quantity == 1 else f"{quantity} × {name}" for name, quantity in order.products),
        order.first_name,
        order.last_name,
        f"{order.first_name} {order.last_name}",
        order.delivery_method,
        order.package_number,
    ]
