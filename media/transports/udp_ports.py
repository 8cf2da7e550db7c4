"""UDP sockets, and the pool of RTP ports."""

import errno
from collections import deque
from functools import lru_cache
from socket import AF_INET6, IPPROTO_IPV6, IPV6_V6ONLY, SOCK_DGRAM, socket
from typing import NamedTuple

from gevent import monkey

from hub.core.settings import Address

MAX_DATAGRAM_BYTES = 65_535
WILDCARD_HOSTS = ("0.0.0.0", "::")

# The media clock polls these sockets itself, so gevent's wrapper would only add overhead.
_unpatched_socket: type[socket] = monkey.get_original("socket", "socket")


def bind_udp(address: Address) -> socket:
    sock = _unpatched_socket(address.family, SOCK_DGRAM)
    try:
        if sock.family == AF_INET6:
            sock.setsockopt(IPPROTO_IPV6, IPV6_V6ONLY, True)
        sock.setblocking(False)
        sock.bind(address)
    except OSError:
        sock.close()
        raise
    return sock


@lru_cache(maxsize=1024)
def get_source_host(peer_host: str) -> str:
    """Return this host's source address on the route to `peer_host`. A UDP connect sends no packet."""
    wildcard_host = "::" if ":" in peer_host else "0.0.0.0"
    with bind_udp(Address(wildcard_host, 0)) as sock:
        sock.connect((peer_host, 9))
        return str(sock.getsockname()[0])


def partition_rtp_ports(ports: range, node_number: int, node_count: int) -> range:
    """Return one node's share of the even `ports`. RTCP uses the odd port above each."""
    even_ports = ports[ports.start % 2 : -1 : 2]
    start = len(even_ports) * node_number // node_count
    stop = len(even_ports) * (node_number + 1) // node_count
    return even_ports[start:stop]


class RtpSocketPair(NamedTuple):
    rtp: socket
    rtcp: socket


def bind_rtp_pair(address: Address) -> RtpSocketPair:
    rtp = bind_udp(address)
    try:
        return RtpSocketPair(rtp, bind_udp(address._replace(port=rtp.getsockname()[1] + 1)))
    except OSError:
        rtp.close()
        raise


class RtpPortPool:
    """Allocates the least recently used port, so that a call's late packets do not reach the next call."""

    def __init__(self, host: str, ports: range) -> None:
        self.free_ports = deque(ports)
        self._host = host

    def acquire_sockets(self) -> RtpSocketPair:
        """Bind the next free port pair. Raise OSError if none can be bound."""
        for _ in range(len(self.free_ports)):
            try:
                sockets = bind_rtp_pair(Address(self._host, self.free_ports[0]))
            except OSError as error:
                if error.errno != errno.EADDRINUSE:
                    raise
                self.free_ports.rotate(-1)  # Another process has bound the port. Try it again later.
            else:
                self.free_ports.popleft()
                return sockets
        raise OSError(errno.EADDRINUSE, "All of AIHUB_RTP_PORTS are in use")

    def release_sockets(self, sockets: RtpSocketPair) -> None:
        self.free_ports.append(sockets.rtp.getsockname()[1])
        for sock in sockets:
            sock.close()
