"""Each tenant's spending against its monthly limit."""

from collections.abc import Sequence
from datetime import UTC, datetime
from decimal import Decimal
from typing import NamedTuple

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from hub.cdr.usage_counter import LimitExceededError, UsageCounter
from hub.db.tables import TenantRow, UsageTotalRow, get_utc_now
from hub.db.tenant_scope import TenantScope
from hub.services.usage import months

WARNING_RATIO = Decimal("0.8")


class SpendingStatus(NamedTuple):
    tenant: TenantRow
    month: str
    spent: Decimal
    limit: Decimal

    @property
    def is_over_limit(self) -> bool:
        return self.spent >= self.limit

    @property
    def is_near_limit(self) -> bool:
        """Whether spending has reached `WARNING_RATIO` of the limit, or more."""
        return self.spent >= self.limit * WARNING_RATIO

    @property
    def resets_at(self) -> datetime:
        return months.get_month_start(
            months.add_months(self.month, 1), _get_timezone(self.tenant)
        ).astimezone(UTC)


def get_spending_status(tenant_scope: TenantScope) -> SpendingStatus | None:
    """Return the tenant's status, or None if it has no limit."""
    return next(iter(compute_spending_statuses(tenant_scope.session, [tenant_scope.tenant])), None)


def list_spending_statuses(session: Session) -> list[SpendingStatus]:
    """List the status of every tenant that has a limit."""
    limit = TenantRow.document["limits"]["monthly_spending"].as_string()
    limited = select(TenantRow).where(limit.is_not(None)).order_by(TenantRow.slug)
    return compute_spending_statuses(session, list(session.scalars(limited)))


def get_suspension_end(tenant_scope: TenantScope) -> datetime | None:
    """Return when the tenant's suspension ends, or None if it is under its limit."""
    status = get_spending_status(tenant_scope)
    return status.resets_at if status and status.is_over_limit else None


def create_usage_counter(tenant_scope: TenantScope) -> UsageCounter:
    """Create a counter for work that starts now. It blocks provider requests if the limit is reached."""
    return UsageCounter(LimitExceededError() if get_suspension_end(tenant_scope) else None)


def compute_spending_statuses(session: Session, tenants: Sequence[TenantRow]) -> list[SpendingStatus]:
    """Compute the statuses from the raw documents, because parsing hundreds of profiles is slow."""
    limits = {tenant: tenant.document.get("limits", {}).get("monthly_spending") for tenant in tenants}
    current_months = {
        tenant: months.get_month(get_utc_now(), _get_timezone(tenant))
        for tenant, limit in limits.items()
        if limit is not None
    }
    if not current_months:
        return []
    sums = (
        select(UsageTotalRow.tenant_id, UsageTotalRow.month, func.sum(UsageTotalRow.price))
        .where(UsageTotalRow.tenant_id.in_([tenant.id for tenant in current_months]))
        .where(UsageTotalRow.month.in_(set(current_months.values())))
        .group_by(UsageTotalRow.tenant_id, UsageTotalRow.month)
    )
    spent = {(tenant_id, month): price for tenant_id, month, price in session.execute(sums)}
    return [
        SpendingStatus(tenant, month, spent.get((tenant.id, month), Decimal(0)), Decimal(limits[tenant]))
        for tenant, month in current_months.items()
    ]


def _get_timezone(tenant: TenantRow) -> str:
    return str(tenant.document.get("timezone", "UTC"))
