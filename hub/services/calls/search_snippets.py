"""Excerpts that show why a full-text search matched a call."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from hub.db.search.full_text import PassageText
from hub.db.search.normalization import SearchTerm, normalize_search_text

LEADING_TOKEN_COUNT = 12  # A token is a word or a whitespace character.
MAX_SNIPPET_TOKENS = 50
_TOKEN = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]|[^\s\u0e00-\u0eff\u3040-\u9fff]{1,60}|\s")
_ELLIPSIS = ("…", False)


class SearchSnippet(NamedTuple):
    source: str
    tokens: list[tuple[str, bool]]  # Each token, with whether it matches the search.

    @property
    def text(self) -> str:
        return "".join(token for token, _ in self.tokens)


def build_best_snippet(texts: Iterable[PassageText], terms: Sequence[SearchTerm]) -> SearchSnippet | None:
    """Build a snippet from the first line that matches the most `terms`, or None if none matches."""
    # A phrase may span two lines, so its individual words also count.
    words = [SearchTerm(word, term.is_prefix) for term in terms for word in term.words.split()]
    best_line = None
    best_score = (0, 0)
    for source, line in ((text.source, line) for text in texts for line in text.text.splitlines()):
        normalized = f" {normalize_search_text(line)} "
        score = _count_matches(terms, normalized), _count_matches(words, normalized)
        if score > best_score:
            best_line = source, line
            best_score = score
        if score[0] == len(terms):
            break
    if best_line is None:
        return None
    source, line = best_line
    return SearchSnippet(source, _extract_context(line, words))


def _count_matches(terms: Sequence[SearchTerm], normalized: str) -> int:
    return sum(term.padded_text in normalized for term in terms)


def _extract_context(line: str, words: Sequence[SearchTerm]) -> list[tuple[str, bool]]:
    tokens = [
        (token, bool(_count_matches(words, f" {normalize_search_text(token)} ")))
        for token in _TOKEN.findall(line.strip())
    ]
    first_match = next((index for index, (_, is_match) in enumerate(tokens) if is_match), 0)
    start = max(0, first_match - LEADING_TOKEN_COUNT)
    end = start + MAX_SNIPPET_TOKENS
    excerpt = tokens[start:end]
    if start > 0:
        excerpt.insert(0, _ELLIPSIS)
    if end < len(tokens):
        excerpt.append(_ELLIPSIS)
    return excerpt
