"""Telephony → Trunks. A tenant admin can list them, and a system admin can edit them."""

from flask import render_template

from hub.config.telephony.trunks import Trunk
from webapp.auth.permissions import ADMIN_ROLES, SYSTEM_ADMIN_ROLES, ProtectedBlueprint
from webapp.views import crud

blueprint = ProtectedBlueprint("trunks", tenant=ADMIN_ROLES, system=SYSTEM_ADMIN_ROLES)
admin_blueprint = ProtectedBlueprint("trunks_admin", tenant=SYSTEM_ADMIN_ROLES, system=SYSTEM_ADMIN_ROLES)


def _render_list() -> str:
    return render_template("trunks/index.html", page=crud.paginate_rows(Trunk))


crud.register_crud_views(blueprint, Trunk, "/trunks", list_view=_render_list, write_blueprint=admin_blueprint)
