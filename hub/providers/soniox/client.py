"""The URLs of Soniox's APIs."""

import re

from hub.providers.common.api_key_client import ApiKeyClient
from hub.providers.soniox.errors import SonioxApiError

_WEBSOCKET_PATH = "/transcribe-websocket"


class SonioxClient(ApiKeyClient):
    api_error_class = SonioxApiError

    @property
    def base_url(self) -> str:
        return self.url.removesuffix(_WEBSOCKET_PATH)

    @property
    def stream_url(self) -> str:
        return self.base_url + _WEBSOCKET_PATH

    @property
    def models_url(self) -> str:
        """The model list. Soniox's REST API has its own host; any other host is assumed to serve both."""
        if match := re.fullmatch(r"https://stt-rt((\.[a-z]+)?\.soniox\.com)", self.base_url):
            return f"https://api{match[1]}/v1/models"
        return f"{self.base_url}/v1/models"
