"""The SSRF guard.

A tenant's URL may reach public addresses over TLS, and the networks in `AIHUB_ALLOW_NETWORKS`.
"""

import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import urlsplit

from hub.core.settings import get_settings

DNS_TIMEOUT_SECONDS = 2
_TLS_REQUIRED_MESSAGE = "Use https:// for a public address."
_NAT64_NETWORK = ip_network("64:ff9b::/96")


class BlockedAddressError(OSError):
    """The SSRF guard does not allow this address. The message is shown to the admin."""


def check_address(address: IPv4Address | IPv6Address, *, tls: bool) -> None:
    """Raise `BlockedAddressError` unless `address` is allowed.

    An IPv6 address that embeds an IPv4 address (IPv4-mapped, 6to4 or NAT64) is checked as that address.
    """
    if isinstance(address, IPv6Address):
        embedded = IPv4Address(address.packed[-4:]) if address in _NAT64_NETWORK else None
        address = address.ipv4_mapped or address.sixtofour or embedded or address
    if any(address in network for network in get_settings().allow_networks):
        return
    if not address.is_global or address.is_multicast:
        raise BlockedAddressError(
            f"{address} is not a public address. The operator can allow it in AIHUB_ALLOW_NETWORKS."
        )
    if not tls:
        raise BlockedAddressError(_TLS_REQUIRED_MESSAGE)


def check_url(url: str, *, resolve_dns: bool = False) -> None:
    """Raise `BlockedAddressError` if `url` is already known to be blocked, such as when it is saved.

    With `resolve_dns`, a host name is also resolved, and a failed or slow lookup passes. The check in
    `resolve_allowed_addresses` is the authoritative one, because DNS records can change.
    """
    parts = urlsplit(url)
    host = parts.hostname or ""
    tls = parts.scheme in ("https", "wss")
    with suppress(ValueError):
        return check_address(ip_address("127.0.0.1" if host == "localhost" else host), tls=tls)
    if not (tls or get_settings().allow_networks):
        raise BlockedAddressError(_TLS_REQUIRED_MESSAGE)
    if resolve_dns:
        executor = ThreadPoolExecutor(1)
        with suppress(socket.gaierror, UnicodeError, TimeoutError):
            lookup = executor.submit(resolve_allowed_addresses, host, 0, tls=tls)
            executor.shutdown(wait=False)
            lookup.result(DNS_TIMEOUT_SECONDS)
    return None


def resolve_host(host: str, port: int) -> list[str]:
    """Return the IP addresses of `host`.

    An IP literal skips `getaddrinfo`, which in the media process waits for one of a few resolver threads.
    """
    with suppress(ValueError):
        return [str(ip_address(host))]
    return [
        str(address_info[4][0]) for address_info in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    ]


def resolve_allowed_addresses(host: str, port: int, *, tls: bool) -> list[str]:
    """Return the allowed addresses of `host`, or raise `BlockedAddressError` if all are blocked.

    Connect to these addresses and never resolve `host` again, which would allow DNS rebinding.
    """
    allowed_addresses = []
    blocked_error = None
    for address in resolve_host(host, port):
        try:
            check_address(ip_address(address), tls=tls)
            allowed_addresses.append(address)
        except BlockedAddressError as error:
            blocked_error = error
    if blocked_error and not allowed_addresses:
        raise blocked_error
    return allowed_addresses
