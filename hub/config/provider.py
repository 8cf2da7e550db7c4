"""A provider: a tenant's account with an AI vendor."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field

from hub.cdr.usage_counter import UsageCounter
from hub.config.connection import BaseUrl, ConnectionResource, Secret, validate_credentials
from hub.core.crypto import WrongKeyError, decrypt_secret
from hub.core.errors import ProviderError
from hub.providers.base import AiProvider
from hub.providers.client import TraceCallback, discard_trace
from hub.providers.registry import VENDORS
from hub.schema.base import FieldPath, InvalidInputError, Name, ValidationIssue
from hub.schema.provider_scopes import ProviderCapability


def _validate_vendor_key(key: str) -> str:
    if key not in VENDORS:
        raise ValueError(f"Choose one of: {', '.join(VENDORS)}.")
    return key


def _compact_json_secret(secret: Any) -> Any:
    """Rewrite a JSON key file on one line, since it is usually pasted with line breaks."""
    with suppress(ValueError, TypeError, RecursionError):
        fields = json.loads(secret.lstrip("\ufeff")) if isinstance(secret, str) else secret
        if isinstance(fields, dict):
            return json.dumps(fields)
    return secret


def _sort_capabilities(selected: list[ProviderCapability]) -> list[ProviderCapability]:
    return [capability for capability in ProviderCapability if capability in selected]


class Provider(ConnectionResource):
    kind = "providers"
    noun = "provider"

    name: Name = Field(title="Name")
    vendor: Annotated[str, AfterValidator(_validate_vendor_key)] = Field(title="AI provider")
    scopes: Annotated[list[ProviderCapability], AfterValidator(_sort_capabilities)] = Field(
        min_length=1, title="Scope", description="What the hub may use this provider for."
    )
    url: BaseUrl = Field("", title="Provider URL", description="The address of the vendor's API.")
    credentials: dict[str, Annotated[Secret, BeforeValidator(_compact_json_secret)]] = Field(
        {}, title="Credentials", repr=False
    )

    def iter_issues(self) -> Iterator[ValidationIssue]:
        vendor = VENDORS[self.vendor]
        for scope in self.scopes:
            if scope not in vendor.info.scopes:
                yield ValidationIssue(("scopes",), f"{vendor.info.label} does not offer {scope.label}.")
        if self.url and not vendor.info.accepts_url:
            yield ValidationIssue(("url",), f"{vendor.info.label} has no URL.")
        if vendor.info.accepts_url and not (self.url or vendor.info.default_url):
            yield ValidationIssue(("url",), "This is required.")
        yield from validate_credentials(self.credentials, vendor.info.credential_fields, vendor.info.label)

    def get_secret_paths(self) -> dict[str, FieldPath]:
        names = (field.name for field in VENDORS[self.vendor].info.credential_fields)
        return {f"{self.vendor} {name}": ("credentials", name) for name in names}

    def encrypt_secrets(self, previous: ConnectionResource | None) -> Self:
        if issues := list(VENDORS[self.vendor].validate_credentials(self.credentials)):
            raise InvalidInputError(*(issue.with_prefix("credentials") for issue in issues))
        # With a complete set of new credentials, keep none of the old: a session token is valid for one key.
        required_names = [
            field.name for field in VENDORS[self.vendor].info.credential_fields if field.required
        ]
        has_new_credentials = required_names and all(map(self.credentials.get, required_names))
        return super().encrypt_secrets(None if has_new_credentials else previous)

    @property
    def secret_recipient(self) -> str:
        return self.url

    def create_client(
        self, trace: TraceCallback = discard_trace, usage_counter: UsageCounter | None = None
    ) -> AiProvider:
        """Create the vendor's client with the decrypted credentials. Raise ProviderError if decryption fails.

        Usage is metered to `usage_counter`, which only a credential check may omit.
        """
        try:
            secrets = {name: decrypt_secret(ciphertext) for name, ciphertext in self.credentials.items()}
        except WrongKeyError as error:
            raise ProviderError(str(error)) from None
        vendor = VENDORS[self.vendor]
        client = vendor(self.url or vendor.info.default_url, secrets, trace)
        client.enabled_scopes = self.scopes
        return client.with_metering(self.name, usage_counter) if usage_counter else client
