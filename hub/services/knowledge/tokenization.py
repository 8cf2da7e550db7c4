"""Keyword stems and product codes for exact matching. They need neither a model nor a known language."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

from hub.text.word_tokenizer import extract_keywords

STEM_PREFIX_CHARS = 5  # A long word is also indexed by this prefix, which precedes most inflections.
NON_ENGLISH_LETTER_RATIO = 0.005

_EQUIVALENT_LETTERS = str.maketrans("łøđßةىـ٠١٢٣٤٥٦٧٨٩", "lodsهي 0123456789") | {ord("ـ"): None}
_AFFIXES = re.compile(
    r"(?<=[a-z]{3})(ies|ing|ed|es|ami|ach|ow|om|[aeiouy]|(?<!s)s)$|^(و?[بكف]?ال|لل)(?=..)|(?<=...)(ات|ون|ين|ها|كم|ه|ي)$"
)
_CODE_TOKEN = re.compile(r"\d+|[^\W\d_]+")


def extract_stems(text: str) -> set[str]:
    """Return approximate stems, so that "opening" matches "opens" and "zwrotu" matches "zwroty"."""
    return {stem for word in extract_keywords(_normalize_text(text)) for stem in _stem_word(word)}


def extract_product_codes(text: str) -> set[str]:
    """Return normalized codes, so that XR-7, XR7 and "xr 7" match each other."""
    tokens = _CODE_TOKEN.findall(_normalize_text(text)) if re.search(r"\d", text) else []
    return {code for code in _iter_token_runs(tokens) if _is_product_code(code)}


def _is_product_code(code: str) -> bool:
    min_chars = 4 if code.isdecimal() else 3
    return len(code) >= min_chars and not code.isalpha()


def is_non_english(text: str) -> bool:
    """Return whether `text` has more non-ASCII letters than a few foreign names would explain."""
    count = 0 if text.isascii() else len(re.findall(r"[^\W\x00-\x7f]", text))
    return count >= max(3, len(text) * NON_ENGLISH_LETTER_RATIO)


def _iter_token_runs(tokens: list[str]) -> Iterator[str]:
    for start, first_token in enumerate(tokens):
        if not (first_token.isdecimal() or extract_keywords(first_token)):
            continue
        run = ""
        for token in tokens[start : start + 4]:
            if token.isalpha() and len(token) > 5:
                break
            run += token
            yield run


@lru_cache(100_000)
def _stem_word(word: str) -> tuple[str, ...]:
    stem = _AFFIXES.sub("", word)
    return (stem, stem[:STEM_PREFIX_CHARS]) if stem.isalpha() else (stem,)


def _normalize_text(text: str) -> str:
    if text.isascii():
        return text.lower()
    unaccented = (
        character
        for character in unicodedata.normalize("NFKD", text.casefold())
        if not unicodedata.combining(character)
    )
    return "".join(unaccented).translate(_EQUIVALENT_LETTERS)
