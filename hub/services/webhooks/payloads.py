"""Webhook payloads. Each attempt builds its own, so that no copy outlives deleted data."""

from hub.core.settings import get_settings
from hub.db.tables import CallRow, DeliveryRow, TicketRow
from hub.db.tenant_scope import TenantScope
from hub.schema.base import JsonObject
from hub.services.calls import post_processing
from hub.services.serializers import base, calls, tickets, voicemail
from hub.services.serializers.base import ResponseModel

TEST_EVENT = "webhook.test"
ANONYMOUS_CALLER = "anonymous"


def build_payload(tenant_scope: TenantScope, delivery: DeliveryRow) -> bytes | None:
    """Return the JSON body of `delivery`, or None if the data that it reports has been deleted."""
    if delivery.event == TEST_EVENT:
        data: JsonObject | None = {"webhook": delivery.webhook.key}
    else:
        call = tenant_scope.session.get(CallRow, delivery.call_id)
        data = _build_event_data(tenant_scope, call, delivery.event) if call else None
    event = {"type": delivery.event, "timestamp": delivery.created_at, "tenant": tenant_scope.tenant.slug}
    return base.serialize_json(event | {"data": data}).encode() if data else None


def _build_event_data(tenant_scope: TenantScope, call: CallRow, event: str) -> JsonObject | None:
    base_url = base.build_tenant_api_url(get_settings().public_url, tenant_scope.tenant.slug)
    response: ResponseModel
    match event:
        case "call.ended":
            return _redact_anonymous_caller(calls.serialize_call(call, base_url).model_dump())
        case "transcript.ready" if call.transcript or post_processing.has_dialogue(call):
            return _serialize_call_fields(tenant_scope, call, base_url, "transcript", "transcription")
        case "summary.ready" if call.summary:
            return _serialize_call_fields(tenant_scope, call, base_url, "summary")
        case "voicemail.received" if call.voicemail:
            (response,) = voicemail.serialize_voicemails(tenant_scope, [call.voicemail], base_url)
        case "voicemail.transcribed" if call.voicemail and call.voicemail_transcript:
            (response,) = voicemail.serialize_voicemails(tenant_scope, [call.voicemail], base_url)
        case "ticket.created" if row := tenant_scope.find_row(TicketRow, call_id=call.id):
            response = tickets.TicketDetailResponse.model_validate(row)
        case _:
            return None
    return response.model_dump()


def _serialize_call_fields(
    tenant_scope: TenantScope, call: CallRow, base_url: str, *extra_fields: str
) -> JsonObject:
    return _redact_anonymous_caller(
        calls.serialize_call_detail(tenant_scope, call, base_url).model_dump(
            include={*calls.CallResponse.model_fields, *extra_fields}
        )
    )


def _redact_anonymous_caller(call: JsonObject) -> JsonObject:
    """Blank the fields that could reveal a withheld caller ID."""
    return call | {"extension": "", "file_name": ""} if call["caller"].lower() == ANONYMOUS_CALLER else call
