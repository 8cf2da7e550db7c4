"""The audit log."""

from datetime import datetime

from pydantic import Field

from hub.services.audit import queries as audit_queries
from webapp.api.framework.pagination import PageResponse, PaginationQuery, build_page_response
from webapp.api.framework.routing import ApiBlueprint, ResponseModel
from webapp.auth.permissions import get_current_tenant
from webapp.core.database import session

blueprint = ApiBlueprint("audit", "Audit log", system=True)


class AuditLogQuery(audit_queries.AuditQuery, PaginationQuery):
    pass


class AuditEntryResponse(ResponseModel):
    id: int
    at: datetime
    tenant: str | None = Field(description="Its short name. Null for what belongs to no tenant.")
    kind: str = Field(description="change, sign_in or access.")
    actor: str
    address: str = Field(description="Empty for the command line and for jobs.")
    action: str
    subject: str
    detail: str


@blueprint.get("/audit", operation_id="audit_index")
def list_entries(query: AuditLogQuery) -> PageResponse[AuditEntryResponse]:
    """List or search the audit log."""
    page = audit_queries.search_audit_log(session, get_current_tenant(), query, query.limit)
    column_names = AuditEntryResponse.model_fields.keys() - {"tenant"}
    entries = [
        AuditEntryResponse(tenant=slug, **{name: getattr(row, name) for name in column_names})
        for row, slug in page.items
    ]
    return build_page_response(query, entries, page.next_cursor)
