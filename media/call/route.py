"""Call routes: where a call comes from, and the targets that it can be routed to."""

import re
from typing import NamedTuple

from hub.cdr.events import DisconnectedBy, LegStartedEvent
from hub.config.agent.agent import Agent
from hub.config.snapshot import ConfigSnapshot
from hub.config.telephony.call_flows import CallFlow
from hub.config.telephony.destination import DESTINATION_TYPES, Destination, DestinationType
from hub.config.telephony.extensions import CallQueue, Extension, RingGroup
from hub.config.telephony.trunks import Did, SipPeer, Trunk
from hub.schema.base import strip_plus_prefix
from media.sip.flow import Flow

DEFAULT_MAX_FORWARDS = 70  # RFC 3261, 8.1.1.6

_VOICEMAIL_TYPE = DESTINATION_TYPES["voicemail"]
# Voicemail is left out because it references an extension, like the extension type.
_DESTINATION_TYPES_BY_RESOURCE_KIND = {
    destination_type.resource_kind: destination_type
    for destination_type in DESTINATION_TYPES.values()
    if destination_type is not _VOICEMAIL_TYPE
}


class CallOrigin(NamedTuple):
    """How a party is connected to the hub. All fields are None for test calls and streams."""

    sip_peer: SipPeer | None = None
    extension: Extension | None = None
    flow: Flow | None = None


class VoicemailTarget(NamedTuple):
    extension: Extension


class ExternalNumber(NamedTuple):
    """A number outside the tenant's number plan, which is dialled through `sip_peer`."""

    number: str
    sip_peer: SipPeer
    flow: Flow | None = None  # The inbound call's flow, used if `sip_peer` has no host.


class Hangup(NamedTuple):
    """The terminal destination, which ends the call."""

    disconnected_by: DisconnectedBy = "system"
    is_failure: bool = False


# Not `type` aliases, because `isinstance` reads them. A configured target has a `DestinationType`.
ConfiguredTarget = Agent | Extension | CallQueue | RingGroup | CallFlow | VoicemailTarget
RouteTarget = ConfiguredTarget | ExternalNumber


class CallRoute(NamedTuple):
    config: ConfigSnapshot
    target: RouteTarget | Hangup  # Hangup for a passive call, which is not routed.
    origin: CallOrigin = CallOrigin()
    did: Did | None = None
    diverted_from: str = ""
    max_forwards: int = DEFAULT_MAX_FORWARDS  # Ends a routing loop between the hub and a PBX.
    is_test: bool = False


def get_destination_type(target: ConfiguredTarget) -> DestinationType:
    if isinstance(target, VoicemailTarget):
        return _VOICEMAIL_TYPE
    return _DESTINATION_TYPES_BY_RESOURCE_KIND[target.kind]


def resolve_destination(config: ConfigSnapshot, destination: Destination) -> RouteTarget | None:
    for field, kind, key in destination.targets:
        resource = config.find_resource(kind, key)
        if isinstance(resource, Extension) and field == _VOICEMAIL_TYPE.field:
            return VoicemailTarget(resource)
        if isinstance(resource, RouteTarget):
            return resource
    return None


def resolve_number(config: ConfigSnapshot, number: str) -> RouteTarget | None:
    """Return the target of `number` in the tenant's number plan, following a DID to its destination."""
    resource = config.number_plan.get(strip_plus_prefix(number))
    return resolve_destination(config, resource) if isinstance(resource, Did) else resource


def match_trunk_prefix(config: ConfigSnapshot, number: str) -> ExternalNumber | None:
    """Return `number` on the trunk with the longest matching prefix, or None if no trunk allows it."""
    matches = [
        (len(prefix), trunk)
        for trunk in config.trunks
        for prefix in trunk.prefixes
        if number.startswith(prefix)
    ]
    if not (matches and re.fullmatch(r"\+?[0-9]+", number)):
        return None
    _, best_trunk = max(matches, key=lambda match: match[0])
    return ExternalNumber(number, best_trunk)


def get_extension_trunk(config: ConfigSnapshot, extension: Extension) -> Trunk | None:
    trunk = config.find_resource(Trunk.kind, extension.trunk)
    return trunk if isinstance(trunk, Trunk) else None


def build_leg_started_event(
    target: Extension | CallQueue | RingGroup | CallFlow | VoicemailTarget | ExternalNumber,
) -> LegStartedEvent:
    if isinstance(target, ExternalNumber):
        return LegStartedEvent(kind="outside", key=target.number, name=target.sip_peer.name)
    leg_kind = get_destination_type(target).leg_kind
    assert leg_kind, f"{type(target).__name__} has no leg kind in DESTINATION_TYPES"
    resource = target.extension if isinstance(target, VoicemailTarget) else target
    key = resource.number if isinstance(resource, Extension) else resource.name
    return LegStartedEvent(kind=leg_kind, key=key, name=resource.name)
