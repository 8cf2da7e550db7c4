"""Resolution of a request's real source behind a trusted proxy.

Trunk matching, lockouts, the rejection log and RTP latching all use this address.
"""

from sipmessage import Request

from media.call.rejections import CallRejectedError
from media.sip import trusted_proxies
from media.sip.flow import Flow
from media.transports.sip import SipTransport


def resolve_source_flow(sip_transport: SipTransport, request: Request, flow: Flow) -> Flow:
    """Return the flow to the original sender of `request`, which arrived on `flow`.

    Raise CallRejectedError if a trusted proxy's source header is invalid. Falling back to the proxy's own
    address would give its privileges to every sender.
    """
    try:
        reported_source = trusted_proxies.parse_reported_source(request, flow)
    except ValueError:
        hint = "It must send one, such as sip:198.51.100.7:5060;transport=udp."
        raise CallRejectedError(
            400, f"The proxy's {trusted_proxies.SOURCE_HEADER} header cannot be read. {hint}"
        ) from None
    if not reported_source:
        return flow
    return sip_transport.build_proxied_flow(trusted_proxies.get_return_flow(request, flow), *reported_source)
