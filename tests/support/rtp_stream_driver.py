"""Drives a sans-I/O `RtpStream` in tests."""

from media.rtp.stream import RtpStream
from tests.support.fake_pbx import build_rtp

SIGNALLED_ADDRESS = "10.0.0.5", 4000
NAT_ADDRESS = "192.0.2.1", 61000
UNKNOWN_ADDRESS = "198.51.100.7", 5000
LOUD_FRAME = b"\x10" * 160


class RtpStreamDriver:
    def __init__(self):
        self.frames = []
        self.digits = []
        self.stream = RtpStream(NAT_ADDRESS[0], self.frames.append, self.digits.append)
        self.configure_peer(SIGNALLED_ADDRESS)

    def configure_peer(self, peer, held=False):
        self.stream.configure(peer, 0, 101, alaw=False, held=held)

    def send_audio(self, ticks, *sources, ssrc=1):
        """Send a packet per tick from each of `sources`, and return the stream's resulting destination."""
        for _ in range(ticks):
            for source in sources:
                self.stream.receive_data(
                    build_rtp(LOUD_FRAME, self.stream.ticks, self.stream.ticks * 160, ssrc), source
                )
            self.stream.tick()
        return self.stream.latch.destination
