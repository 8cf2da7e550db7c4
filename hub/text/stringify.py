"""Conversion of values to text for HTTP requests."""

import orjson


def stringify_value(value: object) -> str:
    """Format `value` for a query, form or header: a string unchanged, and anything else as JSON."""
    return value if isinstance(value, str) else orjson.dumps(value).decode()
