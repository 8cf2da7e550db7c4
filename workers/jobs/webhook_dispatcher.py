"""Webhook delivery outside the RQ queue, with one thread for each webhook endpoint.

A slow receiver therefore delays only its own deliveries.
"""

import logging
import time
from collections import Counter
from threading import Thread

from sqlalchemy.exc import SQLAlchemyError

from hub.db.engine import open_session
from hub.services.webhooks import deliveries, delivery_attempts
from workers.common import periodic
from workers.common.errors import format_exception_line

log = logging.getLogger(__name__)

POLL_INTERVAL_SECONDS = 0.5
TIME_SLICE_SECONDS = 10
MAX_THREADS = 200
MAX_THREADS_PER_TENANT = 5
PRUNE_INTERVAL_SECONDS = 600


class WebhookDispatcher:
    def __init__(self) -> None:
        self.threads: dict[tuple[int, int], Thread] = {}  # Keyed by (tenant ID, webhook ID).
        self._last_run_by_webhook: dict[int, float] = {}

    def dispatch_due_webhooks(self) -> None:
        """Start a thread for each webhook with due deliveries, least recently served first."""
        self.threads = {ids: thread for ids, thread in self.threads.items() if thread.is_alive()}
        with open_session() as session:
            due_webhooks = set(delivery_attempts.list_due_webhooks(session)) - self.threads.keys()
        thread_counts = Counter(tenant_id for tenant_id, _ in self.threads)
        for tenant_id, webhook_id in sorted(
            due_webhooks, key=lambda ids: self._last_run_by_webhook.get(ids[1], 0)
        ):
            if len(self.threads) < MAX_THREADS and thread_counts[tenant_id] < MAX_THREADS_PER_TENANT:
                thread_counts[tenant_id] += 1
                self._last_run_by_webhook[webhook_id] = time.monotonic()
                thread = Thread(target=_send_due_deliveries, args=(webhook_id,), name="webhook", daemon=True)
                self.threads[tenant_id, webhook_id] = thread
                thread.start()


def start_webhook_dispatcher() -> None:
    dispatcher = WebhookDispatcher()

    def dispatch_and_sleep() -> None:
        dispatcher.dispatch_due_webhooks()
        time.sleep(POLL_INTERVAL_SECONDS)

    periodic.start_periodic_tasks(
        {"send webhooks": dispatch_and_sleep, "prune webhook deliveries": _prune_deliveries}
    )


def _send_due_deliveries(webhook_id: int) -> None:
    """Send a webhook's due deliveries for up to TIME_SLICE_SECONDS."""
    deadline = time.monotonic() + TIME_SLICE_SECONDS
    try:
        with open_session() as session:
            while time.monotonic() < deadline and delivery_attempts.send_next_delivery(session, webhook_id):
                pass
    except SQLAlchemyError as error:
        log.warning("Cannot send webhook %s for now: %s", webhook_id, format_exception_line(error))


def _prune_deliveries() -> None:
    with open_session() as session:
        has_more = deliveries.prune_deliveries(session)
    time.sleep(POLL_INTERVAL_SECONDS if has_more else PRUNE_INTERVAL_SECONDS)
