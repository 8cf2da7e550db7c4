"""The HTTP and WebSocket client for vendors that authenticate with an API key."""

from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from typing import Any, ClassVar

import httpx2
import orjson

from hub.net.http_client import get_guarded_client
from hub.net.websocket_client import WebSocketClient
from hub.providers.client import ApiClient
from hub.providers.common.http_request import send_request
from hub.providers.common.websocket_stt import connect_websocket
from hub.providers.error_mapping import VendorApiError


class ApiKeyClient(ApiClient):
    """Sends the `api_key` secret as a bearer token, unless a subclass overrides `auth_headers`."""

    api_error_class: ClassVar[type[VendorApiError]] = VendorApiError

    @property
    def api_key(self) -> str:
        return self.secrets.get("api_key", "").strip()

    @property
    def auth_headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.api_key}"} if self.api_key else {}

    def get_http_client(self) -> httpx2.Client:
        return get_guarded_client()

    def send_request(self, method: str, url: str, **options: Any) -> AbstractContextManager[httpx2.Response]:
        """Send a request whose response is streamed. `options` may replace `headers` and `timeout_seconds`.

        Errors are not translated: call this inside `error_translator.translate_errors()`.
        """
        options = {"headers": self.auth_headers, "timeout_seconds": self.timeout_seconds, **options}
        return send_request(self.get_http_client(), method, url, error_class=self.api_error_class, **options)

    def request_json(self, method: str, url: str, **options: Any) -> Any:
        """Call `send_request`, and return the parsed JSON body."""
        with self.send_request(method, url, **options) as response:
            return orjson.loads(response.read())

    def open_websocket(self, url: str, headers: Mapping[str, str] = {}) -> WebSocketClient:
        """Connect to `url` with `auth_headers` and `headers`. Raise `ProviderError` on failure."""
        with self.error_translator.translate_errors():
            return connect_websocket(url, {**self.auth_headers, **headers}, self.api_error_class)

    def _list_secret_values(self) -> Iterable[str]:
        return [self.api_key] if self.api_key else []
