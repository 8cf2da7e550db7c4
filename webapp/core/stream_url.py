"""The public URL of the media nodes' WebSocket listener."""

from urllib.parse import urlsplit

from flask import request

from hub.core.settings import get_settings


def get_stream_url() -> str:
    """Return AIHUB_STREAM_URL, or else the stream port on the host that the request used."""
    host = urlsplit(request.host_url).hostname or "localhost"
    return get_settings().stream_url.rstrip("/") or f"ws://{get_settings().stream_bind._replace(host=host)}"
