"""Routing → Number Plan."""

from flask import render_template

from hub.services.tenant_config.publisher import build_snapshot
from webapp.auth.permissions import ADMIN_ROLES, ProtectedBlueprint, get_tenant_scope

blueprint = ProtectedBlueprint("number_plan", tenant=ADMIN_ROLES)


@blueprint.get("/number-plan")
def show_number_plan() -> str:
    config = build_snapshot(get_tenant_scope())
    return render_template(
        "number_plan.html",
        resources=sorted(
            config.number_plan.values(), key=lambda resource: (len(resource.number), resource.number)
        ),
        row_ids={(row.kind, row.key): row.id for row in get_tenant_scope().list_resources()},
        dependents=config.get_dependents(),
        outbound_routes=sorted((prefix, trunk.name) for trunk in config.trunks for prefix in trunk.prefixes),
    )
