"""Aliases for tool and parameter names that a vendor rejects."""

import re
from collections.abc import Callable, Iterable
from itertools import count

MAX_NAME_CHARS = 64


def build_aliases(names: Iterable[str], is_valid: Callable[[str], object]) -> dict[str, str]:
    """Map each of `names` to a unique name that the vendor accepts. A name that `is_valid` maps to itself."""
    aliases = {name: name if is_valid(name) else "" for name in names}
    used_aliases = set(aliases.values())
    invalid_names = [name for name, alias in aliases.items() if not alias]
    for name in invalid_names:
        stem = "my_" + re.sub(r"\W", "_", name, flags=re.ASCII)[: MAX_NAME_CHARS - 10]
        candidates = (f"{stem}_{number}" if number > 1 else stem for number in count(1))
        aliases[name] = next(candidate for candidate in candidates if candidate not in used_aliases)
        used_aliases.add(aliases[name])
    return aliases


def get_original_name(alias: str, aliases: dict[str, str]) -> str:
    """Return the name that `aliases` maps to `alias`, or `alias` itself if there is none."""
    return next((name for name, candidate in aliases.items() if candidate == alias), alias)
