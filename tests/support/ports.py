"""Port allocation for test servers.

The ports are below the ephemeral range, and each test process reserves its own range. So no other socket
can take a port between its allocation and its server's bind.
"""

import fcntl
import itertools
import socket
import tempfile
from functools import cache
from pathlib import Path

FIRST_PORT = 10_200  # Chromium blocks some lower ports.
LAST_PORT = 32_000
PORTS_PER_PROCESS = 1_600
LISTENER_PORT_COUNT = 400  # The rest of each range is for RTP.
RTP_BLOCK_SIZE = 200

_listener_counter = itertools.count()
_rtp_block_counter = itertools.count()
_locks = []


def allocate_port(count=1):
    """Return the first of `count` consecutive ports that are free for both TCP and UDP."""
    for _ in range(LISTENER_PORT_COUNT):
        first_port = _reserve_port_range().start + next(_listener_counter) % (LISTENER_PORT_COUNT - count)
        if all(map(_is_free, range(first_port, first_port + count))):
            for _ in range(count - 1):
                next(_listener_counter)
            return first_port
    raise OSError(f"No {count} consecutive ports are free in {_reserve_port_range()}")


def allocate_rtp_ports():
    blocks = _reserve_port_range()[LISTENER_PORT_COUNT::RTP_BLOCK_SIZE]
    first_port = blocks[next(_rtp_block_counter) % len(blocks)]
    return range(first_port, first_port + RTP_BLOCK_SIZE)


@cache
def _reserve_port_range():
    """Reserve a range for this process, with a file lock that is held until it exits."""
    for first_port in range(FIRST_PORT, LAST_PORT - PORTS_PER_PROCESS, PORTS_PER_PROCESS):
        lock = (Path(tempfile.gettempdir()) / f"aihub-test-ports-{first_port}.lock").open("a")
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            lock.close()
        else:
            _locks.append(lock)
            return range(first_port, first_port + PORTS_PER_PROCESS)
    raise OSError(f"Other test processes have reserved every port range from {FIRST_PORT} to {LAST_PORT}")


def _is_free(port):
    try:
        for socket_type in (socket.SOCK_STREAM, socket.SOCK_DGRAM):
            with socket.socket(type=socket_type) as probe:
                probe.bind(("127.0.0.1", port))
    except OSError:
        return False
    return True
