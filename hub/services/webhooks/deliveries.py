"""The delivery log, and an admin's actions on a webhook."""

from datetime import timedelta
from typing import Literal

from pydantic import Field
from sqlalchemy import delete, select, tuple_, update
from sqlalchemy.orm import Session, joinedload

from hub.config.webhooks import Webhook, generate_signing_secret
from hub.core.crypto import WrongKeyError, decrypt_secret
from hub.db.tables import DeliveryRow, ResourceRow, get_utc_now
from hub.db.tenant_scope import TenantScope
from hub.schema.base import InvalidInputError, SingleLineStr, ValidationIssue
from hub.services.audit.log import Actor, record_audit_entry
from hub.services.common.pagination import CursorQuery, Page, build_page, encode_cursor
from hub.services.tenant_config.transaction import edit_tenant_config
from hub.services.webhooks.payloads import TEST_EVENT

DeliveryStatus = Literal["pending", "delivered", "failed", "skipped"]

DELIVERY_RETENTION = timedelta(days=30)
PRUNE_BATCH_SIZE = 1000


class DeliveryQuery(CursorQuery):
    webhook: SingleLineStr = Field("", description="Its name.")
    status: DeliveryStatus | None = None
    event: SingleLineStr = ""
    call: SingleLineStr = Field("", description="Its ID.")


def search_deliveries(tenant_scope: TenantScope, query: DeliveryQuery, page_size: int) -> Page[DeliveryRow]:
    filters = {"status": query.status, "event": query.event, "call_id": query.call}
    statement = tenant_scope.select(DeliveryRow).filter_by(
        **{name: value for name, value in filters.items() if value}
    )
    if query.webhook:
        webhook_query = tenant_scope.select(ResourceRow).filter_by(kind=Webhook.kind, key=query.webhook)
        statement = statement.filter_by(
            webhook_id=webhook_query.with_only_columns(ResourceRow.id).scalar_subquery()
        )
    if query.cursor:
        statement = statement.where(tuple_(DeliveryRow.created_at, DeliveryRow.id) < query.cursor_position)
    statement = statement.order_by(DeliveryRow.created_at.desc(), DeliveryRow.id.desc()).limit(page_size + 1)
    rows = tenant_scope.session.scalars(statement.options(joinedload(DeliveryRow.webhook))).all()
    return build_page(rows, page_size, lambda row: encode_cursor(row.created_at, row.id))


def get_latest_deliveries(tenant_scope: TenantScope) -> dict[int, DeliveryRow]:
    """Return each webhook's latest delivery, by webhook ID."""
    delivery_ids = (
        select(DeliveryRow.id).where(DeliveryRow.webhook_id == ResourceRow.id).correlate(ResourceRow)
    )
    newest = (
        delivery_ids.order_by(DeliveryRow.created_at.desc(), DeliveryRow.id.desc()).limit(1).scalar_subquery()
    )
    row_ids = select(newest).where(
        ResourceRow.tenant_id == tenant_scope.tenant.id, ResourceRow.kind == Webhook.kind
    )
    rows = tenant_scope.session.scalars(select(DeliveryRow).where(DeliveryRow.id.in_(row_ids)))
    return {row.webhook_id: row for row in rows}


def enqueue_test_delivery(tenant_scope: TenantScope, actor: Actor, webhook: ResourceRow) -> DeliveryRow:
    """Enqueue a test event. It is sent like a real one, but only once, and even to a disabled webhook."""
    delivery = DeliveryRow(tenant_id=tenant_scope.tenant.id, webhook_id=webhook.id, event=TEST_EVENT)
    tenant_scope.session.add(delivery)
    _commit_with_audit(tenant_scope, actor, "sent a test to", webhook)
    return delivery


def resend_delivery(tenant_scope: TenantScope, actor: Actor, delivery: DeliveryRow) -> None:
    """Make `delivery` due now, with the same ID and a reset retry schedule."""
    if delivery.event != TEST_EVENT:
        _require_enabled(delivery.webhook)
    delivery.status = "pending"
    delivery.due_at = get_utc_now()
    delivery.attempt_count = 0
    _commit_with_audit(tenant_scope, actor, "resent a delivery to", delivery.webhook, delivery.id)


def resend_failed_deliveries(tenant_scope: TenantScope, actor: Actor, webhook: ResourceRow) -> int:
    """Resend the webhook's failed deliveries, and return their count."""
    _require_enabled(webhook)
    failed = (
        update(DeliveryRow)
        .filter_by(webhook_id=webhook.id, status="failed")
        .where(DeliveryRow.event != TEST_EVENT)
    )
    # Using `created_at` keeps their original order.
    statement = failed.values(status="pending", due_at=DeliveryRow.created_at, attempt_count=0)
    count = len(tenant_scope.session.scalars(statement.returning(DeliveryRow.id)).all())
    _commit_with_audit(tenant_scope, actor, "resent the failed deliveries to", webhook, str(count))
    return count


def reveal_signing_secret(tenant_scope: TenantScope, actor: Actor, webhook: ResourceRow) -> str:
    try:
        secret = decrypt_secret(webhook.document["signing_secret"])
    except WrongKeyError:
        raise InvalidInputError(
            ValidationIssue((), "The secret was saved under another secret key. Replace it.")
        ) from None
    _commit_with_audit(tenant_scope, actor, "revealed the signing secret of", webhook)
    return secret


def rotate_signing_secret(tenant_scope: TenantScope, actor: Actor, webhook: ResourceRow) -> str:
    secret = generate_signing_secret()
    with edit_tenant_config(tenant_scope, actor) as transaction:
        stripped = Webhook.parse(webhook.document).strip_secrets()
        transaction.save_resource(stripped.model_copy(update={"signing_secret": secret}), webhook)
    return secret


def prune_deliveries(session: Session) -> bool:
    """Delete one batch of expired deliveries. Return True if there may be more."""
    expired = (
        select(DeliveryRow.id)
        .where(DeliveryRow.created_at < get_utc_now() - DELIVERY_RETENTION)
        .limit(PRUNE_BATCH_SIZE)
    )
    if row_ids := session.scalars(expired).all():
        session.execute(delete(DeliveryRow).where(DeliveryRow.id.in_(row_ids)))
        session.commit()
    return len(row_ids) == PRUNE_BATCH_SIZE


def _require_enabled(webhook: ResourceRow) -> None:
    if not webhook.document["enabled"]:
        raise InvalidInputError(
            ValidationIssue((), f"The webhook {webhook.key} is switched off. Enable it first.")
        )


def _commit_with_audit(
    tenant_scope: TenantScope, actor: Actor, action: str, webhook: ResourceRow, detail: str = ""
) -> None:
    record_audit_entry(
        tenant_scope.session, actor, tenant_scope.tenant.id, action, f"webhook {webhook.key}", detail
    )
    tenant_scope.session.commit()
