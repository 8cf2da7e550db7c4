"""Translation of vendor and network errors into a `ProviderError` that tells the admin what to do."""

import re
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from email.utils import mktime_tz, parsedate_tz
from typing import Any, ClassVar, NamedTuple, Self

import httpx2
import orjson

from hub.core.crypto import build_redactor
from hub.core.errors import ProviderError
from hub.net.connect import UnreachableError
from hub.net.websocket_client import HandshakeRejectedError
from hub.providers.errors import ContextLengthError

MAX_DETAIL_CHARS = 300  # Of the vendor's own error text, quoted in a message.
MAX_RETRY_AFTER_SECONDS = 3600


class ErrorMapping(NamedTuple):
    message: str  # For the admin. It continues a sentence that starts with the vendor's label.
    retryable: bool = False


INVALID_API_KEY = ErrorMapping("refused the API key. Enter a valid one in the provider's credentials.")
ACCESS_DENIED = ErrorMapping("denied access. Check what the API key is permitted to use.")
NO_CREDIT = ErrorMapping("says that the account has no credit left. Check its billing.")
RATE_LIMITED = ErrorMapping("is limiting requests. Wait, or raise the account's rate limit.", retryable=True)
SERVER_ERROR = ErrorMapping("has a problem of its own. Try again later.", retryable=True)
NOT_FOUND = ErrorMapping(
    "does not know this address or model. Check the provider's URL and the model's name."
)
BAD_REQUEST = ErrorMapping("refused the request. Check the model, the language and the other settings.")
CONTEXT_TOO_LONG = ErrorMapping(
    "says that the text does not fit the model's context. Choose a model with a larger one."
)

_REDIRECTED = ErrorMapping("redirects to another address. Enter that one as the provider's URL.")
_MAPPINGS_BY_STATUS = {
    401: INVALID_API_KEY,
    403: ACCESS_DENIED,
    404: NOT_FOUND,
    408: SERVER_ERROR,
    429: RATE_LIMITED,
}


class VendorApiError(Exception):
    """An error response from a vendor. Each vendor's subclass adds its `mappings`.

    `error` is the vendor's error object or message. `status` is the HTTP status, or 0 for an error that
    arrived inside a stream.
    """

    # Looked up by the error's code, then by its HTTP status, or by its type if it has no status.
    mappings: ClassVar[Mapping[str | int, ErrorMapping]] = {}
    bad_request_mapping: ClassVar[ErrorMapping] = BAD_REQUEST

    def __init__(self, error: object, status: int = 0) -> None:
        fields = error if isinstance(error, dict) else {"message": error}
        self.message = str(fields.get("message") or "")
        self.code = str(fields.get("code") or "")
        self.type = str(fields.get("type") or "")
        self.param = str(fields.get("param") or "")
        self.status = status
        self.retry_after_seconds = 0.0

    @classmethod
    def from_response(cls, response: httpx2.Response | HandshakeRejectedError) -> Self:
        if isinstance(response, HandshakeRejectedError):
            error = cls.from_body(response.status, response.body)
            retry_after = response.retry_after
        else:
            error = cls.from_body(response.status_code, response.read())
            retry_after = response.headers.get("retry-after", "")
        error.retry_after_seconds = parse_retry_after(retry_after)
        return error

    @classmethod
    def from_body(cls, status: int, body: bytes) -> Self:
        try:
            payload = orjson.loads(body)
            return cls(payload.get("error") or payload.get("detail") or payload, status)
        except ValueError, AttributeError:  # Such as a proxy's HTML error page, which is not worth quoting.
            return cls("", status)

    def get_mapping(self) -> ErrorMapping:
        if 300 <= self.status < 400:
            return _REDIRECTED
        mapping = (
            self.mappings.get(self.code)
            or self.mappings.get(self.status or self.type)
            or _MAPPINGS_BY_STATUS.get(self.status)
        )
        if mapping:
            return mapping
        if 0 < self.status < 300:  # A WebSocket handshake got an ordinary page.
            return NOT_FOUND
        return self.bad_request_mapping if 0 < self.status < 500 else SERVER_ERROR


class ErrorTranslator:
    """Translates one account's errors, and redacts its secrets from error messages and traces."""

    secret_patterns: ClassVar[tuple[str, ...]] = ()  # Regexes for derived tokens and partly quoted keys.

    def __init__(self, vendor_label: str, secrets: Iterable[str]) -> None:
        self._vendor_label = vendor_label
        self._redact_text = build_redactor(secrets, *self.secret_patterns)

    def redact(self, value: Any) -> Any:
        """Return a copy of `value`, which is text or JSON, without secrets or audio."""
        if isinstance(value, str):
            return self._redact_text(value)
        if isinstance(value, dict):
            return {
                name: self.redact(item)
                for name, item in value.items()
                if name != "client_secret" and not (name == "audio" and isinstance(item, str))
            }
        if isinstance(value, list):
            return [self.redact(item) for item in value]
        return value

    @contextmanager
    def translate_errors(self) -> Iterator[None]:
        """Raise API, network and parsing errors as `ProviderError`, without a cause that may hold a key."""
        try:
            yield
        except VendorApiError as error:
            raise self._translate_api_error(error) from None
        except UnreachableError as error:
            raise self._build_error(f"cannot be reached. {error}", "", retryable=error.retryable) from None
        except httpx2.TimeoutException, TimeoutError:
            message = "did not answer in time. Check the server's load."
            raise self._build_error(message, "", retryable=True) from None
        except (httpx2.InvalidURL, httpx2.UnsupportedProtocol) as error:
            message = "has a URL that cannot be used. Correct it."
            raise self._build_error(message, error, retryable=False) from None
        except httpx2.ConnectError as error:
            message = "cannot be reached. Check that it is running."
            raise self._build_error(message, error, retryable=True) from None
        except (httpx2.NetworkError, httpx2.ProtocolError, OSError) as error:
            message = "dropped the connection. Check the server and network."
            raise self._build_error(message, error, retryable=True) from None
        # Parsing JSON with an unexpected structure raises these built-in exceptions.
        except (
            httpx2.HTTPError,
            ValueError,
            LookupError,
            TypeError,
            AttributeError,
            RecursionError,
        ) as error:
            message = "sent an answer that cannot be used. Check that the URL is the base of its API."
            detail = f"{error} is missing" if isinstance(error, KeyError) else str(error)
            raise self._build_error(message, detail, retryable=False) from None

    def _translate_api_error(self, api_error: VendorApiError) -> ProviderError:
        mapping = api_error.get_mapping()
        status = f"HTTP {api_error.status}" if api_error.status else ""
        detail = ": ".join(filter(None, [status, api_error.message or api_error.code]))
        error = self._build_error(mapping.message, detail, retryable=mapping.retryable)
        if mapping is CONTEXT_TOO_LONG:
            return ContextLengthError(str(error))
        error.retry_after_seconds = api_error.retry_after_seconds
        return error

    def _build_error(self, message: str, detail: object, *, retryable: bool) -> ProviderError:
        redacted_detail = " ".join(self.redact(str(detail)).split())[:MAX_DETAIL_CHARS]
        suffix = f" ({redacted_detail})" if redacted_detail else ""
        return ProviderError(f"{self._vendor_label} {message}{suffix}", retryable=retryable)


def parse_retry_after(header: str) -> float:
    """Parse a Retry-After `header` (RFC 9110 10.2.3: seconds or a date) into seconds, or 0 if invalid."""
    try:
        if re.fullmatch(r"\s*[0-9]+(\.[0-9]+)?\s*", header):
            seconds = float(header)
        elif retry_date := parsedate_tz(header):
            seconds = mktime_tz(retry_date) - time.time()
        else:
            seconds = 0
    except ValueError, OverflowError:
        return 0
    return min(max(seconds, 0), MAX_RETRY_AFTER_SECONDS)


def get_text_field(fields: dict[str, Any], name: str) -> str:
    """Return the string `fields[name]`, or "" if it is absent or null. Raise `TypeError` for other types."""
    value = fields.get(name)
    if not isinstance(value, str | None):
        raise TypeError(f"'{name}' is not text")
    return value or ""
