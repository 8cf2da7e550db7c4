"""Normalization of typed and pasted user input."""

import re
import unicodedata

# Bidirectional marks, soft hyphens and zero-width spaces, which copied text often contains.
# ZWJ and ZWNJ are excluded, because Persian and Indic spelling needs them.
_INVISIBLE_PATTERN = re.compile("[\xad\u061c\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]")
_PUNCTUATION_TRANSLATION = str.maketrans(
    dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2015\u2212", "-") | {"\u066b": "."}
)
_THOUSANDS_SEPARATOR_PATTERN = re.compile(r"(?<=[0-9])[ \u066c](?=[0-9]{3}(?![0-9]))")
_AMBIGUOUS_NUMBER_PATTERN = re.compile(r"([+-]?[1-9][0-9]{0,2})([.,])([0-9]{3})")


def strip_invisible(text: str) -> str:
    """Remove invisible formatting characters from `text`, and strip surrounding whitespace."""
    return _INVISIBLE_PATTERN.sub("", text).strip()


def normalize_digits(text: str) -> str:
    """Convert the digits, dashes and spaces in `text` to ASCII, and strip it."""
    if text.isascii():
        return text.strip()
    normalized = unicodedata.normalize("NFKC", strip_invisible(text)).translate(_PUNCTUATION_TRANSLATION)
    return "".join(str(unicodedata.decimal(character, character)) for character in normalized)


def normalize_user_name(text: str) -> str:
    """Convert `text` to lower case and NFC, since macOS may send accents as combining characters."""
    return unicodedata.normalize("NFC", strip_invisible(text).lower())


def normalize_numeral(text: str, *, is_integer: bool = False) -> str:
    """Rewrite the number in `text` with a decimal point and without spaces between thousands.

    Raise ValueError if a separator could be either a decimal or a thousands separator, as in "1,500". With
    `is_integer`, "1.500" is rejected too.
    """
    text = _THOUSANDS_SEPARATOR_PATTERN.sub("", normalize_digits(text))
    if match := _AMBIGUOUS_NUMBER_PATTERN.fullmatch(text):
        head, separator, tail = match.groups()
        if is_integer:
            raise ValueError(f"Write a whole number with no thousands separator, such as {head}{tail}.")
        if separator == ",":
            decimal_form = f"{head}.{tail}".rstrip("0").rstrip(".")
            raise ValueError(f"{text} can be read in two ways. Write {head}{tail} or {decimal_form}.")
    return text.replace(",", ".")
