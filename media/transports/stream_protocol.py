"""The interface and events shared by the audio stream protocols (AudioSocket and Twilio Media Streams)."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

from media.rtp import dtmf

STREAM_ID_TIMEOUT_SECONDS = 3  # A new connection must send its stream ID within this time.
VALID_DTMF_DIGITS = frozenset(dtmf.DTMF_DIGITS)


class StreamIdentified(NamedTuple):
    stream_id: str


class StreamInboundAudio(NamedTuple):
    ulaw: bytes  # Any length, not necessarily one frame.


class StreamOutboundAudio(NamedTuple):
    """Audio that is played to the party, on a stream that carries both directions."""

    ulaw: bytes


class StreamDtmf(NamedTuple):
    digit: str


type StreamEvent = StreamIdentified | StreamInboundAudio | StreamOutboundAudio | StreamDtmf


class StreamProtocolError(Exception):
    """The peer violated the protocol or reported an error. The message is shown to admins."""


class StreamProtocol(Protocol):
    """One audio stream connection. Every method may block."""

    name: str

    def iter_events(self) -> Iterator[StreamEvent]:
        """Yield events until the peer disconnects. Raise StreamProtocolError if the stream fails."""

    def send_frame(self, frame: bytes) -> None:
        """Send one 20 ms mu-law `frame`. Raise OSError if the peer has disconnected."""

    def shut_down(self) -> None:
        """Close the stream gracefully. Call only after iteration of `iter_events` has stopped."""
