"""Telephony → PBX Registrations."""

from contextlib import suppress

from flask import render_template
from flask.typing import ResponseReturnValue
from redis import RedisError

from hub.cluster import leases
from hub.config.telephony.trunks import PbxRegistration
from hub.db.tables import ResourceRow
from webapp.auth.permissions import ADMIN_ROLES, ProtectedBlueprint, get_tenant_scope
from webapp.forms.destination_picker import build_destination_picker
from webapp.views import crud

blueprint = ProtectedBlueprint("registrations", tenant=ADMIN_ROLES)


def _render_list() -> str:
    rows = crud.list_rows(PbxRegistration)
    return render_template("registrations/index.html", rows=rows, statuses=_get_statuses(rows))


def _handle_edit(row: ResourceRow | None) -> ResponseReturnValue:
    form = crud.build_form(PbxRegistration, row)
    statuses = _get_statuses([row] if row else [])
    return crud.handle_form(
        form, row, "registrations/edit.html", picker=build_destination_picker(form), statuses=statuses
    )


crud.register_crud_views(
    blueprint, PbxRegistration, "/registrations", list_view=_render_list, edit_view=_handle_edit
)


def _get_statuses(rows: list[ResourceRow]) -> dict[str, leases.RegistrationStatus] | None:
    """Return the registration statuses by name, or None while Redis is down."""
    with suppress(RedisError):
        return leases.get_registration_statuses(get_tenant_scope().tenant.slug, [row.key for row in rows])
    return None
