"""The setup checklists of the home pages, derived from the stored configuration."""

from typing import NamedTuple

from flask import url_for
from sqlalchemy import select

from hub.config.snapshot import ConfigSnapshot
from hub.db.tables import ResourceRow, Role, TenantRow, UserRow
from webapp.core.database import session


class ChecklistStep(NamedTuple):
    is_done: bool
    title: str
    hint: str
    url: str


def build_tenant_checklist(config: ConfigSnapshot, *, has_calls: bool) -> list[ChecklistStep]:
    enabled_agents = {agent.slug for agent in config.agents if agent.enabled}
    registrations = [registration for registration in config.registrations if registration.enabled]
    inbound_routes = (*config.dids, *registrations)
    is_routed = any(
        route.agent in enabled_agents if route.agent else route.targets for route in inbound_routes
    )
    telephony_steps = [
        _build_step(
            config.trunks or registrations,
            "Connect a phone system",
            "As a trunk, which a system admin adds, or as a PBX registration.",
            "connect.show_setup",
        ),
        _build_step(
            is_routed,
            "Route a public number",
            "Lead a DID to an agent, a person or a call flow.",
            "dids.list_resources",
        ),
    ]
    return [
        _build_step(
            config.providers,
            "Add an AI provider",
            "Agents listen, think and speak with it.",
            "providers.list_resources",
        ),
        _build_step(
            enabled_agents,
            "Publish a voice agent",
            "Build it, and test it in the browser.",
            "agents.list_resources",
        ),
        *([] if config.demo else telephony_steps),
        _build_step(
            has_calls, "Take a call", "Its recording and transcript appear under CDR.", "calls.list_calls"
        ),
    ]


def build_system_checklist() -> list[ChecklistStep]:
    """Build the system admin's checklist. It ignores the demo tenant, which takes no real calls."""
    tenant_ids = select(TenantRow.id).filter_by(demo=False)
    kinds = set(
        session.scalars(select(ResourceRow.kind).where(ResourceRow.tenant_id.in_(tenant_ids)).distinct())
    )
    admin_ids = select(UserRow.id).where(UserRow.role == Role.TENANT_ADMIN, UserRow.tenant_id.in_(tenant_ids))
    return [
        _build_step(
            session.scalar(tenant_ids.limit(1)),
            "Add a tenant",
            "One for each company.",
            "tenants.list_tenants",
        ),
        _build_step(
            session.scalar(admin_ids.limit(1)),
            "Add a tenant admin",
            "They build its agents.",
            "users.list_users",
        ),
        _build_step(
            "providers" in kinds,
            "Assign an AI provider",
            "Or let the tenant add its own.",
            "providers.list_resources",
        ),
        _build_step(
            "trunks" in kinds,
            "Add a trunk",
            "Calls from any other address are refused.",
            "trunks.list_resources",
        ),
        _build_step(
            "dids" in kinds, "Add a DID", "The tenant chooses who answers it.", "dids.list_resources"
        ),
    ]


def _build_step(is_done: object, title: str, hint: str, endpoint: str) -> ChecklistStep:
    return ChecklistStep(bool(is_done), title, hint, url_for(endpoint))
