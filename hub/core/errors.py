"""Exceptions that several layers raise and catch."""


class ProviderError(Exception):
    """A request to a vendor failed. The message is shown to admins, and contains no secrets."""

    provider_name = ""  # Set by the call that catches the error.

    def __init__(self, message: str, *, retryable: bool = False, retry_after_seconds: float = 0) -> None:
        super().__init__(message)
        self.retryable = retryable
        self.retry_after_seconds = retry_after_seconds  # The backoff that the vendor requested.


class ToolError(Exception):
    """A tool call failed. The LLM receives the message as the result, and the call continues."""
