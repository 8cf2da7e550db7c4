"""HTTP over the Unix sockets of the model server processes."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any, ClassVar

import httpx2

from hub.core.errors import ProviderError
from hub.core.settings import get_settings
from hub.net.http_client import get_local_client
from hub.providers.builtin.models import MODEL_PREPARING_CODE
from hub.providers.error_mapping import VendorApiError
from hub.providers.errors import ModelLoadingError
from hub.providers.openai.client import OpenAICompatibleClient
from hub.providers.openai.http_api import OpenAIHttpApi, OpenAIHttpApiFactory


class BuiltinClient(OpenAICompatibleClient):
    """A client of the `models` process, which serves calls."""

    process_name: ClassVar[str] = "models"
    # The hub's own server does not justify loading the SDK.
    http_api_factory: ClassVar[OpenAIHttpApiFactory] = OpenAIHttpApi

    def get_http_client(self) -> httpx2.Client:
        return get_local_client(get_settings().get_socket_path(self.process_name))

    def create_batch_client(self) -> BuiltinBatchClient:
        return BuiltinBatchClient(self.label, self.url, self.secrets, self.trace)

    @contextmanager
    def request_api(self, method: str, path: str, **options: Any) -> Iterator[httpx2.Response]:
        try:
            with super().request_api(method, path, **options) as response:
                yield response
        except httpx2.ConnectError:
            raise _build_not_running_error() from None
        except VendorApiError as error:
            if error.code == MODEL_PREPARING_CODE:
                raise ModelLoadingError(
                    error.message, retryable=True, retry_after_seconds=error.retry_after_seconds
                ) from None
            raise


class BuiltinBatchClient(BuiltinClient):
    """A client of the `batch-models` process, which has a low priority and may wait long for a core."""

    process_name = "batch-models"
    timeout_seconds = batch_timeout_seconds = 900


def are_models_ready() -> bool:
    """Return whether the `models` process has loaded its models, or is not configured to run."""
    socket_path = get_settings().get_socket_path("models")
    if not (get_settings().runs_models or socket_path.exists()):
        return True
    try:
        return get_local_client(socket_path).get("/health", timeout=1).is_success
    except httpx2.HTTPError:
        return False


def _build_not_running_error() -> ProviderError:
    if not find_spec("piper_tts"):
        return ProviderError("The built-in models are not installed. Install aihub[local] and start again.")
    if get_settings().runs_models:
        return ModelLoadingError(
            "The built-in models are starting. Try again in a few seconds.", retryable=True
        )
    return ProviderError("The built-in models are not running. Start the hub without --no-models.")
