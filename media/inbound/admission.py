"""Admission of an INVITE: identify its tenant and select its route. Caller ID is never used for either."""

from sipmessage import Request

from hub.config.agent.agent import Agent
from hub.config.snapshot import ConfigSnapshot
from hub.config.telephony.extensions import Extension
from hub.config.telephony.trunks import Did
from hub.schema.base import strip_plus_prefix
from media.auth.digest_authenticator import DigestAuthenticator
from media.auth.tenant_identification import identify_sender
from media.call.config_index import ConfigIndex
from media.call.rejections import CallRejectedError
from media.call.route import (
    DEFAULT_MAX_FORWARDS,
    CallOrigin,
    CallRoute,
    RouteTarget,
    match_trunk_prefix,
    resolve_destination,
    resolve_number,
)
from media.sip.caller_id import parse_callee, parse_diversion
from media.sip.flow import Flow

_NO_ORIGIN = CallOrigin()


def admit_invite(
    config_index: ConfigIndex, authenticator: DigestAuthenticator, invite: Request, flow: Flow
) -> CallRoute:
    """Return the route for `invite`, which arrived on `flow`, or raise CallRejectedError."""
    if registration_match := config_index.find_registration(invite.uri.user or ""):
        config, registration = registration_match
        target = _require_available_target(
            config, resolve_destination(config, registration), f"The registration {registration.name}"
        )
        route = CallRoute(config, target, CallOrigin(registration, flow=flow))
    else:
        callee = parse_callee(invite)
        config, sender = identify_sender(config_index, authenticator, invite, flow.remote.host, [callee])
        if isinstance(sender, Extension):
            origin = CallOrigin(extension=sender, flow=flow)
        else:
            origin = CallOrigin(sip_peer=sender, flow=flow)
        route = route_number(config, callee, origin)
    max_forwards = _parse_max_forwards(invite)
    if max_forwards == 0:
        raise CallRejectedError(
            483, "The call goes round in a loop between the hub and a phone system.", config.tenant
        )
    return route._replace(diverted_from=parse_diversion(invite), max_forwards=max_forwards - 1)


def route_number(config: ConfigSnapshot, number: str, origin: CallOrigin = _NO_ORIGIN) -> CallRoute:
    """Return the route to `number`, or raise CallRejectedError.

    Only a call from an extension may reach a number outside the tenant's number plan.
    """
    if resource := config.number_plan.get(strip_plus_prefix(number)):
        target = _require_available_target(
            config, resolve_number(config, number), f"The DID {resource.number}"
        )
        return CallRoute(config, target, origin, resource if isinstance(resource, Did) else None)
    if origin.extension and (external_number := match_trunk_prefix(config, number)):
        return CallRoute(config, external_number, origin)
    if did := config.dids_by_variant.get(strip_plus_prefix(number)):
        return route_number(config, did.number, origin)
    reason = f"Nothing in the number plan has the number {number}." if number else "The call names no number."
    if origin.extension:
        reason += " No trunk allows its prefix."
    raise CallRejectedError(404, reason, config.tenant)


def _parse_max_forwards(invite: Request) -> int:
    value = invite.headers.get("Max-Forwards") or ""
    if not value.isdecimal():
        return DEFAULT_MAX_FORWARDS
    return min(int(value[:3]), DEFAULT_MAX_FORWARDS)


def _require_available_target(
    config: ConfigSnapshot, target: RouteTarget | None, subject: str
) -> RouteTarget:
    if target is None:
        raise CallRejectedError(480, f"{subject} has no destination.", config.tenant)
    if isinstance(target, Agent) and not target.enabled:
        raise CallRejectedError(480, f"The agent {target.name} is switched off.", config.tenant)
    return target
