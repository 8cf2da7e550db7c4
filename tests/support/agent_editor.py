"""Helpers that submit the agent editor, and read an agent's draft and published version."""

from hub.cluster import config_snapshots
from hub.config.agent.agent import Agent
from hub.services.agents import drafts

NEW_AGENT_PATH = "/t/acme/agents/new"
CHECKBOX_ON = ["off", "on"]


def find_agent_row(tenant_scope, slug):
    tenant_scope.session.expire_all()
    return next((row for row in tenant_scope.list_agents() if row.key == slug), None)


def get_agent_draft(tenant_scope, slug="reception"):
    return Agent.parse(drafts.get_editable_document(find_agent_row(tenant_scope, slug)))


def get_published_agent(slug="reception"):
    return next(
        snapshot for snapshot in config_snapshots.fetch_newer_snapshots({}) if snapshot.tenant == "acme"
    ).find_resource("agents", slug)


def submit_fill_action(web_client, page, name, value="", **fields):
    return web_client.submit_form(page, _action=f"fill:{name}", _value=value, **fields)
