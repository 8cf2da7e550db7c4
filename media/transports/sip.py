"""SIP transport: a UDP socket read by the media clock, and a greenlet per TCP or TLS connection."""

import logging
import ssl
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from socket import IPPROTO_TCP, SHUT_RDWR, SO_KEEPALIVE, SOL_SOCKET, TCP_NODELAY, socket

import gevent
from gevent.queue import Queue

from hub.core.settings import Address, get_settings
from hub.net.connect import CONNECT_TIMEOUT_SECONDS, open_socket
from media.runtime.media_clock import MediaClock
from media.sip import trusted_proxies
from media.sip.exceptions import SipMessageTooLargeError
from media.sip.flow import Flow
from media.sip.framing import PING, PONG, SipStreamFramer
from media.transports.udp_ports import MAX_DATAGRAM_BYTES, WILDCARD_HOSTS, get_source_host

MAX_MESSAGES_PER_READ = 8  # Keeps a SIP flood from starving the audio.
MAX_CONNECTIONS = 5000
MAX_CONNECTIONS_PER_HOST = 500
MAX_QUEUED_MESSAGES = 1000
FIRST_MESSAGE_TIMEOUT_SECONDS = 30
IDLE_TIMEOUT_SECONDS = 5 * 3600  # Longer than the maximum call duration.

log = logging.getLogger(__name__)


class SipTransport:
    _on_message: Callable[[bytes, Flow], None]
    _on_connection_lost: Callable[[Flow, str], None]

    def __init__(self, clock: MediaClock, udp_socket: socket, advertised_host: str = "") -> None:
        self.address = Address(*udp_socket.getsockname()[:2])
        self._clock = clock
        self._udp_socket = udp_socket
        self._advertised_host = advertised_host or self.address.host
        self._ports = {"UDP": self.address.port}
        self._send_queues: dict[Flow, Queue[bytes]] = {}
        self._connection_counts: Counter[str] = Counter()

    def __str__(self) -> str:
        return f"SIP on {self.address}"

    def start_receiving(
        self, on_message: Callable[[bytes, Flow], None], on_connection_lost: Callable[[Flow, str], None]
    ) -> None:
        """Start reading the UDP socket. Call this before sending or accepting connections.

        `on_connection_lost` receives the flow and the reason when a connection closes or cannot be opened.
        """
        self._on_message = on_message
        self._on_connection_lost = on_connection_lost
        self._clock.add_reader(self._udp_socket, self)

    def build_flow(self, remote: Address, transport: str = "UDP", name: str = "") -> Flow:
        # A trusted proxy identifies nodes by their local addresses, not by their NAT addresses.
        host = self.address.host if trusted_proxies.is_trusted_proxy(remote.host) else self._advertised_host
        host = get_source_host(remote.host) if host in WILDCARD_HOSTS else host
        return Flow(remote, Address(host, self._ports.get(transport, self.address.port)), transport, name)

    def build_proxied_flow(self, proxy: Flow, remote: Address, transport: str) -> Flow:
        """Return the flow to a peer at `remote` whose signalling, but not RTP, passes through `proxy`."""
        proxy = self.build_flow(proxy.remote, proxy.transport, proxy.name)
        host = self._advertised_host
        if host in WILDCARD_HOSTS:
            host = proxy.local.host
            with suppress(OSError):  # Possibly only the proxy has a route to the peer.
                host = get_source_host(remote.host) if remote.family == self.address.family else host
        return Flow(remote, proxy.local._replace(host=host), transport, proxy=proxy)

    @property
    def address_behind_proxies(self) -> Address | None:
        """This node's address for other nodes, or None if no proxies distribute calls among them."""
        for network in get_settings().sip_proxies:
            with suppress(OSError):
                return self.get_node_address(str(next(iter(network.hosts()))))
        return None

    def get_node_address(self, peer_host: str) -> Address:
        """Return the address at which other nodes reach this one. It is never the NAT address.

        If the socket is bound to a wildcard address, use the interface that routes to `peer_host`.
        """
        if self.address.host in WILDCARD_HOSTS:
            return self.address._replace(host=get_source_host(peer_host))
        return self.address

    def is_open(self, flow: Flow) -> bool:
        return not flow.is_reliable or flow in self._send_queues

    def send_message(self, data: bytes, flow: Flow) -> None:
        if not flow.is_reliable:
            with suppress(OSError):  # Equivalent to packet loss, which retransmission handles.
                self._udp_socket.sendto(data, flow.remote)
            return
        if flow not in self._send_queues:
            self._send_queues[flow] = Queue()
            gevent.spawn(self._open_outbound_connection, flow)
        if self._send_queues[flow].qsize() < MAX_QUEUED_MESSAGES:
            self._send_queues[flow].put(data)

    def read_socket(self) -> None:
        for _ in range(MAX_MESSAGES_PER_READ):
            try:
                data, (host, port, *_) = self._udp_socket.recvfrom(MAX_DATAGRAM_BYTES)
                flow = self.build_flow(Address(host, port))
            except OSError:
                return
            self._on_message(data, flow)

    def handle_error(self) -> None:
        """Do nothing: only the message that raised the exception is lost."""

    def accept_connections(self, server: socket, tls_context: ssl.SSLContext | None = None) -> None:
        """Accept TCP connections on `server` forever, with TLS if `tls_context` is given."""
        transport = "TLS" if tls_context else "TCP"
        self._ports[transport] = server.getsockname()[1]
        while True:
            try:
                sock, (host, port, *_) = server.accept()
            except OSError:  # For example, the process has run out of file descriptors.
                gevent.sleep(0.1)
                continue
            if (
                self._connection_counts.total() >= MAX_CONNECTIONS
                or self._connection_counts[host] >= MAX_CONNECTIONS_PER_HOST
            ):
                sock.close()
            else:
                self._connection_counts[host] += 1
                gevent.spawn(
                    self._handle_inbound_connection, sock, Address(host, port), transport, tls_context
                )
            gevent.sleep(0.001)  # Yield to the media clock.

    def _handle_inbound_connection(
        self, sock: socket, remote: Address, transport: str, tls_context: ssl.SSLContext | None
    ) -> None:
        try:
            with suppress(OSError), sock:
                sock.settimeout(FIRST_MESSAGE_TIMEOUT_SECONDS)
                sock.setsockopt(IPPROTO_TCP, TCP_NODELAY, 1)
                flow = self.build_flow(remote, transport)
                with tls_context.wrap_socket(sock, server_side=True) if tls_context else sock as connection:
                    self._send_queues[flow] = Queue()
                    self._serve_connection(connection, flow)
        finally:
            self._connection_counts -= {remote.host: 1}

    def _open_outbound_connection(self, flow: Flow) -> None:
        """Connect and serve `flow`, if it leads to a host that an admin configured.

        The hub never connects back to a peer that opened the connection. That peer must reconnect.
        """
        try:
            if not flow.name:
                raise ConnectionError("its connection has closed")
            sock = open_socket(
                *flow.remote, flow.name if flow.transport == "TLS" else None, CONNECT_TIMEOUT_SECONDS
            )
        except OSError as error:
            cause = getattr(error, "verify_message", None) or error.strerror or error
            self._report_connection_lost(
                flow, f"No {flow.transport} connection to {flow.name or flow.remote.host}: {cause}"
            )
        else:
            with sock:
                self._serve_connection(sock, flow)

    def _serve_connection(self, sock: socket, flow: Flow) -> None:
        send_queue = self._send_queues[flow]
        framer = SipStreamFramer()
        writer_task = gevent.spawn(_write_queued_messages, sock, send_queue)
        first_message_timeout = gevent.Timeout.start_new(FIRST_MESSAGE_TIMEOUT_SECONDS, TimeoutError())
        try:
            with suppress(OSError, SipMessageTooLargeError):
                sock.setsockopt(SOL_SOCKET, SO_KEEPALIVE, 1)
                sock.settimeout(IDLE_TIMEOUT_SECONDS)
                while data := sock.recv(MAX_DATAGRAM_BYTES):
                    for message in framer.receive_data(data):
                        first_message_timeout.cancel()
                        self._dispatch_message(message, flow)
                        gevent.sleep(0)
        finally:
            first_message_timeout.close()
            writer_task.kill()
            self._report_connection_lost(flow, f"The {flow.transport} connection closed")

    def _dispatch_message(self, message: bytes, flow: Flow) -> None:
        if message == PING:
            if not flow.name:  # Only the server side replies, or two servers would reply forever.
                self.send_message(PONG, flow)
            return
        try:
            self._on_message(message, flow)
        except Exception:
            log.exception("Unexpected error in %s.", self)

    def _report_connection_lost(self, flow: Flow, reason: str) -> None:
        self._send_queues.pop(flow, None)
        self._on_connection_lost(flow, reason)


def _write_queued_messages(sock: socket, send_queue: Queue[bytes]) -> None:
    with suppress(OSError):
        try:
            while True:
                sock.sendall(send_queue.get())
        except OSError:
            sock.shutdown(SHUT_RDWR)  # This also ends the read loop.
