"""The findings that make up a call diagnosis."""

from typing import Literal, NamedTuple

FindingCause = Literal["network", "pbx", "provider", "tool", "hub", "unknown"]
# Most severe first. An impaired call continued despite a fault.
FindingSeverity = Literal["failed", "impaired", "slow"]


class CallFinding(NamedTuple):
    """One fault of a call. The field names are also those of the API."""

    harm: FindingSeverity
    cause: FindingCause
    name: str  # The provider's or tool's name, or the party's number, if known.
    summary: str
    evidence: str
    advice: str  # How to fix the fault. Empty if `evidence` already includes that.
    at: float | None = None  # Seconds into the call.


def format_repeat_count(count: int) -> str:
    """Return a sentence to append to the evidence of a fault that occurred `count` times."""
    return f" It happened {count} times." if count > 1 else ""
