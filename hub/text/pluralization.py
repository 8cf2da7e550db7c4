"""Pluralization of English nouns."""


def pluralize(count: int, noun: str) -> str:
    """Format `count` with the regular `noun`, as in "1 call" or "1,200 calls"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
