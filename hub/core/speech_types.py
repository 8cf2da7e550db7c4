"""Speech types shared by the audio, CDR and provider packages."""

from dataclasses import dataclass
from typing import Literal

Speaker = Literal["caller", "agent"]
Sentiment = Literal["POSITIVE", "NEGATIVE", "NEUTRAL", "MIXED"]


@dataclass(frozen=True, slots=True)
class FinalTranscript:
    """A final STT result, which replaces the deltas and interim results since the previous one.

    `text` is empty if there was no speech. `start` and `end` are seconds into the stream's audio. No later
    result contains words from before `end`.
    """

    text: str
    start: float
    end: float
    sentiment: Sentiment | None = None
