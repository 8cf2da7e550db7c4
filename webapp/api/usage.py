"""Usage, prices and limits."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Annotated, Any

from flask import Response
from pydantic import Field

from hub.cdr.usage_counter import UsageFeature, UsageSource
from hub.config.billing import Price, PriceList, TenantLimits
from hub.services.usage import ledger, prices, spending_limits
from hub.services.usage import reports as usage_reports
from webapp.api.framework.routing import ApiBlueprint, MediaTypes, ResponseModel
from webapp.auth.permissions import get_actor, get_tenant_scope
from webapp.core.database import session
from webapp.exports import usage_csv
from webapp.exports.usage_csv import MonthQuery

blueprint = ApiBlueprint("usage", "Usage and limits")
statements_blueprint = ApiBlueprint("usage_months", "Monthly statements", system=True)
prices_blueprint = ApiBlueprint("prices", "Prices and costs", tenant=False, system=True)


class UsageTotalResponse(ResponseModel):
    feature: UsageFeature
    provider: str = Field(description="Empty for the time of the calls themselves.")
    vendor: str
    model: str
    milliseconds: int
    characters: int
    input_tokens: int
    output_tokens: int
    input_audio_tokens: int
    output_audio_tokens: int
    price: Decimal


class TenantUsageTotalResponse(UsageTotalResponse):
    tenant: str
    cost: Decimal


class MonthlyPriceResponse(ResponseModel):
    month: str
    currency: str
    price: Decimal


class TenantUsageResponse(MonthlyPriceResponse):
    totals: list[UsageTotalResponse]


class SystemUsageResponse(MonthlyPriceResponse):
    cost: Decimal
    totals: list[TenantUsageTotalResponse]


class BillingTermsResponse(ResponseModel):
    currency: str
    limits: TenantLimits
    selling_prices: list[Price] = Field(
        description="The tenant's own, and those of the price list that apply."
    )
    near_spending_limit: bool
    over_spending_limit: bool


@blueprint.get("/usage", operation_id="usage_show")
def get_usage(query: MonthQuery) -> TenantUsageResponse:
    """Get a month's usage, by feature, provider and model."""
    group_by = "feature", *UsageSource._fields
    rows = usage_reports.get_usage_totals(
        session, query.selected_month, get_tenant_scope().tenant.id, group_by, with_cost=False
    )
    return TenantUsageResponse(
        **_build_month_fields(query, rows), totals=[UsageTotalResponse(**row) for row in rows]
    )


@blueprint.get("/terms", operation_id="usage_terms")
def get_terms() -> BillingTermsResponse:
    """Get the tenant's limits and selling prices.

    A system token changes them in the tenant's settings.
    """
    profile = get_tenant_scope().tenant.profile
    spending = spending_limits.get_spending_status(get_tenant_scope())
    return BillingTermsResponse(
        currency=prices.get_price_list(session).currency,
        limits=profile.limits,
        selling_prices=ledger.get_tariff(get_tenant_scope()).list_selling_prices(),
        near_spending_limit=bool(spending and spending.is_near_limit),
        over_spending_limit=bool(spending and spending.is_over_limit),
    )


@statements_blueprint.get("/usage.csv", operation_id="usage_months_download")
def export_usage(query: MonthQuery) -> Annotated[Response, MediaTypes("text/csv")]:
    """Download a month's usage, line by line.

    Only the file of all tenants has the cost.
    """
    return usage_csv.send_usage_csv(query.selected_month, prices.get_price_list(session).currency)


@statements_blueprint.post("/usage/reprice", operation_id="usage_months_reprice", system_only=True)
def reprice_month(query: MonthQuery) -> None:
    """Charge a month again, at today's prices."""
    usage_csv.reprice_month(query.selected_month)


@prices_blueprint.get("/usage", operation_id="prices_show_all")
def get_system_usage(query: MonthQuery) -> SystemUsageResponse:
    """Get every tenant's usage in a month, with its cost."""
    group_by = "tenant_id", "feature", *UsageSource._fields
    rows = usage_reports.get_usage_totals(session, query.selected_month, None, group_by, with_cost=True)
    slugs = {
        tenant.id: tenant.slug
        for tenant in usage_reports.list_tenants_with_usage(session, query.selected_month)
    }
    totals = [TenantUsageTotalResponse(**row, tenant=slugs[row["tenant_id"]]) for row in rows]
    return SystemUsageResponse(
        **_build_month_fields(query, rows), cost=_sum_column(rows, "cost"), totals=totals
    )


@prices_blueprint.get("/prices", operation_id="prices_price_list")
def get_price_list() -> PriceList:
    """Get the price list."""
    return prices.get_price_list(session)


@prices_blueprint.put("/prices", operation_id="prices_set_price_list")
def replace_price_list(body: PriceList) -> PriceList:
    """Replace the price list.

    What was used before keeps its price.
    """
    prices.save_price_list(session, get_actor(), body)
    return body


def _build_month_fields(query: MonthQuery, rows: Sequence[Any]) -> dict[str, Any]:
    return {
        "month": query.selected_month,
        "currency": prices.get_price_list(session).currency,
        "price": _sum_column(rows, "price"),
    }


def _sum_column(rows: Sequence[Any], name: str) -> Decimal:
    return sum((row[name] for row in rows), Decimal("0.000000"))
