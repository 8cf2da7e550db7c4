"""The endpoints of OpenAI's HTTP API."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager

import httpx2

from hub.providers.client import JsonDict
from hub.providers.common.sdk_forwarding import RequestSender

type OpenAIHttpApiFactory = Callable[[RequestSender, Mapping[str, str]], OpenAIHttpApi]
type StreamedResponse = AbstractContextManager[httpx2.Response]
type UploadFile = tuple[str, bytes, str]  # File name, content and content type.


class OpenAIHttpApi:
    """Sends requests without the SDK, as the media process does. `OpenAISdkApi` overrides every endpoint.

    Callers build the fields and parse the response, so that both are written once. Each method raises
    `OpenAIApiError` for an error status, and httpx2's exceptions for transport errors.
    """

    def __init__(self, send_request: RequestSender, auth_headers: Mapping[str, str]) -> None:
        self._send_request = send_request
        self._auth_headers = auth_headers

    def list_models(self) -> StreamedResponse:
        return self._send_request("GET", "/models")

    def create_chat_completion(self, body: JsonDict) -> StreamedResponse:
        return self._send_request("POST", "/chat/completions", json=body)

    def create_embeddings(self, body: JsonDict) -> StreamedResponse:
        return self._send_request("POST", "/embeddings", json=body)

    def create_speech(self, body: JsonDict) -> StreamedResponse:
        return self._send_request("POST", "/audio/speech", json=body)

    def create_transcription(
        self, form: JsonDict, file: UploadFile, timeout_seconds: float
    ) -> StreamedResponse:
        """Upload `file` with the multipart `form`, as `encode_form_fields` returns it."""
        return self._send_request(
            "POST", "/audio/transcriptions", data=form, files={"file": file}, timeout_seconds=timeout_seconds
        )
