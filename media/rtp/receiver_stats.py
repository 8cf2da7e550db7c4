"""Receiver statistics: packet loss and interarrival jitter (RFC 3550 A.1 and A.8).

When a PBX switches the audio source, sequence numbers jump, often under the same SSRC. That is not network
loss, so a gap counts as loss only if the elapsed time is consistent with it.
"""

from collections import deque
from math import inf

from media.rtp.jitter_buffer import MAX_REORDER_PACKETS, MAX_SEQUENCE_JUMP_PACKETS
from media.rtp.packet import MARKER_BIT

CLOCK_RATE_HZ = 8000
MAX_TRANSIT_CHANGE_SAMPLES = CLOCK_RATE_HZ  # A larger change in transit time means a different source clock.
MIN_PACKET_SAMPLES = 80


class RtpReceiverStats:
    def __init__(self) -> None:
        self.ssrc = -1
        self.packets_received = 0
        self.packets_lost = 0
        self.jitter = 0.0  # Running estimate in samples, as RTCP reports it.
        self.highest_sequence = 0  # Extended with the cycle count beyond 16 bits.
        self._next_sequence = -1  # -1 while unsynchronized.
        self._missing_sequences: deque[int] = deque(maxlen=MAX_SEQUENCE_JUMP_PACKETS)
        self._timestamp = 0
        self._transit = inf
        self._is_paused = False
        self._transit_change_count = 0
        self._transit_change_total = 0.0

    @property
    def loss_fraction(self) -> float:
        return self.packets_lost / (self.packets_lost + self.packets_received or 1)

    @property
    def mean_jitter_seconds(self) -> float:
        return self._transit_change_total / (self._transit_change_count or 1) / CLOCK_RATE_HZ

    def resynchronize(self) -> None:
        """Accept any sequence number and timestamp next, as needed after a hold or an address change."""
        self._next_sequence = -1
        self._transit = inf

    def record_audio_packet(
        self, ssrc: int, sequence: int, timestamp: int, marker_and_type: int, now: float
    ) -> None:
        """Record a packet that arrived at `now`. `marker_and_type` is the second byte of its header."""
        transit = now * CLOCK_RATE_HZ - timestamp
        transit_change = abs(transit - self._transit)
        if sequence == self._next_sequence and ssrc == self.ssrc:
            self.highest_sequence += 1
        elif not self._record_out_of_sequence(ssrc, sequence, timestamp, marker_and_type, transit_change):
            return
        elif self._next_sequence < 0:
            transit_change = inf
        self.packets_received += 1
        self._next_sequence = sequence + 1 & 0xFFFF
        self._timestamp = timestamp
        self._transit = transit
        if self._is_paused:  # Some senders stop their RTP clock during DTMF and silence.
            self._is_paused = False
        elif transit_change < MAX_TRANSIT_CHANGE_SAMPLES and marker_and_type < MARKER_BIT:
            self.jitter += (transit_change - self.jitter) / 16
            self._transit_change_total += transit_change
            self._transit_change_count += 1

    def record_non_audio_packet(self, ssrc: int, sequence: int) -> None:
        """Record a DTMF or comfort noise packet.

        Its timestamp is not its send time, so it does not affect jitter. `sequence` may be from a separate
        series.
        """
        self._is_paused = True
        if ssrc != self.ssrc or self._next_sequence < 0 or self._recover_late_packet(sequence):
            return
        sequence_delta = sequence - self._next_sequence & 0xFFFF
        if sequence_delta <= MAX_REORDER_PACKETS:
            self._record_loss(sequence_delta)
            self.packets_received += 1
            self._next_sequence = sequence + 1 & 0xFFFF

    def _record_out_of_sequence(
        self, ssrc: int, sequence: int, timestamp: int, marker_and_type: int, transit_change: float
    ) -> bool:
        """Classify a packet as late, following a loss, or a source jump. Return False if it is late.

        After a jump, `_next_sequence` is -1.
        """
        if ssrc == self.ssrc and self._next_sequence >= 0:
            sequence_delta = (sequence - self._next_sequence + 0x8000 & 0xFFFF) - 0x8000
            is_same_clock = transit_change < MAX_TRANSIT_CHANGE_SAMPLES
            if self._recover_late_packet(sequence) or (
                is_same_clock and -MAX_SEQUENCE_JUMP_PACKETS < sequence_delta < 0
            ):
                return False
            is_gap_plausible = 0 < sequence_delta <= (timestamp - self._timestamp) // MIN_PACKET_SAMPLES
            if (
                is_same_clock
                and is_gap_plausible
                and (marker_and_type < MARKER_BIT or sequence_delta <= MAX_REORDER_PACKETS)
            ):
                self._record_loss(sequence_delta)
                return True
        cycles = self.highest_sequence & ~0xFFFF if ssrc == self.ssrc else 0
        self.ssrc = ssrc
        self.highest_sequence = cycles | sequence
        self._next_sequence = -1
        self._missing_sequences.clear()
        return True

    def _record_loss(self, count: int) -> None:
        self._missing_sequences.extend(
            self._next_sequence + offset & 0xFFFF for offset in range(count)[-MAX_SEQUENCE_JUMP_PACKETS:]
        )
        self.packets_lost += count
        self.highest_sequence += count + 1

    def _recover_late_packet(self, sequence: int) -> bool:
        """Count `sequence` as received if it was counted as lost, and return whether it was."""
        if (
            sequence not in self._missing_sequences
            or self._next_sequence - sequence & 0xFFFF > MAX_SEQUENCE_JUMP_PACKETS
        ):
            return False
        self._missing_sequences.remove(sequence)
        self.packets_lost -= 1
        self.packets_received += 1
        return True
