"""Symmetric RTP latching: learns the real media address of a peer behind NAT (RFC 7362)."""

type SocketAddress = tuple[str, int]

# The latched source must be idle this long before one of no higher trust replaces it.
RELATCH_IDLE_TICKS = 25
PROBATION_PACKETS = 3  # Consecutive packets that such a source must send first.


class RtpLatch:
    def __init__(self, signalling_host: str) -> None:
        self.destination: SocketAddress = (signalling_host, 0)
        self.source: SocketAddress | None = None  # The latched source, or None before the first packet.
        self._signalling_host = signalling_host
        self.signalled_address: SocketAddress | None = None
        self._previous_address: SocketAddress | None = None
        self._was_previous_signalled = False
        self._signalled_at_tick = 0
        # A source on probation, and its packet count.
        self._candidate: tuple[SocketAddress, int] | None = None

    def set_signalled_address(self, address: SocketAddress, tick: int) -> None:
        """Send to `address` from the peer's SDP and release the latch, if the address has changed."""
        if address != self.signalled_address:
            self._previous_address = self.source or self.signalled_address
            self._was_previous_signalled = self._previous_address == self.signalled_address
            self.signalled_address = self.destination = address
            self.source = None
            self._signalled_at_tick = tick

    def accept_source(self, source: SocketAddress, tick: int, idle_ticks: int, is_same_ssrc: bool) -> bool:
        """Return whether to accept a packet from `source`, an unlatched address, and maybe latch to it.

        `idle_ticks` is the time since the last accepted packet, and `is_same_ssrc` compares their SSRCs.
        """
        # In-flight packets from before a re-INVITE must not restore the old destination. A NAT may keep
        # its port across the re-INVITE, though, so a learned address is excluded only for a time.
        is_superseded = source == self._previous_address and source != self.signalled_address
        if is_superseded and (
            self._was_previous_signalled or tick - self._signalled_at_tick < RELATCH_IDLE_TICKS
        ):
            return self.source is None
        if self.source and self._get_trust_level(source) <= self._get_trust_level(self.source):
            if idle_ticks < RELATCH_IDLE_TICKS or not (is_same_ssrc or self._get_trust_level(source)):
                self._candidate = None
                return False
            packet_count = self._candidate[1] + 1 if self._candidate and self._candidate[0] == source else 1
            self._candidate = source, packet_count
            if packet_count < PROBATION_PACKETS:
                return False
        self.source = self.destination = source
        self._candidate = None
        return True

    def _get_trust_level(self, source: SocketAddress) -> int:
        """Return 2 for the SDP address, 1 for another port on the SDP or signalling host, or else 0."""
        if source == self.signalled_address:
            return 2
        sdp_host = self.signalled_address[0] if self.signalled_address else None
        return 1 if source[0] in (self._signalling_host, sdp_host) else 0
