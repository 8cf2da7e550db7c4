import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Event

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hub.config.tools.mcp_server import McpServer
from hub.core.errors import ToolError
from hub.net import http_client
from hub.tools.mcp import client, schemas, transports
from tests.doubles.http_api import DROP, HANG, ApiResponse
from tests.doubles.mcp_server import TOKEN, run_calendar_server
from tests.support.waiting import wait_until

pytestmark = pytest.mark.usefixtures("api")
VERSION_BY_PATH = {"/mcp": "2026-07-28", "/handshake/mcp": "2025-11-25", "/sse": "2025-11-25"}


def build_server_config(url, token=TOKEN, name="Calendar"):
    transport_type = "sse" if url.endswith("sse") else "streamable_http"
    return McpServer(
        name=name, url=url, type=transport_type, headers={"Authorization": f"Bearer {token}"}
    ).encrypt_secrets(None)


def open_client(url, **options):
    return closing(client.McpClient(build_server_config(url, **options)))


@pytest.fixture(scope="module")
def official_origin():
    with run_calendar_server() as origin:
        yield origin


@pytest.mark.parametrize("path", VERSION_BY_PATH)
def test_the_official_server_lists_runs_and_fails_its_tools(official_origin, path):
    with open_client(official_origin + path) as server:
        slots, book = server.list_tools()
        assert server._session.protocol_version == VERSION_BY_PATH[path]
        assert (slots.name, slots.definition.description) == (
            "free_slots",
            "The caller asks when a visit is possible.",
        )
        assert book.definition.parameters["properties"]["patient"] == {
            "type": "object",
            "properties": {"name": {"type": "string"}, "age": {"type": "integer"}},
            "required": ["name"],
        }
        days = ["Monday", "Środa", " x ", "Friday"]
        with ThreadPoolExecutor(4) as executor:
            results = list(executor.map(lambda day: server.call_tool(slots, {"day": day}), days))
        assert results == [f"{day} at 10:30" for day in days]
        with pytest.raises(ToolError, match=r"X is not on file. Your token was \[hidden\]"):
            server.call_tool(book, {"patient": {"name": "X"}})


@pytest.mark.parametrize("path", VERSION_BY_PATH)
def test_a_wrong_token_or_url_is_reported(official_origin, path):
    with (
        open_client(official_origin + path, token="wrong") as server,
        pytest.raises(ToolError, match="refused the credentials"),
    ):
        server.list_tools()
    with open_client(f"{official_origin}/no{path}") as server, pytest.raises(ToolError, match="HTTP 404"):
        server.list_tools()


def test_tool_calls_resume_after_the_server_restarts():
    with run_calendar_server() as origin:
        servers = [client.McpClient(build_server_config(origin + path)) for path in VERSION_BY_PATH]
        tools = [server.list_tools()[0] for server in servers]
    with pytest.raises(ToolError, match="Could not connect"):
        servers[0].call_tool(tools[0], {"day": "Monday"})
    with run_calendar_server(int(origin.rpartition(":")[2])):
        for server, tool in zip(servers, tools, strict=True):
            with closing(server):
                assert server.call_tool(tool, {"day": "Monday"}) == "Monday at 10:30"


def create_responder(tools=({"name": "search"},), call_response=None):
    """Create the responder of a server that requires `initialize` and lists one tool per page."""

    def respond(request):
        message = request.json if request.body else {}
        page = int(message.get("params", {}).get("cursor", 0))
        match message.get("method"):
            case "initialize":
                result = {"protocolVersion": "2025-03-26"}
            case "tools/list":
                result = {"tools": [tools[page]]}
                if page + 1 < len(tools):
                    result["nextCursor"] = str(page + 1)
            case "tools/call" if call_response:
                return call_response
            case "tools/call":
                result = {
                    "content": [{"type": "image"}],
                    "structuredContent": [request.path, message["params"]["name"]],
                }
            case other:
                return ApiResponse(status=202 if other == "notifications/initialized" else 405)
        return ApiResponse(
            {"jsonrpc": "2.0", "id": message["id"], "result": result}, headers={"Mcp-Session-Id": "one"}
        )

    return respond


@pytest.mark.parametrize(
    ("fault", "message", "attempts"),
    [
        (DROP, "dropped the connection", 1),
        (HANG, "did not answer in time", 1),
        (ApiResponse(status=502), "HTTP 502", 1),
        (ApiResponse(b'{"jsonrpc": '), "cannot be read", 1),
        (ApiResponse([1]), "cannot be read", 1),
        (ApiResponse({"jsonrpc": "2.0", "id": 999, "result": {}}), "no answer", 1),
        (ApiResponse(b": ping\n\n", headers={"Content-Type": "text/event-stream"}), "no answer", 1),
        (ApiResponse(status=404), "HTTP 404", 2),
    ],
)
def test_only_an_expired_session_causes_a_retry(api, monkeypatch, fault, message, attempts):
    api.respond = create_responder(call_response=fault)
    with open_client(api.origin) as server:
        [tool] = server.list_tools()
        if fault is HANG:
            monkeypatch.setattr(transports, "_TIMEOUT", 0.5)
        with pytest.raises(ToolError, match=message):
            server.call_tool(tool, {})
    assert sum(b"tools/call" in request.body for request in api.requests) == attempts
    assert (api.requests[-1].method, api.requests[-1].headers["mcp-session-id"]) == ("DELETE", "one")


def test_a_hanging_tool_call_blocks_no_other_on_the_shared_client(api):
    default_responder = create_responder()
    released = Event()

    def respond(request):
        if b"stuck" in request.body:
            released.wait()
        return default_responder(request)

    api.respond = respond
    with open_client(api.origin) as server, ThreadPoolExecutor(1) as executor:
        [tool] = server.list_tools()
        stuck = executor.submit(server.call_tool, tool, {"query": "stuck"})
        try:
            wait_until(lambda: b"stuck" in api.requests[-1].body)
            assert ("search" in server.call_tool(tool, {}), stuck.done()) == (True, False)
        finally:
            released.set()


def test_an_sse_server_cannot_redirect_credentials_to_another_origin(api):
    endpoint_event = f"event: endpoint\ndata: http://localhost:{api.port}/messages\n\n".encode()
    api.respond = lambda request: ApiResponse(endpoint_event, headers={"Content-Type": "text/event-stream"})
    with open_client(f"{api.origin}/sse") as server, pytest.raises(ToolError, match="another host"):
        server.list_tools()
    assert [request.method for request in api.requests] == ["GET"]


def test_any_tool_name_gets_a_valid_id_and_reaches_its_server(api):
    names = ["search", "Search", "end_call", "3d.print", "x" * 80, "x" * 81, "بحث"]
    api.respond = create_responder([{"name": name} for name in names])
    results_by_id = {}
    for server_name in ("a b", "a-b"):
        with open_client(f"{api.origin}/{len(results_by_id)}", name=server_name) as server:
            results_by_id |= {
                tool.definition.name: json.loads(server.call_tool(tool, {})) for tool in server.list_tools()
            }
    assert list(results_by_id.values()) == [[path, name] for path in ("/0", "/7") for name in names]
    assert all(re.fullmatch(r"mcp_[a-z0-9_]{1,60}", tool_id) for tool_id in results_by_id)


def test_agents_share_a_client_until_the_server_is_edited():
    server = build_server_config("https://mcp.invalid")
    shared_client = client.get_shared_mcp_client("acme", server)
    assert client.get_shared_mcp_client("acme", build_server_config("https://mcp.invalid")) is shared_client
    assert client.get_shared_mcp_client("other", server) is not shared_client
    edited_server = build_server_config("https://mcp.invalid", token="new")
    assert client.get_shared_mcp_client("acme", edited_server) is not shared_client


def test_combinators_and_references_are_flattened():
    schema = {
        "$schema": "x",
        "additionalProperties": False,
        "$defs": {"Size": {"oneOf": [{"const": "S"}, {"const": "L"}]}},
        "properties": {
            "size": {"$ref": "#/$defs/Size", "description": "How big."},
            "tags": {"type": ["array", "null"]},
        },
        "anyOf": [{"required": ["size"]}, {"required": ["size", "tags"]}],
        "required": ["gone"],
    }
    assert schemas.simplify_schema(schema) == {
        "type": "object",
        "properties": {
            "size": {"type": "string", "enum": ["S", "L"], "description": "How big."},
            "tags": {"type": "array", "items": {"type": "string"}},
        },
        "required": ["size"],
    }


@pytest.mark.parametrize(
    ("parameter", "expected"),
    [
        ({"enum": [1, 2]}, {"type": "integer", "enum": [1, 2]}),
        ({"enum": [1, 2.5]}, {"type": "number", "enum": [1, 2.5]}),
        ({"const": True}, {"type": "boolean", "enum": [True]}),
        ({"type": ["string", "null"], "enum": ["a", None]}, {"type": "string", "enum": ["a"]}),
        ({"type": "string", "enum": []}, {"type": "string"}),
        ({"items": {"type": "integer"}}, {"type": "array", "items": {"type": "integer"}}),
    ],
)
def test_a_parameters_type_and_its_values_agree(parameter, expected):
    assert schemas.simplify_schema({"properties": {"x": parameter}})["properties"]["x"] == expected


def test_a_huge_schema_is_truncated():
    names = [f"p{number}" for number in range(5000)]
    huge = {"properties": {name: {"$ref": "#"} for name in names}, "required": names, "anyOf": [{}] * 9}
    assert 0 < json.dumps(schemas.simplify_schema(huge)).count('"type"') <= schemas.MAX_SUBSCHEMAS


def test_a_malformed_tool_is_skipped(api):
    api.respond = create_responder([{"title": "Nameless"}, None, {"name": "search", "inputSchema": True}])
    with open_client(api.origin) as server:
        assert [tool.name for tool in server.list_tools()] == ["search"]


def test_headers_that_are_not_secrets_are_not_redacted(api):
    headers = {
        "X-Version": "2",
        "X-Since": "2026-01-05",
        "X-Org": "Acme Dental",
        "X-Key": "k1",
        "X-Id": TOKEN,
    }
    content = [{"text": f"Acme Dental has 2 slots on 2026-01-05. k1 {TOKEN}"}]
    api.respond = create_responder(call_response=ApiResponse({"id": 4, "result": {"content": content}}))
    with closing(
        client.McpClient(McpServer(name="a", url=api.origin, headers=headers).encrypt_secrets(None))
    ) as server:
        [tool] = server.list_tools()
        assert server.call_tool(tool, {}) == "Acme Dental has 2 slots on 2026-01-05. [hidden] [hidden]"


@pytest.mark.parametrize("path", ["/mcp", "/sse"])
def test_reading_a_flood_of_events_yields_to_other_greenlets(api, monkeypatch, path):
    flood = b'data: {"method": "notifications/message"}\n\n' * 10_000
    sleeps = []
    api.respond = lambda request: ApiResponse(flood, headers={"Content-Type": "text/event-stream"})
    monkeypatch.setattr(http_client, "yield_control", sleeps.append)
    with open_client(api.origin + path) as server, pytest.raises(ToolError):
        server.list_tools()
    assert len(sleeps) > len(flood) / http_client.YIELD_INTERVAL_BYTES / 3


keywords = st.sampled_from(
    ["type", "properties", "items", "$ref", "$defs", "anyOf", "allOf", "required", "enum", "const"]
)
leaves = st.sampled_from(
    ["#", "#/$defs/type", "#/properties/items", "object", "array", "null", None, True, 1]
)
any_schema = st.recursive(
    leaves, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keywords, inner), max_leaves=25
)


@given(st.dictionaries(keywords, any_schema))
def test_any_schema_is_simplified_to_basic_keywords(schema):
    def check_subschema(subschema):
        assert subschema.keys() <= {"type", "description", "enum", "properties", "required", "items"}
        assert ("items" in subschema) == (subschema["type"] == "array")
        assert set(subschema.get("required", ())) <= set(subschema.get("properties", ()))
        for inner in [*subschema.get("properties", {}).values(), *filter(None, [subschema.get("items")])]:
            check_subschema(inner)

    check_subschema(schemas.simplify_schema(schema))
