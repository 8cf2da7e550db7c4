"""Asterisk's AudioSocket protocol. A message is a type byte, a 16-bit big-endian length and a payload."""

import struct
from collections.abc import Iterator
from contextlib import suppress
from socket import SHUT_WR, socket
from uuid import UUID

import gevent

from hub.audio import g711, resample
from media.transports.stream_protocol import (
    VALID_DTMF_DIGITS,
    StreamDtmf,
    StreamEvent,
    StreamIdentified,
    StreamInboundAudio,
    StreamProtocolError,
)

TYPE_HANGUP = 0x00
TYPE_UUID = 0x01
TYPE_DTMF = 0x03
TYPE_AUDIO = 0x10  # 8 kHz. The following types are the higher sample rates.
TYPE_ERROR = 0xFF
SAMPLE_RATES_BY_TYPE = dict(
    enumerate((8000, 12000, 16000, 24000, 32000, 44100, 48000, 96000, 192000), TYPE_AUDIO)
)
CLOSE_TIMEOUT_SECONDS = 2
READ_BYTES = 4096
_HEADER = struct.Struct(">BH")


def serialize_message(message_type: int, payload: bytes = b"") -> bytes:
    return _HEADER.pack(message_type, len(payload)) + payload


class AudioSocketParser:
    """A sans-I/O parser. It skips unknown message types, since Asterisk adds new ones over time."""

    def __init__(self) -> None:
        self.has_ended = False
        self._buffer = bytearray()
        self._transcoders: dict[int, resample.Transcoder] = {TYPE_AUDIO: g711.from_pcm}  # By message type.

    def receive_data(self, data: bytes) -> Iterator[StreamEvent]:
        """Buffer `data` and yield the events of complete messages. Raise StreamProtocolError on a bad one."""
        self._buffer += data
        while not self.has_ended and len(self._buffer) >= _HEADER.size:
            message_type, length = _HEADER.unpack_from(self._buffer)
            end = _HEADER.size + length
            if len(self._buffer) < end:
                return
            payload = bytes(self._buffer[_HEADER.size : end])
            del self._buffer[:end]
            if event := self._parse_message(message_type, payload):
                yield event

    def _parse_message(self, message_type: int, payload: bytes) -> StreamEvent | None:
        if message_type in SAMPLE_RATES_BY_TYPE:
            if len(payload) % 2:
                raise StreamProtocolError(
                    "An AudioSocket message holds half a sample. The audio must be signed linear."
                )
            if message_type not in self._transcoders:
                self._transcoders[message_type] = resample.create_pcm_to_ulaw_transcoder(
                    SAMPLE_RATES_BY_TYPE[message_type]
                )
            return StreamInboundAudio(self._transcoders[message_type](payload))
        if message_type == TYPE_UUID:
            if len(payload) != 16:
                raise StreamProtocolError("The AudioSocket's UUID is not 16 bytes long.")
            return StreamIdentified(str(UUID(bytes=payload)))
        if message_type == TYPE_ERROR:
            raise StreamProtocolError(
                f"Asterisk reported the AudioSocket error 0x{payload[:4].hex() or '00'}."
            )
        self.has_ended = message_type == TYPE_HANGUP
        digit = payload.decode("latin-1")
        return StreamDtmf(digit) if message_type == TYPE_DTMF and digit in VALID_DTMF_DIGITS else None


class AudioSocketProtocol:
    """The `StreamProtocol` of an AudioSocket TCP connection."""

    name = "AudioSocket"

    def __init__(self, sock: socket) -> None:
        self._socket = sock

    def iter_events(self) -> Iterator[StreamEvent]:
        parser = AudioSocketParser()
        try:
            while not parser.has_ended and (data := self._socket.recv(READ_BYTES)):
                yield from parser.receive_data(data)
                if len(data) == READ_BYTES:  # The next `recv` would not block, and so starve the media clock.
                    gevent.sleep(0.001)
        except ConnectionError:
            return  # Asterisk may reset the connection when its caller hangs up.
        except OSError as error:
            raise StreamProtocolError(
                f"The connection to the phone system broke: {error.strerror}."
            ) from None

    def send_frame(self, frame: bytes) -> None:
        """Send `frame` in a single write, because Asterisk fails if a message stalls for 5 ms."""
        self._socket.sendall(serialize_message(TYPE_AUDIO, g711.to_pcm(frame)))

    def shut_down(self) -> None:
        """Send a hangup message, and discard input until Asterisk closes the connection.

        Closing with unread input sends a TCP reset, which makes Asterisk drop the caller.
        """
        with suppress(OSError), gevent.Timeout(CLOSE_TIMEOUT_SECONDS, False):
            self._socket.sendall(serialize_message(TYPE_HANGUP))
            self._socket.shutdown(SHUT_WR)
            while self._socket.recv(65536):
                gevent.sleep(0.001)
