"""Rendering an HTTP tool's URL, headers and body, with each value escaped against injection."""

import html
import re
from collections.abc import Callable, Mapping
from functools import partial
from urllib.parse import quote, quote_plus

import orjson

from hub.text.stringify import stringify_value

CALLER_PLACEHOLDER = "CALL.SRC_NUMBER"
PLACEHOLDER_PATTERN = re.compile(rf"\{{({re.escape(CALLER_PLACEHOLDER)}|[A-Za-z_]\w*)\}}")
_STRING_OR_PLACEHOLDER_PATTERN = re.compile(rf'"(?:[^"\\]|\\.)*+"|{PLACEHOLDER_PATTERN.pattern}')

type TemplateValue = str | int | float | bool
type TemplateValues = Mapping[str, TemplateValue]


def render_url(template: str, values: TemplateValues) -> str:
    """Render `template` with percent-encoded `values`.

    Raises `ValueError` if a path segment becomes "." or "..", because escaping cannot prevent that
    traversal.
    """
    url = _substitute(template, partial(quote, safe=""), values)
    if {".", ".."} & set(url.partition("?")[0].split("/")):
        raise ValueError('A part of the address cannot be "." or "..".')
    return url


def render_header(template: str, values: TemplateValues) -> bytes:
    """Render `template`, replacing control characters, quotes and backslashes in `values` with spaces."""
    rendered = _substitute(template, lambda text: re.sub(r'[\0-\x1f\x7f"\\]', " ", text), values)
    return rendered.strip().encode()


def render_body(template: str, content_type: str, values: TemplateValues) -> str:
    """Render `template`, escaping `values` as JSON, form data or XML according to `content_type`."""
    media_type = content_type.lower()
    if "json" in media_type:
        return _STRING_OR_PLACEHOLDER_PATTERN.sub(partial(_substitute_json, values), template)
    if "x-www-form-urlencoded" in media_type:
        return _substitute(template, quote_plus, values)
    is_markup = "xml" in media_type or "html" in media_type
    return _substitute(template, html.escape if is_markup else str, values)


def _substitute_json(values: TemplateValues, match: re.Match[str]) -> str:
    """Replace a bare placeholder with a JSON value, or the placeholders in a string with escaped text."""
    if match[1]:
        return orjson.dumps(values[match[1]]).decode()
    return _substitute(match[0], lambda text: orjson.dumps(text).decode()[1:-1], values)


def _substitute(template: str, escape: Callable[[str], str], values: TemplateValues) -> str:
    return PLACEHOLDER_PATTERN.sub(lambda match: escape(stringify_value(values[match[1]])), template)
