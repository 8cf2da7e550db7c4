"""The stream servers: AudioSocket, and the WebSocket server for Twilio Media Streams and test calls."""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from socket import IPPROTO_TCP, TCP_NODELAY, TCP_USER_TIMEOUT, socket
from typing import Any

import gevent
from gevent.queue import Queue
from gevent.server import StreamServer
from redis import RedisError
from websockets.exceptions import ConnectionClosed
from websockets.frames import CloseCode
from websockets.sync.server import ServerConnection, serve

from hub.cluster import call_contexts, test_calls
from hub.core.settings import get_settings
from media.call.active_calls import ActiveCalls
from media.call.call import TestCallOptions
from media.call.rejections import CallRejectedError
from media.call.route import CallRoute
from media.inbound.call_factory import CallFactory
from media.inbound.stream_calls import StreamCallDispatcher
from media.legs.test_call import TestCallLeg
from media.runtime.media_clock import MediaClock
from media.transports.audiosocket import AudioSocketProtocol
from media.transports.twilio import TwilioStreamProtocol

MAX_MESSAGE_BYTES = 16_000
MAX_CLOSE_REASON_BYTES = 123  # RFC 6455, 5.5
MAX_QUEUED_FRAMES = 500  # Ten seconds of audio.
EXTRA_CONNECTION_COUNT = 250  # Each server accepts this many connections beyond AIHUB_CALLS_PER_NODE.
DEAD_PEER_TIMEOUT_SECONDS = 15

# Silences the library, which logs every failed handshake and closed browser tab as an error.
_websockets_log = logging.Logger("websockets", logging.CRITICAL)
log = logging.getLogger(__name__)


class ConnectionLimiter:
    """Wraps a connection handler to count connections and close those over the limit."""

    def __init__(self, handler: Callable[[socket, Any], None]) -> None:
        self.connection_count = 0
        self._handler = handler

    def __call__(self, sock: socket, address: Any) -> None:
        if self.connection_count >= get_settings().calls_per_node + EXTRA_CONNECTION_COUNT:
            sock.close()
            return
        self.connection_count += 1
        try:
            sock.setsockopt(IPPROTO_TCP, TCP_NODELAY, 1)
            sock.setsockopt(IPPROTO_TCP, TCP_USER_TIMEOUT, DEAD_PEER_TIMEOUT_SECONDS * 1000)
            self._handler(sock, address)
        finally:
            self.connection_count -= 1


class AudioSocketServer:
    def __init__(self, sock: socket, stream_dispatcher: StreamCallDispatcher) -> None:
        def handle_connection(connection: socket, address: Any) -> None:
            stream_dispatcher.handle_stream(AudioSocketProtocol(connection), address[0])

        self.limiter = ConnectionLimiter(handle_connection)
        self._server = StreamServer(sock, self.limiter)

    def run(self) -> None:
        self._server.serve_forever()

    def close(self) -> None:
        """Stop accepting connections. Established connections stay open."""
        self._server.close()


class WebSocketStreamServer:
    def __init__(
        self,
        sock: socket,
        clock: MediaClock,
        active_calls: ActiveCalls,
        call_factory: CallFactory,
        stream_dispatcher: StreamCallDispatcher,
    ) -> None:
        self._clock = clock
        self._active_calls = active_calls
        self._call_factory = call_factory
        self._stream_dispatcher = stream_dispatcher
        self._server = serve(
            self._handle_connection,
            sock=sock,
            compression=None,
            max_size=MAX_MESSAGE_BYTES,
            logger=_websockets_log,
        )
        self.limiter = ConnectionLimiter(self._server.handler)
        self._server.handler = self.limiter

    def run(self) -> None:
        self._server.serve_forever()

    def close(self) -> None:
        """Stop accepting connections. Established connections stay open."""
        gevent.spawn(self._server.shutdown, close_connections=False)

    def _handle_connection(self, connection: ServerConnection) -> None:
        assert connection.request
        if connection.request.path.endswith(call_contexts.TWILIO_PATH):
            self._stream_dispatcher.handle_stream(
                TwilioStreamProtocol(connection), connection.remote_address[0]
            )
        else:
            self._handle_test_connection(connection, connection.request.path)

    def _handle_test_connection(self, connection: ServerConnection, path: str) -> None:
        try:
            if not (request := test_calls.redeem_test_call(path)):
                raise CallRejectedError(403, "The test's ticket is used or too old. Start the test again.")
            route = CallRoute(request.plan, request.plan.get_agent(request.slug), is_test=True)
            self._active_calls.check_capacity(route)
            self._run_test_call(connection, request, route)
        except CallRejectedError as rejection:
            connection.close(test_calls.REJECTED_CLOSE_CODE, str(rejection)[:MAX_CLOSE_REASON_BYTES])
        except RedisError:
            connection.close(test_calls.REJECTED_CLOSE_CODE, test_calls.REDIS_UNAVAILABLE_MESSAGE)
        except Exception:
            log.exception("Unexpected error in a test call.")
            raise

    def _run_test_call(
        self, connection: ServerConnection, request: test_calls.TestCallRequest, route: CallRoute
    ) -> None:
        send_queue: Queue[str | bytes | None] = Queue()
        callee = request.plan.get_agent(request.slug).number or request.slug
        leg = TestCallLeg(
            request.caller, callee, partial(_enqueue_message, send_queue), audio_enabled=request.spoken
        )
        test_options = TestCallOptions(leg.send_event, request.spoken)
        call = self._call_factory.create_call(leg, route, test_options)
        leg.party = call
        sender_task = gevent.spawn(_send_queued_messages, send_queue, connection)
        self._clock.add_ticker(leg)
        try:
            self._active_calls.start_call(call, route)
            with suppress(ConnectionClosed, ValueError):
                for message in connection:
                    leg.receive_message(message)
        finally:
            self._clock.remove_ticker(leg)
            leg.disconnect()
            sender_task.join()


def _enqueue_message(send_queue: Queue[str | bytes | None], message: str | bytes | None) -> None:
    """Queue `message`. Audio frames are dropped while the queue is full, but text and None are not."""
    if not isinstance(message, bytes) or send_queue.qsize() < MAX_QUEUED_FRAMES:
        send_queue.put(message)


def _send_queued_messages(send_queue: Queue[str | bytes | None], connection: ServerConnection) -> None:
    with suppress(ConnectionClosed):
        for message in iter(send_queue.get, None):
            connection.send(message)
        connection.close(CloseCode.NORMAL_CLOSURE)
