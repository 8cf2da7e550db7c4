"""The URLs and authentication of the Gemini API."""

import re

from hub.providers.common.api_key_client import ApiKeyClient
from hub.providers.google_realtime.errors import GeminiApiError


class GeminiClient(ApiKeyClient):
    api_error_class = GeminiApiError

    @property
    def auth_headers(self) -> dict[str, str]:
        return {"x-goog-api-key": self.api_key}

    @property
    def models_url(self) -> str:
        origin, version = self._split_url()
        return f"{origin}/{version}/models?pageSize=1000"

    @property
    def live_url(self) -> str:
        origin, version = self._split_url()
        method = f"google.ai.generativelanguage.{version}.GenerativeService.BidiGenerateContent"
        return f"ws{origin.removeprefix('http')}/ws/{method}"

    def _split_url(self) -> tuple[str, str]:
        """Split `url` into the origin and the API version, which defaults to `v1beta`."""
        origin, _, last_segment = self.url.rpartition("/")
        if re.fullmatch(r"v\d+(alpha|beta)?\d*", last_segment):
            return origin, last_segment
        return self.url, "v1beta"
