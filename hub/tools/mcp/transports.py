"""MCP's two HTTP transports for JSON-RPC messages: Streamable HTTP and the older HTTP+SSE."""

import queue
import threading
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, suppress
from typing import Any

import httpx2
import orjson

from hub.core.errors import ToolError
from hub.net import http_client
from hub.net.connect import CONNECT_TIMEOUT_SECONDS
from hub.net.http_client import check_response_status
from hub.schema.base import JsonObject
from hub.tools.errors import translate_tool_errors

MCP_SERVER_LABEL = "The MCP server"
RESPONSE_TIMEOUT_SECONDS = 15
MAX_RESPONSE_BYTES = 4_000_000
SSE_IDLE_TIMEOUT_SECONDS = 600  # After this, the next request reopens an HTTP+SSE stream.
_TIMEOUT = httpx2.Timeout(RESPONSE_TIMEOUT_SECONDS, connect=CONNECT_TIMEOUT_SECONDS)


class McpRejectedError(ToolError):
    """The server rejected the request without executing it, so a retry is safe."""

    def __init__(self, message: str, *, is_session_expired: bool = False) -> None:
        super().__init__(message)
        self.is_session_expired = is_session_expired


class StreamableHttpTransport:
    """The Streamable HTTP transport: each POST is answered with JSON or with its own SSE stream."""

    def __init__(self, url: str, headers: Mapping[str, str]) -> None:
        self._url = url
        self._headers = {**headers, "accept": "application/json, text/event-stream"}

    def send_message(self, message: JsonObject, headers: Mapping[str, str]) -> JsonObject:
        """Send `message` and return the response to it, or `{}` for a notification."""
        with _post_message(self._url, self._headers | _lowercase_headers(headers), message) as response:
            http_client.limit_response(
                response, max_bytes=MAX_RESPONSE_BYTES, timeout_seconds=RESPONSE_TIMEOUT_SECONDS
            )
            _check_response(response, has_session="mcp-session-id" in self._headers)
            if message["method"] == "initialize" and "mcp-session-id" in response.headers:
                self._headers["mcp-session-id"] = response.headers["mcp-session-id"]
            if "id" not in message:
                response.read()
                return {}
            for incoming in _iter_messages(response):
                if "method" not in incoming and incoming.get("id") == message["id"]:
                    return incoming
                self._handle_server_request(incoming, headers)
        raise ToolError(f"{MCP_SERVER_LABEL} sent no answer to the request.")

    def close(self) -> None:
        if "mcp-session-id" in self._headers:
            with (
                suppress(OSError, httpx2.HTTPError),
                http_client.get_guarded_client().stream(
                    "DELETE", self._url, headers=self._headers, timeout=2
                ),
            ):
                pass

    def _handle_server_request(self, message: JsonObject, headers: Mapping[str, str]) -> None:
        if reply := _build_server_response(message):
            with _post_message(self._url, self._headers | _lowercase_headers(headers), reply):
                pass


class SseTransport:
    """The HTTP+SSE transport: requests are posted, and all responses arrive on one SSE stream."""

    def __init__(self, url: str, headers: Mapping[str, str]) -> None:
        self._url = httpx2.URL(url)
        self._headers = headers
        # By request ID. The queue under None receives the `endpoint` event.
        self._pending_responses: dict[Any, queue.SimpleQueue[JsonObject | ToolError]] = {
            None: queue.SimpleQueue()
        }
        self._error: ToolError | None = None
        self._is_closed = False
        threading.Thread(target=self._read_stream, daemon=True).start()
        try:
            self._endpoint = self._url.join(self._wait_for_response(None)["endpoint"])
            # The headers hold credentials, which must not be sent to another origin.
            if (self._endpoint.scheme, self._endpoint.netloc) != (self._url.scheme, self._url.netloc):
                raise ToolError(f"{MCP_SERVER_LABEL} asks for requests to be sent to another host.")
        except BaseException:
            self.close()
            raise

    def send_message(self, message: JsonObject, headers: Mapping[str, str]) -> JsonObject:
        if self._error:
            raise McpRejectedError(str(self._error), is_session_expired=True)
        request_id = message.get("id", object())
        self._pending_responses[request_id] = queue.SimpleQueue()
        try:
            with _post_message(self._endpoint, self._headers, message) as response:
                http_client.limit_response(
                    response, max_bytes=MAX_RESPONSE_BYTES, timeout_seconds=RESPONSE_TIMEOUT_SECONDS
                )
                _check_response(response, has_session=True)
            return self._wait_for_response(request_id) if "id" in message else {}
        finally:
            del self._pending_responses[request_id]

    def close(self) -> None:
        self._is_closed = True

    def _wait_for_response(self, request_id: Any) -> JsonObject:
        try:
            response = self._pending_responses[request_id].get(timeout=RESPONSE_TIMEOUT_SECONDS)
        except queue.Empty:
            raise TimeoutError from None
        if isinstance(response, ToolError):
            raise response
        return response

    def _read_stream(self) -> None:
        headers = {**self._headers, "accept": "text/event-stream"}
        timeout = httpx2.Timeout(SSE_IDLE_TIMEOUT_SECONDS, connect=CONNECT_TIMEOUT_SECONDS)
        try:
            with (
                translate_tool_errors(MCP_SERVER_LABEL),
                http_client.get_guarded_client().stream(
                    "GET", self._url, headers=headers, timeout=timeout
                ) as response,
            ):
                check_response_status(response, MCP_SERVER_LABEL)
                http_client.limit_response(response, should_continue=lambda: not self._is_closed)
                for event in http_client.iter_sse_events(response):
                    self._dispatch_event(event)
            raise ToolError(f"{MCP_SERVER_LABEL} closed its stream.")
        except ToolError as error:
            self._error = error
            for response_queue in list(self._pending_responses.values()):
                response_queue.put(error)

    def _dispatch_event(self, event: httpx2.ServerSentEvent) -> None:
        if event.event == "endpoint" and self._pending_responses[None].empty():
            self._pending_responses[None].put({"endpoint": event.data})
        elif event.event == "message" and event.data:
            message = orjson.loads(event.data)
            if reply := _build_server_response(message):
                with _post_message(self._endpoint, self._headers, reply):
                    pass
            elif message.get("id") is not None:
                response_queue = self._pending_responses.get(message["id"])
                if response_queue:
                    response_queue.put(message)


def _post_message(
    url: str | httpx2.URL, headers: Mapping[str, str], message: JsonObject
) -> AbstractContextManager[httpx2.Response]:
    headers = {**headers, "content-type": "application/json"}
    return http_client.get_guarded_client().stream(
        "POST", url, headers=headers, content=orjson.dumps(message), timeout=_TIMEOUT
    )


def _check_response(response: httpx2.Response, *, has_session: bool) -> None:
    status = response.status_code
    if 400 <= status < 500 and status not in (401, 403, 429):
        detail = ""
        with suppress(ValueError, LookupError, TypeError):
            detail = f" {orjson.loads(response.read())['error']['message']}"
        # MCP specifies 404 for an expired session, but many servers send 400.
        is_session_expired = has_session and (
            status == 404 or (status == 400 and "session" in detail.lower())
        )
        raise McpRejectedError(
            f"{MCP_SERVER_LABEL} answered with HTTP {status}.{detail or ' Check the URL and the type.'}",
            is_session_expired=is_session_expired,
        )
    check_response_status(response, MCP_SERVER_LABEL)


def _iter_messages(response: httpx2.Response) -> Iterator[JsonObject]:
    if "text/event-stream" in response.headers.get("content-type", ""):
        return (orjson.loads(event.data) for event in http_client.iter_sse_events(response) if event.data)
    return iter([orjson.loads(response.read())])


def _build_server_response(message: JsonObject) -> JsonObject | None:
    """Build the response to `message` if it is a request from the server. Only `ping` is supported.

    Other requests get an error response, because the server would otherwise wait for one.
    """
    if "method" not in message or "id" not in message:
        return None
    response = {"jsonrpc": "2.0", "id": message["id"]}
    if message["method"] == "ping":
        return response | {"result": {}}
    return response | {"error": {"code": -32601, "message": "Method not found"}}


def _lowercase_headers(headers: Mapping[str, str]) -> dict[str, str]:
    return {name.lower(): value for name, value in headers.items()}
