"""The connection settings of one vendor account, which all of its interfaces share."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any, ClassVar, Literal

from hub.providers.error_mapping import ErrorTranslator

type JsonDict = dict[str, Any]
type TraceDirection = Literal["sent", "received"]
# Receives the vendor's protocol messages for the call log. They must contain no audio and no secrets.
type TraceCallback = Callable[[TraceDirection, JsonDict], None]


def discard_trace(direction: str, message: JsonDict) -> None:
    pass


class ApiClient:
    """An account's base URL, decrypted secrets and timeouts. Subclasses add the vendor's transport."""

    error_translator_class: ClassVar[type[ErrorTranslator]] = ErrorTranslator

    timeout_seconds: float = 20  # While a response is pending.
    batch_timeout_seconds: float = 120  # For large requests that no caller is waiting for.

    def __init__(
        self, label: str, url: str, secrets: Mapping[str, str], trace: TraceCallback = discard_trace
    ) -> None:
        self.label = label  # The vendor's display name, which starts every error message.
        self.url = url
        self.secrets = secrets
        self.trace = trace

    @cached_property
    def error_translator(self) -> ErrorTranslator:
        return self.error_translator_class(self.label, self._list_secret_values())

    def trace_redacted(self, direction: TraceDirection, message: JsonDict) -> None:
        """Trace a copy of `message` without secrets or audio."""
        self.trace(direction, self.error_translator.redact(message))

    def _list_secret_values(self) -> Iterable[str]:
        """Return the strings to redact from traces and error messages."""
        return self.secrets.values()
