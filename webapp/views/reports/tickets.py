"""Reports → Tickets."""

from typing import get_args

from flask import flash, redirect, render_template, url_for
from flask.typing import ResponseReturnValue

from hub.config.tickets import TicketCategory, TicketPriority, TicketQueue
from hub.db.tables import JobRow, TicketRow
from hub.schema.base import Resource
from hub.services.jobs import queue as job_queue
from hub.services.tickets import service as ticket_service
from webapp.auth import access_audit
from webapp.auth.permissions import ADMIN_ROLES, ProtectedBlueprint, get_actor, get_tenant_scope
from webapp.core import query_string
from webapp.core.database import session
from webapp.forms.form import ModelForm

blueprint = ProtectedBlueprint("tickets", tenant=ADMIN_ROLES)

TICKETS_PER_PAGE = 50


@blueprint.get("/tickets")
def list_tickets() -> str:
    search = query_string.parse_query_string(ticket_service.TicketQuery)
    return render_template(
        "tickets/index.html",
        search=search,
        page=ticket_service.search_tickets(get_tenant_scope(), search, TICKETS_PER_PAGE),
        choices={"status": get_args(ticket_service.TicketStatus)} | _load_choices(),
        failed_jobs=job_queue.list_jobs(get_tenant_scope(), "ticket", failed_only=True),
    )


@blueprint.route("/tickets/<id:id>", methods=["GET", "POST"])
def edit_ticket(id: int) -> ResponseReturnValue:
    ticket = get_tenant_scope().get_row(TicketRow, id=id)
    form = ModelForm(
        ticket_service.TicketUpdate,
        {name: getattr(ticket, name, "") for name in ticket_service.TicketUpdate.model_fields},
    )
    if form.is_submitted:
        with form.catch_validation_errors():
            ticket_service.update_ticket(get_tenant_scope(), get_actor(), ticket, form.parse())
            flash("The ticket is saved.")
            return redirect(url_for(".edit_ticket", id=id))
    access_audit.record_read(f"ticket {id}")
    # A name that was deleted from its list stays selectable on the tickets that have it.
    choices = {
        name: {option: option for option in (getattr(ticket, name), *names)} | {"": "None"}
        for name, names in _load_choices().items()
    }
    return form.render("tickets/show.html", ticket=ticket, choices=choices)


@blueprint.post("/tickets/jobs/<id:id>/retry")
def retry_job(id: int) -> ResponseReturnValue:
    job_queue.retry_failed_jobs(session, get_actor(), id=get_tenant_scope().get_row(JobRow, id=id).id)
    return redirect(url_for(".list_tickets"))


def _load_choices() -> dict[str, tuple[str, ...]]:
    resource_classes: dict[str, type[Resource]] = {
        "queue": TicketQueue,
        "category": TicketCategory,
        "priority": TicketPriority,
    }
    return {
        name: tuple(row.key for row in get_tenant_scope().list_resources(resource_class))
        for name, resource_class in resource_classes.items()
    }
