"""Phonetic correction of STT errors on narrowband audio, such as "bite" for "bike" or "cells" for "sales"."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from functools import lru_cache

from hub.text.word_tokenizer import extract_keywords

MIN_PHONETIC_SIMILARITY = 0.85
# Maps spelling to a phonetic key. Narrowband audio does not distinguish the sounds within each group.
_PHONETIC_RULES = {
    r"'|(?<=[^aeiou])e(?=s?$)|gh": "",
    r"c(?=[eiy])|z": "s",
    r"[pt]h|v": "f",
    r"[ckqtp]": "t",
    r"[bdg]": "d",
    r"[mn]": "n",
    r"[aeiouy]": "a",
    r"(.)\1+": r"\1",
}


def correct_phonetically(request: str, reference_texts: Iterable[str]) -> str:
    """Replace each unknown keyword in `request` with a similar-sounding one from `reference_texts`."""
    keywords = extract_keywords(" ".join(reference_texts))
    keywords_by_key: dict[str, list[str]] = {}
    for word in keywords:
        keywords_by_key.setdefault(_get_phonetic_key(word), []).append(word)

    def correct_word(word: str) -> str:
        if word in keywords or not extract_keywords(word):
            return word
        similar_keys = get_close_matches(_get_phonetic_key(word), keywords_by_key, 5, MIN_PHONETIC_SIMILARITY)
        candidates = [keyword for key in similar_keys for keyword in keywords_by_key[key]]
        return next(iter(get_close_matches(word, candidates, 1, 0.4)), word)

    return " ".join(map(correct_word, request.split()))


@lru_cache(8192)
def _get_phonetic_key(word: str) -> str:
    for pattern, replacement in _PHONETIC_RULES.items():
        word = re.sub(pattern, replacement, word)
    return word
