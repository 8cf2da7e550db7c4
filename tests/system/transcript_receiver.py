"""A WebSocket server that receives live transcripts, as an integrator's would."""

import json
import socket
import threading
from contextlib import suppress
from dataclasses import dataclass, field

from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from tests.support.ports import allocate_port


@dataclass
class ReceivedConnection:
    headers: dict
    messages: list = field(default_factory=list)
    close_code: int | None = None


class TranscriptReceiver:
    def __init__(self, tls=None):
        self.port = allocate_port()
        self.connections = []
        self._tls = tls
        self._open_connections = []
        self.url = f"wss://localhost:{self.port}/calls" if tls else f"ws://127.0.0.1:{self.port}/calls"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.crash()

    def start(self):
        self._server = serve(self._handle_connection, "127.0.0.1", self.port, ssl=self._tls)
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def crash(self):
        """Stop the server and drop its connections without a closing handshake."""
        for connection in self._open_connections:
            with suppress(OSError):
                connection.socket.shutdown(socket.SHUT_RDWR)
        self._server.shutdown()

    @property
    def messages(self):
        return [message for connection in self.connections for message in connection.messages]

    @property
    def sentences(self):
        """The (speaker, text) of each final transcript received."""
        transcripts = (message["transcribed_data"] for message in self.messages)
        return [
            (transcript["speaker"], transcript["transcript"])
            for transcript in transcripts
            if transcript["type"].endswith(".completed")
        ]

    def _handle_connection(self, connection):
        self._open_connections.append(connection)
        received = ReceivedConnection(connection.request.headers)
        self.connections.append(received)
        with suppress(ConnectionClosed):
            for message in connection:
                received.messages.append(json.loads(message))
        received.close_code = connection.close_code
