from datetime import UTC, datetime

import pytest
from sqlalchemy import select

from hub.db.tables import TenantRow
from hub.schema.base import InvalidInputError
from hub.services.common.pagination import (
    CursorQuery,
    encode_cursor,
    paginate_by_id,
    paginate_by_number,
    paginate_sequence,
    parse_integer_cursor,
)


@pytest.mark.parametrize(
    ("cursor", "expected_items", "expected_cursor"),
    [("", ["a", "b"], "2"), ("2", ["c", "d"], None), ("3", ["d"], None), ("9", [], None)],
)
def test_sequence_cursor_is_an_offset(cursor, expected_items, expected_cursor):
    page = paginate_sequence(["a", "b", "c", "d"], cursor, page_size=2)
    assert (page.items, page.next_cursor) == (expected_items, expected_cursor)


def test_table_pages_cover_every_row_once(session):
    session.add_all(TenantRow(id=row_id, slug=f"t{row_id}", document={}) for row_id in (1, 2, 3))
    query = select(TenantRow).order_by(TenantRow.slug)

    def summarize_page(page):
        return [row.id for row in page.items], page.next_cursor

    assert summarize_page(paginate_by_id(session, query, TenantRow.id, "", 2)) == ([3, 2], "2")
    assert summarize_page(paginate_by_id(session, query, TenantRow.id, "2", 2)) == ([1], None)
    assert summarize_page(paginate_by_number(session, query, 1, 2)) == ([1, 2], "2")
    assert summarize_page(paginate_by_number(session, query, 2, 2)) == ([3], None)


def test_timestamp_cursor_keeps_microseconds_and_the_row_id():
    timestamp = datetime(2027, 1, 8, 12, 0, 0, 123456, tzinfo=UTC)
    assert CursorQuery(cursor=encode_cursor(timestamp, "a.b")).cursor_position == (timestamp, "a.b")


@pytest.mark.parametrize("cursor", ["", "-1", "1.5", "1" * 10, "٣"])
def test_malformed_integer_cursor_is_rejected(cursor):
    with pytest.raises(InvalidInputError, match="Use the link to the next page"):
        parse_integer_cursor(cursor)
