"""An MCP session: protocol version negotiation and JSON-RPC requests."""

import itertools
import re
from base64 import b64encode
from collections.abc import Mapping
from contextlib import suppress
from importlib.metadata import version

from hub.core.errors import ToolError
from hub.schema.base import JsonObject
from hub.tools.mcp.transports import (
    MCP_SERVER_LABEL,
    McpRejectedError,
    SseTransport,
    StreamableHttpTransport,
)

STATELESS_VERSION = "2026-07-28"
HANDSHAKE_VERSIONS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
_CLIENT_INFO = {"name": "aihub", "version": version("aihub")}
_REQUEST_META = {
    "io.modelcontextprotocol/protocolVersion": STATELESS_VERSION,
    "io.modelcontextprotocol/clientCapabilities": {},
    "io.modelcontextprotocol/clientInfo": _CLIENT_INFO,
}


class McpSession:
    """A session in the stateless protocol version, or else in one that starts with `initialize`."""

    def __init__(self, transport: StreamableHttpTransport | SseTransport) -> None:
        self.transport = transport
        self.protocol_version = STATELESS_VERSION
        self._request_ids = itertools.count(1)
        try:
            if isinstance(transport, SseTransport) or not self._is_stateless():
                self._perform_handshake()
        except BaseException:
            transport.close()
            raise

    def send_request(
        self, method: str, params: JsonObject, mirrored_headers: Mapping[str, str] = {}
    ) -> JsonObject:
        """Send a JSON-RPC request and return its result.

        The stateless version repeats `method` and `mirrored_headers` as HTTP headers, for gateways to
        route by.
        """
        headers = {"MCP-Protocol-Version": self.protocol_version} if self.protocol_version else {}
        if self.protocol_version == STATELESS_VERSION:
            params = params | {"_meta": _REQUEST_META}
            headers |= {
                name: _encode_header_value(value)
                for name, value in {"Mcp-Method": method, **mirrored_headers}.items()
            }
        message = {"jsonrpc": "2.0", "id": next(self._request_ids), "method": method, "params": params}
        response = self.transport.send_message(message, headers)
        if "error" in response:
            raise McpRejectedError(f"{MCP_SERVER_LABEL} refused the request: {response['error']['message']}")
        return dict(response["result"])

    def _is_stateless(self) -> bool:
        with suppress(McpRejectedError):
            return STATELESS_VERSION in self.send_request("server/discover", {}).get("supportedVersions", ())
        return False

    def _perform_handshake(self) -> None:
        self.protocol_version = ""
        params = {"protocolVersion": HANDSHAKE_VERSIONS[0], "capabilities": {}, "clientInfo": _CLIENT_INFO}
        self.protocol_version = self.send_request("initialize", params)["protocolVersion"]
        if self.protocol_version not in HANDSHAKE_VERSIONS:
            raise ToolError(
                f"{MCP_SERVER_LABEL} speaks the revision {self.protocol_version}, which the hub does not."
            )
        notification = {"jsonrpc": "2.0", "method": "notifications/initialized"}
        self.transport.send_message(notification, {"MCP-Protocol-Version": self.protocol_version})


def _encode_header_value(text: str) -> str:
    """Return `text` if it is a safe header value, or else its Base64 form as MCP defines it."""
    if re.fullmatch(r"(?!=\?base64\?)[ -~]*", text) and text == text.strip():
        return text
    return f"=?base64?{b64encode(text.encode()).decode()}?="
