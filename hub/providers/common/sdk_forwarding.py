"""Forwarding the requests that a vendor's SDK builds to the hub's own HTTP client.

An SDK's transport opens no connection. It passes each request to the provider's `RequestSender`, so the SSRF
guard, connection pool, timeouts, response limits and error classes are the same with and without the SDK.
An error status raises before the SDK sees it, so the SDK can neither retry nor follow a redirect.
"""

from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager, ExitStack
from typing import Any

import httpx2

# Takes the method, the path and query relative to the provider's URL, and the options of `send_request`.
type RequestSender = Callable[..., AbstractContextManager[httpx2.Response]]


class SdkRequestForwarder(ExitStack):
    """Forwards the request of one SDK call, and closes its response on exit."""

    def __init__(self, send_request: RequestSender, auth_header_names: Iterable[str], **options: Any) -> None:
        super().__init__()
        self._send_request = send_request
        self._header_names = ["Content-Type", *auth_header_names]
        self._options = options

    def forward_request(
        self, method: str, target: str, headers: Mapping[str, str], body: bytes
    ) -> httpx2.Response:
        """Send a request to `target`, a path and query, and return the streamed response.

        Of the case-insensitive `headers`, only the content type and the credentials are sent. The SDKs add
        others that describe this machine, which a tenant's server has no need to know.
        """
        allowed_headers = {name: headers[name] for name in self._header_names if name in headers}
        request = self._send_request(
            method, target, headers=allowed_headers, content=body or None, **self._options
        )
        return self.enter_context(request)
