"""The sd_notify(3) protocol, with which `aihub up` reports its state to systemd."""

import os
import socket
from contextlib import suppress


def notify_systemd(**states: object) -> None:
    """Send `states`, such as READY=1, to NOTIFY_SOCKET. Do nothing if that is unset."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        message = "".join(f"{name}={value}\n" for name, value in states.items())
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sock:
            sock.sendto(message.encode(), "\0" + address[1:] if address.startswith("@") else address)
