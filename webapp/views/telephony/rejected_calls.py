"""Telephony → Refused calls."""

from operator import attrgetter

from flask import render_template
from redis import RedisError

from hub.cluster import node_registry
from webapp.auth.permissions import (
    ADMIN_ROLES,
    SYSTEM_ADMIN_ROLES,
    ProtectedBlueprint,
    get_current_tenant_slug,
)

blueprint = ProtectedBlueprint("refusals", tenant=ADMIN_ROLES, system=SYSTEM_ADMIN_ROLES)


@blueprint.get("/refused-calls")
def list_rejected_calls() -> str:
    return render_template(
        "rejected_calls.html", rejections=fetch_recent_rejections(get_current_tenant_slug())
    )


def fetch_recent_rejections(
    tenant_slug: str, *, include_unattributed: bool = False
) -> list[node_registry.RejectedCall] | None:
    """Return a tenant's rejected calls, newest first, or None while Redis is down.

    `include_unattributed` adds the calls that matched no tenant.
    """
    try:
        rejections = list(node_registry.list_rejected_calls(tenant_slug))
        if include_unattributed:
            rejections += [call for call in node_registry.list_rejected_calls() if not call.tenant]
    except RedisError:
        return None
    return sorted(rejections, key=attrgetter("at"), reverse=True)
