"""Address resolution and credentials for outbound SIP requests to trunks and PBXs."""

from hub.config.telephony.trunks import PbxRegistration, SipPeer, Trunk
from hub.core.crypto import WrongKeyError, decrypt_secret
from hub.core.settings import Address
from hub.net import ssrf
from media.sip.digest import DigestCredentials
from media.sip.flow import Flow
from media.transports.sip import SipTransport

KEEP_ALIVE_INTERVAL_SECONDS = 25  # Many NATs expire a UDP mapping after 30 s.


class DialError(Exception):
    """An outbound SIP request cannot be sent. The message is for the admin."""


def resolve_server_flow(sip_transport: SipTransport, sip_peer: SipPeer) -> Flow:
    """Return the flow to the server of `sip_peer`, blocking for DNS, or raise DialError.

    A tenant sets a registration's host, so the SSRF guard checks it. Only a system admin sets a trunk's
    host.
    """
    name, port = sip_peer.server_address
    try:
        if isinstance(sip_peer, Trunk):
            hosts = ssrf.resolve_host(name, port)
        else:
            hosts = ssrf.resolve_allowed_addresses(name, port, tls=True)
        usable_hosts = [host for host in hosts if Address(host, port).family == sip_transport.address.family]
        if not usable_hosts:
            raise DialError(f"{name} has no address of the IP version that the hub listens on.")
        return sip_transport.build_flow(Address(usable_hosts[0], port), sip_peer.transport.upper(), name)
    except ssrf.BlockedAddressError as error:
        raise DialError(str(error)) from None
    except OSError, UnicodeError:
        raise DialError(f"The host {name} was not found, or there is no route to it.") from None


def get_digest_credentials(sip_peer: SipPeer) -> DigestCredentials | None:
    if not sip_peer.password:
        return None
    username = sip_peer.username
    if isinstance(sip_peer, PbxRegistration) and sip_peer.auth_username:
        username = sip_peer.auth_username
    try:
        return DigestCredentials(username, decrypt_secret(sip_peer.password))
    except WrongKeyError as error:
        raise DialError(str(error)) from None
