"""Requests to an IBM Watson Speech to Text instance."""

from typing import Any

from hub.providers.common.api_key_client import ApiKeyClient
from hub.providers.ibm.auth import fetch_token, get_token_url
from hub.providers.ibm.errors import IbmApiError, IbmErrorTranslator


class IbmClient(ApiKeyClient):
    api_error_class = IbmApiError
    error_translator_class = IbmErrorTranslator

    def request_with_token(self, method: str, path: str, timeout_seconds: float, **options: Any) -> Any:
        """Request `/v1/{path}` with an IAM token for the API key, and return the parsed JSON body."""
        token = fetch_token(get_token_url(self.url), self.api_key).value
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "audio/mulaw;rate=8000"}
        url = f"{self.url.removesuffix('/v1')}/v1/{path}"
        return self.request_json(method, url, timeout_seconds=timeout_seconds, headers=headers, **options)
