"""A media node's heartbeat and load figures in the process registry."""

import time
from collections import deque

from hub.core.settings import Address, get_settings
from hub.monitoring.heartbeat import HEARTBEAT_INTERVAL_SECONDS, Heartbeat
from hub.monitoring.process_registry import NodeLoad
from media.call.active_calls import ActiveCalls
from media.call.spool_writer import Spool
from media.runtime.media_clock import MediaClock

LATENESS_WINDOW_SECONDS = 60  # The heartbeat reports the maximum clock lateness over this window.


class NodeHeartbeat:
    def __init__(
        self, node_name: str, sip_address: Address, clock: MediaClock, active_calls: ActiveCalls, spool: Spool
    ) -> None:
        self._heartbeat = Heartbeat(node_name, "media")
        self._sip_address = sip_address
        self._clock = clock
        self._active_calls = active_calls
        self._spool = spool
        self._lateness_samples: deque[float] = deque(
            maxlen=LATENESS_WINDOW_SECONDS // HEARTBEAT_INTERVAL_SECONDS
        )
        self._next_report_at = 0.0

    def report_if_due(self) -> None:
        """Send a heartbeat if HEARTBEAT_INTERVAL_SECONDS have passed. May raise RedisError."""
        if time.monotonic() < self._next_report_at:
            return
        self._next_report_at = time.monotonic() + HEARTBEAT_INTERVAL_SECONDS
        self._lateness_samples.append(self._clock.max_lateness_seconds)
        self._clock.max_lateness_seconds = 0
        host, port = self._sip_address.local_address
        self._heartbeat.process.load = NodeLoad(
            sip_host=host,
            sip_port=port,
            calls=len(self._active_calls.routes),
            capacity=get_settings().calls_per_node,
            draining=self._active_calls.is_draining,
            lateness_ms=round(max(self._lateness_samples) * 1000, 1),
            unwritten=self._spool.error_message,
        )
        self._heartbeat.send()

    def deregister_node(self) -> None:
        """Remove this node from the process registry. May raise RedisError."""
        self._heartbeat.unregister()
