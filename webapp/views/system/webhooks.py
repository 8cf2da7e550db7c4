"""System → Webhooks, and the delivery log."""

from datetime import datetime, timedelta
from typing import get_args

from flask import flash, redirect, render_template, url_for
from flask.typing import ResponseReturnValue

from hub.config.webhooks import WEBHOOK_EVENT_LABELS, Webhook
from hub.db.tables import DeliveryRow, ResourceRow, get_utc_now
from hub.services.webhooks import deliveries, endpoint_health, payloads
from hub.services.webhooks.delivery_attempts import LEASE_DURATION
from webapp.auth.permissions import ADMIN_ROLES, ProtectedBlueprint, get_actor, get_tenant_scope
from webapp.core import query_string, validation_errors
from webapp.views import crud

blueprint = ProtectedBlueprint("webhooks", tenant=ADMIN_ROLES)

DELIVERIES_PER_PAGE = 50


def _render_list() -> str:
    return render_template(
        "webhooks/index.html",
        rows=crud.list_rows(Webhook),
        latest_deliveries=deliveries.get_latest_deliveries(get_tenant_scope()),
    )


def _handle_edit(row: ResourceRow | None) -> ResponseReturnValue:
    form = crud.build_form(Webhook, row, defaults={"events": ["call.ended"]})
    return crud.handle_form(form, row, "webhooks/edit.html")


crud.register_crud_views(blueprint, Webhook, "/webhooks", list_view=_render_list, edit_view=_handle_edit)


@blueprint.post("/webhooks/<id:id>/secret")
def reveal_secret(id: int) -> str:
    secret = deliveries.reveal_signing_secret(get_tenant_scope(), get_actor(), crud.get_row(Webhook, id))
    return render_template("webhooks/secret.html", secret=secret)


@blueprint.post("/webhooks/<id:id>/replace-secret")
def rotate_secret(id: int) -> ResponseReturnValue:
    deliveries.rotate_signing_secret(get_tenant_scope(), get_actor(), crud.get_row(Webhook, id))
    flash("The secret is replaced. Reveal it below, and give it to your receiver within 24 hours.")
    return redirect(url_for(".edit_resource", id=id))


@blueprint.post("/webhooks/<id:id>/test")
def send_test_delivery(id: int) -> ResponseReturnValue:
    delivery = deliveries.enqueue_test_delivery(get_tenant_scope(), get_actor(), crud.get_row(Webhook, id))
    return redirect(url_for(".show_delivery", id=delivery.id))


@blueprint.post("/webhooks/<id:id>/resend")
def resend_failed_deliveries(id: int) -> ResponseReturnValue:
    row = crud.get_row(Webhook, id)
    with validation_errors.flash_validation_error():
        resent_count = deliveries.resend_failed_deliveries(get_tenant_scope(), get_actor(), row)
        flash(f"Deliveries that are on their way again: {resent_count}.")
    return redirect(url_for(".list_deliveries", webhook=row.key))


@blueprint.get("/webhook-deliveries")
def list_deliveries() -> str:
    search = query_string.parse_query_string(deliveries.DeliveryQuery)
    rows = crud.list_rows(Webhook)
    return render_template(
        "webhooks/log.html",
        search=search,
        page=deliveries.search_deliveries(get_tenant_scope(), search, DELIVERIES_PER_PAGE),
        selected_webhook=next((row for row in rows if row.key == search.webhook), None),
        choices={
            "webhook": [row.key for row in rows],
            "status": get_args(deliveries.DeliveryStatus),
            "event": [*WEBHOOK_EVENT_LABELS, payloads.TEST_EVENT],
        },
        retention_days=deliveries.DELIVERY_RETENTION // timedelta(days=1),
    )


@blueprint.get("/webhook-deliveries/<id>")
def show_delivery(id: str) -> str:
    row = get_tenant_scope().get_row(DeliveryRow, id=id)
    attempts = [attempt | {"at": datetime.fromisoformat(attempt["at"])} for attempt in reversed(row.attempts)]
    is_due_soon = bool(row.due_at and row.due_at <= get_utc_now() + LEASE_DURATION)
    return render_template("webhooks/delivery.html", row=row, attempts=attempts, is_due_soon=is_due_soon)


@blueprint.post("/webhook-deliveries/<id>/resend")
def resend_delivery(id: str) -> ResponseReturnValue:
    with validation_errors.flash_validation_error():
        deliveries.resend_delivery(
            get_tenant_scope(), get_actor(), get_tenant_scope().get_row(DeliveryRow, id=id)
        )
    return redirect(url_for(".show_delivery", id=id))


@blueprint.app_template_global()
def list_failing_webhooks() -> list[endpoint_health.FailingWebhook]:
    return list(endpoint_health.iter_failing_webhooks(get_tenant_scope()))
