"""The URLs and authentication of ElevenLabs' REST API."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from hub.providers.client import JsonDict
from hub.providers.common.api_key_client import ApiKeyClient
from hub.providers.elevenlabs.errors import ElevenLabsApiError
from hub.providers.error_mapping import get_text_field

PAGE_SIZE = 100
MAX_PAGES = 10


class ElevenLabsClient(ApiKeyClient):
    api_error_class = ElevenLabsApiError

    @property
    def auth_headers(self) -> dict[str, str]:
        return {"xi-api-key": self.api_key}

    def build_url(self, path: str) -> str:
        """Append `path`, which starts with its API version, to the base URL."""
        return f"{self.url.rstrip('/').removesuffix('/v1')}/{path}"

    def get_json(self, path: str, **query: str | int) -> Any:
        return self.request_json("GET", self.build_url(path), params=query)

    def iter_paginated(
        self, path: str, items_field: str, cursor_field: str, cursor_parameter: str
    ) -> Iterator[JsonDict]:
        """Yield each page's `items_field`, passing its `cursor_field` as the next `cursor_parameter`."""
        cursor: dict[str, str] = {}
        for _ in range(MAX_PAGES):
            page = self.get_json(path, page_size=PAGE_SIZE, **cursor)
            yield from page[items_field]
            if not (page.get("has_more") and page.get(cursor_field)):
                return
            cursor = {cursor_parameter: get_text_field(page, cursor_field)}


def quote_path_segment(segment: str) -> str:
    """Percent-encode `segment` so that it stays one path segment, even if it is `..`."""
    return quote(segment, safe="").replace(".", "%2E")
