"""The clients of OpenAI's HTTP API and Realtime WebSocket."""

from contextlib import AbstractContextManager
from typing import Any, ClassVar
from urllib.parse import urlencode

import httpx2
import orjson

from hub.net.websocket_client import WebSocketClient
from hub.providers.client import JsonDict
from hub.providers.common.api_key_client import ApiKeyClient
from hub.providers.error_mapping import get_text_field
from hub.providers.openai.errors import OpenAIApiError, OpenAIErrorTranslator
from hub.providers.openai.http_api import OpenAIHttpApi, OpenAIHttpApiFactory


class OpenAICompatibleClient(ApiKeyClient):
    api_error_class: ClassVar[type[OpenAIApiError]] = OpenAIApiError
    error_translator_class = OpenAIErrorTranslator
    http_api_factory: ClassVar[OpenAIHttpApiFactory] = OpenAIHttpApi  # `enable_vendor_sdks` replaces it.

    @property
    def base_url(self) -> str:
        return self.url

    @property
    def http_api(self) -> OpenAIHttpApi:
        return type(self).http_api_factory(self.request_api, self.auth_headers)

    def request_api(self, method: str, path: str, **options: Any) -> AbstractContextManager[httpx2.Response]:
        return self.send_request(method, self.base_url + path, **options)

    def fetch_model_ids(self) -> list[str]:
        with self.error_translator.translate_errors(), self.http_api.list_models() as response:
            model_ids = {get_text_field(model, "id") for model in orjson.loads(response.read())["data"]}
            return sorted(model_ids - {""})

    def connect_realtime(self, **query: str) -> WebSocketClient:
        return self.open_websocket(f"{self.url}/realtime?{urlencode(query)}")


def build_model_field(model: str) -> JsonDict:
    """Return the `model` field, or nothing for an empty `model`: a single-model server needs no name."""
    return {"model": model} if model else {}
