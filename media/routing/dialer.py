"""Origination of SIP calls: to a registered phone, through a trunk, or to another node."""

from collections.abc import Sequence
from typing import NamedTuple

from sipmessage import URI

from hub.cluster.leases import PhoneBinding
from hub.config.snapshot import ConfigSnapshot
from hub.config.telephony.extensions import Extension
from hub.config.telephony.trunks import PbxRegistration, SipPeer, Trunk
from hub.core.settings import Address, get_settings
from media.auth.tenant_identification import build_call_token_header
from media.call.call import Call
from media.legs.sip import SipLeg
from media.legs.sip_leg_manager import SipLegManager
from media.routing.outbound_party import OutboundParty
from media.runtime.call_timers import Timeline
from media.sip import node_relay
from media.sip.caller_id import ANONYMOUS
from media.sip.dialog import SipDialog
from media.sip.flow import Flow
from media.sip.message import SipHeaders, quote_string
from media.transports.outbound import DialError, get_digest_credentials, resolve_server_flow
from media.transports.sip import SipTransport


class DialTarget(NamedTuple):
    """The Request-URI, flow and options of one outbound INVITE."""

    uri: str
    flow: Flow
    srtp: bool = False
    sip_peer: SipPeer | None = None
    relayed_flow: Flow | None = None  # From the node at the remote end of `flow` to the phone.
    headers: SipHeaders = {}
    path: Sequence[str] = ()  # The Path by which the proxy of `flow` reaches the phone (RFC 3327).


class Dialer:
    def __init__(self, timeline: Timeline, sip_transport: SipTransport, leg_manager: SipLegManager) -> None:
        self.timeline = timeline
        self._transport = sip_transport
        self._leg_manager = leg_manager

    def build_trunk_target(
        self, config: ConfigSnapshot, sip_peer: SipPeer, number: str, inbound_flow: Flow | None = None
    ) -> DialTarget:
        """Return the target for `number` at `sip_peer`, using `inbound_flow` if the peer has no host.

        Block for the DNS lookup, and raise DialError if the peer cannot be dialled.
        """
        if config.demo:
            raise DialError("The demo tenant never dials out.")
        flow = resolve_server_flow(self._transport, sip_peer) if sip_peer.host else inbound_flow
        if not flow:
            raise DialError(f"The trunk {sip_peer.name} has no host.")
        proxy = get_settings().sip_outbound_proxy
        # TLS bypasses the proxy, so that the hub verifies the certificate and SDES keys stay encrypted.
        if proxy and sip_peer.host and isinstance(sip_peer, Trunk) and flow.transport != "TLS":
            flow = self._transport.build_proxied_flow(
                self._transport.build_flow(proxy), flow.remote, flow.transport
            )
        uri = URI("sip", sip_peer.host or str(flow.remote), number)
        return DialTarget(f"{uri}{flow.uri_parameter}", flow, sip_peer.srtp, sip_peer)

    def build_phone_target(self, phone: PhoneBinding, extension: Extension) -> DialTarget:
        if proxy := phone.proxy:
            proxy_flow = Flow(proxy.address, phone.local, proxy.transport, proxy.name)
            try:
                flow = self._transport.build_proxied_flow(proxy_flow, phone.remote, phone.transport)
            except OSError:
                raise DialError(f"There is no route to its proxy at {proxy.address}.") from None
            return DialTarget(phone.contact, flow, extension.srtp, path=proxy.path)
        flow = Flow(phone.remote, phone.local, phone.transport)
        if phone.node == self._transport.get_node_address(phone.remote.host):
            return DialTarget(phone.contact, flow, extension.srtp)
        return DialTarget(phone.contact, self._build_node_flow(phone.node), extension.srtp, relayed_flow=flow)

    def build_replaces_targets(
        self, config: ConfigSnapshot, replaces: str, other_nodes: set[Address]
    ) -> list[DialTarget]:
        """Target this node if it has the dialog `replaces`, and otherwise each of `other_nodes`."""
        local_node = self._transport.address.local_address
        nodes = {local_node} if self._leg_manager.find_replaced_leg(replaces) else other_nodes
        headers = {"Replaces": replaces, **build_call_token_header(config.tenant)}
        return [
            DialTarget(f"sip:aihub@{node}", self._build_node_flow(node), headers=headers) for node in nodes
        ]

    def dial_target(self, call: Call, target: DialTarget, party: OutboundParty) -> SipLeg:
        """Send an INVITE to `target` and return its leg, attached to `party`. May raise DialError."""
        sip_peer = target.sip_peer
        caller = call.caller
        if isinstance(sip_peer, Trunk) and sip_peer.caller_id:
            caller = sip_peer.caller_id
        caller_address = _format_caller_address(caller, call.origin.extension, target.flow)
        from_address = caller_address
        if isinstance(sip_peer, PbxRegistration):
            # The PBX identifies its extension by From, so the caller goes only in P-Asserted-Identity.
            from_address = f"<{URI('sip', sip_peer.host, sip_peer.username)}>"
        dialog = SipDialog.create_outgoing(from_address, target.uri, target.flow.proxy or target.flow)
        dialog.is_flow_pinned = sip_peer is None or target.flow.proxy is not None
        dialog.route_set = list(target.path)
        peer_flow = target.flow
        if target.relayed_flow:
            dialog.route_set = [node_relay.build_relay_route(dialog, target.relayed_flow)]
            peer_flow = self._transport.build_flow(target.relayed_flow.remote)
        headers = {"Max-Forwards": str(call.route.max_forwards), **target.headers}
        if sip_peer:
            headers |= {"Privacy": "id"} if caller == ANONYMOUS else {"P-Asserted-Identity": caller_address}
        credentials = get_digest_credentials(sip_peer) if sip_peer else None
        session = self._leg_manager.user_agent.create_uac_session(dialog, peer_flow)
        session.sdp.requires_srtp = target.srtp
        try:
            leg = self._leg_manager.open_leg(session, caller, party.callee.number)
        except OSError as error:
            session.discard()
            raise DialError(f"No port could be opened for the audio: {error.strerror}.") from None
        leg.on_answer = party.handle_answer
        leg.attach_party(party)
        session.send_invite(leg.socket.getsockname()[1], headers, credentials)
        return leg

    def _build_node_flow(self, node: Address) -> Flow:
        return Flow(node, self._transport.get_node_address(node.host))


def _format_caller_address(caller: str, extension: Extension | None, flow: Flow) -> str:
    if caller == ANONYMOUS:
        return '"Anonymous" <sip:anonymous@anonymous.invalid>'
    name = f"{quote_string(extension.name)} " if extension and extension.name else ""
    return f"{name}<{URI('sip', str(flow.local), caller)}>"
