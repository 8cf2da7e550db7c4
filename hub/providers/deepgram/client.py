"""The URLs and authentication of Deepgram's API."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, ClassVar

import httpx2

from hub.net.websocket_client import WebSocketClient
from hub.providers.client import JsonDict
from hub.providers.common.api_key_client import ApiKeyClient
from hub.providers.common.sdk_forwarding import RequestSender
from hub.providers.deepgram.errors import DeepgramApiError
from hub.providers.deepgram.http_api import DeepgramHttpApi, build_auth_headers, encode_query


class DeepgramApiClient(ApiKeyClient):
    api_error_class = DeepgramApiError
    # `enable_vendor_sdks` replaces this.
    http_api_factory: ClassVar[Callable[[RequestSender, str], DeepgramHttpApi]] = DeepgramHttpApi

    @property
    def base_url(self) -> str:
        return self.url.removesuffix("/listen").removesuffix("/speak")

    @property
    def auth_headers(self) -> dict[str, str]:
        return build_auth_headers(self.api_key)

    @property
    def http_api(self) -> DeepgramHttpApi:
        return type(self).http_api_factory(self.request_api, self.api_key)

    def request_api(self, method: str, path: str, **options: Any) -> AbstractContextManager[httpx2.Response]:
        return self.send_request(method, self.base_url + path, **options)

    def connect_stt_stream(self, query: JsonDict) -> WebSocketClient:
        return self.open_websocket(f"{self.base_url}/listen?{encode_query(query)}")
