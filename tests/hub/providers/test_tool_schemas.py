"""Any MCP tool schema converts to one that each vendor accepts, and calls convert back to match it."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from hub.providers.common.tool_name_aliases import build_aliases
from hub.providers.events import ToolDefinition
from hub.providers.google_realtime.tool_schemas import GeminiToolAdapter
from hub.providers.xai import client_events
from hub.tools.mcp.schemas import simplify_schema
from tests.doubles.google_realtime import check_declaration

deterministic = settings(derandomize=True, max_examples=60, deadline=None, database=None)

names = st.sampled_from(["a", "a-b", "a_b", "my_a_b", "9", "", "naïve", "x" * 70, "type", "web_search"])
types = st.sampled_from(["string", "number", "integer", "boolean", "array", "object", "null"])
scalars = st.sampled_from([None, True, 0, 7, 1.5, "", "red"])
leaves = st.fixed_dictionaries(
    {},
    optional={
        "type": types | st.lists(types, max_size=2),
        "enum": st.lists(scalars, max_size=3),
        "const": scalars,
        "minimum": scalars,
        "description": scalars,
        "format": st.just("uri"),
        "additionalProperties": st.booleans(),
        "$ref": st.sampled_from(["#", "#/properties/a", "https://example.com/schema"]),
        "x-mcp-header": st.just("A"),
    },
)


def build_object_strategy(inner):
    fields = {
        "properties": st.dictionaries(names, inner, max_size=4),
        "required": st.lists(names, max_size=3),
    }
    return st.fixed_dictionaries(fields)


schemas = build_object_strategy(
    st.recursive(
        leaves | st.booleans(),
        lambda inner: (
            build_object_strategy(inner)
            | st.fixed_dictionaries({"items": inner})
            | st.dictionaries(st.sampled_from(["anyOf", "oneOf", "allOf"]), st.lists(inner, max_size=3))
        ),
        max_leaves=8,
    )
)


def build_arguments(declared):
    """Build arguments for the `declared` schema as Gemini would write them."""
    match declared["type"]:
        case "OBJECT":
            return {name: build_arguments(child) for name, child in declared["properties"].items()}
        case "ARRAY":
            return [build_arguments(declared["items"])]
        case "STRING":
            return "{}" if "JSON object" in declared.get("description", "") else "text"
    return True if declared["type"] == "BOOLEAN" else 1.0


def build_strict_schema(schema):
    """Return `schema` without value constraints, requiring exactly its own properties."""
    strict_schema = {name: schema[name] for name in ("type", "required") if name in schema}
    if "items" in schema:
        strict_schema["items"] = build_strict_schema(schema["items"])
    if schema.get("properties"):
        strict_schema |= {
            "properties": {name: build_strict_schema(child) for name, child in schema["properties"].items()}
        }
        strict_schema |= {"additionalProperties": False, "required": list(schema["properties"])}
    return strict_schema


@deterministic
@given(names, schemas)
def test_gemini_accepts_any_tool_and_its_calls_match_the_schema(name, schema):
    tool = ToolDefinition(name, "", simplify_schema(schema))
    adapter = GeminiToolAdapter([tool])
    [declared] = adapter.build_declarations(blocking=True)
    check_declaration(declared)
    arguments = build_arguments(declared["parameters"]) if "parameters" in declared else {}
    call = adapter.parse_call({"id": "1", "name": declared["name"], "args": arguments})
    assert call.name == name
    Draft202012Validator(build_strict_schema(tool.parameters)).validate(json.loads(call.arguments))


@deterministic
@given(st.lists(names, unique=True), schemas)
def test_xai_gets_plain_json_schema_and_no_reserved_name(tool_names, schema):
    tools = [ToolDefinition(name, "", simplify_schema(schema)) for name in tool_names]
    definitions = client_events.build_tools_update(tools, [])["session"]["tools"]
    assert len({definition["name"] for definition in definitions} - client_events.RESERVED_TOOL_NAMES) == len(
        tools
    )
    for definition in definitions[:1]:
        Draft202012Validator.check_schema(definition["parameters"])
        assert definition["parameters"].keys() == {"type", "properties", "required"}


def test_choices_that_gemini_has_no_enum_for_are_described():
    tool = ToolDefinition(
        "t", "", {"type": "object", "properties": {"size": {"type": "integer", "enum": [1, 2]}}}
    )
    [declared] = GeminiToolAdapter([tool]).build_declarations(blocking=True)
    assert declared["parameters"]["properties"]["size"] == {"type": "INTEGER", "description": "One of [1,2]."}


def test_alias_does_not_take_a_name_that_is_in_use():
    assert build_aliases(["a-b", "my_a_b"], str.isidentifier) == {"a-b": "my_a_b_2", "my_a_b": "my_a_b"}
