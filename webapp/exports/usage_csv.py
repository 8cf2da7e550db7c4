"""Monthly usage for the pages and the API: month selection, CSV export and repricing."""

from collections.abc import Iterator
from decimal import Decimal
from typing import Annotated
from zoneinfo import ZoneInfo

from flask import Response
from pydantic import Field

from hub.db.tables import TenantRow, get_utc_now
from hub.db.tenant_scope import TenantScope
from hub.schema.base import ConfigModel, require_pattern
from hub.services.usage import ledger, months
from hub.services.usage import reports as usage_reports
from webapp.auth.permissions import get_actor, get_tenant_scope, is_tenant_request
from webapp.core.database import session
from webapp.exports import csv_response
from webapp.exports.csv_response import CsvCell
from webapp.ui.jinja import get_time_zone

IDENTIFIER_COLUMNS = "call_id", "feature", "provider", "vendor", "model"


class MonthQuery(ConfigModel):
    month: Annotated[
        str, require_pattern(f"({months.MONTH_PATTERN})?", "Write a month, such as 2027-01.")
    ] = Field("", description="Such as 2027-01, in each tenant's own time zone. The default is this month.")

    @property
    def selected_month(self) -> str:
        return self.month or get_current_month()


def get_current_month() -> str:
    return months.get_month(get_utc_now(), get_time_zone().key)


def get_current_tenant_id() -> int | None:
    return get_tenant_scope().tenant.id if is_tenant_request() else None


def send_usage_csv(month: str, currency: str) -> Response:
    """Stream the usage rows of `month`.

    A tenant's export never has the cost, even for a system admin, so that it can be passed on to the
    tenant.
    """
    with_cost = not is_tenant_request()
    tenants = [(tenant.id, tenant.slug, ZoneInfo(tenant.profile.timezone)) for tenant in _list_tenants(month)]
    _, *amount_columns = usage_reports.list_amount_columns(with_cost=with_cost)

    def iter_rows() -> Iterator[list[CsvCell]]:
        for tenant_id, slug, time_zone in tenants:
            for row in usage_reports.iter_usage_rows(session, month, tenant_id, with_cost=with_cost):
                timestamp = row["at"].astimezone(time_zone).isoformat(timespec="seconds")
                identifiers = [row[column] for column in IDENTIFIER_COLUMNS]
                seconds = Decimal(row["milliseconds"]).scaleb(-3)
                amounts = [row[column] for column in amount_columns]
                yield [slug, timestamp, *identifiers, seconds, *amounts, currency]

    prefix = f"usage-{get_tenant_scope().tenant.slug}" if is_tenant_request() else "usage"
    headings = ["tenant", "time", *IDENTIFIER_COLUMNS, "seconds", *amount_columns, "currency"]
    return csv_response.send_csv(f"{prefix}-{month}.csv", headings, iter_rows())


def reprice_month(month: str) -> None:
    for tenant in _list_tenants(month):
        ledger.reprice_month(TenantScope(session, tenant), get_actor(), month)


def _list_tenants(month: str) -> list[TenantRow]:
    if is_tenant_request():
        return [get_tenant_scope().tenant]
    return list(usage_reports.list_tenants_with_usage(session, month))
