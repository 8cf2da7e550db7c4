"""One WebSocket connection to Gemini. A long session uses several in turn."""

import time
from collections.abc import Callable, Iterator, Mapping

import orjson

from hub.net.websocket_client import HandshakeRejectedError, WebSocketClient
from hub.providers.client import JsonDict
from hub.providers.google_realtime.errors import GeminiApiError


class _PollInterruptError(Exception):
    """Leaves the blocking read loop, so that `incoming` can yield an empty message."""


class GeminiConnection(WebSocketClient):
    """A connection whose `incoming` iterator yields the parsed messages.

    While no message arrives, `has_work` is polled, and `incoming` yields `{}` whenever it returns True.
    """

    def __init__(self, url: str, headers: Mapping[str, str], has_work: Callable[[], bool]) -> None:
        try:
            super().__init__(url, headers)
        except HandshakeRejectedError as rejection:
            raise GeminiApiError.from_response(rejection) from None
        self._has_work = has_work
        self._setup_deadline: float | None = None
        self._skip_next_poll = False  # Keeps a `has_work` that stays True from starving the reads.
        self.incoming = self._iter_json()

    def send_setup(self, setup: JsonDict, timeout_seconds: float) -> None:
        """Send `setup` and block until `setupComplete`. No other message may be sent before that."""
        self._setup_deadline = time.monotonic() + timeout_seconds
        self.send_text(orjson.dumps(setup))
        for message in self.incoming:
            if "setupComplete" in message:
                break
        self._setup_deadline = None

    def _iter_json(self) -> Iterator[JsonDict]:
        while True:
            try:
                for payload in self.iter_messages(self._on_poll):
                    yield dict(orjson.loads(payload))
                return
            except _PollInterruptError:
                yield {}
                self._skip_next_poll = True
            except ConnectionError:
                if close_frame := self.close_frame:
                    raise GeminiApiError(
                        {"code": int(close_frame.code), "message": close_frame.reason}
                    ) from None
                raise

    def _on_poll(self) -> None:
        if self._setup_deadline is not None:
            if time.monotonic() > self._setup_deadline:
                raise TimeoutError
        elif self._skip_next_poll:
            self._skip_next_poll = False
        elif self._protocol.current_size is None and self._has_work():  # Never between a message's fragments.
            raise _PollInterruptError
