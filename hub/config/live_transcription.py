"""A live transcription configuration: the streaming STT provider, and the callback that receives the text."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

import orjson
from pydantic import AfterValidator, BeforeValidator, Field

from hub.config.connection import AnyUrl, ConnectionResource, HttpHeaders, Secret, validate_headers
from hub.schema.base import (
    FieldPath,
    MultilineStr,
    Name,
    ResourceRef,
    SingleLineStr,
    TextArea,
    ValidationIssue,
)
from hub.schema.model_configs import LanguageTag, StreamingSttConfig
from hub.schema.provider_scopes import ProviderCapability

MAX_JSON_CONTAINERS = 100  # orjson parses deeper nesting than it can serialize.
METADATA_PLACEHOLDERS = ("%CALLER_ID%", "%CHANNEL_ID%", "%CHANNEL_NAME%", "%CALLEE_ID%", "%CALLEE_NAME%")
_JSON_SYNTAX_HINTS = {
    r"[“”„]|[{,]\s*'": "Use straight double quotes.",
    r",\s*[]}]": "Remove the comma before a closing bracket.",
    r"(?m)(^|\s)(//|/\*|#|```)": "Remove comments and ``` lines.",
    r":\s*\d+,\d": "Write numbers with a decimal point.",
}
_STRING_OR_SPACE = re.compile(r'("(?:[^"\\]|\\.)*"?)|[^\S\n\t]')

LiveTranscriptionName = Annotated[
    SingleLineStr,
    ResourceRef("live_transcriptions"),
    Field(title="Live transcription", description="Sends the text of its calls to a receiver as they go on."),
]


def _validate_websocket_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("ws", "wss") or not parts.hostname or parts.port == 0:
        raise ValueError("Write a WebSocket's whole address, such as wss://example.com/calls.")
    if parts.username or parts.password or parts.fragment:
        raise ValueError("Leave out passwords and anything after #. Secrets go in the headers.")
    return url


def _serialize_mapping(value: Any) -> Any:
    """Serialize a mapping to JSON, since YAML may give the metadata as one."""
    return orjson.dumps(value).decode() if isinstance(value, dict) else value


def _validate_json_object(text: str) -> str:
    example = 'such as {"caller": "%CALLER_ID%"}'
    # Text from a web page may be indented with no-break spaces, and text from a file may start with a BOM.
    text = _STRING_OR_SPACE.sub(lambda match: match[1] or " ", text.lstrip("\ufeff"))
    if text.count("{") + text.count("[") > MAX_JSON_CONTAINERS:
        raise ValueError(f"Use at most {MAX_JSON_CONTAINERS} objects and lists.")
    try:
        if isinstance(orjson.loads(text or "{}"), dict):
            return text
    except orjson.JSONDecodeError as error:
        hints = "".join(
            f" {hint}" for pattern, hint in _JSON_SYNTAX_HINTS.items() if re.search(pattern, text)
        )
        raise ValueError(
            f"This is not JSON at line {error.lineno}, column {error.colno}.{hints} "
            f"Placeholders go inside quotes, {example}."
        ) from None
    raise ValueError(f"Write a JSON object, {example}.")


class LiveTranscription(ConnectionResource):
    kind = "live_transcriptions"
    noun = "live transcription"
    address_field = "callback_url"

    name: Name = Field(title="Request name")
    provider: Annotated[Name, ResourceRef("providers", (ProviderCapability.REALTIME_STT,))] = Field(
        title="Provider"
    )
    model: SingleLineStr = Field(
        "", title="Model", description="Any model's name. Leave empty for the default."
    )
    language: LanguageTag = Field("", description="Leave empty for the tenant's language.")
    settings: dict[str, Any] = Field({}, title="The service's own settings")
    callback_url: Annotated[AnyUrl, AfterValidator(_validate_websocket_url)] = Field(
        title="URL", description="Your receiver. The hub opens one WebSocket to it for each call."
    )
    metadata: Annotated[
        MultilineStr, TextArea(4), BeforeValidator(_serialize_mapping), AfterValidator(_validate_json_object)
    ] = Field(
        "",
        max_length=4000,
        title="Metadata",
        description=f"JSON that goes out with every message. It may hold {', '.join(METADATA_PLACEHOLDERS)}.",
    )
    headers: HttpHeaders = []
    signing_secret: Secret = Field(
        "",
        title="Signing secret",
        description="Signs each handshake. Leave empty for the tenant's own.",
        repr=False,
    )
    forget_signing_secret: bool = Field(
        False,
        title="Forget the saved signing secret",
        description="The tenant's own then signs.",
        exclude=True,
    )
    guesses: bool = Field(
        False,
        title="Send guesses",
        description="Early text that the service may yet rewrite, as its own type.",
    )

    @property
    def address(self) -> str:
        return self.callback_url

    @property
    def masked_url(self) -> str:
        """The callback URL with its query values masked, since any of them may be a token."""
        base, separator, query = self.callback_url.partition("?")
        parameters = (parameter.partition("=") for parameter in query.split("&") if parameter)
        masked_parameters = (f"{name}=•••" if value.strip("=") else "•••" for name, _, value in parameters)
        return base + separator + "&".join(masked_parameters)

    def build_stt_config(self, tenant_language: str) -> StreamingSttConfig:
        language = self.language or tenant_language
        return StreamingSttConfig(
            provider=self.provider, model=self.model, language=language, settings=self.settings
        )

    def get_secret_paths(self) -> dict[str, FieldPath]:
        headers: dict[str, FieldPath] = {
            f"header {header.name.lower()}": ("headers", index, "value")
            for index, header in enumerate(self.headers)
        }
        return headers | {"signing": ("signing_secret",)}

    def encrypt_secrets(self, previous: ConnectionResource | None) -> Self:
        if previous and self.forget_signing_secret:
            previous = previous.model_copy(update={"signing_secret": ""})
        return super().encrypt_secrets(previous)

    def iter_issues(self) -> Iterator[ValidationIssue]:
        yield from validate_headers(self.headers)
        for index, header in enumerate(self.headers):
            if header.name.lower().startswith(("sec-websocket-", "aihub-")):
                yield ValidationIssue(("headers", index, "name"), "The hub sets this header itself.")
