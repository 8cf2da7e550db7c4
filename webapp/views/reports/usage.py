"""Reports → Usage, and the prices and limits that a system admin sets."""

from contextlib import suppress
from decimal import ROUND_HALF_UP, Decimal
from typing import Any

from flask import Response, flash, redirect, render_template, url_for
from flask.typing import ResponseReturnValue
from redis import RedisError

from hub.cdr.usage_counter import FEATURE_LABELS, UsageSource
from hub.cluster import leases
from hub.config.billing import PRICE_UNITS, PriceList
from hub.config.tenant import TenantProfile
from hub.db.tables import get_utc_now
from hub.db.tenant_scope import TenantScope
from hub.services.tenant_config.transaction import edit_tenant_config
from hub.services.usage import ledger, months, prices, spending_limits
from hub.services.usage import reports as usage_reports
from hub.services.usage.prices import Tariff
from webapp.auth.permissions import (
    ADMIN_ROLES,
    SYSTEM_ADMIN_ROLES,
    ProtectedBlueprint,
    get_actor,
    get_tenant_scope,
    is_tenant_request,
)
from webapp.core import query_string
from webapp.core.database import session
from webapp.exports import usage_csv
from webapp.exports.usage_csv import MonthQuery
from webapp.forms.form import ModelForm

blueprint = ProtectedBlueprint("usage", tenant=ADMIN_ROLES, system=SYSTEM_ADMIN_ROLES)
repricing_blueprint = ProtectedBlueprint("repricing", tenant=SYSTEM_ADMIN_ROLES, system=SYSTEM_ADMIN_ROLES)
admin_blueprint = ProtectedBlueprint("usage_admin", tenant=SYSTEM_ADMIN_ROLES)
prices_blueprint = ProtectedBlueprint("prices", system=SYSTEM_ADMIN_ROLES)

EARLIEST_TIME_ZONE = "Pacific/Kiritimati"  # UTC+14, where a month begins first.
CENT = Decimal("0.01")


@blueprint.get("/usage")
def show_usage() -> str:
    month = query_string.parse_query_string(MonthQuery).selected_month
    with_cost = get_actor().is_system_admin
    price_list = prices.get_price_list(session)
    group_by = ("feature", *UsageSource._fields) if is_tenant_request() else ("feature", "vendor", "model")
    totals = usage_reports.get_usage_totals(
        session, month, usage_csv.get_current_tenant_id(), group_by, with_cost=with_cost
    )
    rows = sorted(totals, key=lambda row: list(FEATURE_LABELS).index(row["feature"]))
    tariff = ledger.get_tariff(get_tenant_scope()) if is_tenant_request() else Tariff(price_list, ())
    return render_template(
        "usage/tenant.html" if is_tenant_request() else "usage/system.html",
        month=month,
        months=months,
        is_current=month == usage_csv.get_current_month(),
        has_next_month=month < months.get_month(get_utc_now(), EARLIEST_TIME_ZONE),
        currency=price_list.currency,
        with_cost=with_cost,
        rows=rows,
        unpriced=[row for row in rows if with_cost and _is_unpriced(tariff, dict(row))],
        FEATURE_LABELS=FEATURE_LABELS,
        **(
            _build_tenant_context(get_tenant_scope(), tariff)
            if is_tenant_request()
            else _build_system_context(month)
        ),
    )


@blueprint.get("/usage.csv")
def export_usage() -> Response:
    return usage_csv.send_usage_csv(
        query_string.parse_query_string(MonthQuery).selected_month, prices.get_price_list(session).currency
    )


@repricing_blueprint.post("/usage/reprice")
def reprice_month() -> ResponseReturnValue:
    month = query_string.parse_query_string(MonthQuery).selected_month
    usage_csv.reprice_month(month)
    flash(f"{months.format_month_name(month)} is now charged at today's prices.")
    return redirect(url_for("usage.show_usage", month=month))


@admin_blueprint.route("/usage/terms", methods=["GET", "POST"])
def edit_terms() -> ResponseReturnValue:
    form = ModelForm(TenantProfile, get_tenant_scope().tenant.document)
    if form.is_submitted:
        with form.catch_validation_errors():
            posted = form.parse()
            with edit_tenant_config(get_tenant_scope(), get_actor()) as transaction:
                terms = {"limits": posted.limits, "prices": posted.prices}
                transaction.save_profile(get_tenant_scope().tenant.profile.model_copy(update=terms))
            flash("The limits and prices are saved. What was used before keeps its price.")
            return redirect(url_for("usage.show_usage"))
    return form.render("usage/terms.html", currency=prices.get_price_list(session).currency)


@prices_blueprint.route("/prices", methods=["GET", "POST"])
def edit_price_list() -> ResponseReturnValue:
    form = ModelForm(PriceList, prices.get_price_list(session).to_json_object())
    if form.is_submitted:
        with form.catch_validation_errors():
            prices.save_price_list(session, get_actor(), form.parse())
            flash("The price list is saved. What was used before keeps its price.")
            return redirect(url_for(".edit_price_list"))
    return form.render("usage/prices.html")


@blueprint.app_template_filter("money")
def format_money(amount: Decimal | int) -> str:
    """Format `amount` to the cent, or in full if it would round to zero."""
    amount = Decimal(amount)
    return f"{amount.normalize():f}" if 0 < amount < CENT else f"{amount.quantize(CENT, ROUND_HALF_UP):,}"


@blueprint.app_template_global()
def list_spending_warnings() -> list[tuple[spending_limits.SpendingStatus, str]]:
    """Return the status of each tenant that is near or over its limit, with the currency."""
    statuses = (
        [spending_limits.get_spending_status(get_tenant_scope())]
        if is_tenant_request()
        else spending_limits.list_spending_statuses(session)
    )
    near_limit = [status for status in statuses if status and status.is_near_limit]
    currency = prices.get_price_list(session).currency if near_limit else ""
    return [(status, currency) for status in sorted(near_limit, key=lambda status: not status.is_over_limit)]


def _is_unpriced(tariff: Tariff, row: dict[str, Any]) -> bool:
    source = UsageSource(vendor=row["vendor"], model=row["model"])
    return bool(source.vendor) and not (row["price"] or tariff.has_price(row["feature"], source, row))


def _build_tenant_context(tenant_scope: TenantScope, tariff: Tariff) -> dict[str, object]:
    limits = tenant_scope.tenant.profile.limits
    call_count = None
    if limits.concurrent_calls:
        with suppress(RedisError):
            call_count = len(leases.read_leases([leases.build_slots_key(tenant_scope.tenant.slug)])[0])
    return {
        "limits": limits,
        "call_count": call_count,
        "selling_prices": tariff.list_selling_prices(),
        "PRICE_UNITS": PRICE_UNITS,
    }


def _build_system_context(month: str) -> dict[str, object]:
    totals = usage_reports.get_usage_totals(session, month, None, ["tenant_id"], with_cost=True)
    totals_by_tenant = {row["tenant_id"]: row for row in totals}
    return {
        "by_tenant": [
            (tenant, totals_by_tenant[tenant.id])
            for tenant in usage_reports.list_tenants_with_usage(session, month)
            if tenant.id in totals_by_tenant
        ]
    }
