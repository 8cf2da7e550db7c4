"""The background threads of a web or worker process: its heartbeat, health probes and alerts."""

import errno
import hashlib
import logging
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from threading import Event, Thread

from redis import RedisError

from hub.core import host
from hub.core.settings import get_settings
from hub.monitoring import spool_backlog
from hub.monitoring.heartbeat import HEARTBEAT_INTERVAL_SECONDS, Heartbeat
from hub.monitoring.process_registry import ProcessKind
from hub.services.health import issues, probes
from hub.services.health.alert_mail import AlertMailer

POLL_INTERVAL_SECONDS = 5
STORAGE_PROBE_INTERVAL_SECONDS = 60  # While storage is healthy. S3 charges for each probe.
PROBE_TIMEOUT_SECONDS = 10
MONITORING_PROCESS_KINDS = ("web", "worker")  # Two kinds, so that each can report the other's failure.

log = logging.getLogger(__name__)


class HealthMonitor:
    """Starts the threads on construction. Only instance 0 of a monitoring kind probes and alerts."""

    def __init__(self, kind: ProcessKind) -> None:
        self._instance_lock, instance_number = _acquire_instance_number(kind)
        self._heartbeat = Heartbeat(f"{host.get_host_name()}-{kind}-{instance_number}", kind)
        self._stopped = Event()
        self._alert_mailer = AlertMailer(send_without_redis=kind == "web")
        self._next_storage_probe_at = time.monotonic() + STORAGE_PROBE_INTERVAL_SECONDS
        self._heartbeat_thread = self._start_periodic_thread(self._heartbeat.send, HEARTBEAT_INTERVAL_SECONDS)
        if kind in MONITORING_PROCESS_KINDS and not instance_number:
            self._start_periodic_thread(self._check_health, POLL_INTERVAL_SECONDS)

    def stop(self) -> None:
        """Stop the threads and unregister the process, for a graceful shutdown."""
        self._stopped.set()
        self._heartbeat_thread.join()
        with suppress(RedisError):
            self._heartbeat.unregister()
        self._instance_lock.close()

    def _check_health(self) -> None:
        process = self._heartbeat.process
        process.backlog = spool_backlog.measure_spool_backlog()
        names: list[probes.ServiceName] = ["database"]
        if "storage" in process.outages or time.monotonic() > self._next_storage_probe_at:
            self._next_storage_probe_at = time.monotonic() + STORAGE_PROBE_INTERVAL_SECONDS
            names.append("storage")
        services = probes.probe_services(*names, timeout_seconds=PROBE_TIMEOUT_SECONDS)
        process.outages = {service.name: service.detail for service in services if not service.works}
        self._alert_mailer.process_issues(issues.list_health_issues(), time.monotonic())

    def _start_periodic_thread(self, action: Callable[[], None], interval_seconds: float) -> Thread:
        def run() -> None:
            while not self._stopped.is_set():
                try:
                    action()
                except RedisError:
                    pass  # A Redis outage is reported as a health issue, and logged elsewhere.
                except Exception:
                    log.exception("A periodic health check or heartbeat failed.")
                self._stopped.wait(interval_seconds)

        thread = Thread(target=run, name="health monitor", daemon=True)
        thread.start()
        return thread


def _acquire_instance_number(kind: ProcessKind) -> tuple[socket.socket, int]:
    """Lock the lowest free instance number on this host, so that a restarted process keeps its name.

    The lock is an abstract Unix socket, which is released when the process ends and needs no disk.
    """
    installation_id = hashlib.sha256(bytes(get_settings().data_dir)).hexdigest()[:16]
    lock_socket = socket.socket(socket.AF_UNIX)
    instance_number = 0
    while True:
        try:
            lock_socket.bind(f"\0aihub-{installation_id}-{kind}-{instance_number}")
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
            instance_number += 1
        else:
            return lock_socket, instance_number
