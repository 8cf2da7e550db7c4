"""gRPC calls to Google Cloud's speech services."""

import re
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from google.protobuf import json_format
from google.protobuf.message import DecodeError

from hub.core.errors import ProviderError
from hub.net import grpc_client
from hub.net.websocket_client import HandshakeRejectedError
from hub.providers.client import ApiClient, JsonDict
from hub.providers.google_speech.auth import InvalidGoogleKeyError, build_auth_metadata, is_service_account
from hub.providers.google_speech.errors import GoogleSpeechApiError, GoogleSpeechErrorTranslator

_SERVICES = {
    "speech": "google.cloud.speech.v1.Speech",
    "texttospeech": "google.cloud.texttospeech.v1.TextToSpeech",
}
_SERVICE_IN_HOST = re.compile(r"(?<=[/-])(texttospeech|speech)(?=\.googleapis\.com(:443)?$)")


class GoogleSpeechClient(ApiClient):
    error_translator_class = GoogleSpeechErrorTranslator

    @property
    def key(self) -> str:
        """An API key, or a service account's JSON key."""
        return self.secrets.get("api_key", "")

    def start_call(self, method: str, request: Any, service: str = "speech") -> grpc_client.GrpcCall:
        """Start a call to `method` of `service`, and send `request` as its first message.

        Google has one host per service. Any other host is assumed to be a gateway to both.
        """
        try:
            metadata = build_auth_metadata(self.key, service)
        except InvalidGoogleKeyError as error:
            raise ProviderError(f"Google Speech has a key that cannot be used. {error}") from None
        with self.error_translator.translate_errors():
            call = grpc_client.GrpcCall(
                f"{_SERVICE_IN_HOST.sub(service, self.url)}/{_SERVICES[service]}/{method}", metadata
            )
        call.send_message(request.SerializeToString())
        return call

    def _list_secret_values(self) -> Iterable[str]:
        return [] if is_service_account(self.key) else [self.key]


def fill_message(message: Any, fields: JsonDict) -> None:
    """Merge `fields` into a protobuf `message`. Raise `ProviderError` if they do not fit its schema."""
    try:
        json_format.ParseDict(fields, message)
    except json_format.ParseError as error:
        reason = str(error).splitlines()[0]
        raise ProviderError(f"Google Speech cannot be given these advanced options. ({reason})") from None


def finish_call(call: grpc_client.GrpcCall, response_class: Any, timeout_seconds: float) -> Iterator[Any]:
    """Half-close `call` and yield its responses, waiting at most `timeout_seconds` for each."""

    def check_timeout() -> None:
        if time.monotonic() - waiting_since > timeout_seconds:
            raise TimeoutError

    call.half_close()
    waiting_since = time.monotonic()
    for response in iter_responses(call, response_class, check_timeout):
        yield response
        waiting_since = time.monotonic()


def iter_responses(
    call: grpc_client.GrpcCall, response_class: Any, on_tick: Callable[[], None]
) -> Iterator[Any]:
    """Yield the messages of `call` parsed as `response_class`, calling `on_tick` while waiting."""
    try:
        yield from map(response_class.FromString, call.iter_messages(on_tick))
    except grpc_client.GrpcStatusError as error:
        raise GoogleSpeechApiError.from_grpc_status(error.code, str(error)) from None
    except HandshakeRejectedError as rejection:
        raise GoogleSpeechApiError.from_response(rejection) from None
    except DecodeError as error:
        raise ValueError(error) from None
