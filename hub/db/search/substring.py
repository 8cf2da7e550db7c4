"""Substring conditions for names, text and phone numbers that behave the same in both databases."""

from typing import Any

from sqlalchemy import ColumnElement, SQLColumnExpression

from hub.db.search import normalization
from hub.schema.base import strip_number_formatting
from hub.text import input_normalization, phone_numbers

ColumnExpression = SQLColumnExpression[Any]


def match_name(column: ColumnExpression, substring: str) -> ColumnElement[bool]:
    """Match `substring`, ignoring case and accents. SQLite's own LIKE folds only ASCII letters."""
    return column.regexp_match(normalization.build_substring_pattern(substring))


def match_text(column: ColumnExpression, substring: str) -> ColumnElement[bool]:
    """Match `substring` in a large table, where a regex is slow. ASCII input matches only ASCII text."""
    normalized = input_normalization.normalize_digits(substring)
    return (
        column.icontains(normalized, autoescape=True)
        if normalized.isascii()
        else match_name(column, substring)
    )


def match_phone_number(column: ColumnExpression, substring: str, country: str) -> ColumnElement[bool]:
    """Match part of a number, or a complete number with or without its country code."""
    number = strip_number_formatting(substring) or substring
    condition = _match_substring(column, number)
    if number != substring:
        # A SIP user such as front-desk is stored with its dots and dashes.
        condition |= _match_substring(column, substring)
    variants = phone_numbers.get_number_variants(number, country)
    other_variants = sorted(variant for variant in variants if number not in variant)
    return condition | column.in_(other_variants) if other_variants else condition


def _match_substring(column: ColumnExpression, text: str) -> ColumnElement[bool]:
    """Ignore case only if `text` has letters, because doing so doubles the query time."""
    return (column.contains if text.lower() == text.upper() else column.icontains)(text, autoescape=True)
