"""The usage ledger. Usage is written in the transaction that stores its result, so it counts exactly once."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from sqlalchemy import event, insert, select, update
from sqlalchemy.orm import Session

from hub.cdr.usage_counter import QUANTITIES, UsageCounter, UsageCounts, UsageFeature, UsageSource
from hub.db.tables import TenantRow, UsageRow, UsageTotalRow, get_utc_now
from hub.db.tenant_scope import TenantScope
from hub.db.upserts import build_upsert
from hub.services.audit.log import Actor, record_audit_entry
from hub.services.usage import months, prices, spending_limits
from hub.services.usage.prices import Tariff

UsageItem = tuple[UsageFeature, UsageSource, UsageCounts]
LedgerRow = dict[str, Any]

KEY_COLUMNS = "month", "tenant_id", "feature", *UsageSource._fields
AMOUNT_COLUMNS = *QUANTITIES, "cost", "price"
REPRICE_BATCH_SIZE = 1000


def get_tariff(tenant_scope: TenantScope) -> Tariff:
    return Tariff(prices.get_price_list(tenant_scope.session), tenant_scope.tenant.profile.prices)


def record_usage(
    tenant_scope: TenantScope, items: Sequence[UsageItem], call_id: str = "", at: datetime | None = None
) -> None:
    """Record `items` at the current prices, in the caller's transaction."""
    if not items:
        return
    at = at or get_utc_now()
    tariff = get_tariff(tenant_scope)
    rows: list[dict[str, object]] = []
    month = months.get_month(at, tenant_scope.tenant.profile.timezone)
    for feature, source, raw_counts in items:
        counts = {name: max(0, raw_counts.get(name, 0)) for name in QUANTITIES}
        key_values = dict(zip(KEY_COLUMNS, (month, tenant_scope.tenant.id, feature, *source), strict=True))
        rows.append({**key_values, **counts, **tariff.compute_charge(feature, source, counts)})
    tenant_scope.session.execute(insert(UsageRow), [row | {"at": at, "call_id": call_id} for row in rows])
    _add_to_totals(tenant_scope.session, rows)


def flush_usage_counter(
    tenant_scope: TenantScope, feature: UsageFeature, usage_counter: UsageCounter, call_id: str = ""
) -> None:
    record_usage(
        tenant_scope, [(feature, source, counts) for source, counts in usage_counter.drain()], call_id
    )


@contextmanager
def flush_usage_on_commit(
    tenant_scope: TenantScope, feature: UsageFeature, usage_counter: UsageCounter, call_id: str = ""
) -> Iterator[None]:
    """Write the counted usage with each commit of the session. Work that is rolled back is not charged."""

    def flush(_: Session) -> None:
        flush_usage_counter(tenant_scope, feature, usage_counter, call_id)

    event.listen(tenant_scope.session, "before_commit", flush)
    try:
        yield
    finally:
        event.remove(tenant_scope.session, "before_commit", flush)


@contextmanager
def meter_test_usage(session: Session, slug: str) -> Iterator[UsageCounter]:
    """Meter a test that an admin runs from a page. No connection is held during the provider request."""
    usage_counter = spending_limits.create_usage_counter(TenantScope.from_slug(session, slug))
    session.close()
    yield usage_counter
    flush_usage_counter(TenantScope.from_slug(session, slug), "tester", usage_counter)
    session.commit()


def reprice_month(tenant_scope: TenantScope, actor: Actor, month: str) -> None:
    """Reprice `month` at the current prices. It commits in batches, and is safe to interrupt and rerun."""
    session = tenant_scope.session
    tariff = get_tariff(tenant_scope)
    tenant_id = tenant_scope.tenant.id
    last_id = 0
    record_audit_entry(session, actor, tenant_id, "repriced", f"usage of {month}")
    session.commit()
    query = select(UsageRow.__table__).filter_by(month=month, tenant_id=tenant_id).order_by(UsageRow.id)
    tenant_update = update(TenantRow).filter_by(id=tenant_id)
    while True:
        # A no-op UPDATE, which serializes concurrent runs.
        session.execute(tenant_update.values(revision=TenantRow.revision))
        batch = [
            dict(row)
            for row in session.execute(
                query.where(UsageRow.id > last_id).limit(REPRICE_BATCH_SIZE)
            ).mappings()
        ]
        if batch:
            _reprice_rows(session, tariff, batch)
            last_id = batch[-1]["id"]
        else:
            # Republish, since the tenant may now be under its limit.
            session.execute(tenant_update.values(revision=TenantRow.revision + 1))
        session.commit()
        if not batch:
            return


def _reprice_rows(session: Session, tariff: Tariff, rows: list[LedgerRow]) -> None:
    updates = []
    deltas = []
    for row in rows:
        charge = tariff.compute_charge(
            row["feature"], UsageSource(*map(row.__getitem__, UsageSource._fields)), row
        )
        updates.append({"id": row["id"], **charge})
        deltas.append(
            row | dict.fromkeys(QUANTITIES, 0) | {name: amount - row[name] for name, amount in charge.items()}
        )
    session.execute(update(UsageRow), updates)
    _add_to_totals(session, deltas)


def _add_to_totals(session: Session, rows: list[LedgerRow]) -> None:
    """Add `rows` to the monthly totals, in key order, so that concurrent workers cannot deadlock."""
    sums: dict[tuple[Any, ...], LedgerRow] = {}
    for row in rows:
        total = sums.setdefault(tuple(row[name] for name in KEY_COLUMNS), dict.fromkeys(AMOUNT_COLUMNS, 0))
        for name in AMOUNT_COLUMNS:
            total[name] += row[name]
    upsert = build_upsert(session.connection(), UsageTotalRow)
    increments = {name: getattr(UsageTotalRow, name) + upsert.excluded[name] for name in AMOUNT_COLUMNS}
    total_rows = [dict(zip(KEY_COLUMNS, key, strict=True)) | sums[key] for key in sorted(sums)]
    session.connection().execute(
        upsert.on_conflict_do_update(index_elements=KEY_COLUMNS, set_=increments), total_rows
    )
