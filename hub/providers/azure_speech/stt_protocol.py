"""Sans-I/O framing of Azure's STT WebSocket messages: HTTP-style headers, followed by a body."""

from datetime import UTC, datetime

import orjson

from hub.providers.client import JsonDict


def encode_text_message(path: str, request_id: str, body: JsonDict) -> bytes:
    return _encode_headers(path, request_id, "application/json") + b"\r\n" + orjson.dumps(body)


def encode_audio_message(request_id: str, data: bytes) -> bytes:
    """Encode a binary message, which starts with the length of its headers. Empty `data` ends the audio."""
    headers = _encode_headers("audio", request_id, "audio/x-wav")
    return len(headers).to_bytes(2) + headers + data


def parse_text_message(message: bytes) -> JsonDict:
    """Return the JSON body, with `type` (the Path header) and `request_id` added, or raise `ValueError`."""
    header_block, _, body = message.partition(b"\r\n\r\n")
    header_lines = (line.partition(":") for line in header_block.decode().split("\r\n"))
    headers = {name.strip().lower(): value.strip().lower() for name, _, value in header_lines}
    if not headers.get("path"):
        raise ValueError("a message has no path")
    fields = orjson.loads(body.strip() or b"{}")
    if not isinstance(fields, dict):
        raise ValueError("a message's body is no object")
    return fields | {"type": headers["path"], "request_id": headers.get("x-requestid", "")}


def _encode_headers(path: str, request_id: str, content_type: str) -> bytes:
    now = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return (
        f"Path: {path}\r\nX-RequestId: {request_id}\r\nX-Timestamp: {now}\r\nContent-Type: {content_type}\r\n"
    ).encode()
