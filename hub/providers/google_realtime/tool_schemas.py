"""Conversion of tool schemas to Gemini's OpenAPI subset, and of its function calls back to the originals.

The input schemas are already simplified: one type per node, and no references (see `hub.tools.mcp.schemas`).
"""

import re
import uuid
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import orjson

from hub.providers.client import JsonDict
from hub.providers.common.tool_name_aliases import build_aliases, get_original_name
from hub.providers.error_mapping import get_text_field
from hub.providers.events import ToolCall, ToolDefinition

_is_valid_name = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,63}").fullmatch


class GeminiToolAdapter:
    def __init__(self, tools: Sequence[ToolDefinition]) -> None:
        self._tools = {tool.name: tool for tool in tools}
        self._aliases = build_aliases(self._tools, _is_valid_name)

    def build_declarations(self, *, blocking: bool) -> list[JsonDict]:
        declarations = []
        for name, tool in self._tools.items():
            declaration: JsonDict = {
                "name": self._aliases[name],
                "description": tool.description or name,
                "behavior": "BLOCKING" if blocking else "NON_BLOCKING",
            }
            if tool.parameters.get("properties"):
                declaration["parameters"] = _convert_schema(tool.parameters)
            declarations.append(declaration)
        return declarations

    def parse_call(self, function_call: JsonDict) -> ToolCall:
        name = get_original_name(get_text_field(function_call, "name"), self._aliases)
        arguments = function_call.get("args") or {}
        if tool := self._tools.get(name):
            arguments = _restore_arguments(arguments, tool.parameters)
        call_id = get_text_field(function_call, "id") or uuid.uuid4().hex
        return ToolCall(call_id, name, orjson.dumps(arguments).decode())


def _convert_schema(schema: JsonDict) -> JsonDict:
    """Convert `schema`, moving the constraints that Gemini cannot express into the description."""
    type_name = schema.get("type", "string")
    description_parts = [schema.get("description", "")]
    fields: JsonDict = {name: schema[name] for name in ("minimum", "maximum") if name in schema}
    if type_name == "array":
        fields["items"] = _convert_schema(schema.get("items", {}))
    elif type_name == "object" and (properties := schema.get("properties")):
        aliases = build_aliases(properties, _is_valid_name)
        fields["properties"] = {aliases[name]: _convert_schema(child) for name, child in properties.items()}
        fields["required"] = [aliases[name] for name in schema.get("required", ()) if name in aliases]
    elif type_name == "object":  # Gemini rejects an object without properties.
        type_name = "string"
        description_parts.append("A JSON object, written as text.")
    elif values := schema.get("enum"):
        if all(isinstance(value, str) and value for value in values):
            fields["enum"] = values
        else:
            description_parts.append(f"One of {orjson.dumps(values).decode()}.")
    if description := " ".join(filter(None, description_parts)):
        fields["description"] = description
    return {"type": type_name.upper()} | fields


def _restore_arguments(value: Any, schema: JsonDict) -> Any:
    """Convert `value`, which matches `_convert_schema(schema)`, to match `schema`."""
    match schema.get("type"), value:
        case "array", list():
            return [_restore_arguments(item, schema.get("items", {})) for item in value]
        case "object", dict():
            properties = schema.get("properties", {})
            aliases = build_aliases(properties, _is_valid_name)
            members = {get_original_name(alias, aliases): member for alias, member in value.items()}
            return {
                name: _restore_arguments(member, properties.get(name, {})) for name, member in members.items()
            }
        case "object", str():
            with suppress(ValueError):
                return orjson.loads(value)
        case "integer", float() if value.is_integer() and abs(value) < 2**53:  # Gemini sends only doubles.
            return int(value)
    return value
