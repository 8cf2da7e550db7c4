"""A node's Redis sync loop: it loads config snapshots, and publishes heartbeats and rejected calls.

The loop has its own greenlet, so no call waits for it.
"""

import logging
from collections.abc import Callable
from typing import NoReturn

import gevent
from gevent.event import Event
from redis import RedisError

from hub.cluster import config_snapshots, node_registry
from hub.config.snapshot import ConfigSnapshot
from hub.core import logging_config
from hub.core.cooperative import iter_cooperatively
from hub.core.redis_client import get_redis
from hub.core.settings import Address
from media.call.active_calls import ActiveCalls
from media.call.config_index import ConfigIndex
from media.call.rejections import RejectionLog
from media.server.config_cache import ConfigCache
from media.server.heartbeat import NodeHeartbeat

SYNC_INTERVAL_SECONDS = 0.5

log = logging.getLogger(__name__)


class RedisSync:
    def __init__(
        self,
        *,
        node_name: str,
        sip_address: Address,
        config_index: ConfigIndex,
        config_cache: ConfigCache,
        active_calls: ActiveCalls,
        rejection_log: RejectionLog,
        heartbeat: NodeHeartbeat,
        on_snapshot: Callable[[ConfigSnapshot], None],
    ) -> None:
        """Load the snapshots in `config_cache`. `on_snapshot` is called after each snapshot is indexed."""
        self.first_attempt_done = Event()  # Set once the first load from Redis has succeeded or failed.
        self._node_name = node_name
        self._sip_address = sip_address
        self._config_index = config_index
        self._config_cache = config_cache
        self._active_calls = active_calls
        self._rejection_log = rejection_log
        self._heartbeat = heartbeat
        self._on_snapshot = on_snapshot
        self._error_message = ""
        for config in config_cache.load_snapshots():
            self._apply_snapshot(config)

    def run(self) -> NoReturn:
        while True:
            try:
                self._run_sync_loop()
            except RedisError as error:
                self._log_error_transition(
                    f"Redis is unreachable, so calls use the last known config snapshots: {error}"
                )
            self.first_attempt_done.set()
            self._drain_rejections()
            gevent.sleep(SYNC_INTERVAL_SECONDS)

    def _run_sync_loop(self) -> NoReturn:
        """Sync until Redis fails. A notification only shortens the wait, so losing one is harmless."""
        with get_redis().pubsub() as subscription:
            subscription.subscribe(config_snapshots.SNAPSHOT_CHANNEL)
            while True:
                self._load_snapshots()
                self.first_attempt_done.set()
                self._heartbeat.report_if_due()
                self._announce_node()
                for rejected_call in self._drain_rejections():
                    node_registry.record_rejected_call(rejected_call)
                subscription.get_message(timeout=SYNC_INTERVAL_SECONDS)
                while subscription.get_message():
                    pass

    def _load_snapshots(self) -> None:
        unreadable_tenants: list[str] = []
        snapshots = config_snapshots.fetch_newer_snapshots(
            self._config_index.revisions, unreadable_tenants.append
        )
        for config in iter_cooperatively(snapshots):
            self._apply_snapshot(config)
            self._config_cache.save_snapshot(config)
        error_message = ""
        if unreadable_tenants:
            tenants = ", ".join(unreadable_tenants)
            error_message = f"This version cannot read the settings of {tenants}. Update this node."
        self._log_error_transition(error_message)

    def _apply_snapshot(self, config: ConfigSnapshot) -> None:
        self._config_index.put_snapshot(config)
        self._on_snapshot(config)

    def _announce_node(self) -> None:
        host, port = self._sip_address.local_address
        node = node_registry.NodeInfo(
            name=self._node_name,
            sip_host=host,
            sip_port=port,
            calls=len(self._active_calls.routes),
            revisions=self._config_index.revisions,
            draining=self._active_calls.is_draining,
        )
        node_registry.register_node(node)

    def _drain_rejections(self) -> list[node_registry.RejectedCall]:
        """Log, remove and return the calls rejected since the last iteration."""
        rejected_calls = self._rejection_log.drain_rejections()
        for call in rejected_calls:
            with logging_config.log_context(logging_config.LogContext(call.tenant)):
                log.info("Refused a call from %s with %d: %s", call.source, call.status, call.reason)
        return rejected_calls

    def _log_error_transition(self, error_message: str) -> None:
        """Log only when an error starts or clears. An empty `error_message` means success."""
        if error_message and not self._error_message:
            log.warning(error_message)
        elif self._error_message and not error_message:
            log.info("Config snapshots are loading from Redis again.")
        self._error_message = error_message
