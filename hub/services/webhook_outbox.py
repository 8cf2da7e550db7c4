"""The transactional outbox for webhooks. `hub.services.webhooks` sends what it holds."""

from hub.config.webhooks import Webhook, WebhookEventType
from hub.db.tables import CallRow, DeliveryRow, ResourceRow
from hub.db.tenant_scope import TenantScope


def enqueue_webhook_event(tenant_scope: TenantScope, call: CallRow, event: WebhookEventType) -> None:
    """Add a delivery for each subscribed webhook, in the transaction that causes `event`."""
    # First, so that if the call was deleted, the caller's own rows raise the error.
    tenant_scope.session.flush()
    if call.test:
        return
    # The shared lock stops a concurrent deletion of the webhook, which would roll back the caller's work.
    webhooks = (
        tenant_scope.select(ResourceRow)
        .filter_by(kind=Webhook.kind)
        .with_for_update(read=True, key_share=True)
    )
    tenant_scope.session.add_all(
        DeliveryRow(tenant_id=row.tenant_id, webhook_id=row.id, call_id=call.id, event=event)
        for row in tenant_scope.session.scalars(webhooks).all()
        if row.document["enabled"] and event in row.document["events"]
    )
