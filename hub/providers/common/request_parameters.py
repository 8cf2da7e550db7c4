"""Merging an admin's advanced options into a vendor's request."""

from typing import Any


def deep_merge(base: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    """Return `base` updated with `overrides`, merging nested objects recursively."""
    merged = base | overrides
    for name, value in overrides.items():
        if isinstance(base.get(name), dict) and isinstance(value, dict):
            merged[name] = deep_merge(base[name], value)
    return merged
