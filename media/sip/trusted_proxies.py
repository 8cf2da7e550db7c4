"""Trusted SIP proxies, which the operator configures. Only they may report a request's original source."""

from ipaddress import ip_address

from sipmessage import URI, Request

from hub.core.settings import Address, get_settings
from media.sip.flow import Flow, get_host_and_port
from media.sip.message import get_header_values, get_parameter, get_top_via

SOURCE_HEADER = "X-AIHub-Source"  # For example, sip:198.51.100.7:5060;transport=udp
TRANSPORTS = ("UDP", "TCP", "TLS", "WS", "WSS", "SCTP")


def is_trusted_proxy(host: str) -> bool:
    return any(ip_address(host) in network for network in get_settings().sip_proxies)


def parse_reported_source(request: Request, flow: Flow) -> tuple[Address, str] | None:
    """Return the address and transport in `SOURCE_HEADER`, or None unless a trusted proxy sent it.

    Raise ValueError if the header is invalid or repeated.
    """
    if not is_trusted_proxy(flow.remote.host):
        return None
    values = get_header_values(request, SOURCE_HEADER)
    if not values:
        return None
    if len(values) > 1:  # The proxy should have removed the value that the client supplied.
        raise ValueError(f"{SOURCE_HEADER} has {len(values)} values, expected 1")
    try:
        uri = URI.parse(values[0])
    except TypeError:  # sipmessage raises it for a parameter named "self".
        raise ValueError(f"{SOURCE_HEADER} is not a valid URI: {values[0]!r}") from None
    transport = (get_parameter(uri.parameters, "transport") or "UDP").upper()
    if transport not in TRANSPORTS:
        raise ValueError(f"{SOURCE_HEADER} has the unknown transport {transport!r}")
    host, port = get_host_and_port(uri)
    return Address(str(ip_address(host)), port), transport


def get_return_flow(request: Request, flow: Flow) -> Flow:
    """Return a flow to the listening port of the proxy that sent `request`.

    Unlike the inbound connection, it is usable from any node and long after the request.
    """
    sent_by = get_host_and_port(get_top_via(request))
    if not flow.is_reliable:
        return flow
    return flow._replace(remote=flow.remote._replace(port=sent_by.port), name=sent_by.host)
