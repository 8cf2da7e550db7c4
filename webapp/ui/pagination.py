"""Numbered pages and name search, for HTML lists that grow with the number of tenants."""

from dataclasses import dataclass
from typing import Any

from flask import request, url_for
from pydantic import Field
from sqlalchemy import Select, or_

from hub.db.search.substring import match_name
from hub.db.tables import TenantRow
from hub.schema.base import ConfigModel, SingleLineStr
from hub.services.common.pagination import paginate_by_number
from webapp.core import query_string
from webapp.core.database import session

ROWS_PER_PAGE = 50


class ListQuery(ConfigModel):
    q: SingleLineStr = ""
    page: int = Field(1, ge=1, le=10**6)


@dataclass(frozen=True)
class ListPage[T]:
    """The rows of one page, with the search text `q` and the links of the pager."""

    rows: list[T]
    q: str = ""
    previous_url: str | None = None
    next_url: str | None = None


def paginate_query[T](query: Select[T], *name_columns: Any) -> ListPage[T]:
    """Return the page of `query` that the query string selects.

    `query` must be ordered and include `TenantRow`. The parameter `q` is matched against `name_columns`
    and the tenant's slug and name.
    """
    params = query_string.parse_query_string(ListQuery)
    if params.q:
        columns = (*name_columns, TenantRow.slug, TenantRow.document["name"].as_string())
        query = query.where(or_(*(match_name(column, params.q) for column in columns)))
    page = paginate_by_number(session, query, params.page, ROWS_PER_PAGE)

    def build_page_url(page_number: int) -> str:
        return url_for(request.endpoint or "", q=params.q or None, page=page_number)

    return ListPage(
        page.items,
        params.q,
        previous_url=build_page_url(params.page - 1) if params.page > 1 else None,
        next_url=build_page_url(params.page + 1) if page.next_cursor else None,
    )
