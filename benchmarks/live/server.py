"""A scripted Deepgram server and a transcript receiver, over TLS, in one separate process.

The first word of each result is its send time, from which the receiver computes the latency.
"""

import gc
import select
import socket
import ssl
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import orjson
from websockets.frames import Frame, Opcode
from websockets.http11 import Request
from websockets.server import ServerProtocol

from benchmarks.load.generator import SO_TIMESTAMP, TIMEVAL
from benchmarks.load.server_process import ServerProcess
from hub.audio.g711 import SAMPLE_RATE

SENTENCE_SECONDS = 3  # Each second of audio gets a result, and every third result is final.
WORDS = ("my", "parcel", "should", "have", "arrived", "last", "week", "already.")
STEP_SECONDS = 0.004
REQUEST_ID = "00000000-0000-4000-8000-000000000000"


@dataclass
class LiveStats:
    audio_bytes: int = 0
    streams: int = 0
    stalled: int = 0
    # Sentences are identified by their first word, the timestamp.
    sentences_sent: set[str] = field(default_factory=set)
    sentences_received: set[str] = field(default_factory=set)
    # Pairs of a wall clock time and a duration in seconds.
    latencies: list[tuple[float, float]] = field(default_factory=list)
    lateness: list[tuple[float, float]] = field(default_factory=list)


def build_result_message(timestamp: str, start: float, seconds: int) -> dict[str, Any]:
    words = [timestamp, *WORDS][: 3 * seconds]
    is_final = seconds == SENTENCE_SECONDS
    word_timings = [
        {"word": word, "start": start + index / 3, "end": start + (index + 1) / 3, "confidence": 0.98}
        | {"punctuated_word": word}
        for index, word in enumerate(words)
    ]
    model = {"name": "nova-3", "version": "1", "arch": "nova"}
    return {
        "type": "Results",
        "channel_index": [0, 1],
        "start": start,
        "duration": seconds,
        "is_final": is_final,
        "speech_final": is_final,
        "channel": {
            "alternatives": [{"transcript": " ".join(words), "confidence": 0.98, "words": word_timings}]
        },
        "metadata": {"request_id": REQUEST_ID, "model_info": model, "model_uuid": REQUEST_ID},
    }


class VendorAndReceiver(ServerProcess[LiveStats]):
    def __init__(self, certificate: Path, max_stalled_calls: int) -> None:
        super().__init__(lambda listener, pipe: _Server(certificate, max_stalled_calls).run(listener, pipe))


class _Server:
    def __init__(self, certificate: Path, max_stalled_calls: int) -> None:
        self.stats = LiveStats()
        self.max_stalled_calls = max_stalled_calls
        self.stalled_calls: set[str] = set()
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(certificate)

    def run(self, listener: socket.socket, pipe: Any) -> None:
        """Poll every `STEP_SECONDS`, because waking for each packet would delay the load generator."""
        poll = select.epoll()
        clients = dict[int, _ClientConnection]()
        poll.register(listener, select.EPOLLIN)
        poll.register(pipe, select.EPOLLIN)
        gc.disable()
        while True:
            due_at = time.time() + STEP_SECONDS
            time.sleep(STEP_SECONDS)
            for descriptor, _ in poll.poll(0):
                if descriptor == listener.fileno():
                    client = _ClientConnection(self, listener.accept()[0])
                    clients[client.socket.fileno()] = client
                    poll.register(client.socket, select.EPOLLIN)
                elif descriptor == pipe.fileno():
                    pipe.recv()
                    pipe.send(self.stats)
                elif not clients[descriptor].read():
                    poll.unregister(descriptor)
            self.stats.lateness.append((due_at, time.time() - due_at))


class _ClientConnection:
    """A WebSocket connection with in-memory TLS, which keeps kernel receive timestamps available."""

    def __init__(self, server: _Server, sock: socket.socket) -> None:
        self.socket = sock
        self._server = server
        self._stats = server.stats
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        sock.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMP, 1)
        self._incoming = ssl.MemoryBIO()
        self._outgoing = ssl.MemoryBIO()
        self._tls = server.tls.wrap_bio(self._incoming, self._outgoing, server_side=True)
        self._protocol = ServerProtocol()
        self._call_id = ""  # Only connections to the receiver have a call ID.
        self._is_reading = True
        self._audio_bytes = self._transcribed_seconds = 0

    def read(self) -> bool:
        """Process pending data, and return whether to keep polling the socket."""
        with suppress(ConnectionError):
            data, ancillary_data, _, _ = self.socket.recvmsg(65536, 64)
            if data:
                seconds, microseconds = (
                    TIMEVAL.unpack(ancillary_data[0][2]) if ancillary_data else (time.time(), 0)
                )
                self._process_data(data, seconds + microseconds / 1e6)
                return self._is_reading
        return False

    def _process_data(self, data: bytes, arrived_at: float) -> None:
        self._incoming.write(data)
        with suppress(ssl.SSLWantReadError):
            while self._incoming.pending and (plaintext := self._tls.read(65536)):
                self._protocol.receive_data(plaintext)
        for event in self._protocol.events_received():
            if isinstance(event, Request):
                self._accept_handshake(event)
            elif isinstance(event, Frame) and event.opcode is Opcode.BINARY:
                self._handle_audio(len(event.data))
            elif isinstance(event, Frame) and event.opcode is Opcode.TEXT:
                self._handle_message(orjson.loads(event.data), arrived_at)
        for outgoing_data in filter(None, self._protocol.data_to_send()):
            self._tls.write(outgoing_data)
        if self._outgoing.pending:
            self.socket.sendall(self._outgoing.read())

    def _accept_handshake(self, request: Request) -> None:
        self._protocol.send_response(self._protocol.accept(request))
        self._call_id = request.headers.get("AIHub-Call", "")
        if not self._call_id:
            self._stats.streams += 1
        stalled_calls = self._server.stalled_calls
        if (
            self._call_id not in ("", "check", *stalled_calls)
            and len(stalled_calls) < self._server.max_stalled_calls
        ):
            stalled_calls.add(self._call_id)
            self._stats.stalled = len(stalled_calls)
            self._is_reading = False

    def _handle_audio(self, byte_count: int) -> None:
        self._audio_bytes += byte_count
        self._stats.audio_bytes += byte_count
        while self._transcribed_seconds < self._audio_bytes // SAMPLE_RATE:
            sentence_offset = self._transcribed_seconds % SENTENCE_SECONDS
            timestamp = f"{time.time():.6f}"
            message = build_result_message(
                timestamp, self._transcribed_seconds - sentence_offset, sentence_offset + 1
            )
            self._protocol.send_text(orjson.dumps(message))
            self._transcribed_seconds += 1
            if message["is_final"]:
                self._stats.sentences_sent.add(timestamp)

    def _handle_message(self, message: dict[str, Any], arrived_at: float) -> None:
        if message.get("type") == "CloseStream":
            summary = {"type": "Metadata", "duration": self._audio_bytes / SAMPLE_RATE}
            self._protocol.send_text(orjson.dumps(summary))
        elif transcription := message.get("transcribed_data"):
            timestamp = transcription.get("transcript", transcription.get("guess", "")).partition(" ")[0]
            if timestamp and "transcript" in transcription:
                self._stats.sentences_received.add(timestamp)
            if timestamp and self._call_id not in self._server.stalled_calls:
                self._stats.latencies.append((float(timestamp), arrived_at - float(timestamp)))
