"""Adapting MCP tools to any LLM: valid tool names, and JSON Schemas with only basic keywords."""

import re
from collections.abc import Iterator
from functools import reduce
from hashlib import sha256
from itertools import islice
from typing import Any

from hub.config.tools.base import MCP_PREFIX
from hub.schema.base import JsonObject
from hub.text.stringify import stringify_value

MAX_DEPTH = 8
MAX_SUBSCHEMAS = 500  # Per tool. References can expand a small schema exponentially.
MAX_DESCRIPTION_CHARS = 2000
_JSON_TYPES = ("string", "number", "integer", "boolean", "array", "object")
_SUPPORTED_KEYWORDS = (
    *("type", "description", "enum", "const", "minimum", "maximum", "items", "properties", "required"),
    *("$ref", "allOf", "anyOf", "oneOf"),
)
_JSON_TYPE_BY_PYTHON_TYPE = {str: "string", int: "integer", float: "number", bool: "boolean"}


def build_tool_id(server: str, tool: str) -> str:
    """Build the name, of at most 63 characters, under which the LLM sees `tool` of `server`.

    `MCP_PREFIX` is reserved for these tools, and the digest distinguishes names that normalize to the same
    text.
    """
    digest = sha256(f"{server}\0{tool}".encode()).hexdigest()[:8]
    return f"{MCP_PREFIX}{_to_snake_case(server, 16)}__{_to_snake_case(tool, 32)}_{digest}"


def simplify_schema(schema: JsonObject) -> JsonObject:
    """Convert a tool's input `schema` to an object schema without references or combinators."""
    simplified = _SchemaSimplifier(schema).simplify(schema, MAX_DEPTH)
    return {
        "type": "object",
        "properties": simplified.get("properties", {}),
        "required": simplified.get("required", []),
    }


def iter_mirrored_headers(schema: Any, arguments: Any, depth: int = MAX_DEPTH) -> Iterator[tuple[str, str]]:
    """Yield a header name and value for each argument that `schema` marks with `x-mcp-header`."""
    if not isinstance(schema, dict):
        return
    if isinstance(arguments, str | int | float) and "x-mcp-header" in schema:
        yield f"Mcp-Param-{schema['x-mcp-header']}", stringify_value(arguments)
    elif isinstance(arguments, dict) and depth:
        for name, value in arguments.items():
            yield from iter_mirrored_headers(_get_mapping(schema, "properties").get(name), value, depth - 1)


class _SchemaSimplifier:
    def __init__(self, root: JsonObject) -> None:
        self._root = root
        self._remaining_subschemas = MAX_SUBSCHEMAS

    def simplify(self, subschema: Any, depth: int) -> JsonObject:
        schema = self._flatten(subschema, MAX_DEPTH)
        values = _get_enum_values(schema)
        simplified: JsonObject = {"type": _infer_type(schema, values)}
        simplified |= {
            name: schema[name] for name in ("minimum", "maximum") if type(schema.get(name)) in (int, float)
        }
        description = schema.get("description")
        if isinstance(description, str):
            simplified["description"] = description[:MAX_DESCRIPTION_CHARS]
        json_type = simplified["type"]
        accepted_types = {"number", "integer"} if json_type == "number" else {json_type}
        values = [value for value in values if _JSON_TYPE_BY_PYTHON_TYPE.get(type(value)) in accepted_types]
        if values:
            simplified["enum"] = values
        if json_type == "array":
            simplified["items"] = self.simplify(schema.get("items") if depth else {}, max(depth - 1, 0))
        if json_type == "object" and depth and (properties := _get_properties(schema)):
            simplified["properties"] = {
                name: self.simplify(property_schema, depth - 1)
                for name, property_schema in properties.items()
                if self._remaining_subschemas > 0
            }
            required = _get_required(schema)
            simplified["required"] = [name for name in simplified["properties"] if name in required]
        return simplified

    def _flatten(self, schema: Any, depth: int) -> JsonObject:
        """Resolve `$ref` and merge `allOf`, `anyOf` and `oneOf`. Of several types, keep the first."""
        self._remaining_subschemas -= 1
        if not isinstance(schema, dict) or not depth or self._remaining_subschemas < 0:
            return {}
        schema = {name: schema[name] for name in _SUPPORTED_KEYWORDS if name in schema}
        all_of = [self._resolve_reference(schema.get("$ref")), *_get_list(schema, "allOf")]
        alternatives = self._flatten_all([*_get_list(schema, "anyOf"), *_get_list(schema, "oneOf")], depth)
        alternatives = [alternative for alternative in alternatives if alternative.get("type") != "null"]
        flattened = self._flatten_all([subschema for subschema in all_of if subschema], depth)
        merged = reduce(_intersect_schemas, [*flattened, schema])
        return _intersect_schemas(reduce(_unite_schemas, alternatives), merged) if alternatives else merged

    def _flatten_all(self, schemas: list[Any], depth: int) -> list[JsonObject]:
        return [self._flatten(schema, depth - 1) for schema in schemas if self._remaining_subschemas > 0]

    def _resolve_reference(self, reference: Any) -> Any:
        """Return the target of the local JSON Pointer `reference`, or `{}` if there is none."""
        is_local = isinstance(reference, str) and reference.startswith("#")
        path = reference.split("/", MAX_DEPTH * 2)[1:] if is_local else [""]
        return reduce(_get_mapping, path, self._root)


def _infer_type(schema: JsonObject, values: list[Any]) -> str:
    """Return the first type that `schema` declares, or else the one that its keywords or `values` imply."""
    candidates = [schema.get("type"), *_get_list(schema, "type")]
    if "properties" in schema:
        candidates.append("object")
    if "items" in schema:
        candidates.append("array")
    value_types = [_JSON_TYPE_BY_PYTHON_TYPE.get(type(value)) for value in values]
    if "number" in value_types:  # Takes precedence over "integer", which it includes.
        candidates.append("number")
    candidates += value_types
    return next((str(candidate) for candidate in candidates if candidate in _JSON_TYPES), "string")


def _intersect_schemas(first: JsonObject, second: JsonObject) -> JsonObject:
    return first | second | _merge_properties(first, second, _get_required(first) | _get_required(second))


def _unite_schemas(first: JsonObject, second: JsonObject) -> JsonObject:
    required = _get_required(first) & _get_required(second)
    merged = {name: value for name, value in first.items() if name not in ("const", "enum")}
    merged |= _merge_properties(first, second, required)
    first_values = _get_enum_values(first)
    second_values = _get_enum_values(second)
    if first_values and second_values:
        merged["enum"] = first_values + second_values
    return merged


def _merge_properties(first: JsonObject, second: JsonObject, required: set[str]) -> JsonObject:
    properties = _get_properties(first) | _get_properties(second)
    merged: JsonObject = {"required": list(required)}
    if properties:
        merged["properties"] = properties
    return merged


def _get_enum_values(schema: JsonObject) -> list[Any]:
    return [schema["const"]] if "const" in schema else _get_list(schema, "enum")


def _get_properties(schema: JsonObject) -> JsonObject:
    return dict(islice(_get_mapping(schema, "properties").items(), MAX_SUBSCHEMAS))


def _get_required(schema: JsonObject) -> set[str]:
    return {name for name in _get_list(schema, "required") if isinstance(name, str)}


def _get_mapping(schema: JsonObject, name: str) -> JsonObject:
    value = schema.get(name)
    return value if isinstance(value, dict) else {}


def _get_list(schema: JsonObject, name: str) -> list[Any]:
    value = schema.get(name)
    return value[:MAX_SUBSCHEMAS] if isinstance(value, list) else []


def _to_snake_case(name: str, max_chars: int) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    words = re.findall(r"[a-z]+|[0-9]+", spaced.lower())
    return "_".join(words)[:max_chars].strip("_")
