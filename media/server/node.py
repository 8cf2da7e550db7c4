"""The media node: one process with its own SIP port, RTP port range and spool."""

import gc
import logging
import resource
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import gevent
from gevent.event import Event
from redis import RedisError

from hub import storage
from hub.audio import background_audio, tones
from hub.audio.vad import get_vad
from hub.cluster import node_registry
from hub.core import host
from hub.core.settings import get_settings
from hub.net import grpc_client, http_client, http_transport
from hub.net.connect import get_tls_context
from media.auth.attempt_sync import AuthAttemptSync
from media.call.spool_writer import Spool
from media.registration.client import RegistrationManager
from media.runtime.batching_policy import batching_policy
from media.runtime.lease_manager import LeaseManager
from media.runtime.media_clock import MediaClock
from media.server import debug_stats, sockets
from media.server.components import NodeComponents
from media.server.config_cache import ConfigCache
from media.server.heartbeat import NodeHeartbeat
from media.server.redis_sync import RedisSync
from media.server.stream_servers import AudioSocketServer, WebSocketStreamServer
from media.transports.sip import SipTransport

INITIAL_CONFIG_TIMEOUT_SECONDS = 2
SHUTDOWN_TIMEOUT_SECONDS = 3
DRAIN_POLL_INTERVAL_SECONDS = 0.05
# After its stream closes, a PBX requests the stream's result from the web process. `aihub up` keeps web
# running while a node drains, so the drain lasts this much longer.
STREAM_RESULT_GRACE_SECONDS = 5

log = logging.getLogger(__name__)


class MediaNode:
    def __init__(self, number: int) -> None:
        """Bind the sockets of node `number` and build its components, or raise NodeStartupError."""
        udp_socket = sockets.bind_sip_udp(number)
        self._name = host.build_node_name(number)
        self._clock = MediaClock(time.monotonic())
        advertised_host = sockets.resolve_advertised_host(udp_socket.family)
        sip_transport = SipTransport(self._clock, udp_socket, advertised_host)
        self._sip_address = sip_transport.address
        port_pool = sockets.create_rtp_port_pool(number, self._sip_address.host)
        self._lease_manager = LeaseManager(self._name)
        self._spool = Spool(get_settings().spool_dir / str(number))
        components = NodeComponents(self._clock, sip_transport, port_pool, self._spool, self._lease_manager)
        self._components = components
        self._active_calls = components.active_calls
        self._registration_manager = RegistrationManager(
            sip_transport, components.user_agent.transactions, self._lease_manager
        )
        self._heartbeat = NodeHeartbeat(
            self._name, self._sip_address, self._clock, self._active_calls, self._spool
        )
        self._redis_sync = RedisSync(
            node_name=self._name,
            sip_address=self._sip_address,
            config_index=components.config_index,
            config_cache=ConfigCache(get_settings().data_dir / "plans" / str(number)),
            active_calls=self._active_calls,
            rejection_log=components.rejection_log,
            heartbeat=self._heartbeat,
            on_snapshot=self._registration_manager.apply_config,
        )
        self._stream_servers = list(self._create_stream_servers())
        self._services: list[Callable[[], None]] = [
            self._clock.run,
            self._lease_manager.run,
            _close_idle_connections,
            AuthAttemptSync(components.authenticator).run,
            components.transcription_manager.run,
            components.stream_dispatcher.poll_pbx_updates,
            components.tap_registry.run_relay_subscriber,
            *_bind_sip_listeners(number, sip_transport),
        ]
        self._has_crashed = False

    def run(self) -> None:
        """Serve calls until SIGTERM, then drain. SIGINT or a second SIGTERM ends all calls immediately.

        Exit with status 1 if a service greenlet dies, so that the supervisor restarts the node.
        """
        draining = Event()
        stopped = Event()
        gevent.signal_handler(signal.SIGTERM, lambda: (stopped if draining.is_set() else draining).set())
        gevent.signal_handler(signal.SIGINT, stopped.set)
        gevent.signal_handler(
            signal.SIGUSR1, debug_stats.log_debug_stats, self._active_calls, self._components.user_agent
        )
        self._warm_up()
        sync_task = gevent.spawn(self._redis_sync.run)
        self._redis_sync.first_attempt_done.wait(INITIAL_CONFIG_TIMEOUT_SECONDS)
        critical_tasks: list[gevent.Greenlet[..., Any]] = [sync_task, *map(gevent.spawn, self._services)]
        gevent.spawn(self._components.registrar.restore_bindings)
        log.info("Taking SIP calls on %s.", self._sip_address)
        for task in critical_tasks:
            task.link(lambda _: stopped.set())
        server_tasks = [gevent.spawn(server.run) for server in self._stream_servers]
        exit_conditions: list[Any] = [draining, stopped, *server_tasks]
        gevent.wait(exit_conditions, count=1)
        stop_reason = "The hub was stopped."
        if draining.is_set() and not stopped.is_set() and not self._drain(stopped):
            stop_reason = "The hub was stopped, and the time for calls to finish ran out."
        if not draining.is_set():  # A drain closes the stream servers deliberately.
            critical_tasks += server_tasks
        self._has_crashed = any(task.dead for task in critical_tasks)
        sync_task.kill()
        self._shut_down(stop_reason)
        if self._has_crashed:
            raise SystemExit(1)

    def _create_stream_servers(self) -> Iterator[WebSocketStreamServer | AudioSocketServer]:
        stream_dispatcher = self._components.stream_dispatcher
        sock = sockets.bind_tcp("WebSockets", get_settings().stream_bind, "AIHUB_STREAM_BIND", shared=True)
        yield WebSocketStreamServer(
            sock, self._clock, self._active_calls, self._components.call_factory, stream_dispatcher
        )
        if address := get_settings().audiosocket_bind:
            sock = sockets.bind_tcp("AudioSocket", address, "AIHUB_AUDIOSOCKET_BIND", shared=True)
            yield AudioSocketServer(sock, stream_dispatcher)

    def _drain(self, stopped: Event) -> bool:
        """Wait until the calls finish or `stopped` is set. Return False if the drain timeout expires."""
        timeout_seconds = get_settings().drain_seconds
        self._components.start_draining()
        for server in self._stream_servers:
            server.close()  # The kernel then sends new connections to the other nodes that share the port.
        gevent.spawn(self._registration_manager.stop)
        if self._is_busy:
            log.info("Draining: new calls are refused, and the others have %d s to finish.", timeout_seconds)
        deadline = time.monotonic() + timeout_seconds
        grace_ends_at = 0.0
        while self._is_busy and not stopped.wait(DRAIN_POLL_INTERVAL_SECONDS):
            if self._has_open_streams:
                grace_ends_at = time.monotonic() + STREAM_RESULT_GRACE_SECONDS
            if time.monotonic() > deadline:
                log.warning("The drain timed out. Calls to end: %d.", len(self._active_calls.routes))
                return False
        stopped.wait(max(min(grace_ends_at, deadline) - time.monotonic(), 0))
        return True

    @property
    def _has_open_streams(self) -> bool:
        return any(server.limiter.connection_count for server in self._stream_servers)

    @property
    def _is_busy(self) -> bool:
        """Whether a drain must continue. Signalling and streams relayed for other nodes' calls count too."""
        return bool(
            self._active_calls.routes
            or self._components.user_agent.relayed_calls
            or self._has_open_streams
            or self._spool.buffered_bytes
        )

    def _run_vad_if_due(self) -> None:
        batching_policy.call_count = len(self._active_calls.routes)
        if batching_policy.is_vad_due():
            get_vad().process_pending()

    def _warm_up(self) -> None:
        """Run initialization that would stall the first call, and exclude its objects from later GC."""
        _, max_open_files = resource.getrlimit(resource.RLIMIT_NOFILE)
        # A call holds about six file descriptors, and the soft limit is often 1024.
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max_open_files, max_open_files))
        http_client.warm_up_http_client()
        storage.get_storage()
        get_tls_context(grpc_client.ALPN)
        background_audio.prerender_background_sounds()
        tones.generate_hold_music()
        get_vad()
        self._clock.post_read_hooks.append(self._run_vad_if_due)
        gc.collect()
        gc.freeze()

    def _shut_down(self, reason: str) -> None:
        self._active_calls.stop_all_calls(reason)
        with gevent.Timeout(SHUTDOWN_TIMEOUT_SECONDS, False):
            with suppress(RedisError):
                node_registry.unregister_node(self._name)
                # After a crash the entry stays, so that the restarted node reports the crash.
                if not self._has_crashed:
                    self._heartbeat.deregister_node()
            self._registration_manager.stop()
            self._lease_manager.release_renewed_leases()
            while not self._components.is_idle or self._has_open_streams:
                gevent.sleep(0.02)
            self._components.transcription_manager.finishing_tasks.join()
        self._components.sip_dispatcher.hang_up_all()


def _close_idle_connections() -> None:
    while True:
        gevent.sleep(http_transport.KEEPALIVE_EXPIRY_SECONDS / 6)
        http_transport.close_idle_connections()


def _bind_sip_listeners(number: int, sip_transport: SipTransport) -> Iterator[Callable[[], None]]:
    """Bind the SIP TCP and TLS sockets, and yield the accept loop of each."""
    tcp_socket = sockets.bind_tcp("SIP over TCP", sip_transport.address, "AIHUB_SIP_BIND")
    yield partial(sip_transport.accept_connections, tcp_socket)
    if base_address := get_settings().sip_tls_bind:
        tls_context = sockets.create_server_tls_context()
        address = sockets.get_node_address(base_address, number)
        tls_socket = sockets.bind_tcp("SIP over TLS", address, "AIHUB_SIP_TLS_BIND")
        yield partial(sip_transport.accept_connections, tls_socket, tls_context)
