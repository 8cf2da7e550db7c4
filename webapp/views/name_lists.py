"""Editors for resources that are just a name: knowledge directories, and ticket queues and the like."""

from collections.abc import Iterator
from contextlib import contextmanager

from flask import abort, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from hub.config.knowledge import KnowledgeDirectory
from hub.config.tenant import RESOURCE_CLASSES
from hub.config.tickets import TicketCategory, TicketPriority, TicketQueue
from hub.db.tables import ResourceRow
from hub.schema.base import NamedResource
from hub.services.tenant_config.transaction import ConfigTransaction, edit_tenant_config
from webapp.auth.permissions import ADMIN_ROLES, ProtectedBlueprint, get_actor, get_tenant_scope
from webapp.core import validation_errors

blueprint = ProtectedBlueprint("names", tenant=ADMIN_ROLES)

TICKET_LISTS: dict[str, type[NamedResource]] = {
    "Queues": TicketQueue,
    "Categories": TicketCategory,
    "Priorities": TicketPriority,
}


@blueprint.get("/directories")
def list_directories() -> str:
    purpose = "They group articles, so that an agent can search only some."
    return _render_lists(
        "Directories",
        purpose,
        {"Directories": KnowledgeDirectory},
        ("Knowledge Base", "knowledge_base.list_articles"),
    )


@blueprint.get("/ticket-lists")
def show_ticket_lists() -> str:
    purpose = "What an agent's ticket variants can file a ticket under."
    return _render_lists(
        "Queues, categories and priorities", purpose, TICKET_LISTS, ("Tickets", "tickets.list_tickets")
    )


@blueprint.post("/names/new")
def create_name() -> ResponseReturnValue:
    resource_class = _get_resource_type(request.form.get("kind", ""), error_status=422)
    with _edit_and_flash() as transaction:
        transaction.save_resource(resource_class.parse({"name": request.form.get("name", "")}))
    return _redirect_to_list(resource_class)


@blueprint.post("/names/<id:id>")
def update_name(id: int) -> ResponseReturnValue:
    row = get_tenant_scope().get_row(ResourceRow, id=id)
    resource_class = _get_resource_type(row.kind)
    with _edit_and_flash() as transaction:
        posted_values = {
            name: request.form[name] for name in resource_class.model_fields if name in request.form
        }
        transaction.save_resource(resource_class.parse(row.document | {"name": ""} | posted_values), row)
    return _redirect_to_list(resource_class)


@blueprint.post("/names/<id:id>/delete")
def delete_name(id: int) -> ResponseReturnValue:
    row = get_tenant_scope().get_row(ResourceRow, id=id)
    resource_class = _get_resource_type(row.kind)
    with _edit_and_flash() as transaction:
        transaction.delete_resources(row)
    return _redirect_to_list(resource_class)


def _render_lists(
    title: str, purpose: str, classes_by_heading: dict[str, type[NamedResource]], back: tuple[str, str]
) -> str:
    sections = [
        (heading, resource_class, get_tenant_scope().list_resources(resource_class))
        for heading, resource_class in classes_by_heading.items()
    ]
    return render_template("name_lists.html", title=title, purpose=purpose, sections=sections, back=back)


def _get_resource_type(kind: str, error_status: int = 404) -> type[NamedResource]:
    resource_class = RESOURCE_CLASSES.get(kind)
    if not (resource_class and issubclass(resource_class, NamedResource)):
        abort(error_status)
    return resource_class


@contextmanager
def _edit_and_flash() -> Iterator[ConfigTransaction]:
    with validation_errors.flash_validation_error():
        with edit_tenant_config(get_tenant_scope(), get_actor()) as transaction:
            yield transaction
        flash("Saved.")


def _redirect_to_list(resource_class: type[NamedResource]) -> ResponseReturnValue:
    return redirect(
        url_for(".list_directories" if resource_class is KnowledgeDirectory else ".show_ticket_lists")
    )
