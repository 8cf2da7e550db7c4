"""Live calls, rejected calls, registrations and the number plan."""

from flask import abort
from pydantic import Field

from hub.cluster import leases, node_registry
from hub.config.telephony.extensions import Extension
from hub.config.telephony.trunks import PbxRegistration
from hub.services.tenant_config.publisher import build_snapshot
from hub.transcription import live_call_store
from webapp.api.framework.pagination import PageResponse, PaginationQuery, paginate_sequence
from webapp.api.framework.routing import ApiBlueprint, ResponseModel
from webapp.auth.permissions import get_current_tenant_slug, get_tenant_scope

blueprint = ApiBlueprint("telephony", "Telephony")
rejected_calls_blueprint = ApiBlueprint("refusals", "Telephony", system=True)


class LiveTranscriptResponse(ResponseModel):
    call: live_call_store.LiveCall | None = Field(description="Null once it has ended.")
    text: list[live_call_store.LiveUtterance]


class ResourceReferenceResponse(ResponseModel):
    kind: str = Field(description="The name of its list.")
    key: str


class NumberPlanEntryResponse(ResourceReferenceResponse):
    number: str
    used_by: list[ResourceReferenceResponse]


class RegistrationStateResponse(ResponseModel):
    name: str
    state: str = Field(description="registering, registered or failed, or none if no node has taken it up.")
    problem: str = ""


class RegisteredPhoneResponse(ResponseModel):
    extension: str
    address: str
    transport: str
    user_agent: str


@blueprint.get("/live_calls", operation_id="telephony_live_calls")
def list_live_calls(query: PaginationQuery) -> PageResponse[live_call_store.LiveCall]:
    """List the calls that are being transcribed."""
    return paginate_sequence(query, live_call_store.list_live_calls(get_tenant_scope().tenant.slug))


@blueprint.get("/live_calls/<id>", operation_id="telephony_live_call")
def get_live_call(id: str) -> LiveTranscriptResponse:
    """Read what has been said so far on a live call.

    It stays for a minute after the call.
    """
    tenant_slug = get_tenant_scope().tenant.slug
    call = next((call for call in live_call_store.list_live_calls(tenant_slug) if call.id == id), None)
    text = live_call_store.get_live_transcript(tenant_slug, id)
    return LiveTranscriptResponse(call=call, text=text) if call or text else abort(404)


@rejected_calls_blueprint.get("/refused_calls", operation_id="refusals_index")
def list_rejected_calls(query: PaginationQuery) -> PageResponse[node_registry.RejectedCall]:
    """List the latest hundred calls that were refused, and why."""
    return paginate_sequence(query, node_registry.list_rejected_calls(get_current_tenant_slug()))


@blueprint.get("/number_plan", operation_id="telephony_number_plan")
def list_numbers(query: PaginationQuery) -> PageResponse[NumberPlanEntryResponse]:
    """List all that can be dialled, in the order of its numbers."""
    config = build_snapshot(get_tenant_scope())
    dependents = config.get_dependents()
    entries = [
        NumberPlanEntryResponse(
            number=resource.number,
            kind=resource.kind,
            key=resource.key,
            used_by=list(
                map(ResourceReferenceResponse.model_validate, dependents[resource.kind, resource.key])
            ),
        )
        for resource in config.number_plan.values()
    ]
    return paginate_sequence(
        query, sorted(entries, key=lambda resource: (len(resource.number), resource.number))
    )


@blueprint.get("/registration_states", operation_id="telephony_registration_states")
def list_registration_states(query: PaginationQuery) -> PageResponse[RegistrationStateResponse]:
    """List how each PBX registration stands, by name."""
    names = [row.key for row in get_tenant_scope().list_resources(PbxRegistration)]
    statuses = {
        name: dict(status)
        for name, status in leases.get_registration_statuses(get_tenant_scope().tenant.slug, names).items()
    }
    return paginate_sequence(
        query,
        [RegistrationStateResponse(name=name, **statuses.get(name, {"state": "none"})) for name in names],
    )


@blueprint.get("/phones", operation_id="telephony_phones")
def list_phones(query: PaginationQuery) -> PageResponse[RegisteredPhoneResponse]:
    """List the phones that are registered to the hub, by extension."""
    extensions = [Extension.parse(row.document) for row in get_tenant_scope().list_resources(Extension)]
    phones = [
        RegisteredPhoneResponse(
            extension=number,
            address=str(binding.remote),
            transport=binding.transport,
            user_agent=binding.user_agent,
        )
        for number, bindings in leases.get_phone_bindings(get_tenant_scope().tenant.slug, extensions).items()
        for binding in bindings
    ]
    return paginate_sequence(query, phones)
