"""One HTTP request to a vendor, with limits on the size and duration of the response."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import httpx2

from hub.net.connect import CONNECT_TIMEOUT_SECONDS
from hub.net.http_client import limit_response
from hub.providers.error_mapping import VendorApiError

MAX_RESPONSE_BYTES = 16_000_000  # Over five minutes of speech.
MAX_RESPONSE_SECONDS = 300


@contextmanager
def send_request(
    client: httpx2.Client,
    method: str,
    url: str,
    *,
    error_class: type[VendorApiError],
    timeout_seconds: float,
    **options: Any,
) -> Iterator[httpx2.Response]:
    """Yield the streamed response, or raise `error_class` if its status is not 2xx.

    `timeout_seconds` applies to the first byte and to each later read. `options` go to `client.stream`.
    """
    timeout = httpx2.Timeout(timeout_seconds, connect=CONNECT_TIMEOUT_SECONDS, pool=CONNECT_TIMEOUT_SECONDS)
    with client.stream(method, url, timeout=timeout, **options) as response:
        limit_response(response, max_bytes=MAX_RESPONSE_BYTES, timeout_seconds=MAX_RESPONSE_SECONDS)
        if not response.is_success:
            raise error_class.from_response(response)
        yield response
