"""The WebSocket client for a tenant's live transcription callback (the receiver)."""

import hmac
import time
from collections.abc import Callable, Iterator, Mapping
from urllib.parse import unquote, urlsplit

from websockets.protocol import State

from hub.config.live_transcription import LiveTranscription
from hub.core.crypto import WrongKeyError, build_redactor, derive_stable_key
from hub.net.websocket_client import HandshakeRejectedError, WebSocketClient

# A token bucket limits what a receiver may send. A frame costs one token, and so does a kilobyte.
# The budget is ample for a reply to every message.
INITIAL_TOKENS = 100
TOKENS_PER_SECOND = 10
TOKENS_PER_MESSAGE = 5
MAX_TOKENS = 2000
SLICE_BYTES = 256  # How much is parsed between two checks of the budget.
MIN_REDACTED_CHARS = 4  # Redacting the 1 of ?v=1 would corrupt every IP address in a message.


class CallbackConnectionError(Exception):
    """The receiver is unreachable or rejected the handshake. The message is shown to admins."""


class _RateLimitedWebSocket(WebSocketClient):
    """Disconnects a receiver that floods the socket, because parsing delays the audio clock."""

    def __init__(self, url: str, headers: Mapping[str, str], redact: Callable[[str], str]) -> None:
        self._redact = redact
        self._tokens = float(INITIAL_TOKENS)
        self._refilled_at = time.monotonic()
        super().__init__(url, headers)

    def send_text(self, text: bytes) -> None:
        self._tokens += TOKENS_PER_MESSAGE + len(text) / 1000
        super().send_text(text)

    def iter_messages(self, on_tick: Callable[[], None] = lambda: None) -> Iterator[bytes]:
        try:
            yield from super().iter_messages(on_tick)
        except OSError as error:  # Its message quotes the receiver's close reason.
            raise ConnectionError(self._redact(str(error))) from None

    def _feed_protocol(self, data: bytes) -> None:
        now = time.monotonic()
        self._tokens = min(self._tokens + TOKENS_PER_SECOND * (now - self._refilled_at), MAX_TOKENS)
        self._refilled_at = now
        for start in range(0, len(data) or 1, SLICE_BYTES):  # Empty `data` signals EOF, and is fed too.
            chunk = data[start : start + SLICE_BYTES]
            earlier_frame_count = len(self._protocol.events)
            super()._feed_protocol(chunk)
            if self._protocol.state is not State.CONNECTING:
                self._tokens -= len(self._protocol.events) - earlier_frame_count + len(chunk) / 1000
            if self._tokens < 0:
                raise ConnectionError("it sends too much")


def derive_tenant_signing_secret(tenant: str) -> str:
    """Derive the signing secret for the configurations of `tenant` that have none of their own."""
    return hmac.digest(derive_stable_key("callbacks"), tenant.encode(), "sha256").hex()


def connect_callback(tenant: str, configuration: LiveTranscription, call_id: str) -> WebSocketClient:
    """Open a signed WebSocket to the receiver of `configuration`, whose secrets are still encrypted.

    Raise CallbackConnectionError if that fails.
    """
    redact: Callable[[str], str] = str
    try:
        decrypted = configuration.decrypt_secrets()
        timestamp = str(int(time.time()))
        secret = decrypted.signing_secret or derive_tenant_signing_secret(tenant)
        signature = hmac.digest(secret.encode(), f"{call_id}.{timestamp}".encode(), "sha256").hex()
        headers = {header.name: header.value for header in decrypted.headers}
        headers |= {"AIHub-Call": call_id, "AIHub-Timestamp": timestamp, "AIHub-Signature": signature}
        redact = _build_callback_redactor(decrypted)
        return _RateLimitedWebSocket(decrypted.callback_url, headers, redact)
    except HandshakeRejectedError as rejection:
        hint = " Check the signing secret and the headers." if rejection.status in (401, 403) else ""
        raise CallbackConnectionError(f"The receiver refused the WebSocket with {rejection}.{hint}") from None
    except (OSError, ValueError, WrongKeyError) as error:
        raise CallbackConnectionError(
            f"The receiver cannot be reached: {redact(str(error)).rstrip('.')}."
        ) from None


def _build_callback_redactor(decrypted: LiveTranscription) -> Callable[[str], str]:
    """Build a redactor for all that may be a token: query values, header values and their last words."""
    parameters = urlsplit(decrypted.callback_url).query.split("&")
    query_values = [parameter.partition("=")[2] or parameter for parameter in parameters]
    candidates = [*query_values, *map(unquote, query_values)]
    for header in decrypted.headers:
        candidates += [header.value, header.value.rpartition(" ")[2]]  # Such as the word after "Bearer".
    return build_redactor(value for value in candidates if len(value) >= MIN_REDACTED_CHARS)
