"""An HTTP tool: a templated API request that an agent can make."""

from collections.abc import Iterator
from typing import Annotated, Literal
from urllib.parse import urlsplit

import orjson
from pydantic import AfterValidator, Field

from hub.config.connection import (
    ConnectionResource,
    HeaderName,
    HttpHeaders,
    Secret,
    Url,
    validate_credentials,
    validate_headers,
)
from hub.config.tools.base import RESERVED_TOOL_NAMES, ToolCondition, ToolName, ToolPhrases
from hub.schema.base import (
    ChoiceLabels,
    ConfigModel,
    FieldPath,
    MultilineStr,
    SingleLineStr,
    TextArea,
    Unit,
    ValidationIssue,
    iter_duplicate_indexes,
    require_pattern,
)
from hub.schema.credentials import CredentialField
from hub.text import request_templates
from hub.text.request_templates import CALLER_PLACEHOLDER, PLACEHOLDER_PATTERN

_PARAMETER_TYPE_LABELS = {
    "text": "Text",
    "number": "Number",
    "integer": "Integer",
    "boolean": "True or false",
}
_AUTHENTICATION_LABELS = {
    "none": "None",
    "api_key": "API key in a header",
    "bearer": "Bearer token",
    "basic": "Basic",
}


def _reject_reserved_name(name: str) -> str:
    if name in RESERVED_TOOL_NAMES:
        raise ValueError("A built-in tool has this name.")
    return name


def _require_fixed_host(url: str) -> str:
    if "{" in urlsplit(url).netloc:
        raise ValueError("The host must be fixed. Put parameters in the path or the query.")
    return url


class ToolParameter(ConfigModel):
    name: Annotated[str, require_pattern(r"[A-Za-z_]\w{0,63}", "Use letters, digits and underscores.")] = (
        Field(title="Name")
    )
    type: Annotated[Literal["text", "number", "integer", "boolean"], ChoiceLabels(_PARAMETER_TYPE_LABELS)] = (
        Field("text", title="Type")
    )
    description: Annotated[MultilineStr, Field(max_length=1000)] = Field(
        "", title="Description", description="Tells the agent what goes here, and when to ask for it."
    )


class HttpTool(ConnectionResource, ToolPhrases):
    kind = "http_tools"
    noun = "HTTP tool"

    name: Annotated[ToolName, AfterValidator(_reject_reserved_name)] = Field(
        title="Function name", description="Such as get_loyalty_points."
    )
    when: ToolCondition = Field("", title="When to use it", description="The agent decides by this text.")
    method: Annotated[
        Literal["GET", "POST", "PUT", "PATCH", "DELETE"],
        ChoiceLabels({method: method for method in ("GET", "POST", "PUT", "PATCH", "DELETE")}),
    ] = Field("GET", title="Method")
    url: Annotated[Url, AfterValidator(_require_fixed_host)] = Field(
        min_length=1,
        title="URL",
        description=f"It may hold {{parameters}}, and {{{CALLER_PLACEHOLDER}}} for the caller's number.",
    )
    body: Annotated[MultilineStr, TextArea(4)] = Field(
        "", max_length=20_000, title="Body", description="Sent as JSON, unless you set a Content-Type header."
    )
    parameters: list[ToolParameter] = Field([], max_length=30, title="Parameters")
    headers: HttpHeaders = []
    authentication: Annotated[
        Literal["none", "api_key", "bearer", "basic"], ChoiceLabels(_AUTHENTICATION_LABELS)
    ] = Field("none", title="Authentication")
    key_header: HeaderName = Field("X-API-Key", title="Header for the key")
    username: Annotated[SingleLineStr, require_pattern("[^:]*", "A user name cannot hold a colon.")] = Field(
        "", title="User name"
    )
    credentials: dict[str, Secret] = Field({}, title="Credentials", repr=False)
    timeout_ms: Annotated[int, Unit("ms")] = Field(3000, ge=1, le=15_000, title="Timeout")

    def get_secret_paths(self) -> dict[str, FieldPath]:
        """Return the paths of the credential and of constant headers whose names suggest one."""
        paths: dict[str, FieldPath] = {
            f"header {header.name.lower()}": ("headers", index, "value")
            for index, header in enumerate(self.headers)
            if header.has_sensitive_name and not PLACEHOLDER_PATTERN.search(header.value)
        }
        if self.authentication != "none":
            paths["secret"] = ("credentials", "secret")
        return paths

    @property
    def content_type(self) -> str:
        return next(
            (header.value for header in self.headers if header.name.lower() == "content-type"),
            "application/json",
        )

    @property
    def templates(self) -> dict[FieldPath, str]:
        """The texts that may contain placeholders, keyed by field path."""
        headers: dict[FieldPath, str] = {
            ("headers", index, "value"): header.value for index, header in enumerate(self.headers)
        }
        return {("url",): self.url, ("body",): self.body} | headers

    def iter_issues(self) -> Iterator[ValidationIssue]:
        yield from validate_headers(self.headers)
        required_credentials = [] if self.authentication == "none" else [CredentialField("secret", "Secret")]
        yield from validate_credentials(
            self.credentials, required_credentials, f"The authentication {self.authentication}"
        )
        for index in iter_duplicate_indexes(parameter.name for parameter in self.parameters):
            yield ValidationIssue(("parameters", index, "name"), "Another parameter has this name.")
        sample_values = {CALLER_PLACEHOLDER: ""} | {parameter.name: "" for parameter in self.parameters}
        unknown_placeholders = {
            name: field_path
            for field_path, text in self.templates.items()
            for name in PLACEHOLDER_PATTERN.findall(text)
            if name not in sample_values
        }
        for name, field_path in unknown_placeholders.items():
            yield ValidationIssue(
                field_path, f"There is no parameter named {name}. For plain braces, write {{ {name} }}."
            )
        if self.body and not unknown_placeholders:
            body_error = self._get_body_error(sample_values)
            if body_error:
                yield ValidationIssue(("body",), body_error)

    def _get_body_error(self, values: dict[str, str]) -> str:
        if self.method == "GET":
            return "A GET request has no body."
        if "multipart" in self.content_type.lower():
            return "A multipart body cannot be sent. Use JSON or a URL-encoded form."
        if "json" in self.content_type.lower():
            try:
                orjson.loads(request_templates.render_body(self.body, self.content_type, values))
            except orjson.JSONDecodeError as error:
                return f"This is not valid JSON ({error.msg}). For another format, set a Content-Type header."
        return ""
