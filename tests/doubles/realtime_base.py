"""The base of the doubles' realtime (speech-to-speech) sessions."""

import itertools
import queue

from websockets.protocol import State
from websockets.server import ServerProtocol

POLL_INTERVAL_SECONDS = 0.01


class FakeRealtimeSession:
    """The server side of a WebSocket, after its handshake.

    Tests read the public attributes, and may call `push_event` and `drop` from their own thread.
    """

    def __init__(self, server, socket):
        self.closed = False
        self._server = server
        self._socket = socket
        self._protocol = ServerProtocol(state=State.OPEN, max_size=None)
        self._id_counter = itertools.count(1)
        self._pushed_events = queue.SimpleQueue()

    def drop(self):
        """Close the connection without a Close frame."""
        self.closed = True

    def run(self):
        self._socket.settimeout(POLL_INTERVAL_SECONDS)
        try:
            self._on_open()
            while not (self.closed or self._server.stopping.is_set()):
                self._read_socket()
                self._run_pending_steps()
        finally:
            self.closed = True

    def _on_open(self):
        pass

    def _read_socket(self):
        try:
            data = self._socket.recv(65536)
        except TimeoutError:
            return
        self._protocol.receive_data(data)
        for frame in self._protocol.events_received():
            self._handle_frame(frame)
        self._flush()
        if not data or self._protocol.close_rcvd or self._protocol.parser_exc:
            self.closed = True

    def _flush(self):
        self._socket.settimeout(10)
        self._socket.sendall(b"".join(self._protocol.data_to_send()))
        self._socket.settimeout(POLL_INTERVAL_SECONDS)
