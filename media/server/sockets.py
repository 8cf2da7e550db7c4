"""Binding of a node's listening sockets. Node N of a host uses the configured SIP port plus N."""

import socket
import ssl

from hub.core.settings import Address, get_settings
from media.transports import udp_ports

SIP_BUFFER_BYTES = 1 << 20


class NodeStartupError(Exception):
    """The node cannot start. The message is a single line for the operator."""


def bind_sip_udp(number: int) -> socket.socket:
    node_count = get_settings().media_processes
    if not 0 <= number < node_count:
        raise NodeStartupError(f"There is no media node {number}: AIHUB_MEDIA_PROCESSES is {node_count}.")
    address = get_node_address(get_settings().sip_bind, number)
    try:
        sock = udp_ports.bind_udp(address)
    except (OSError, OverflowError) as error:
        raise _build_bind_error("SIP", address, "AIHUB_SIP_BIND", error) from None
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, SIP_BUFFER_BYTES)
    return sock


def get_node_address(address: Address, number: int) -> Address:
    """Return `address` with its port offset by the node's `number`. Port 0 stays 0."""
    return address._replace(port=address.port and address.port + number)


def bind_tcp(
    service_name: str, address: Address, setting_name: str, *, shared: bool = False
) -> socket.socket:
    """Return a socket listening on `address`. `service_name` and `setting_name` appear in the error.

    Pass `shared` if any node can serve any connection: the host's nodes then share the port
    (SO_REUSEPORT).
    """
    try:
        return socket.create_server(
            address, family=address.family, reuse_port=shared and get_settings().media_processes > 1
        )
    except (OSError, OverflowError) as error:
        raise _build_bind_error(service_name, address, setting_name, error) from None


def create_server_tls_context() -> ssl.SSLContext:
    certificate = get_settings().tls_certificate
    if not certificate:
        raise NodeStartupError(
            "AIHUB_SIP_TLS_BIND needs a certificate. Set AIHUB_TLS_CERTIFICATE and AIHUB_TLS_KEY."
        )
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(certificate, get_settings().tls_key, password="")
    except OSError as error:
        hint = "It and AIHUB_TLS_KEY must be PEM files that belong together, with no passphrase."
        raise NodeStartupError(
            f"Cannot use the certificate {certificate} ({error.strerror}). {hint}"
        ) from None
    return context


def create_rtp_port_pool(number: int, host: str) -> udp_ports.RtpPortPool:
    ports = udp_ports.partition_rtp_ports(get_settings().rtp_ports, number, get_settings().media_processes)
    if not ports:
        raise NodeStartupError(f"AIHUB_RTP_PORTS leaves media node {number} no even port. Widen the range.")
    return udp_ports.RtpPortPool(host, ports)


def resolve_advertised_host(family: socket.AddressFamily) -> str:
    """Resolve AIHUB_ADVERTISED_ADDRESS to an IP address. Many PBXs reject host names in SDP."""
    name = get_settings().advertised_address
    try:
        return name and str(socket.getaddrinfo(name, None, family)[0][4][0])
    except OSError, UnicodeError:
        hint = "Give an IP address or a host name, with no port."
        raise NodeStartupError(f"AIHUB_ADVERTISED_ADDRESS {name} cannot be found. {hint}") from None


def _build_bind_error(
    service_name: str, address: Address, setting_name: str, error: Exception
) -> NodeStartupError:
    reason = getattr(error, "strerror", error)
    return NodeStartupError(
        f"Cannot take {service_name} on {address} ({reason}). Set {setting_name} to a free address."
    )
