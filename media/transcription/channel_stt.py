"""The interfaces between the STT of one audio channel and the consumer of its transcripts."""

from typing import Protocol

from hub.core.errors import ProviderError
from hub.providers.events import SttEvent

MAX_BACKLOG_SECONDS = 120  # Audio that is retained during a provider outage.
MAX_BACKOFF_SECONDS = 8
NON_RETRYABLE_BACKOFF_SECONDS = 30


class TranscriptSink(Protocol):
    def receive_stt_event(self, event: SttEvent) -> None:
        """Handle `event`. The times of a final transcript are on the call's timeline."""

    def restart_sentence(self) -> None:
        """Note that the current sentence will be transcribed again from its start."""

    def report_gap(self, start: float, end: float) -> None:
        """Report that the audio between the call times `start` and `end` was not transcribed."""

    def report_status(self, error_message: str) -> None:
        """Report a provider failure, or its recovery if `error_message` is empty."""


class ChannelStt(Protocol):
    def receive_frame(self, frame: bytes) -> None: ...

    def run_maintenance(self) -> None:
        """Trim buffers and enforce time limits. Called twice a second."""

    def finish(self) -> None:
        """End the input, and block until the last transcript has been delivered."""

    def close(self) -> None:
        """Stop immediately, and report any untranscribed speech as a gap."""


def get_backoff_seconds(error: ProviderError, failure_count: int) -> float:
    """Return the delay before the next attempt. The first failure is retried immediately."""
    if failure_count <= 1:
        return 0
    if not error.retryable:
        return NON_RETRYABLE_BACKOFF_SECONDS
    return min(2.0 ** (failure_count - 3), MAX_BACKOFF_SECONDS)
