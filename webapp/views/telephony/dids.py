"""Telephony → DIDs. A system admin creates and deletes them, and the tenant routes them."""

from flask import render_template
from flask.typing import ResponseReturnValue

from hub.config.telephony.trunks import Did
from hub.db.tables import ResourceRow
from webapp.auth.permissions import ADMIN_ROLES, SYSTEM_ADMIN_ROLES, ProtectedBlueprint
from webapp.forms.destination_picker import build_destination_picker
from webapp.views import crud

blueprint = ProtectedBlueprint("dids", tenant=ADMIN_ROLES, system=SYSTEM_ADMIN_ROLES)
admin_blueprint = ProtectedBlueprint("dids_admin", tenant=SYSTEM_ADMIN_ROLES, system=SYSTEM_ADMIN_ROLES)


@blueprint.get("/dids")
def list_resources() -> str:
    return render_template("dids/index.html", page=crud.paginate_rows(Did))


@admin_blueprint.route("/dids/new", methods=["GET", "POST"])
def create_resource() -> ResponseReturnValue:
    return _handle_form(None)


@blueprint.route("/dids/<id:id>", methods=["GET", "POST"])
def edit_resource(id: int) -> ResponseReturnValue:
    return _handle_form(crud.get_row(Did, id))


@admin_blueprint.post("/dids/<id:id>/delete")
def delete_resource(id: int) -> ResponseReturnValue:
    return crud.delete_row(crud.get_row(Did, id))


def _handle_form(row: ResourceRow | None) -> ResponseReturnValue:
    form = crud.build_form(Did, row)
    return crud.handle_form(form, row, "dids/edit.html", picker=build_destination_picker(form))
