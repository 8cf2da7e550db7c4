"""Pagination for every list.

Large tables use keyset pagination, newest first, so that new rows do not shift the pages.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from sqlalchemy import Select
from sqlalchemy.orm import InstrumentedAttribute, Session

from hub.schema.base import ConfigModel, InvalidInputError, JsonObject, SingleLineStr, ValidationIssue

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
INVALID_CURSOR_ISSUE = ValidationIssue(("cursor",), "Use the link to the next page as it was given.")


@dataclass(frozen=True)
class Page[T]:
    """One page of a list. `next_cursor` is None on the last page."""

    items: list[T]
    next_cursor: str | None


class CursorQuery(ConfigModel):
    cursor: SingleLineStr = ""

    @property
    def filter_params(self) -> JsonObject:
        """The query parameters that all pages of the list share."""
        return self.model_dump(mode="json", exclude_defaults=True, exclude={"cursor"})

    @property
    def cursor_position(self) -> tuple[datetime, str]:
        """The timestamp and row ID in a `cursor` from `encode_cursor`. Raises `InvalidInputError`."""
        match = re.fullmatch(r"([0-9]{1,17})\.(.+)", self.cursor)
        if not match:
            raise InvalidInputError(INVALID_CURSOR_ISSUE)
        return _EPOCH + int(match[1]) * _MICROSECOND, match[2]


def encode_cursor(timestamp: datetime, row_id: str | int) -> str:
    """Encode the sort key of a list that is ordered by time and then by ID."""
    return f"{(timestamp - _EPOCH) // _MICROSECOND}.{row_id}"


def parse_integer_cursor(cursor: str) -> int:
    """Parse a `cursor` that holds a row ID or an offset, or raise `InvalidInputError`."""
    if not re.fullmatch(r"[0-9]{1,9}", cursor):
        raise InvalidInputError(INVALID_CURSOR_ISSUE)
    return int(cursor)


def build_page[T](rows: Sequence[T], page_size: int, get_cursor: Callable[[T], str]) -> Page[T]:
    """Build a page from `rows`, which were queried with LIMIT `page_size` + 1.

    If there is a next page, `get_cursor` builds its cursor from the last item of this one.
    """
    items = list(rows[:page_size])
    has_next_page = len(rows) > page_size
    return Page(items, get_cursor(items[-1]) if has_next_page else None)


def paginate_by_id[T](
    session: Session, query: Select[T], id_column: InstrumentedAttribute[int], cursor: str, page_size: int
) -> Page[T]:
    """Return the rows of `query` whose auto-increment `id_column` is below `cursor`, newest first."""
    if cursor:
        query = query.where(id_column < parse_integer_cursor(cursor))
    rows = session.scalars(query.order_by(None).order_by(id_column.desc()).limit(page_size + 1)).all()
    return build_page(rows, page_size, lambda row: str(getattr(row, id_column.key)))


def paginate_by_number[T](session: Session, query: Select[T], page_number: int, page_size: int) -> Page[T]:
    """Return page `page_number` of an ordered `query`, counting from 1. The cursor is a page number."""
    rows = session.scalars(query.offset((page_number - 1) * page_size).limit(page_size + 1)).all()
    return build_page(rows, page_size, lambda _: str(page_number + 1))


def paginate_sequence[T](items: Sequence[T], cursor: str, page_size: int) -> Page[T]:
    """Return a page of a short in-memory list. `cursor` is an offset into `items`."""
    start = parse_integer_cursor(cursor or "0")
    end = start + page_size
    return build_page(items[start : end + 1], page_size, lambda _: str(end))
