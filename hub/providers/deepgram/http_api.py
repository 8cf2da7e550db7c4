"""The endpoints of Deepgram's HTTP API."""

from contextlib import AbstractContextManager
from typing import Any
from urllib.parse import urlencode

import httpx2
import orjson

from hub.providers.client import JsonDict
from hub.providers.common.sdk_forwarding import RequestSender
from hub.text.stringify import stringify_value

WAV_HEADERS = {"Content-Type": "audio/wav"}


class DeepgramHttpApi:
    """Sends requests without the SDK, as the media process does. `DeepgramSdkApi` overrides every endpoint.

    Callers build the query and parse the response, so that both are written once. Each method raises
    `DeepgramApiError` for an error status, and httpx2's exceptions for transport errors.
    """

    def __init__(self, send_request: RequestSender, api_key: str) -> None:
        self._send_request = send_request
        self._api_key = api_key

    def list_models(self) -> Any:
        with self._send_request("GET", "/models") as response:
            return orjson.loads(response.read())

    def transcribe_file(self, query: JsonDict, wav: bytes, timeout_seconds: float) -> Any:
        headers = build_auth_headers(self._api_key) | WAV_HEADERS
        target = f"/listen?{encode_query(query)}"
        with self._send_request(
            "POST", target, headers=headers, content=wav, timeout_seconds=timeout_seconds
        ) as response:
            return orjson.loads(response.read())

    def generate_speech(self, query: JsonDict, text: str) -> AbstractContextManager[httpx2.Response]:
        return self._send_request("POST", f"/speak?{encode_query(query)}", json={"text": text})


def build_auth_headers(api_key: str) -> dict[str, str]:
    return {"Authorization": f"Token {api_key}"}


def stringify_query(query: JsonDict) -> dict[str, list[str]]:
    """Return the values of each parameter as strings. A list in `query` becomes a repeated parameter."""
    return {
        name: [stringify_value(item) for item in (value if isinstance(value, list) else [value])]
        for name, value in query.items()
    }


def encode_query(query: JsonDict) -> str:
    return urlencode(stringify_query(query), doseq=True)
