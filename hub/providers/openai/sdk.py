"""The endpoints of OpenAI's HTTP API, called through the `openai` package. See `vendor_sdks`.

Responses are returned unparsed: compatible servers deviate from the SDK's types, and the hub's parsers allow
for that.
"""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import httpx2
import openai

from hub.providers.client import JsonDict
from hub.providers.common.sdk_forwarding import SdkRequestForwarder
from hub.providers.openai.http_api import OpenAIHttpApi, UploadFile

# Never resolved: the transport sends each path to the provider's URL.
_PLACEHOLDER_URL = "https://openai.invalid"

# The SDK sets this level from OPENAI_LOG when it is imported.
logging.getLogger("openai").setLevel(logging.WARNING)


class OpenAISdkApi(OpenAIHttpApi):
    """Passes an endpoint's required fields as the SDK's arguments, and the others as `extra_body`.

    The other fields include the admin's advanced options, which the SDK may not know.
    """

    @contextmanager
    def list_models(self) -> Iterator[httpx2.Response]:
        with self._open_sdk() as sdk, sdk.models.with_streaming_response.list() as response:
            yield response.http_response

    @contextmanager
    def create_chat_completion(self, body: JsonDict) -> Iterator[httpx2.Response]:
        arguments = _build_arguments(body, "model", "messages", "stream")
        with (
            self._open_sdk() as sdk,
            sdk.chat.completions.with_streaming_response.create(**arguments) as response,
        ):
            yield response.http_response

    @contextmanager
    def create_embeddings(self, body: JsonDict) -> Iterator[httpx2.Response]:
        arguments = _build_arguments(body, "model", "input", "encoding_format")
        with self._open_sdk() as sdk, sdk.embeddings.with_streaming_response.create(**arguments) as response:
            yield response.http_response

    @contextmanager
    def create_speech(self, body: JsonDict) -> Iterator[httpx2.Response]:
        arguments = _build_arguments(body, "model", "input", "voice")
        with (
            self._open_sdk() as sdk,
            sdk.audio.speech.with_streaming_response.create(**arguments) as response,
        ):
            yield response.http_response

    @contextmanager
    def create_transcription(
        self, form: JsonDict, file: UploadFile, timeout_seconds: float
    ) -> Iterator[httpx2.Response]:
        # The SDK appends "[]" to the name of a list itself.
        fields = {
            name.removesuffix("[]") if isinstance(value, list) else name: value
            for name, value in form.items()
        }
        arguments = _build_arguments(fields, "model")
        with (
            self._open_sdk(timeout_seconds=timeout_seconds) as sdk,
            sdk.audio.transcriptions.with_streaming_response.create(file=file, **arguments) as response,
        ):
            yield response.http_response

    @contextmanager
    def _open_sdk(self, **request_options: Any) -> Iterator[openai.OpenAI]:
        """Yield an SDK client for one request. `request_options` go to the `RequestSender`."""
        with (
            SdkRequestForwarder(self._send_request, self._auth_headers, **request_options) as forwarder,
            httpx2.Client(transport=_Httpx2ForwardingTransport(forwarder), trust_env=False) as http_client,
        ):
            try:
                yield _IsolatedOpenAI(http_client, self._auth_headers)
            except openai.APIConnectionError as error:
                # The SDK wraps transport errors, but `ErrorTranslator` needs the original.
                raise error.__cause__ or error from None


class _IsolatedOpenAI(openai.OpenAI):
    """An SDK client that never retries, and ignores the OPENAI_* environment variables."""

    def __init__(self, http_client: httpx2.Client, auth_headers: Mapping[str, str]) -> None:
        self._provider_auth_headers = auth_headers
        # The SDK reads the environment for each of these that is None.
        super().__init__(
            api_key="",
            admin_api_key="",
            organization="",
            project="",
            webhook_secret="",
            base_url=_PLACEHOLDER_URL,
            http_client=http_client,
            max_retries=0,
        )

    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        """The provider's credentials. The SDK's own defaults would include OPENAI_CUSTOM_HEADERS."""
        # The SDK requires an Authorization header. This one is not forwarded if the provider has none.
        return {"Content-Type": "application/json", "Authorization": "none", **self._provider_auth_headers}


class _Httpx2ForwardingTransport(httpx2.BaseTransport):
    def __init__(self, forwarder: SdkRequestForwarder) -> None:
        self._forwarder = forwarder

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        target = request.url.raw_path.decode()
        response = self._forwarder.forward_request(request.method, target, request.headers, request.read())
        return httpx2.Response(response.status_code, headers=response.headers, content=response.iter_bytes())


def _build_arguments(fields: JsonDict, *names: str) -> JsonDict:
    """Split `fields` into the keyword arguments `names` and `extra_body`. A missing name is omitted."""
    extra_body = {name: value for name, value in fields.items() if name not in names}
    return {name: fields.get(name, openai.omit) for name in names} | {"extra_body": extra_body}
