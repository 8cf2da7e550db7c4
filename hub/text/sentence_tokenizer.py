"""Sentence segmentation of streamed or complete text."""

import re

MAX_SENTENCE_CHARS = 300

_SENTENCE_END_PATTERN = re.compile(r"""[.!?…؟।]+["'”»)*_]*[^\S\n]+(?=[^\sa-z])|[。！？]|\n""")
_ABBREVIATION_PATTERN = re.compile(r"(\b(Mr|Mrs|Ms|Dr|Prof|St|vs|[A-Z])|^\s*\d+)\.\s+$")


class SentenceTokenizer:
    """Splits streamed text into sentences.

    A newline also ends a sentence. A sentence longer than `max_chars` is split at a word boundary.
    """

    def __init__(self, max_chars: int = MAX_SENTENCE_CHARS) -> None:
        self._max_chars = max_chars
        self._buffer = ""

    def push_text(self, text: str) -> list[str]:
        """Append `text` to the buffer, and return the sentences that are now complete."""
        text = self._buffer + text
        start = 0
        sentences = []
        while end := self._find_sentence_end(text[start : start + self._max_chars + 1]):
            sentences.append(" ".join(text[start : start + end].split()))
            start += end
        self._buffer = text[start:]
        return list(filter(None, sentences))

    def flush(self) -> list[str]:
        """Return the buffered text as the final sentences."""
        return self.push_text("\n")

    def _find_sentence_end(self, text: str) -> int:
        """Return the offset just past the first sentence of `text`, or 0 if it is incomplete."""
        for match in _SENTENCE_END_PATTERN.finditer(text):
            if match.start() < self._max_chars and not _ABBREVIATION_PATTERN.search(text, 0, match.end()):
                return min(match.end(), self._max_chars)
            if match[0] == "\n":
                return match.end()
        if len(text) > self._max_chars:
            return text.rfind(" ") + 1 or self._max_chars
        return 0


def split_sentences(text: str, max_chars: int = MAX_SENTENCE_CHARS) -> list[str]:
    return SentenceTokenizer(max_chars).push_text(text + "\n")
