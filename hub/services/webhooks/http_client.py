"""Sending one webhook request, signed as the Standard Webhooks specification defines."""

import hmac
import socket
import time
from base64 import b64encode
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import Timer
from typing import Any, NamedTuple

import httpx2

from hub.config.webhooks import Webhook
from hub.core.errors import ToolError
from hub.net import http_client
from hub.net.connect import CONNECT_TIMEOUT_SECONDS
from hub.net.http_client import check_response_status
from hub.providers.error_mapping import parse_retry_after
from hub.tools.errors import translate_tool_errors

REQUEST_TIMEOUT_SECONDS = 15.0  # For the whole request and response.
MAX_RESPONSE_EXCERPT_BYTES = 500
PEER_LABEL = "The receiver"


class AttemptResult(NamedTuple):
    status: int | None = None  # None if there was no response.
    response_excerpt: str = ""  # The start of the response body.
    error_message: str = ""  # Empty on success.
    retry_after_seconds: float = 0


def post_webhook(webhook: Webhook, message_id: str, body: bytes) -> AttemptResult:
    result = AttemptResult()
    try:
        with translate_tool_errors(PEER_LABEL), _enforce_deadline() as trace:
            timeout = httpx2.Timeout(REQUEST_TIMEOUT_SECONDS, connect=CONNECT_TIMEOUT_SECONDS)
            options: dict[str, Any] = {"content": body, "timeout": timeout, "extensions": {"trace": trace}}
            with http_client.get_guarded_client().stream(
                "POST", webhook.url, headers=_build_headers(webhook, message_id, body), **options
            ) as response:
                retry_after_seconds = parse_retry_after(response.headers.get("retry-after", ""))
                result = AttemptResult(
                    response.status_code, _read_excerpt(response), retry_after_seconds=retry_after_seconds
                )
        check_response_status(response, PEER_LABEL)
    except ToolError as error:
        return result._replace(error_message=str(error))
    return result


def _build_headers(webhook: Webhook, message_id: str, body: bytes) -> dict[str, str]:
    timestamp = str(int(time.time()))
    signed_content = f"{message_id}.{timestamp}.".encode() + body
    signatures = (
        b64encode(hmac.digest(key, signed_content, "sha256")).decode() for key in webhook.get_signing_keys()
    )
    return {
        "Content-Type": "application/json",
        "Connection": "close",  # So that each attempt has its own socket, which the deadline can shut down.
        "webhook-id": message_id,
        "webhook-timestamp": timestamp,
        "webhook-signature": " ".join(f"v1,{signature}" for signature in signatures),
    }


@contextmanager
def _enforce_deadline() -> Iterator[Callable[[str, dict[str, Any]], None]]:
    """Yield an httpx trace hook that shuts the socket down after `REQUEST_TIMEOUT_SECONDS`.

    The client's own timeout applies to each read, so a receiver that sends byte by byte would never hit
    it.
    """
    deadline = time.monotonic() + REQUEST_TIMEOUT_SECONDS
    timers = []

    def handle_trace_event(event: str, details: dict[str, Any]) -> None:
        if event == "connection.connect_tcp.complete":
            connection = details["return_value"].get_extra_info("socket")
            timer = Timer(deadline - time.monotonic(), _shut_down_socket, [connection])
            timers.append(timer)
            timer.start()

    try:
        yield handle_trace_event
    except httpx2.TransportError:
        if time.monotonic() >= deadline:
            raise TimeoutError from None
        raise
    finally:
        for timer in timers:
            timer.cancel()


def _shut_down_socket(connection: socket.socket) -> None:
    with suppress(OSError):
        # Bypasses the TLS layer, which another thread is using.
        socket.socket.shutdown(connection, socket.SHUT_RDWR)


def _read_excerpt(response: httpx2.Response) -> str:
    """Read the start of the body. Only the status decides success, so a truncated body is not an error."""
    excerpt = b""
    with suppress(httpx2.HTTPError):
        for chunk in response.iter_raw():
            excerpt += chunk
            if len(excerpt) >= MAX_RESPONSE_EXCERPT_BYTES:
                break
    return "".join(
        character if character.isprintable() else " "
        for character in excerpt[:MAX_RESPONSE_EXCERPT_BYTES].decode(errors="replace")
    )
