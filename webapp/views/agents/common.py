"""The blueprint and the row lookup that the agent views share."""

from hub.config.agent.agent import Agent
from hub.db.tables import ResourceRow
from webapp.auth.permissions import ADMIN_ROLES, ProtectedBlueprint, get_tenant_scope

blueprint = ProtectedBlueprint("agents", tenant=ADMIN_ROLES)


def get_agent_row(id: int) -> ResourceRow:
    return get_tenant_scope().get_row(ResourceRow, kind=Agent.kind, id=id)
