"""Cursor pagination for API lists."""

from collections.abc import Callable, Sequence

from flask import request, url_for
from pydantic import Field
from sqlalchemy import Select
from sqlalchemy.orm import InstrumentedAttribute

from hub.services.common import pagination
from hub.services.common.pagination import CursorQuery
from webapp.api.framework.routing import ResponseModel
from webapp.core.database import session


class PaginationQuery(CursorQuery):
    """The query parameters of a list. A list with filters subclasses this."""

    limit: int = Field(50, ge=1, le=200, description="How many to list on a page.")


class PageResponse[T](ResponseModel):
    items: list[T]
    next: str | None = Field(None, description="The address of the next page, if there is one.")


def build_page_response[T](
    query: PaginationQuery, items: Sequence[T], next_cursor: str | None
) -> PageResponse[T]:
    """Build a page of `items`. If `next_cursor` is set, link to the next page with the same filters."""
    next_url = None
    if next_cursor:
        params = (request.view_args or {}) | query.filter_params
        next_url = url_for(request.endpoint or "", _external=True, cursor=next_cursor, **params)
    return PageResponse(items=list(items), next=next_url)


def paginate_by_id[RowT, T](
    query: PaginationQuery,
    rows: Select[RowT],
    id_column: InstrumentedAttribute[int],
    serialize: Callable[[RowT], T],
) -> PageResponse[T]:
    """Return a page of `rows`, newest first by the auto-increment `id_column`."""
    page = pagination.paginate_by_id(session, rows, id_column, query.cursor, query.limit)
    return build_page_response(query, [serialize(row) for row in page.items], page.next_cursor)


def paginate_sequence[T](query: PaginationQuery, items: Sequence[T]) -> PageResponse[T]:
    """Return a page of a short in-memory list."""
    page = pagination.paginate_sequence(items, query.cursor, query.limit)
    return build_page_response(query, page.items, page.next_cursor)
