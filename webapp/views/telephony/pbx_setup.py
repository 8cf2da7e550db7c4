"""Telephony → Connect: the configuration to paste into a PBX, and whether its calls arrive."""

from datetime import UTC, datetime, timedelta

from flask import render_template, request

from hub.config.telephony.trunks import SIP_PORTS, Did, Trunk
from hub.config.telephony.twilio import TwilioAccount
from hub.core.settings import get_settings
from hub.db.tables import CallRow
from hub.services.tenant_config.publisher import build_snapshot
from webapp.auth.permissions import ADMIN_ROLES, ProtectedBlueprint, get_actor, get_tenant_scope
from webapp.views.telephony import rejected_calls
from webapp.views.telephony.pbx_config_snippets import PBX_LABELS, PbxSetupGuide, list_connection_methods

blueprint = ProtectedBlueprint("connect", tenant=ADMIN_ROLES)

RECENT_MINUTES = 15
MAX_REJECTED_CALLS = 5
MAX_NUMBERS = 200


@blueprint.get("/connect")
def show_setup() -> str:
    config = build_snapshot(get_tenant_scope())
    system = _get_selected_choice("system", list(PBX_LABELS))
    methods = list_connection_methods(config, system)
    method = _get_selected_choice("way", list(methods))
    sip_peer = methods[method].sip_peer if method else None
    dialable_resources = sorted(
        config.number_plan.values(), key=lambda resource: not isinstance(resource, Did)
    )[:MAX_NUMBERS]
    number = _get_selected_choice("number", [resource.number for resource in dialable_resources])
    transport = (
        _get_selected_choice(
            "transport", [sip_peer.transport, *(SIP_PORTS if isinstance(sip_peer, Trunk) else ())]
        )
        if sip_peer
        else ""
    )
    return render_template(
        "connect/show.html",
        systems=PBX_LABELS,
        system=system,
        methods=methods,
        method=method,
        method_labels=[(key, option.label) for key, option in methods.items()],
        numbers=[
            (resource.number, f"{resource.number} ({resource.name or resource.noun})")
            for resource in dialable_resources
        ],
        rtp_ports=get_settings().rtp_ports,
        guide=PbxSetupGuide(config, system, method, sip_peer, number, transport) if method else None,
        accounts=get_tenant_scope().list_resources(TwilioAccount),
        **_build_recent_calls_context(sip_peer.name if sip_peer else ""),
    )


@blueprint.get("/connect/arrivals")
def show_recent_calls() -> str:
    return render_template(
        "connect/recent_calls.html", **_build_recent_calls_context(request.args.get("trunk", ""))
    )


def _get_selected_choice(name: str, choices: list[str]) -> str:
    """Return the query parameter `name` if it is in `choices`, and otherwise the first choice."""
    requested = request.args.get(name, "")
    return requested if requested in choices else next(iter(choices), "")


def _build_recent_calls_context(trunk: str) -> dict[str, object]:
    since = datetime.now(UTC) - timedelta(minutes=RECENT_MINUTES)
    calls = get_tenant_scope().select(CallRow).filter_by(trunk=trunk, test=False, direction="inbound")
    call = get_tenant_scope().session.scalar(
        calls.where(CallRow.started_at >= since).order_by(CallRow.started_at.desc()).limit(1)
    )
    # The most common mistake is a wrong source address, and such a call belongs to no tenant.
    rejections = rejected_calls.fetch_recent_rejections(
        get_tenant_scope().tenant.slug, include_unattributed=get_actor().is_system_admin
    )
    recent_rejections = (
        rejections and [rejection for rejection in rejections if rejection.at >= since][:MAX_REJECTED_CALLS]
    )
    return {"trunk": trunk, "call": call, "rejections": recent_rejections, "minutes": RECENT_MINUTES}
