"""Case and accent folding of indexed text and of search input."""

import re
import unicodedata
from collections import defaultdict
from functools import cache
from typing import NamedTuple

from hub.text.input_normalization import normalize_digits

MIN_PREFIX_CHARS = 3  # A shorter prefix would match nearly every call.

# Accents, Hebrew and Arabic vowel signs, and the Arabic tatweel. Other scripts' marks count as letters.
_DIACRITIC = re.compile("[\u0300-\u036f\u0591-\u05c7\u0610-\u061a\u0640\u064b-\u065f\u0670\u06d6-\u06ed]")
# Each character of these scripts is indexed as a word.
_UNSPACED_SCRIPT = re.compile("[\u0e00-\u0eff\u3040-\u9fff]")
_EQUIVALENT_LETTERS = str.maketrans(
    {"ł": "l", "ø": "o", "đ": "d", "\u0131": "i", "æ": "ae", "œ": "oe"}
    | dict(zip("ىیةٱک", "ييهاك", strict=True))
)
# The Arabic definite article, with the prefixes "and", "with", "as" and "for" that attach to it.
_ARABIC_ARTICLE = re.compile(r"(?<!\S)(?:[وف]?(?:[بك]?ال|لل))+(?=\S{2})")
_WORD = re.compile(r"(\S{1,60})\S*")  # Truncates long words, because index keys have a size limit.


class _NormalizationTable(dict[int, str]):
    def __missing__(self, code_point: int) -> str:
        decomposed = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", chr(code_point)).casefold())
        normalized = "".join(map(_normalize_character, decomposed)).translate(_EQUIVALENT_LETTERS)
        self[code_point] = f" {normalized} " if _UNSPACED_SCRIPT.match(normalized) else normalized
        return self[code_point]


def _normalize_character(character: str) -> str:
    category = unicodedata.category(character)
    if category == "Cf" or (category[0] in "LM" and _DIACRITIC.match(character)):
        return ""
    if category == "Nd":
        return str(unicodedata.decimal(character))
    return character if category[0] in "LMN" else " "


_NORMALIZATION_TABLE = _NormalizationTable()


def normalize_search_text(text: str) -> str:
    """Return the words of `text` in lower case, without accents or punctuation, separated by spaces."""
    return " ".join(_WORD.findall(_ARABIC_ARTICLE.sub("", text.translate(_NORMALIZATION_TABLE))))


def build_substring_pattern(substring: str) -> str:
    """Build a regex that finds `substring` in unnormalized text, ignoring case and accents.

    The pattern has the same meaning in Python and in PostgreSQL.
    """
    return f"{_DIACRITIC.pattern}*".join(
        map(_build_character_class, _DIACRITIC.sub("", normalize_digits(substring)))
    )


def _build_character_class(character: str) -> str:
    if character.isspace():
        return "[ \xa0]"
    variants = _get_character_variants().get(normalize_search_text(character))
    return f"[{variants}{character}]" if variants else re.escape(character)


@cache
def _get_character_variants() -> dict[str, str]:
    """Group the letters and digits from Latin to Greek Extended by their normalized form."""
    variants: dict[str, str] = defaultdict(str)
    for character in filter(str.isalnum, map(chr, range(0x2000))):
        if normalized := normalize_search_text(character):
            variants[normalized] += character
    return variants


class SearchTerm(NamedTuple):
    words: str  # Normalized. Several words form a phrase.
    is_prefix: bool  # Whether the last word also matches as a prefix.

    @property
    def padded_text(self) -> str:
        """The substring to find in normalized text that has a space at each end."""
        return f" {self.words}{'' if self.is_prefix else ' '}"


def parse_search_terms(user_input: str) -> list[SearchTerm]:
    """Split `user_input` into terms. Quotes mark an exact phrase, and there are no other operators."""
    terms = []
    for quoted, unquoted in re.findall(r'["“„«]([^"“”»]*)["“”»]|(\S+)', user_input):
        if words := normalize_search_text(quoted or unquoted):
            terms.append(SearchTerm(words, bool(unquoted) and len(words.split()[-1]) >= MIN_PREFIX_CHARS))
    return list(dict.fromkeys(terms))
