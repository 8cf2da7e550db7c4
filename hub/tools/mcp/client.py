"""Listing and calling the tools of an MCP server. A process shares one client for each server."""

import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import orjson

from hub.config.tools.mcp_server import McpServer
from hub.core.crypto import build_redactor
from hub.core.errors import ToolError
from hub.providers.events import ToolDefinition
from hub.schema.base import JsonObject
from hub.tools.errors import translate_tool_errors
from hub.tools.mcp import schemas
from hub.tools.mcp.session import McpSession
from hub.tools.mcp.transports import (
    MCP_SERVER_LABEL,
    McpRejectedError,
    SseTransport,
    StreamableHttpTransport,
)

MAX_TOOLS = 100
MAX_PAGES = 100
MAX_RESULT_CHARS = 8000
TOOL_LIST_TTL_SECONDS = 30
CLIENT_IDLE_TIMEOUT_SECONDS = 2 * 3600  # Longer than any call.


@dataclass(frozen=True)
class McpTool:
    name: str  # The name that the server uses.
    schema: JsonObject
    definition: ToolDefinition  # What the LLM receives: a generated ID and a simplified schema.


class McpClient:
    """A thread-safe client for one MCP server. It connects on first use, and raises only `ToolError`."""

    def __init__(self, encrypted_server: McpServer) -> None:
        with translate_tool_errors(MCP_SERVER_LABEL):
            self._server = encrypted_server.decrypt_secrets()
        secrets = [header.value for header in self._server.headers if header.may_be_secret]
        self._redact = build_redactor([*secrets, *(secret.rpartition(" ")[2] for secret in secrets)])
        self._session: McpSession | None = None
        self._session_lock = threading.Lock()
        self._tool_list_lock = threading.Lock()
        self._listed_at = -TOOL_LIST_TTL_SECONDS - 1.0
        self.tools: list[McpTool] = []  # The latest result of `list_tools`.
        self.last_used_at = time.monotonic()

    def list_tools(self) -> list[McpTool]:
        """Return the server's tools, cached for `TOOL_LIST_TTL_SECONDS`."""
        with translate_tool_errors(MCP_SERVER_LABEL, self._redact), self._tool_list_lock:
            if time.monotonic() - self._listed_at > TOOL_LIST_TTL_SECONDS:
                self.tools = self._fetch_tools()
                self._listed_at = time.monotonic()
        return self.tools

    def call_tool(self, tool: McpTool, arguments: Mapping[str, Any]) -> str:
        """Call `tool` and return its text result, redacted and truncated to `MAX_RESULT_CHARS`."""
        with translate_tool_errors(MCP_SERVER_LABEL, self._redact):
            headers = {"Mcp-Name": tool.name, **dict(schemas.iter_mirrored_headers(tool.schema, arguments))}
            result = self._send_request("tools/call", {"name": tool.name, "arguments": arguments}, headers)
            if result.get("resultType") == "input_required":
                raise ToolError("The tool asks for a form to be filled in, which a call cannot do.")
            text = self._redact(_extract_text(result))[:MAX_RESULT_CHARS]
            if result.get("isError"):
                raise ToolError(text)
        return text

    def close(self) -> None:
        session = self._session
        self._session = None
        if session:
            session.transport.close()

    def _fetch_tools(self) -> list[McpTool]:
        tools: dict[str, McpTool] = {}
        cursor = None
        for _ in range(MAX_PAGES):
            page = self._send_request("tools/list", {"cursor": cursor} if cursor else {})
            for entry in page["tools"][:MAX_TOOLS]:
                if isinstance(entry, dict) and isinstance(entry.get("name"), str):
                    tools[entry["name"]] = self._parse_tool(entry)
                    time.sleep(0)  # Yields to the calls of a media process.
            cursor = page.get("nextCursor")
            if not cursor or len(tools) >= MAX_TOOLS:
                break
        return list(tools.values())[:MAX_TOOLS]

    def _parse_tool(self, entry: JsonObject) -> McpTool:
        name = entry["name"]
        schema = entry.get("inputSchema") or {}
        description = self._redact(str(entry.get("description") or entry.get("title") or name))
        definition = ToolDefinition(
            schemas.build_tool_id(self._server.name, name),
            description[: schemas.MAX_DESCRIPTION_CHARS],
            schemas.simplify_schema(schema),
        )
        return McpTool(name, schema, definition)

    def _send_request(
        self, method: str, params: JsonObject, mirrored_headers: Mapping[str, str] = {}
    ) -> JsonObject:
        """Send a request, and retry it once in a new session if the old session has expired.

        Only a rejected request is retried, because a tool call is not idempotent and may have taken
        effect.
        """
        session = self._get_session()
        try:
            return session.send_request(method, params, mirrored_headers)
        except McpRejectedError as error:
            if not (error.is_session_expired or method == "tools/list"):
                raise
        return self._get_session(stale_session=session).send_request(method, params, mirrored_headers)

    def _get_session(self, stale_session: McpSession | None = None) -> McpSession:
        """Return the current session, opening a new one if there is none or it is `stale_session`."""
        with self._session_lock:
            if self._session is stale_session:
                self.close()
            if not self._session:
                headers = {header.name.lower(): header.value for header in self._server.headers}
                transport_class = SseTransport if self._server.type == "sse" else StreamableHttpTransport
                self._session = McpSession(transport_class(self._server.url, headers))
            return self._session


_clients: dict[tuple[str, str], McpClient] = {}


def get_shared_mcp_client(tenant: str, server: McpServer) -> McpClient:
    """Return the process's client for `server`, and close clients that have been idle for too long.

    An edited server gets a new client, while calls in progress keep the old one.
    """
    now = time.monotonic()
    idle_keys = [
        key for key, client in _clients.items() if now - client.last_used_at > CLIENT_IDLE_TIMEOUT_SECONDS
    ]
    for key in idle_keys:
        threading.Thread(target=_clients.pop(key).close, daemon=True).start()
    key = tenant, server.model_dump_json(include={"name", "type", "url", "headers"})
    if key not in _clients:
        _clients[key] = McpClient(server)
    _clients[key].last_used_at = now
    return _clients[key]


def _extract_text(result: JsonObject) -> str:
    """Join the text blocks of a tool's `result`, or fall back to its structured content as JSON."""
    blocks = result.get("content") or ()
    texts = (block.get("text") or block.get("resource", {}).get("text") for block in blocks)
    return "\n".join(filter(None, texts)) or orjson.dumps(result.get("structuredContent", {})).decode()
