"""Webhook secrets and deliveries. The webhooks themselves are served by the generic resource routes."""

from datetime import datetime

from pydantic import Field

from hub.config.webhooks import Webhook
from hub.db.tables import DeliveryRow, ResourceRow
from hub.services.webhooks import deliveries
from webapp.api.framework.pagination import PageResponse, PaginationQuery, build_page_response
from webapp.api.framework.routing import ApiBlueprint, ResponseModel
from webapp.auth.permissions import get_actor, get_tenant_scope

blueprint = ApiBlueprint("webhook_deliveries", "Webhook deliveries")


class DeliveryListQuery(deliveries.DeliveryQuery, PaginationQuery):
    pass


class SigningSecretResponse(ResponseModel):
    secret: str


class ResendCountResponse(ResponseModel):
    resent: int


class DeliveryAttemptResponse(ResponseModel):
    at: datetime
    seconds: float
    status: int | None = Field(description="The answer's HTTP status, if there was one.")
    answer: str = Field(description="The start of its body.")
    problem: str = Field(description="Empty for a success.")


class DeliveryResponse(ResponseModel):
    id: str = Field(description="What the receiver gets as webhook-id.")
    webhook: str
    event: str
    call_id: str | None
    created_at: datetime
    status: deliveries.DeliveryStatus
    due_at: datetime | None = Field(description="When the next attempt is due.")
    attempts: list[DeliveryAttemptResponse]


@blueprint.get("/webhook-secrets/<key:key>", operation_id="webhook_deliveries_secret")
def reveal_secret(key: str) -> SigningSecretResponse:
    """Reveal a webhook's signing secret."""
    return SigningSecretResponse(
        secret=deliveries.reveal_signing_secret(get_tenant_scope(), get_actor(), _get_webhook_row(key))
    )


@blueprint.post("/webhook-secrets/<key:key>", operation_id="webhook_deliveries_replace_secret")
def rotate_secret(key: str) -> SigningSecretResponse:
    """Replace a webhook's signing secret.

    The last one signs too, for 24 hours.
    """
    return SigningSecretResponse(
        secret=deliveries.rotate_signing_secret(get_tenant_scope(), get_actor(), _get_webhook_row(key))
    )


@blueprint.post("/webhook-tests/<key:key>", operation_id="webhook_deliveries_send_test", status=202)
def send_test_delivery(key: str) -> DeliveryResponse:
    """Send a webhook a test."""
    return _serialize_delivery(
        deliveries.enqueue_test_delivery(get_tenant_scope(), get_actor(), _get_webhook_row(key))
    )


@blueprint.post("/webhook-resends/<key:key>", operation_id="webhook_deliveries_resend_failed", status=202)
def resend_failed_deliveries(key: str) -> ResendCountResponse:
    """Resend all of a webhook's failed deliveries."""
    return ResendCountResponse(
        resent=deliveries.resend_failed_deliveries(get_tenant_scope(), get_actor(), _get_webhook_row(key))
    )


@blueprint.get("/webhook-deliveries", operation_id="webhook_deliveries_index")
def list_deliveries(query: DeliveryListQuery) -> PageResponse[DeliveryResponse]:
    """List deliveries."""
    page = deliveries.search_deliveries(get_tenant_scope(), query, query.limit)
    return build_page_response(query, [_serialize_delivery(row) for row in page.items], page.next_cursor)


@blueprint.get("/webhook-deliveries/<id>", operation_id="webhook_deliveries_show")
def get_delivery(id: str) -> DeliveryResponse:
    """Get a delivery."""
    return _serialize_delivery(get_tenant_scope().get_row(DeliveryRow, id=id))


@blueprint.post("/webhook-deliveries/<id>/resend", operation_id="webhook_deliveries_resend", status=202)
def resend_delivery(id: str) -> DeliveryResponse:
    """Resend a delivery, under the same ID."""
    deliveries.resend_delivery(
        get_tenant_scope(), get_actor(), get_tenant_scope().get_row(DeliveryRow, id=id)
    )
    return get_delivery(id)


def _get_webhook_row(key: str) -> ResourceRow:
    return get_tenant_scope().get_row(ResourceRow, kind=Webhook.kind, key=key)


def _serialize_delivery(row: DeliveryRow) -> DeliveryResponse:
    columns = {name: getattr(row, name) for name in DeliveryResponse.model_fields}
    return DeliveryResponse.model_validate(columns | {"webhook": row.webhook.key})
