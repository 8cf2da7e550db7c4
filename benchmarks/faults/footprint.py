# mypy: allow-untyped-calls
"""Snapshots of the resources that a hub's processes hold."""

import re
import signal
from collections import Counter
from socket import SOCK_DGRAM
from typing import Any

from redis import Redis

from benchmarks.faults.harness import RTP_PORTS, FaultHarness, wait_until
from hub.core.settings import Settings

PROCESS_COMMANDS = {
    "media": "-m media 0",
    "web": "gunicorn",
    "worker": "-m workers",
    "jobs": "-m workers jobs",
    "batches": "-m workers batches",
}
type Footprint = dict[str, Counter[str]]  # By metric, then by process name or Redis key prefix.


def measure_footprint(harness: FaultHarness) -> Footprint:
    footprint: Footprint = {name: Counter() for name in ("memory", "sockets", "descriptors", "ports")}
    parents = {name: harness.find_process(command) for name, command in PROCESS_COMMANDS.items()} | {
        "Redis": harness.redis_process
    }
    for name, parent in parents.items():
        for process in (parent, *parent.children()):
            sockets = process.net_connections("all")
            footprint["memory"][name] += round(process.memory_info().rss / 1e6)
            footprint["sockets"][name] += len(sockets)
            footprint["descriptors"][name] += process.num_fds()
            footprint["ports"][name] += sum(_is_rtp_socket(sock, harness) for sock in sockets)
    greenlets, blocks = _read_debug_stats(harness)
    return footprint | {
        "greenlets": Counter(media=greenlets),
        "blocks": Counter(media=blocks),
        "spool": Counter(spool=harness.count_spooled_calls()),
        "keys": _count_redis_keys(harness),
    }


def _is_rtp_socket(sock: Any, harness: FaultHarness) -> bool:
    port = getattr(sock.laddr, "port", 0)
    return sock.type == SOCK_DGRAM and port in RTP_PORTS and port != harness.hub.sip_port


def _read_debug_stats(harness: FaultHarness) -> list[int]:
    """Return the media process's counts of greenlets and memory blocks, which SIGUSR1 logs."""

    def find_logged_stats() -> list[tuple[str, str]]:
        return re.findall(r"This node has (\d+) greenlets.* (\d+) blocks", harness.hub.log)

    initial_count = len(find_logged_stats())
    harness.find_process(PROCESS_COMMANDS["media"]).send_signal(signal.SIGUSR1)
    assert wait_until(20, lambda: len(find_logged_stats()) > initial_count), (
        "Media logged no statistics within 20 s of SIGUSR1."
    )
    return [*map(int, find_logged_stats()[-1])]


def _count_redis_keys(harness: FaultHarness) -> Counter[str]:
    """Count the Redis keys by their prefix before the first colon."""
    with Redis(
        unix_socket_path=str(Settings(data_dir=harness.hub.data_dir).get_socket_path("redis"))
    ) as redis:
        return Counter(key.partition(b":")[0].decode() for key in redis.scan_iter(count=1000))
