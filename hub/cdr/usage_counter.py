"""The metered features and quantities, and an in-memory counter of a tenant's provider usage."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from threading import Lock
from typing import Literal, NamedTuple

from hub.core.errors import ProviderError

UsageFeature = Literal[
    "call",
    "agent",
    "live_transcription",
    "call_transcription",
    "voicemail_transcription",
    "summary",
    "ticket",
    "text_to_speech",
    "knowledge",
    "tester",
]
FEATURE_LABELS: dict[UsageFeature, str] = {
    "call": "Calls",
    "agent": "Voice agents",
    "live_transcription": "Live transcription",
    "call_transcription": "Call transcription",
    "voicemail_transcription": "Voicemail transcription",
    "summary": "Summaries",
    "ticket": "Tickets",
    "text_to_speech": "Text to speech",
    "knowledge": "Knowledge search",
    "tester": "Tester",
}
# Tokens that the vendor reports as audio are excluded from `input_tokens` and `output_tokens`.
QUANTITIES = (
    "milliseconds",
    "characters",
    "input_tokens",
    "output_tokens",
    "input_audio_tokens",
    "output_audio_tokens",
)
SPENDING_LIMIT_MESSAGE = (
    "The tenant has reached its monthly spending limit. AI work goes on next month, or once it is raised."
)


class UsageSource(NamedTuple):
    """The provider and model that were used. All fields are empty for the duration of the call itself."""

    provider: str = ""
    vendor: str = ""
    model: str = ""


UsageCounts = dict[str, int]  # Keyed by the names in QUANTITIES.


class LimitExceededError(ProviderError):
    """A provider request was not sent, because the tenant has reached one of its limits."""

    def __init__(self, message: str = SPENDING_LIMIT_MESSAGE, detail: str = "spending_limit") -> None:
        super().__init__(message)
        self.detail = detail  # The `outcome_detail` of a call that fails for this reason.


class UsageCounter:
    """A thread-safe accumulator of usage. While `limit_error` is set, no provider may be used."""

    def __init__(self, limit_error: LimitExceededError | None = None) -> None:
        self.limit_error = limit_error
        self._counts: defaultdict[UsageSource, Counter[str]] = defaultdict(Counter)
        self._lock = Lock()

    def check_limit(self) -> None:
        """Raise LimitExceededError if `limit_error` is set."""
        if self.limit_error:
            raise LimitExceededError(str(self.limit_error), self.limit_error.detail)

    def add(self, source: UsageSource, **counts: int) -> None:
        with self._lock:
            self._counts[source].update(counts)

    def extend(self, usage: Iterable[tuple[UsageSource, UsageCounts]]) -> None:
        for source, counts in usage:
            self.add(source, **counts)

    def drain(self) -> list[tuple[UsageSource, UsageCounts]]:
        """Return the non-zero counts added since the last call, and reset them."""
        with self._lock:
            counters = self._counts
            self._counts = defaultdict(Counter)
        usage = []
        for source, counter in counters.items():
            if counts := {quantity: count for quantity, count in counter.items() if count}:
                usage.append((source, counts))
        return usage
