"""The addresses at which a PBX or a phone reaches this hub."""

from contextlib import suppress
from urllib.parse import urlsplit

from flask import request
from redis import RedisError

from hub.cluster import node_registry
from hub.core.settings import Address, get_settings, is_loopback


def get_sip_address() -> Address:
    """Return the SIP address for phones: the public one, a running node's, or the configured listener."""
    settings = get_settings()
    if settings.sip_public_address:
        return settings.sip_public_address
    host, port = settings.sip_bind
    with suppress(RedisError, IndexError):
        node = node_registry.list_running_nodes()[0]
        host = node.sip_host
        port = node.sip_port
    return Address(settings.advertised_address or host, port).local_address


def get_public_address(bind: Address) -> Address:
    """Return the address to advertise for `bind`. For a wildcard, guess the request's host name."""
    if is_loopback(bind.host) or bind == get_settings().sip_public_address:
        return bind
    is_wildcard = bind != bind.local_address
    host = (urlsplit(request.host_url).hostname or "localhost") if is_wildcard else bind.host
    return bind._replace(host=get_settings().advertised_address or host)


def get_loopback_warning(protocol: str, variable: str, bind: Address) -> str | None:
    if is_loopback(bind.host):
        return (
            f"The hub takes {protocol} only on loopback ({bind}), so only a phone system on its own machine "
            f"can reach it. The operator sets {variable} to change that."
        )
    if is_loopback(host := get_public_address(bind).host):
        return (
            f"These settings call the hub {host}, which works only on its own machine. Open this page by the "
            "hub's real name, or have the operator set AIHUB_ADVERTISED_ADDRESS."
        )
    return None
