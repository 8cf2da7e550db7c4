"""Sans-I/O sentence assembly, for STT vendors that finalize their text word by word."""

from collections.abc import Iterator

from hub.core.speech_types import FinalTranscript
from hub.providers.events import InterimTranscript, TextDelta

MAX_SENTENCE_SECONDS = 15
WORD_GAP_SECONDS = 2  # Time without words that ends a sentence when noise defeats endpointing.


class SentenceBuilder:
    """Accumulates final words into sentences, with monotonic timestamps even if the vendor's are not."""

    def __init__(self) -> None:
        self.text = ""
        self._interim_text = ""
        self._start = self._end = 0.0

    @property
    def is_too_long(self) -> bool:
        return bool(self.text) and self._end - self._start >= MAX_SENTENCE_SECONDS

    def add_word(self, word: str, start: float, end: float) -> Iterator[TextDelta]:
        """Append a complete, final `word`, which includes its leading space."""
        if not word.strip():
            return
        if not self.text:
            word = word.lstrip()
            self._start = max(start, self._end)
        self.text += word
        self._end = max(self._start, self._end, end)
        yield TextDelta(word)

    def update_interim(self, interim_suffix: str) -> Iterator[InterimTranscript]:
        """Yield the final words followed by `interim_suffix`, unless that text is unchanged."""
        interim_text = (self.text + interim_suffix).strip()
        if interim_suffix.strip() and interim_text != self._interim_text:
            self._interim_text = interim_text
            yield InterimTranscript(interim_text)

    def end_sentence(self, until: float = 0) -> Iterator[FinalTranscript]:
        """Yield the sentence, if any. It ends with its last word, or at `until` if that is later.

        No later word may start before `until`.
        """
        if self.text:
            text = self.text
            self.text = self._interim_text = ""
            self._end = max(self._end, until)
            yield FinalTranscript(text, self._start, self._end)

    def advance_to(self, until: float) -> Iterator[FinalTranscript]:
        """Declare that all words before `until` have been added.

        After a gap of `WORD_GAP_SECONDS`, end the sentence, and yield an empty transcript for the gap.
        """
        if until - self._end < WORD_GAP_SECONDS:
            return
        yield from self.end_sentence()
        gap_start = self._end
        self._end = until
        self._interim_text = ""
        yield FinalTranscript("", gap_start, until)
