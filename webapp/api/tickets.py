"""Tickets from agents' calls. Their queues, categories and priorities are generic resources."""

from pydantic import Field

from hub.db.tables import TicketRow
from hub.schema.base import ConfigModel, MultilineStr
from hub.services.serializers.tickets import TicketDetailResponse, TicketResponse
from hub.services.tickets import service as ticket_service
from webapp.api.framework.pagination import PageResponse, PaginationQuery, paginate_by_id
from webapp.api.framework.routing import ApiBlueprint
from webapp.auth import access_audit
from webapp.auth.permissions import get_actor, get_tenant_scope

blueprint = ApiBlueprint("tickets", "Tickets")


class TicketListQuery(ticket_service.TicketFilter, PaginationQuery):
    pass


class CommentRequest(ConfigModel):
    text: MultilineStr = Field(min_length=1, max_length=20_000)


@blueprint.get("/tickets", operation_id="tickets_index")
def list_tickets(query: TicketListQuery) -> PageResponse[TicketResponse]:
    """List or search tickets."""
    rows = (
        get_tenant_scope()
        .select(TicketRow)
        .where(*query.build_conditions(get_tenant_scope().tenant.profile.phone_country))
    )
    return paginate_by_id(query, rows, TicketRow.id, TicketResponse.model_validate)


@blueprint.get("/tickets/<id:id>", operation_id="tickets_show")
def get_ticket(id: int) -> TicketDetailResponse:
    """Read a ticket, with its comments."""
    ticket = get_tenant_scope().get_row(TicketRow, id=id)
    access_audit.record_read(f"ticket {id}")
    return TicketDetailResponse.model_validate(ticket)


@blueprint.patch("/tickets/<id:id>", operation_id="tickets_handle")
def update_ticket(id: int, body: ticket_service.TicketUpdate) -> TicketDetailResponse:
    """Change a ticket.

    What is left out stays as it is.
    """
    ticket = get_tenant_scope().get_row(TicketRow, id=id)
    access_audit.record_read(f"ticket {id}")
    unchanged_fields = {
        name: getattr(ticket, name, "") for name, _ in body if name not in body.model_fields_set
    }
    ticket_service.update_ticket(
        get_tenant_scope(), get_actor(), ticket, body.model_copy(update=unchanged_fields)
    )
    return TicketDetailResponse.model_validate(ticket)


@blueprint.post("/tickets/<id:id>/comments", operation_id="tickets_comment", status=201)
def add_comment(id: int, body: CommentRequest) -> TicketDetailResponse:
    """Comment on a ticket."""
    return update_ticket(id, ticket_service.TicketUpdate(comment=body.text))
