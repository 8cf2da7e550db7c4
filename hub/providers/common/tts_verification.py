"""Checks that the transcript of synthesized speech matches its input text word for word.

Case, spaces and punctuation are ignored. Either side may spell out a number or a symbol.
"""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterator

from hub.core.cooperative import yield_control
from hub.providers.common.number_verbalization import NUMBER_PATTERN, verbalize_number
from hub.text.languages import LANGUAGES, get_base_language

YIELD_SECONDS = 0.002  # Before verbalizing each number, which is CPU-bound, so that calls' greenlets run.

# Comma-separated spoken forms of symbols and abbreviations. An empty form means that it may be silent.
_SYMBOL_READINGS = {
    "%": "percent,prozent,procent,pour cent,por ciento,por cento,per cento,بالمئة,بالمائة,في المئة,في المائة",
    "&": "and,und,et,y,e,en",
    "@": "at",
    "+": "plus",
    "=": "equals",
    "#": "hash,pound,number",
    "*": "star,asterisk",
    "°": "degree,degrees",
    "$": "dollar,dollars",
    "€": "euro,euros",
    "£": "pound,pounds",
    "−": "minus,negative",
    ".": ",dot",
    "/": ",slash,per,or",
    "-": ",dash,to,through",
    "–": ",to,through",
    "dr": "doctor,drive",
    "mr": "mister",
    "mrs": "missus",
    "st": "street,saint",
    "ok": "okay",
}
_NUMBER = re.compile(NUMBER_PATTERN)
_TOKEN = re.compile(rf"{NUMBER_PATTERN}|[^\W\d_]+|(?<=\w)[./–-](?=\w)|[^\s./–-]")
_MINUS = re.compile(r"(?<![^\s(])-(?=\d)")
# Arabic is written with or without its vowel marks and the marks on an alef.
_ARABIC_NORMALIZATION = str.maketrans("أإآ", "ااا", "".join(map(chr, (0x640, *range(0x64B, 0x653), 0x670))))


def is_verbatim(text: str, transcript: str, language: str = "") -> bool:
    """Return whether `transcript` matches `text`. Without `language`, try each of `LANGUAGES` for numbers."""
    expected_tokens = _tokenize(text)
    actual_tokens = _tokenize(transcript)
    for index in (0, -1):  # A common prefix or suffix needs no verbalization.
        while expected_tokens and actual_tokens and expected_tokens[index] == actual_tokens[index]:
            del expected_tokens[index], actual_tokens[index]
    needs_all_languages = not language and any(map(_NUMBER.fullmatch, expected_tokens + actual_tokens))
    language_codes = list(LANGUAGES) if needs_all_languages else [get_base_language(language) or "en"]
    return any(
        _has_common_reading(
            [_list_readings(token, code) for token in expected_tokens],
            [_list_readings(token, code) for token in actual_tokens],
        )
        for code in language_codes
    )


def _tokenize(text: str) -> list[str]:
    """Split `text` into normalized words, numbers and symbols."""
    tokens = _TOKEN.findall(_MINUS.sub("−", _normalize_text(text)))
    return [token for token in tokens if token in _SYMBOL_READINGS or _extract_letters(token)]


def _list_readings(token: str, language: str) -> list[str]:
    """Return the letters of every spoken form of `token`, sorted."""
    if _NUMBER.fullmatch(token):
        yield_control(YIELD_SECONDS)
        return sorted(set(map(_extract_letters, verbalize_number(token, language))))
    if token in _SYMBOL_READINGS:
        return sorted({token, *map(_extract_letters, _SYMBOL_READINGS[token].split(","))})
    return [_extract_letters(token)]


def _normalize_text(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().translate(_ARABIC_NORMALIZATION)


def _extract_letters(text: str) -> str:
    return "".join(char for char in _normalize_text(text) if unicodedata.category(char)[0] in "LMN")


def _has_common_reading(left: list[list[str]], right: list[list[str]]) -> bool:
    """Return whether some choice of one reading per token spells the same letters on both sides.

    This is a depth-first search. A state holds each side's token index and its unmatched letters.
    """
    stack = [(0, 0, "", "")]
    visited = set(stack)
    while stack:
        left_index, right_index, left_unmatched, right_unmatched = stack.pop()
        if not left_unmatched and left_index < len(left):
            next_states = {
                (left_index + 1, right_index, left_rest, right_rest)
                for left_rest, right_rest in _iter_remainders(left[left_index], right_unmatched)
            }
        elif not right_unmatched and right_index < len(right):
            next_states = {
                (left_index, right_index + 1, left_rest, right_rest)
                for right_rest, left_rest in _iter_remainders(right[right_index], left_unmatched)
            }
        elif left_unmatched or right_unmatched:
            continue
        else:
            return True
        stack += next_states - visited
        visited |= next_states
    return False


def _iter_remainders(readings: list[str], unmatched: str) -> Iterator[tuple[str, str]]:
    """Yield (rest of the reading, rest of `unmatched`) wherever one is a prefix of the other.

    `readings` must be sorted.
    """
    for length in range(len(unmatched)):
        prefix = unmatched[:length]
        index = bisect_left(readings, prefix)
        if readings[index : index + 1] == [prefix]:
            yield "", unmatched[length:]
    index = bisect_left(readings, unmatched)
    while index < len(readings) and readings[index].startswith(unmatched):
        yield readings[index][len(unmatched) :], ""
        index += 1
