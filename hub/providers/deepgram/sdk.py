"""The endpoints of Deepgram's HTTP API, called through the `deepgram-sdk` package. See `vendor_sdks`.

This SDK uses httpx, not httpx2. Its transport converts between the two, so one connection pool serves both.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import httpx
import httpx2
import orjson
from deepgram import DeepgramClient, DeepgramClientEnvironment
from deepgram.core.api_error import ApiError
from deepgram.core.http_response import HttpResponse
from deepgram.core.parse_error import ParsingError
from deepgram.core.request_options import RequestOptions

from hub.providers.client import JsonDict
from hub.providers.common.sdk_forwarding import SdkRequestForwarder
from hub.providers.deepgram.http_api import WAV_HEADERS, DeepgramHttpApi, stringify_query

# Never resolved: the transport sends each path to the provider's URL, and the SDK's WebSockets are not used.
_PLACEHOLDER_URL = "https://deepgram.invalid"
_ENVIRONMENT = DeepgramClientEnvironment(
    base=_PLACEHOLDER_URL, production=_PLACEHOLDER_URL, agent=_PLACEHOLDER_URL, agent_rest=_PLACEHOLDER_URL
)


class DeepgramSdkApi(DeepgramHttpApi):
    """Passes a query as `additional_query_parameters`, since it may have options that the SDK lacks."""

    def list_models(self) -> Any:
        with self._open_sdk() as sdk:
            return _request_json(sdk.manage.v1.models.with_raw_response.list)

    def transcribe_file(self, query: JsonDict, wav: bytes, timeout_seconds: float) -> Any:
        options = RequestOptions(
            additional_query_parameters=stringify_query(query), additional_headers=WAV_HEADERS
        )
        with self._open_sdk(timeout_seconds=timeout_seconds) as sdk:
            media = sdk.listen.v1.media.with_raw_response
            return _request_json(media.transcribe_file, request=wav, request_options=options)

    @contextmanager
    def generate_speech(self, query: JsonDict, text: str) -> Iterator[httpx2.Response]:
        options = RequestOptions(additional_query_parameters=stringify_query(query))
        with (
            self._open_sdk() as sdk,
            sdk.speak.v1.audio.with_raw_response.generate(text=text, request_options=options) as response,
        ):
            headers = response.response.headers.raw
            yield httpx2.Response(response.status_code, headers=headers, content=response.data)

    @contextmanager
    def _open_sdk(self, **request_options: Any) -> Iterator[DeepgramClient]:
        """Yield an SDK client for one request. `request_options` go to the `RequestSender`."""
        with (
            SdkRequestForwarder(self._send_request, ["Authorization"], **request_options) as forwarder,
            httpx.Client(transport=_HttpxForwardingTransport(forwarder), trust_env=False) as http_client,
        ):
            yield DeepgramClient(
                api_key=self._api_key,  # Even if empty, it keeps the SDK from reading DEEPGRAM_API_KEY.
                environment=_ENVIRONMENT,
                httpx_client=http_client,
                max_retries=0,
                redact_credentials_in_logs=False,  # It would add filters to the process's WebSocket loggers.
            )


class _HttpxForwardingTransport(httpx.BaseTransport):
    def __init__(self, forwarder: SdkRequestForwarder) -> None:
        self._forwarder = forwarder

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        # The provider's URL already includes the API version, or is a gateway that has none.
        target = request.url.raw_path.decode().removeprefix("/v1")
        response = self._forwarder.forward_request(request.method, target, request.headers, request.read())
        sdk_response = httpx.Response(
            response.status_code, headers=response.headers.raw, content=response.iter_bytes()
        )
        # The SDK decodes a non-JSON body as text, and httpx fails on a charset that names a binary codec.
        sdk_response.encoding = "utf-8"
        return sdk_response


def _request_json(sdk_method: Callable[..., HttpResponse[Any]], **arguments: Any) -> Any:
    """Call `sdk_method`, and return the response's plain JSON for the hub's parsers to validate."""
    try:
        return orjson.loads(sdk_method(**arguments).response.content)
    except ApiError as error:  # The SDK sees only 2xx responses, so this body is not JSON.
        return orjson.loads(error.body)
    except ParsingError as error:  # The JSON does not match the SDK's types.
        return error.body
