"""The names of this host and its media nodes. Each data directory counts as a separate host."""

import socket

from hub.core.settings import get_settings


def get_host_name() -> str:
    return get_settings().machine_name or socket.gethostname()


def build_node_name(number: int) -> str:
    return f"{get_host_name()}-{number}"


def is_local_node(node_name: str) -> bool:
    """Return whether the media node `node_name` runs on this host."""
    return node_name.rpartition("-")[0] == get_host_name()
