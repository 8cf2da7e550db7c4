"""The Twilio Media Streams protocol: JSON messages over a WebSocket, with base64 mu-law audio."""

from base64 import b64decode, b64encode
from collections.abc import Iterator
from contextlib import suppress

import gevent
import orjson
from websockets.exceptions import ConnectionClosed, ConnectionClosedError
from websockets.sync.server import ServerConnection

from hub.audio.g711 import SAMPLE_RATE, SILENCE
from hub.cluster.call_contexts import TWILIO_STREAM_PARAMETER
from media.transports.stream_protocol import (
    VALID_DTMF_DIGITS,
    StreamDtmf,
    StreamEvent,
    StreamIdentified,
    StreamInboundAudio,
    StreamOutboundAudio,
    StreamProtocolError,
)

MAX_SILENT_FRAMES = 10


class TwilioStreamParser:
    """A sans-I/O parser. It skips unknown events."""

    def __init__(self) -> None:
        self.has_ended = False
        self.stream_sid = ""

    def receive_message(self, text: str | bytes) -> StreamEvent | None:
        """Return the event in the WebSocket message `text`, if any.

        Raise StreamProtocolError if it is invalid.
        """
        try:
            return self._parse_message(orjson.loads(text))
        except ValueError:
            raise StreamProtocolError(
                "A message of the Twilio stream is not JSON, or its audio is not base64."
            ) from None

    def _parse_message(self, message: object) -> StreamEvent | None:
        match message:
            case {"event": "media", "media": {"payload": str(payload)} as media}:
                ulaw = b64decode(payload)
                is_inbound = media.get("track", "inbound") == "inbound"
                return StreamInboundAudio(ulaw) if is_inbound else StreamOutboundAudio(ulaw)
            case {"event": "dtmf", "dtmf": {"digit": str(digit)}} if digit in VALID_DTMF_DIGITS:
                return StreamDtmf(digit)
            case {"event": "start", "start": dict(start)}:
                return self._parse_start(start)
            case {"event": "stop"}:
                self.has_ended = True
        return None

    def _parse_start(self, start: dict[str, object]) -> StreamIdentified:
        match start:
            case {
                "streamSid": str(sid),
                "customParameters": dict(parameters),
                "mediaFormat": {"encoding": "audio/x-mulaw", "sampleRate": rate},
            } if rate == SAMPLE_RATE and TWILIO_STREAM_PARAMETER in parameters:
                self.stream_sid = sid
                return StreamIdentified(str(parameters[TWILIO_STREAM_PARAMETER]))
        raise StreamProtocolError(
            f"A Twilio stream needs 8 kHz mu-law, and its ID in the parameter {TWILIO_STREAM_PARAMETER}."
        )


class TwilioStreamProtocol:
    """The `StreamProtocol` of a Twilio WebSocket connection."""

    name = "Twilio Media Streams"

    def __init__(self, connection: ServerConnection) -> None:
        self._connection = connection
        self._parser = TwilioStreamParser()
        self._silent_frames = 0

    def iter_events(self) -> Iterator[StreamEvent]:
        try:
            for text in self._connection:
                if event := self._parser.receive_message(text):
                    yield event
                if self._parser.has_ended:
                    return
        except ConnectionClosedError:
            raise StreamProtocolError("The connection to Twilio broke.") from None

    def send_frame(self, frame: bytes) -> None:
        """Send `frame`, unless it continues a silence of more than `MAX_SILENT_FRAMES`.

        Twilio buffers all audio that it receives, so omitting silence drains the latency left by a network
        stall.
        """
        self._silent_frames = self._silent_frames + 1 if frame == SILENCE else 0
        if self._silent_frames <= MAX_SILENT_FRAMES:
            media = {"payload": b64encode(frame).decode()}
            message = {"event": "media", "streamSid": self._parser.stream_sid, "media": media}
            with suppress(ConnectionClosed):  # `iter_events` reports the closed connection.
                self._connection.send(orjson.dumps(message), text=True)

    def shut_down(self) -> None:
        gevent.spawn(self._discard_input)
        self._connection.close()

    def _discard_input(self) -> None:
        """Drain inbound messages, so that Twilio's close frame is not stuck behind unread audio."""
        with suppress(ConnectionClosed):
            for _ in self._connection:
                pass
