"""Execution of an HTTP tool: a request that the admin defines and the LLM fills in."""

from base64 import b64encode
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import urlencode

import httpx2
import orjson
from pydantic import ConfigDict, TypeAdapter, ValidationError

from hub.config.tools.http_tool import HttpTool, ToolParameter
from hub.core.crypto import build_redactor
from hub.net import http_client
from hub.net.connect import CONNECT_TIMEOUT_SECONDS
from hub.providers.events import ToolDefinition
from hub.text import request_templates
from hub.text.request_templates import CALLER_PLACEHOLDER, PLACEHOLDER_PATTERN, TemplateValue
from hub.text.stringify import stringify_value
from hub.tools.errors import ToolArgumentError, translate_tool_errors

MAX_RESULT_CHARS = 2000
# Larger than the result, so that a secret that spans the truncation point is still redacted.
MAX_READ_BYTES = 32_000

_COERCING_CONFIG = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)
_TYPE_ADAPTERS: dict[str, TypeAdapter[Any]] = {
    "text": TypeAdapter(str, config=_COERCING_CONFIG),
    "number": TypeAdapter(int | float, config=_COERCING_CONFIG),
    "integer": TypeAdapter(int),
    "boolean": TypeAdapter(bool),
}
_DEFAULT_VALUES: dict[str, TemplateValue] = {"text": "", "number": 0, "integer": 0, "boolean": False}


def build_tool_definition(tool: HttpTool) -> ToolDefinition:
    properties = {
        parameter.name: {
            "type": "string" if parameter.type == "text" else parameter.type,
            "description": parameter.description,
        }
        for parameter in tool.parameters
    }
    return ToolDefinition(
        tool.name, tool.when, {"type": "object", "properties": properties, "required": [*properties]}
    )


def get_total_timeout_seconds(tool: HttpTool) -> float:
    return CONNECT_TIMEOUT_SECONDS + tool.timeout_ms / 1000


def run_http_tool(encrypted_tool: HttpTool, caller_digits: str, arguments: Mapping[str, Any]) -> str:
    """Send the tool's request and return JSON for the LLM: the status and the start of the body.

    Any HTTP status is a result. Raises `ToolError` if the arguments are invalid or no response arrives.
    """
    with translate_tool_errors("The API"):
        tool = encrypted_tool.decrypt_secrets()
    values = {parameter.name: _coerce_argument(parameter, arguments) for parameter in tool.parameters}
    request = _build_request(tool, caller_digits, values)
    redact = _create_redactor(tool)
    timeout_seconds = tool.timeout_ms / 1000
    timeout = httpx2.Timeout(timeout_seconds, connect=CONNECT_TIMEOUT_SECONDS)
    with (
        translate_tool_errors("The API", redact),
        http_client.get_guarded_client().stream(**request, timeout=timeout) as response,
    ):
        http_client.limit_response(response, max_bytes=10 * MAX_READ_BYTES, timeout_seconds=timeout_seconds)
        body = b""
        for chunk in response.iter_bytes():
            body += chunk
            if len(body) > MAX_READ_BYTES:
                break
        text = body.decode(response.encoding or "utf-8", "replace")
    return orjson.dumps({"status": response.status_code, "body": redact(text)[:MAX_RESULT_CHARS]}).decode()


def _coerce_argument(parameter: ToolParameter, arguments: Mapping[str, Any]) -> TemplateValue:
    argument = arguments.get(parameter.name)
    if argument in (None, ""):
        return _DEFAULT_VALUES[parameter.type]
    try:
        value: TemplateValue = _TYPE_ADAPTERS[parameter.type].validate_python(argument)
        orjson.dumps(value)  # Rejects integers of more than 64 bits.
    except ValidationError, orjson.JSONEncodeError:
        raise ToolArgumentError(
            f"The parameter {parameter.name} must be of the type {parameter.type}."
        ) from None
    return value


def _build_request(tool: HttpTool, caller_digits: str, arguments: dict[str, TemplateValue]) -> dict[str, Any]:
    """Render the templates of `tool` to keyword arguments for `httpx2.Client.stream`.

    Arguments that no template uses go into the JSON body if that is otherwise empty, or else into the query.
    """
    values = arguments | {CALLER_PLACEHOLDER: caller_digits}
    used_names = {name for text in tool.templates.values() for name in PLACEHOLDER_PATTERN.findall(text)}
    unused = {name: value for name, value in arguments.items() if name not in used_names}
    try:
        url = request_templates.render_url(tool.url, values)
    except ValueError as error:
        raise ToolArgumentError(str(error)) from None
    body = request_templates.render_body(tool.body, tool.content_type, values).encode()
    if unused and not body and tool.method in ("POST", "PUT", "PATCH") and "json" in tool.content_type:
        body = orjson.dumps(unused)
    elif unused:
        separator = "&" if "?" in url else "?"
        url += separator + urlencode({name: stringify_value(value) for name, value in unused.items()})
    headers = {"content-type": tool.content_type.encode()} if body else {}
    headers |= {
        header.name.lower(): request_templates.render_header(header.value, values) for header in tool.headers
    }
    headers |= {name.lower(): value.encode() for name, value in _build_auth_headers(tool).items()}
    return {"method": tool.method, "url": url, "headers": headers, "content": body or None}


def _build_auth_headers(tool: HttpTool) -> dict[str, str]:
    secret = tool.credentials.get("secret", "")
    match tool.authentication:
        case "api_key":
            return {tool.key_header: secret}
        case "bearer":
            return {"Authorization": f"Bearer {secret.removeprefix('Bearer ')}"}
        case "basic":
            basic_token = b64encode(f"{tool.username}:{secret}".encode()).decode()
            return {"Authorization": f"Basic {basic_token}"}
    return {}


def _create_redactor(tool: HttpTool) -> Callable[[str], str]:
    """Create a function that redacts each secret of `tool`, with or without a scheme such as "Bearer"."""
    secrets = [
        *map(tool.get_secret_value, tool.get_secret_paths().values()),
        *_build_auth_headers(tool).values(),
    ]
    return build_redactor([*secrets, *(secret.rpartition(" ")[2] for secret in secrets)])
