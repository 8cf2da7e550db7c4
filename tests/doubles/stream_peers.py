"""The remote peers of media streams: a PBX over AudioSocket, and Twilio over its WebSocket."""

import json
import socket
import struct
import time
from base64 import b64decode, b64encode
from contextlib import ExitStack, suppress
from threading import Thread
from uuid import UUID

import numpy as np
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from hub.audio import g711


class _StreamPeer(ExitStack):
    received_audio = b""

    def _start_reader(self):
        self._reader = Thread(target=self._read_socket, daemon=True)
        self._reader.start()

    def send_audio(self, ulaw):
        """Send `ulaw` in real time."""
        for offset in range(0, len(ulaw), 160):
            self._send_frame(ulaw[offset : offset + 160])
            time.sleep(0.02)

    def wait_for_end(self):
        self._reader.join(20)
        assert not self._reader.is_alive()


class AudioSocketPeer(_StreamPeer):
    def __init__(self, port, stream_id=None):
        super().__init__()
        self.messages = []  # The type and length of each received message.
        self.socket = self.enter_context(socket.create_connection(("127.0.0.1", port), timeout=20))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._start_reader()
        if stream_id:
            self.socket.sendall(b"\x01\x00\x10" + UUID(stream_id).bytes[:7])
            time.sleep(0.05)  # Splits the UUID message over two TCP segments.
            self.socket.sendall(UUID(stream_id).bytes[7:])

    def send_dtmf(self, digit):
        self.socket.sendall(b"\x03\x00\x01" + digit.encode())

    def hang_up(self):
        self.socket.shutdown(socket.SHUT_RDWR)

    def _send_frame(self, frame):
        self.socket.sendall(b"\x10\x01\x40" + g711.decode(frame).astype("<i2").tobytes())

    def _read_socket(self):
        with suppress(OSError), self.socket.makefile("rb") as incoming:
            while header := incoming.read(3):
                self.messages.append(struct.unpack(">BH", header))
                self.received_audio += g711.encode(np.frombuffer(incoming.read(self.messages[-1][1]), "<i2"))


class TwilioPeer(_StreamPeer):
    SID = "MZ18ad3ab5a668481ce02b83e7395059f0"

    def __init__(self, stream):
        """Connect to the URL of `stream`, a TwiML <Stream> element."""
        super().__init__()
        self.unexpected_messages = []
        self._sequence_number = 0
        self._connection = self.enter_context(connect(stream.get("url"), proxy=None))
        self._connection.send(json.dumps({"event": "connected", "protocol": "Call", "version": "1.0.0"}))
        self._send(
            "start",
            streamSid=self.SID,
            tracks=["inbound"],
            customParameters={parameter.get("name"): parameter.get("value") for parameter in stream},
            mediaFormat={"encoding": "audio/x-mulaw", "sampleRate": 8000, "channels": 1},
        )
        self._start_reader()

    def send_dtmf(self, digit):
        self._send("dtmf", track="inbound_track", digit=digit)

    def hang_up(self):
        self._send("stop")

    def send_both_tracks(self, inbound, outbound):
        """Send the `inbound` and `outbound` tracks in real time."""
        for offset in range(0, max(len(inbound), len(outbound)), 160):
            for track, ulaw in ("inbound", inbound), ("outbound", outbound):
                self._send("media", track=track, payload=b64encode(ulaw[offset : offset + 160]).decode())
            time.sleep(0.02)

    def _send_frame(self, frame):
        self._send(
            "media", track="inbound", chunk=str(self._sequence_number), payload=b64encode(frame).decode()
        )

    def _send(self, event, **body):
        self._sequence_number += 1
        message = {
            "event": event,
            "sequenceNumber": str(self._sequence_number),
            "streamSid": self.SID,
            event: body,
        }
        self._connection.send(json.dumps(message))

    def _read_socket(self):
        with suppress(ConnectionClosed):
            for text in self._connection:
                match isinstance(text, str) and json.loads(text):
                    case {"event": "media", "streamSid": self.SID, "media": {"payload": payload}}:
                        self.received_audio += b64decode(payload, validate=True)
                    case _:
                        self.unexpected_messages.append(text)
