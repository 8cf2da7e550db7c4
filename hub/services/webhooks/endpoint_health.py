"""Finding the webhooks whose receivers are missing events, so that admins can be warned."""

from collections.abc import Iterator
from typing import NamedTuple

from sqlalchemy import ScalarSelect, or_, select
from sqlalchemy.orm import aliased

from hub.config.webhooks import Webhook
from hub.db.tables import AuditRow, DeliveryRow, ResourceRow, get_utc_now
from hub.db.tenant_scope import TenantScope
from hub.services.webhooks.deliveries import DELIVERY_RETENTION
from hub.services.webhooks.delivery_attempts import SENDER_ACTOR
from hub.services.webhooks.payloads import TEST_EVENT

FAILING_ATTEMPT_THRESHOLD = 3  # Three attempts take about a minute.


class FailingWebhook(NamedTuple):
    webhook: ResourceRow
    error_message: str  # Empty if the hub disabled the webhook.


def iter_failing_webhooks(tenant_scope: TenantScope) -> Iterator[FailingWebhook]:
    webhooks = tenant_scope.select(ResourceRow).filter_by(kind=Webhook.kind).order_by(ResourceRow.key)
    query = webhooks.add_columns(DeliveryRow).outerjoin(
        DeliveryRow, DeliveryRow.id == _select_latest_conclusive_delivery()
    )
    for webhook, latest, last_editor in tenant_scope.session.execute(
        query.add_columns(_select_last_editor())
    ).all():
        if not webhook.document["enabled"]:
            if last_editor == SENDER_ACTOR.name:
                yield FailingWebhook(webhook, "")
        elif latest and latest.status != "delivered":
            yield FailingWebhook(webhook, latest.attempts[-1]["problem"])


def _select_latest_conclusive_delivery() -> ScalarSelect[str]:
    """Select the latest delivery that succeeded or keeps failing. A failed test is ignored."""
    row = aliased(DeliveryRow)
    is_failing = or_(row.status == "failed", row.attempt_count >= FAILING_ATTEMPT_THRESHOLD) & (
        row.event != TEST_EVENT
    )
    is_conclusive = or_(row.status == "delivered", is_failing & (row.status != "skipped"))
    deliveries = select(row.id).where(row.webhook_id == ResourceRow.id, is_conclusive).correlate(ResourceRow)
    return deliveries.order_by(row.created_at.desc()).limit(1).scalar_subquery()


def _select_last_editor() -> ScalarSelect[str]:
    changes = select(AuditRow.actor).filter_by(
        tenant_id=ResourceRow.tenant_id, kind="change", action="changed", subject="webhook " + ResourceRow.key
    )
    recent = changes.where(AuditRow.at > get_utc_now() - DELIVERY_RETENTION).correlate(ResourceRow)
    return recent.order_by(AuditRow.at.desc(), AuditRow.id.desc()).limit(1).scalar_subquery()
