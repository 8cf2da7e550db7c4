"""Routing → Queues, and Enhanced Ring Groups."""

from flask import render_template
from flask.typing import ResponseReturnValue

from hub.config.telephony.extensions import CallQueue, HuntGroup, RingGroup
from hub.db.tables import ResourceRow
from webapp.auth.permissions import ADMIN_ROLES, ProtectedBlueprint
from webapp.forms.destination_picker import build_destination_picker
from webapp.views import crud


def _create_blueprint(group_class: type[HuntGroup], path: str) -> ProtectedBlueprint:
    def render_list() -> str:
        return render_template("groups/index.html", group_class=group_class, rows=crud.list_rows(group_class))

    def handle_edit(row: ResourceRow | None) -> ResponseReturnValue:
        form = crud.build_form(group_class, row)
        picker = build_destination_picker(form, "overflow.", empty_label="Hang up")
        return crud.handle_form(form, row, "groups/edit.html", picker=picker)

    blueprint = ProtectedBlueprint(group_class.kind, tenant=ADMIN_ROLES)
    crud.register_crud_views(blueprint, group_class, path, list_view=render_list, edit_view=handle_edit)
    return blueprint


queues_blueprint = _create_blueprint(CallQueue, "/queues")
ring_groups_blueprint = _create_blueprint(RingGroup, "/ring-groups")
