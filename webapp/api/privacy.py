"""A tenant's retention policy, and erasure by phone number."""

from pydantic import Field

from hub.config.retention import RetentionPolicy
from hub.services.privacy import erasure, retention
from webapp.api.framework.routing import ApiBlueprint, ResponseModel
from webapp.auth.permissions import get_actor, get_tenant_scope

blueprint = ApiBlueprint("privacy", "Retention and erasure")


class DeletionCountsResponse(ResponseModel):
    calls: int
    recordings: int
    voicemails: int
    sip_traces: int
    tickets: int
    open_tickets: int = Field(description="Those of the tickets that are not closed.")


@blueprint.get("/retention", operation_id="privacy_show")
def get_retention() -> RetentionPolicy:
    """Get the ages at which things are deleted."""
    return get_tenant_scope().tenant.profile.retention


@blueprint.post("/retention/preview", operation_id="privacy_preview_retention")
def preview_retention(body: RetentionPolicy) -> DeletionCountsResponse:
    """Count what these ages would delete now. Nothing changes."""
    return DeletionCountsResponse.model_validate(retention.preview_retention(get_tenant_scope(), body))


@blueprint.put("/retention", operation_id="privacy_replace")
def replace_retention(body: RetentionPolicy) -> RetentionPolicy:
    """Set the ages.

    Deleting starts at once, and cannot be undone. What has no age is kept.
    """
    retention.save_retention(get_tenant_scope(), get_actor(), body)
    return body


@blueprint.post("/erasure/preview", operation_id="privacy_preview_erasure")
def preview_erasure(body: erasure.ErasureRequest) -> DeletionCountsResponse:
    """Count what erasing a phone number would delete. Nothing changes."""
    return DeletionCountsResponse.model_validate(
        erasure.find_erasure_match(get_tenant_scope(), body.number).counts
    )


@blueprint.post("/erasure", operation_id="privacy_erase", status=[200, 202])
def erase_number(body: erasure.ErasureRequest) -> tuple[DeletionCountsResponse, int]:
    """Erase a phone number's calls.

    This cannot be undone. The answer is 202 if a worker is left to finish it.
    """
    match = erasure.find_erasure_match(get_tenant_scope(), body.number)
    counts = DeletionCountsResponse.model_validate(match.counts)
    is_finished = erasure.erase_phone_number(get_tenant_scope(), get_actor(), match)
    return counts, 200 if is_finished else 202
