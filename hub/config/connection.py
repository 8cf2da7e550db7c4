"""The base class of resources that connect to an external service and hold secrets."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import reduce
from operator import getitem
from typing import Annotated, Any, ClassVar, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field

from hub.core.crypto import decrypt_secret, encrypt_secret
from hub.schema.base import (
    ConfigModel,
    FieldPath,
    InvalidInputError,
    JsonObject,
    Resource,
    ValidationIssue,
    iter_duplicate_indexes,
    require_pattern,
)
from hub.schema.credentials import CredentialField
from hub.text.input_normalization import strip_invisible

_RESERVED_HEADERS = (
    "host",
    "content-length",
    "transfer-encoding",
    "connection",
    "accept-encoding",
    "upgrade",
)


def _validate_http_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme in ("ws", "wss"):  # Vendors document their streaming endpoints with these.
        raise ValueError(
            f"Start it with {parts.scheme.replace('ws', 'http')}:// in place of {parts.scheme}://."
        )
    if url and (parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0):
        raise ValueError("Write a whole address, such as https://api.example.com/v1.")
    if parts.username or parts.password or parts.fragment:
        raise ValueError("Leave out passwords and anything after #. Secrets have fields of their own.")
    return url


def _normalize_base_url(url: str) -> str:
    if "?" in url:
        raise ValueError("Leave out anything after ?. Keys go in the credentials.")
    scheme, colon, rest = url.partition(":")
    # Provider clients derive ws and wss from the scheme, so it must be in lower case.
    return scheme.lower() + colon + rest.rstrip("/")


def _reject_reserved_header(name: str) -> str:
    if name.lower() in _RESERVED_HEADERS:
        raise ValueError("The hub sets this header itself.")
    return name


def _expand_header_mapping(headers: Any) -> Any:
    if isinstance(headers, dict):
        return [{"name": name, "value": value} for name, value in headers.items()]
    return headers


AnyUrl = Annotated[
    str,
    Field(max_length=2000),
    AfterValidator(strip_invisible),
    require_pattern(r"[^\s\0-\x1f]*", "Remove the space."),
]
Url = Annotated[AnyUrl, AfterValidator(_validate_http_url)]
BaseUrl = Annotated[Url, AfterValidator(_normalize_base_url)]
Secret = Annotated[
    str,
    Field(max_length=20_000),
    require_pattern(r"[ -~]*", "This holds a line break, an accent or another character that no key has."),
]
HeaderName = Annotated[
    str,
    Field(min_length=1, max_length=100),
    require_pattern(r"[A-Za-z0-9_.-]+", "Use letters, digits and dashes, such as X-Api-Key."),
    AfterValidator(_reject_reserved_header),
]


class HttpHeader(ConfigModel):
    name: HeaderName = Field(title="Header name")
    value: Annotated[
        str, AfterValidator(strip_invisible), require_pattern(r"[^\0-\x1f\x7f]*", "Keep this on one line.")
    ] = Field("", max_length=20_000, title="Header value", repr=False)

    @property
    def has_sensitive_name(self) -> bool:
        return bool(re.search(r"auth|key|token|secret|password|cookie", self.name, re.IGNORECASE))

    @property
    def may_be_secret(self) -> bool:
        """Whether to redact the value. Dates and short values are not: responses may contain them."""
        return self.has_sensitive_name or bool(re.search(r"(?!\d{4}-\d\d-\d\d$)\S{10}", self.value))


# YAML may also give the headers as a mapping from name to value.
HttpHeaders = Annotated[
    list[HttpHeader], BeforeValidator(_expand_header_mapping), Field(max_length=30, title="Headers")
]


class ConnectionResource(Resource):
    """A resource with secrets, which are plaintext as parsed and ciphertext after `encrypt_secrets`."""

    address_field: ClassVar[str] = "url"

    def get_secret_paths(self) -> dict[str, FieldPath]:
        """Return the path of each secret, keyed by a name that is stable across edits of the resource."""
        raise NotImplementedError

    @property
    def secret_recipient(self) -> str:
        """The origin that the secrets are sent to."""
        parts = urlsplit(self.address)
        return f"{parts.scheme}://{parts.netloc}"

    @property
    def address(self) -> str:
        return str(getattr(self, "url", ""))

    def get_secret_value(self, field_path: FieldPath) -> str:
        return str(_get_parent_object(self.to_json_object(), field_path).get(field_path[-1], ""))

    def encrypt_secrets(self, previous: ConnectionResource | None) -> Self:
        """Return a copy with the secrets encrypted. An empty secret keeps its value from `previous`.

        Raise InvalidInputError if a secret would be kept although `secret_recipient` has changed.
        Otherwise anyone who can edit the URL could have the saved secret sent to their own server.
        """
        saved_secrets = {}
        has_new_recipient = False
        if previous:
            previous_paths = previous.get_secret_paths()
            saved_secrets = {name: previous.get_secret_value(path) for name, path in previous_paths.items()}
            has_new_recipient = previous.secret_recipient != self.secret_recipient
        address_label = self.address_field.replace("url", "URL").replace("_", " ")
        ciphertexts = {}
        issues = []
        for name, path in self.get_secret_paths().items():
            if plaintext := self.get_secret_value(path):
                ciphertexts[path] = encrypt_secret(plaintext)
                continue
            ciphertexts[path] = saved_secrets.get(name, "")
            if ciphertexts[path] and has_new_recipient:
                issues.append(ValidationIssue(path, f"The {address_label} changed, so enter this again."))
        if issues:
            raise InvalidInputError(*issues)
        return self.parse(_set_secret_values(self.to_json_object(), ciphertexts))

    def decrypt_secrets(self) -> Self:
        """Return a copy with the secrets in plaintext. Raise WrongKeyError if one cannot be decrypted."""
        plaintexts = {}
        for path in self.get_secret_paths().values():
            ciphertext = self.get_secret_value(path)
            plaintexts[path] = decrypt_secret(ciphertext) if ciphertext else ""
        return self.parse(_set_secret_values(self.to_json_object(), plaintexts))

    def strip_secrets(self) -> Self:
        empty_secrets = dict.fromkeys(self.get_secret_paths().values(), "")
        return self.parse(_set_secret_values(self.to_json_object(), empty_secrets))


def validate_headers(headers: list[HttpHeader]) -> Iterator[ValidationIssue]:
    for index in iter_duplicate_indexes(header.name.lower() for header in headers):
        yield ValidationIssue(("headers", index, "name"), "This header is listed twice.")
    for index, header in enumerate(headers):
        if not header.value:
            yield ValidationIssue(("headers", index, "value"), "This is required.")


def validate_credentials(
    credentials: Mapping[str, str], fields: Iterable[CredentialField], owner_label: str
) -> Iterator[ValidationIssue]:
    """Yield an issue for each of `credentials` that is not in `fields`, and each missing required one."""
    is_required_by_name = {field.name: field.required for field in fields}
    for name in credentials.keys() - is_required_by_name.keys():
        yield ValidationIssue(("credentials", name), f"{owner_label} has no such credential.")
    for name, is_required in is_required_by_name.items():
        if is_required and not credentials.get(name):
            yield ValidationIssue(("credentials", name), "This is required.")


def _get_parent_object(document: Any, field_path: FieldPath) -> Any:
    return reduce(getitem, field_path[:-1], document)


def _set_secret_values(document: JsonObject, secrets: Mapping[FieldPath, str]) -> JsonObject:
    """Write `secrets` into `document` in place, deleting the keys of empty ones, and return it."""
    for field_path, secret in secrets.items():
        parent = _get_parent_object(document, field_path)
        parent[field_path[-1]] = secret
        if not secret:
            del parent[field_path[-1]]
    return document
