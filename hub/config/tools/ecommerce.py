"""Online stores, and the settings of the agent's order status tool."""

import re
from collections.abc import Iterator
from typing import Annotated

from pydantic import AfterValidator, Field

from hub.config.connection import BaseUrl, ConnectionResource, Secret, validate_credentials
from hub.config.tools.base import ToolCondition, ToolPhrases
from hub.ecommerce.registry import STORE_CLIENTS
from hub.schema.base import (
    ChoiceLabels,
    ConfigModel,
    FieldPath,
    MultilineStr,
    Name,
    ResourceRef,
    SingleLineStr,
    TextArea,
    ValidationIssue,
    iter_duplicate_indexes,
    require_choice,
)

TAG_PATTERN = re.compile(r"\{\{\s*([^{}]*?)\s*\}\}")
TAG_LABELS = {
    f"STORE_ORDER.{name}": label
    for name, label in {
        "ID": "Order number",
        "CREATED_AT": "Date",
        "STATUS": "Status",
        "TOTAL_COSTS": "Total",
        "PRODUCTS_COSTS": "Cost of products",
        "SHIPPING_COSTS": "Cost of shipping",
        "PAYMENT_METHOD": "Payment method",
        "SHIPPING_ADDRESS": "Shipping address",
        "PRODUCTS": "Products",
        "CUSTOMER_NAME": "First name",
        "CUSTOMER_SURNAME": "Surname",
        "CUSTOMER_FULL_NAME": "Full name",
        "DELIVERY_METHOD": "Delivery method",
        "DELIVERY_PACKAGE_NR": "Tracking number",
    }.items()
}
_PERSONAL_TAG_PATTERN = re.compile(r"\{\{\s*STORE_ORDER\.(SHIPPING_ADDRESS|CUSTOMER_)")
_PLATFORM_LABELS = {key: client_class.label for key, client_class in STORE_CLIENTS.items()}


def _reject_unknown_tags(text: str) -> str:
    if unknown_tags := [name for name in TAG_PATTERN.findall(text) if name not in TAG_LABELS]:
        raise ValueError(f"There is no tag {{{{{unknown_tags[0]}}}}}.")
    return text


def _reject_tags(text: str) -> str:
    if TAG_PATTERN.search(text):
        raise ValueError("Tags work only in a status's own message.")
    return text


MessageText = Annotated[MultilineStr, TextArea(2), Field(min_length=1, max_length=1000)]
UntaggedMessageText = Annotated[MessageText, AfterValidator(_reject_tags)]


def has_personal_data(message: str) -> bool:
    return bool(_PERSONAL_TAG_PATTERN.search(message))


def normalize_status(status: str) -> str:
    """Normalize case and punctuation, so that "On hold" matches WooCommerce's "on-hold"."""
    return " ".join(re.findall(r"[^\W_]+", status.casefold()))


class OnlineStore(ConnectionResource):
    kind = "stores"
    noun = "store"

    name: Name = Field(title="Name")
    platform: Annotated[str, ChoiceLabels(_PLATFORM_LABELS), require_choice(_PLATFORM_LABELS)] = Field(
        title="Platform"
    )
    url: BaseUrl = Field("", title="Store URL", description="The address of its home page.")
    credentials: dict[str, Secret] = Field({}, title="Credentials", repr=False)

    def get_secret_paths(self) -> dict[str, FieldPath]:
        names = (credential.name for credential in STORE_CLIENTS[self.platform].credentials)
        return {f"{self.platform} {name}": ("credentials", name) for name in names}

    def iter_issues(self) -> Iterator[ValidationIssue]:
        platform = STORE_CLIENTS[self.platform]
        if not (self.url or platform.default_url):
            yield ValidationIssue(("url",), "This is required.")
        yield from validate_credentials(self.credentials, platform.credentials, platform.label)


class StatusMessage(ConfigModel):
    status: Name = Field(title="Status in the store")
    message: Annotated[MessageText, AfterValidator(_reject_unknown_tags)] = Field(
        title="Message for the caller"
    )
    confirmed: bool = Field(
        False,
        title="Tell personal details to whoever calls from this number",
        description="Caller numbers can be forged.",
    )


class OrderStatusConfig(ToolPhrases):
    store: Annotated[SingleLineStr, ResourceRef("stores")] = Field(
        "", title="Store", description="Orders are found by the caller's number."
    )
    when: ToolCondition = Field(
        "The caller asks where their order or parcel is, or about its status.", title="When to use it"
    )
    messages: list[StatusMessage] = Field([], max_length=100, title="Status messages")
    unmapped: UntaggedMessageText = Field(
        "The status of your order is being checked. I can put you through to a colleague.",
        title="For any other status",
    )
    not_found: UntaggedMessageText = Field(
        "I could not find an order for this phone number.", title="When there is no order"
    )

    def iter_issues(self) -> Iterator[ValidationIssue]:
        for index in iter_duplicate_indexes(
            normalize_status(status_message.status) for status_message in self.messages
        ):
            yield ValidationIssue(("messages", index, "status"), "This status has a message already.")

    def iter_unconfirmed_issues(self) -> Iterator[ValidationIssue]:
        """Yield an issue for each message that discloses personal data without the admin's confirmation."""
        for index, status_message in enumerate(self.messages):
            if has_personal_data(status_message.message) and not status_message.confirmed:
                error_message = (
                    "The message holds the customer's name or address. Confirm that, or take the tag out."
                )
                yield ValidationIssue(("messages", index, "confirmed"), error_message)
