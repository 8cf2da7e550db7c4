"""Delivery attempts, with leases and exponential backoff. Any number of workers can run them concurrently."""

import logging
import random
import time
from datetime import datetime, timedelta

from sqlalchemy import select, update
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from hub.config.webhooks import Webhook
from hub.db.tables import DeliveryRow, get_utc_now
from hub.db.tenant_scope import TenantScope
from hub.services.audit.log import Actor
from hub.services.tenant_config.transaction import edit_tenant_config
from hub.services.webhooks import http_client, payloads
from hub.services.webhooks.http_client import AttemptResult

log = logging.getLogger(__name__)

BACKOFF_SECONDS = (5, 60, 300, 1800, 2 * 3600, 4 * 3600, 8 * 3600, 10 * 3600)
BACKOFF_JITTER_RATIO = 0.1
# Much longer than an attempt. When it expires, a dead worker's delivery becomes due again.
LEASE_DURATION = timedelta(seconds=60)
MAX_RETRY_AFTER_SECONDS = 3600
MAX_STORED_ATTEMPTS = 20
HTTP_GONE = 410
SENDER_ACTOR = Actor("webhook sender", is_system_admin=False)


def list_due_webhooks(session: Session) -> list[tuple[int, int]]:
    """List the tenant ID and webhook ID of each webhook that has a delivery due."""
    due = (
        select(DeliveryRow.tenant_id, DeliveryRow.webhook_id)
        .where(DeliveryRow.due_at <= get_utc_now())
        .distinct()
    )
    return [(tenant_id, webhook_id) for tenant_id, webhook_id in session.execute(due)]


def send_next_delivery(session: Session, webhook_id: int) -> bool:
    """Make one attempt at the webhook's next due delivery. Return False if none is due."""
    lease_expiry = get_utc_now() + LEASE_DURATION
    if not (delivery := _lease_next_delivery(session, webhook_id, lease_expiry)):
        return False
    delivery_id = delivery.id
    tenant_scope = TenantScope(session, delivery.webhook.tenant)
    webhook = Webhook.parse(delivery.webhook.document)
    started_at = time.monotonic()
    is_skipped = False
    try:
        if not (webhook.enabled or delivery.event == payloads.TEST_EVENT):
            result = AttemptResult(error_message="The webhook is switched off.")
        elif body := payloads.build_payload(tenant_scope, delivery):
            session.commit()  # Do not hold a transaction during the HTTP request.
            result = http_client.post_webhook(webhook, delivery_id, body)
        else:
            result = AttemptResult(error_message="What it tells of has been deleted or replaced.")
            is_skipped = True
    except OperationalError:
        raise
    except Exception:
        log.exception("The webhook delivery %s failed.", delivery_id)
        session.rollback()
        result = AttemptResult(error_message="The hub failed. The operator's log has the details.")
    # The lease fences this update: the delivery may have been deleted, resent or leased by another worker.
    fenced_update = (
        update(DeliveryRow)
        .filter_by(id=delivery_id, due_at=lease_expiry)
        .values(attempt_count=DeliveryRow.attempt_count + 1)
    )
    if leased := session.scalar(fenced_update.returning(DeliveryRow)):
        final_status = ""
        if is_skipped:
            final_status = "skipped"
        elif not webhook.enabled or result.status == HTTP_GONE or leased.event == payloads.TEST_EVENT:
            final_status = "failed"
        _record_attempt(leased, result, time.monotonic() - started_at, final_status)
        _postpone_backlog(session, leased, result)
    session.commit()
    if result.status == HTTP_GONE and leased:
        _disable_webhook(tenant_scope, leased, webhook.url)
    return True


def _lease_next_delivery(session: Session, webhook_id: int, lease_expiry: datetime) -> DeliveryRow | None:
    is_due = DeliveryRow.due_at <= get_utc_now()
    next_due = (
        select(DeliveryRow.id).filter_by(webhook_id=webhook_id).where(is_due).order_by(DeliveryRow.due_at)
    )
    if not (delivery_id := session.scalar(next_due.limit(1))):
        return None
    lease_update = update(DeliveryRow).filter_by(id=delivery_id).where(is_due).values(due_at=lease_expiry)
    leased_id = session.scalar(lease_update.returning(DeliveryRow.id))
    session.commit()
    return session.get(DeliveryRow, delivery_id) if leased_id else None


def _record_attempt(delivery: DeliveryRow, result: AttemptResult, seconds: float, final_status: str) -> None:
    """Log the attempt and schedule the next. With `final_status`, a failure is not retried."""
    attempt = {"at": get_utc_now().isoformat(), "seconds": round(seconds, 3), "status": result.status}
    attempt |= {"answer": result.response_excerpt, "problem": result.error_message}
    delivery.attempts = [*delivery.attempts, attempt][-MAX_STORED_ATTEMPTS:]
    if not result.error_message:
        delivery.status = "delivered"
        delivery.due_at = None
    elif final_status or delivery.attempt_count > len(BACKOFF_SECONDS):
        delivery.status = final_status or "failed"
        delivery.due_at = None
    else:
        backoff_seconds = BACKOFF_SECONDS[delivery.attempt_count - 1] * random.uniform(
            1 - BACKOFF_JITTER_RATIO, 1 + BACKOFF_JITTER_RATIO
        )
        delivery.due_at = get_utc_now() + timedelta(
            seconds=max(backoff_seconds, _get_retry_after_seconds(result))
        )


def _postpone_backlog(session: Session, delivery: DeliveryRow, result: AttemptResult) -> None:
    """Apply the receiver's Retry-After to the webhook's other due deliveries too."""
    if seconds := _get_retry_after_seconds(result):
        backlog = update(DeliveryRow).filter_by(webhook_id=delivery.webhook_id)
        session.execute(
            backlog.where(DeliveryRow.due_at <= get_utc_now()).values(
                due_at=get_utc_now() + timedelta(seconds=seconds)
            )
        )


def _get_retry_after_seconds(result: AttemptResult) -> float:
    return max(0, min(result.retry_after_seconds, MAX_RETRY_AFTER_SECONDS)) if result.error_message else 0


def _disable_webhook(tenant_scope: TenantScope, delivery: DeliveryRow, url: str) -> None:
    with edit_tenant_config(tenant_scope, SENDER_ACTOR) as transaction:
        saved = Webhook.parse(delivery.webhook.document)
        if saved.url == url:
            transaction.save_resource(
                saved.strip_secrets().model_copy(update={"enabled": False}), delivery.webhook
            )
