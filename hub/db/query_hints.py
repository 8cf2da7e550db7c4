"""Query constructs that steer the database's query planner."""

from typing import Any

from sqlalchemy import Exists, Select


def build_correlated_exists(query: Select[Any]) -> Exists:
    """Build an EXISTS that is evaluated for each outer row, so the outer query can stop at its LIMIT.

    OFFSET 0 is an optimization fence. Without it, PostgreSQL may scan the whole inner table first.
    """
    return query.offset(0).exists()
