"""Checks that run before any process starts: the data directory lock, and free ports."""

import errno
import fcntl
import socket
import time
from collections.abc import Iterator
from itertools import combinations
from typing import IO

import click

from hub.core.settings import Address, get_settings
from media.server.sockets import get_node_address
from media.transports.udp_ports import WILDCARD_HOSTS

LOCK_TIMEOUT_SECONDS = 2  # Long enough for the processes of a killed hub to exit.


def lock_data_directory() -> IO[str]:
    """Take the data directory's exclusive lock, which is held until the returned file is closed."""
    lock = (get_settings().run_dir / "up.lock").open("w")
    deadline = time.monotonic() + LOCK_TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return lock
        except BlockingIOError:
            time.sleep(0.05)
    lock.close()
    raise click.ClickException(
        f"A hub is already running on {get_settings().data_dir}. Stop it, or set another AIHUB_DATA_DIR."
    )


def check_ports(*, web: bool = True, media: bool = True) -> None:
    """Raise `ClickException` if a listen address is in use, invalid, or configured twice."""
    listeners = [("AIHUB_HTTP_BIND", get_settings().http_bind)] if web else []
    if media:
        listeners += _iter_media_listeners()
    for variable, address in listeners:
        if variable == "AIHUB_SIP_BIND":
            _check_port_free(variable, address, socket.SOCK_DGRAM)
        _check_port_free(variable, address, socket.SOCK_STREAM)
    for first, second in combinations(listeners, 2):
        _check_no_port_conflict(*first, *second)


def _iter_media_listeners() -> Iterator[tuple[str, Address]]:
    yield "AIHUB_STREAM_BIND", get_settings().stream_bind
    if address := get_settings().audiosocket_bind:
        yield "AIHUB_AUDIOSOCKET_BIND", address
    for node_index in range(get_settings().media_processes):
        yield "AIHUB_SIP_BIND", get_node_address(get_settings().sip_bind, node_index)
        if address := get_settings().sip_tls_bind:
            yield "AIHUB_SIP_TLS_BIND", get_node_address(address, node_index)


def _check_no_port_conflict(
    variable: str, address: Address, other_variable: str, other_address: Address
) -> None:
    """Reject two listeners that are configured with the same port.

    This is a common mistake: the port after HTTP's 8000 is the stream port, and 5061 is a second node's
    SIP port.
    """
    hosts = {address.host, other_address.host}
    if address.port == other_address.port and (len(hosts) == 1 or hosts.intersection(WILDCARD_HOSTS)):
        raise click.ClickException(
            f"{variable} and {other_variable} both have port {address.port}. Change one of them."
        )


def _check_port_free(variable: str, address: Address, socket_type: socket.SocketKind) -> None:
    if not 0 < address.port <= 65535:
        raise click.ClickException(f"There is no port {address.port}. Change {variable}.")
    protocol = "TCP" if socket_type == socket.SOCK_STREAM else "UDP"
    try:
        with socket.socket(address.family, socket_type) as probe:
            # SO_REUSEADDR, as the web server sets it, or TIME_WAIT sockets would fail a restart.
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, protocol == "TCP")
            probe.bind(address)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            message = f"{protocol} port {address.port} on {address.host} is already in use"
            raise click.ClickException(f"{message}. Stop what uses it, or change {variable}.") from None
        raise click.ClickException(
            f"Cannot listen on {address}: {error.strerror}. Change {variable}."
        ) from None
