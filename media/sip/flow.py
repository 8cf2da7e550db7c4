"""Transport flows (RFC 5626), and the rules for where requests and responses may be sent."""

import re
from ipaddress import ip_address
from typing import NamedTuple

from sipmessage import URI, Request, Via

from hub.core.settings import Address
from media.sip.message import get_header_values, get_parameter, get_top_via

DEFAULT_PORT = 5060


class Flow(NamedTuple):
    """A transport and the pair of addresses between which messages travel."""

    remote: Address
    local: Address  # The advertised address, as used in Via, Contact and SDP.
    transport: str = "UDP"
    name: str = ""  # Host name, if we may open the connection. A TLS certificate must match it.
    proxy: Flow | None = None  # The flow to a trusted proxy, if there is one in between.

    @property
    def is_reliable(self) -> bool:
        return self.transport != "UDP"

    @property
    def uri_parameter(self) -> str:
        return f";transport={self.transport.lower()}" if self.is_reliable else ""

    def with_remote(self, remote: Address) -> Flow:
        return self._replace(remote=remote)

    def can_reach(self, host: str) -> bool:
        """Return whether `host`, which the peer signalled, is a safe and routable destination.

        A host name is refused because it needs a DNS lookup. A private address from a public peer is
        behind its NAT. Trusting it, or a loopback address, would let a caller direct packets at the hub's
        own network (SSRF).
        """
        if self.proxy and host == self.proxy.remote.host:  # The proxy also relays the media.
            return True
        try:
            target = ip_address(host)
            peer = ip_address(self.remote.host)
        except ValueError:
            return False
        if target.version != peer.version or target.is_multicast or target.is_unspecified:
            return False
        if target.is_loopback or target.is_link_local:
            return (target.is_loopback, target.is_link_local) == (peer.is_loopback, peer.is_link_local)
        return target.is_global or not peer.is_global


def get_host_and_port(uri_or_via: URI | Via) -> Address:
    """Return the address in a URI or Via, with `DEFAULT_PORT` if its port is absent or invalid."""
    port = uri_or_via.port if uri_or_via.port and uri_or_via.port < 2**16 else DEFAULT_PORT
    return Address(uri_or_via.host.strip("[]"), port)


def record_request_source(request: Request, flow: Flow) -> Flow:
    """Add `received` and `rport` to the top Via of `request`, and return the flow for its responses.

    See RFC 3261 18.2 and RFC 3581.
    """
    via = get_top_via(request)
    sent_by = get_host_and_port(via)
    has_rport = get_parameter(via.parameters, "rport") is not None
    if has_rport or sent_by.host != flow.remote.host:
        top_via, *other_vias = get_header_values(request, "Via")
        top_via = re.sub(r"(?i);\s*(rport|received)\b[^;]*", "", top_via) + f";received={flow.remote.host}"
        if has_rport:
            top_via += f";rport={flow.remote.port}"
        request.headers.setlist("Via", [top_via, *other_vias])
    if has_rport or flow.is_reliable:
        return flow
    return flow.with_remote(Address(flow.remote.host, sent_by.port))
