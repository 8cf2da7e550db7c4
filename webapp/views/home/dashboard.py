"""The home pages of end users, tenants and the system."""

from flask import render_template
from sqlalchemy import select

from hub.db.tables import Role, TenantRow
from hub.services.calls import queries as call_queries
from hub.services.calls import voicemail
from hub.services.calls.end_user_access import EndUserCalls
from hub.services.tenant_config.publisher import build_snapshot
from webapp.auth.permissions import (
    ALL_ROLES,
    SYSTEM_ADMIN_ROLES,
    ProtectedBlueprint,
    get_current_user,
    get_tenant_scope,
    is_tenant_request,
)
from webapp.core.database import session
from webapp.endpoints import health
from webapp.views.home import model_deprecations, setup_checklist
from webapp.views.telephony.public_addresses import get_sip_address

blueprint = ProtectedBlueprint("home", tenant=ALL_ROLES, system=SYSTEM_ADMIN_ROLES)

MAX_RECENT_CALLS = 5
MAX_RECENT_TENANTS = 8


@blueprint.get("/")
def show_home() -> str:
    if get_current_user().role is Role.END_USER:
        return _render_end_user_home()
    return _render_tenant_home() if is_tenant_request() else _render_system_home()


def _render_end_user_home() -> str:
    tenant_scope = get_tenant_scope()
    username = get_current_user().username
    visibility = EndUserCalls(tenant_scope, username).visibility
    mailboxes = voicemail.Mailboxes(tenant_scope, username)
    return render_template(
        "home/end_user.html",
        extensions=mailboxes.extensions,
        recent_calls=call_queries.search_calls(
            tenant_scope, call_queries.CallQuery(), MAX_RECENT_CALLS, visibility
        ).items,
        new_messages=mailboxes.search_messages(voicemail.VoicemailQuery(heard=False), MAX_RECENT_CALLS).items,
    )


def _render_tenant_home() -> str:
    config = build_snapshot(get_tenant_scope())
    agents = [agent for agent in config.agents if agent.enabled and agent.number]
    models = [
        (config.find_vendor(agent.cascade.llm), agent.cascade.llm.model) for agent in agents if agent.cascade
    ]
    recent_calls = call_queries.search_calls(
        get_tenant_scope(), call_queries.CallQuery(), MAX_RECENT_CALLS
    ).items
    return render_template(
        "home/tenant.html",
        config=config,
        steps=setup_checklist.build_tenant_checklist(config, has_calls=bool(recent_calls)),
        agents=agents,
        notes={
            vendor.info.note
            for vendor, model in models
            if vendor and not vendor.llm_class.is_instruction_model(model)
        }
        - {""},
        recent_calls=recent_calls,
        deprecation_notices=model_deprecations.list_tenant_notices(get_tenant_scope(), config),
        sip_address=get_sip_address(),
        not_ready_reason=health.get_not_ready_reason(),
    )


def _render_system_home() -> str:
    return render_template(
        "home/system.html",
        steps=setup_checklist.build_system_checklist(),
        deprecation_notices=model_deprecations.list_all_notices(),
        rows=session.scalars(select(TenantRow).order_by(TenantRow.id.desc()).limit(MAX_RECENT_TENANTS)).all(),
        not_ready_reason=health.get_not_ready_reason(),
    )
