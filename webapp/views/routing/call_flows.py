"""Routing → Call Flows."""

from flask.typing import ResponseReturnValue

from hub.config.telephony.call_flows import CallFlow
from hub.db.tables import ResourceRow
from hub.services.tenant_config.publisher import build_snapshot
from webapp.auth.permissions import ADMIN_ROLES, ProtectedBlueprint, get_tenant_scope
from webapp.views import crud
from webapp.views.routing.call_flow_form import CallFlowForm

blueprint = ProtectedBlueprint("call_flows", tenant=ADMIN_ROLES)


def _handle_edit(row: ResourceRow | None) -> ResponseReturnValue:
    form = CallFlowForm(row, build_snapshot(get_tenant_scope()))
    return crud.handle_form(form, row, "call_flows/edit.html")


crud.register_crud_views(blueprint, CallFlow, "/call-flows", edit_view=_handle_edit)
