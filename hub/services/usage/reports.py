"""Queries for monthly usage reports. The operator's cost is included only `with_cost`."""

from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import RowMapping, func, select
from sqlalchemy.orm import Session

from hub.db.tables import TenantRow, UsageRow, UsageTotalRow
from hub.services.usage.ledger import AMOUNT_COLUMNS

EXPORT_BATCH_SIZE = 2000


def list_amount_columns(*, with_cost: bool) -> list[str]:
    return [name for name in AMOUNT_COLUMNS if with_cost or name != "cost"]


def get_usage_totals(
    session: Session, month: str, tenant_id: int | None, group_by: Sequence[str], *, with_cost: bool
) -> Sequence[RowMapping]:
    """Sum the usage of one tenant, or of all if `tenant_id` is None, by the `group_by` columns."""
    groups = [getattr(UsageTotalRow, name) for name in group_by]
    columns = (getattr(UsageTotalRow, name) for name in list_amount_columns(with_cost=with_cost))
    sums = (func.sum(column).cast(column.type).label(column.key) for column in columns)
    query = select(*groups, *sums).where(UsageTotalRow.month == month).group_by(*groups).order_by(*groups)
    if tenant_id is not None:
        query = query.where(UsageTotalRow.tenant_id == tenant_id)
    return session.execute(query).mappings().all()


def list_tenants_with_usage(session: Session, month: str) -> Sequence[TenantRow]:
    tenant_ids = select(UsageTotalRow.tenant_id).filter_by(month=month)
    return session.scalars(
        select(TenantRow).where(TenantRow.id.in_(tenant_ids)).order_by(TenantRow.slug)
    ).all()


def iter_usage_rows(session: Session, month: str, tenant_id: int, *, with_cost: bool) -> Iterator[RowMapping]:
    """Yield the month's rows in insertion order. No connection is held between batches."""
    names = (
        "id",
        "at",
        "call_id",
        "feature",
        "provider",
        "vendor",
        "model",
        *list_amount_columns(with_cost=with_cost),
    )
    columns: list[Any] = [getattr(UsageRow, name) for name in names]
    query = (
        select(*columns)
        .filter_by(month=month, tenant_id=tenant_id)
        .order_by(UsageRow.id)
        .limit(EXPORT_BATCH_SIZE)
    )
    last_id = 0
    while True:
        batch = session.execute(query.where(UsageRow.id > last_id)).mappings().all()
        session.close()
        yield from batch
        if len(batch) < EXPORT_BATCH_SIZE:
            return
        last_id = batch[-1]["id"]
