"""The spoken forms of a number, time or price, from Unicode's rule-based number formats (RBNF)."""

import re
from contextlib import suppress
from functools import cache, lru_cache

from unicode_rbnf import RbnfEngine
from unicode_rbnf.engine import RbnfError

MAX_CARDINAL_DIGITS = 12  # A longer number is only read digit by digit.

_AMOUNT_PATTERN = r"\d+(?:[.,٫٬]\d+)*"
NUMBER_PATTERN = rf"[$€£]{_AMOUNT_PATTERN}|\d\d?:\d\d(?!\d)|\d+(?:st|nd|rd|th)\b|{_AMOUNT_PATTERN}"

_CURRENCIES = {
    "$": (("dollar", "dollars"), ("cent", "cents")),
    "€": (("euro", "euros"), ("cent", "cents")),
    "£": (("pound", "pounds"), ("penny", "pence")),
}
_GROUPED_THOUSANDS = re.compile(r"\d{1,3}([.,٬])\d{3}(?:\1\d{3})*(?=$|(?!\1)[.,٫]\d+$)")


def verbalize_number(number: str, language: str) -> set[str]:
    """Return every spoken form of `number`, which must match `NUMBER_PATTERN`."""
    if number[0] in _CURRENCIES:
        return _verbalize_price(number[0], number[1:], language)
    if ":" in number:
        return _verbalize_time(*number.split(":"), language=language)
    digits = number.rstrip("stndrh")
    readings = _verbalize_amount(digits, language)
    may_be_ordinal = digits.isdecimal() and len(digits) <= 3
    if may_be_ordinal:
        readings |= _spell_out(int(digits), language, ordinal=True)
    return readings


def _verbalize_price(symbol: str, amount: str, language: str) -> set[str]:
    major_units, minor_units = _CURRENCIES[symbol]
    readings = _join_alternatives(_verbalize_amount(amount, language), set(major_units))
    if match := re.fullmatch(r"(.+)[.,](\d\d)", amount):
        major_digits, minor_digits = match.groups()
        major = _join_alternatives(_verbalize_amount(major_digits, language), set(major_units))
        minor = _spell_out(int(minor_digits), language)
        if int(minor_digits):
            readings |= _join_alternatives(major, {"", "and"}, minor, {"", *minor_units})
        else:
            readings |= major
        if major_digits == "0":
            readings |= _join_alternatives(minor, set(minor_units))
    return readings


def _verbalize_time(hour: str, minute: str, *, language: str) -> set[str]:
    minutes = _verbalize_integer(minute, language) if int(minute) else {"", "o'clock", "hundred"}
    return _join_alternatives(_spell_out(int(hour), language), minutes)


def _verbalize_amount(amount: str, language: str) -> set[str]:
    if thousands := _GROUPED_THOUSANDS.match(amount):
        amount = re.sub(r"\D", "", thousands[0]) + amount[thousands.end() :]
    integer_part, *fractions = re.split(r"\D", amount)
    if not fractions:
        return _verbalize_integer(integer_part, language)
    decimal_word = _get_decimal_word(language)
    if len(fractions) > 1:  # Such as a date or a version number.
        groups = (min(_verbalize_digits(digits, language)) for digits in (integer_part, *fractions))
        return {decimal_word.join(groups)}
    return _join_alternatives(
        _verbalize_integer(integer_part, language), {decimal_word}, _verbalize_integer(fractions[0], language)
    )


def _verbalize_integer(digits: str, language: str) -> set[str]:
    readings = _verbalize_digits(digits, language)
    if len(digits) <= MAX_CARDINAL_DIGITS and int(digits[0]):
        readings |= _spell_out(int(digits), language)
        if len(digits) in (3, 4) and int(digits[-2]):  # As in "room two fifteen".
            readings |= _join_alternatives(
                _spell_out(int(digits[:-2]), language), _spell_out(int(digits[-2:]), language)
            )
    return readings


def _verbalize_digits(digits: str, language: str) -> set[str]:
    digit_words = [_spell_out_default(str(digit), language) for digit in range(10)]
    zero_words = (digit_words[0], "oh", "o") if language == "en" else digit_words[:1]
    return {
        " ".join(digit_words[int(digit)] if int(digit) else zero_word for digit in digits)
        for zero_word in zero_words
    }


def _join_alternatives(*parts: set[str]) -> set[str]:
    """Return every concatenation of one alternative from each of `parts`."""
    readings = {""}
    for alternatives in parts:
        readings = {f"{prefix} {alternative}" for prefix in readings for alternative in alternatives}
    return readings


@lru_cache(1000)
def _spell_out(number: int, language: str, *, ordinal: bool = False) -> set[str]:
    """Spell out `number` in every gender and case, and as a year. The result is cached: do not mutate it."""
    readings = {str(number)}
    if engine := _get_rbnf_engine(language):
        ruleset_names = [
            name
            for name, ruleset in engine.rulesets.items()
            if "spellout" in name and not ruleset.is_private and ("ordinal" in name) == ordinal
        ]
        with suppress(RbnfError, ValueError):  # Some languages have no ordinals.
            readings = set(engine.format_number(number, ruleset_names=ruleset_names).text_by_ruleset.values())
    return readings | {re.sub("^one (?=hundred|thousand|million)", "a ", reading) for reading in readings}


@cache
def _get_decimal_word(language: str) -> str:
    one = _spell_out_default("1", language)
    word = _spell_out_default("1.1", language).removeprefix(one).removesuffix(one)
    return word if any(map(str.isalpha, word)) else "point"  # Without a word, 1.5 would match 15.


@cache
def _spell_out_default(number: str, language: str) -> str:
    if engine := _get_rbnf_engine(language):
        with suppress(RbnfError):
            return engine.format_number(number).text
    return number.replace(".", "point")


@cache
def _get_rbnf_engine(language: str) -> RbnfEngine | None:
    try:
        return RbnfEngine.for_language(language)
    except ValueError:
        return None
