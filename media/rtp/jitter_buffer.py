"""A jitter buffer that reorders RTP audio, conceals loss and outputs 50 frames per second.

The output is not played locally, so it needs no even spacing, and in-order packets are delivered without
added latency. Only the frame count is regulated: one frame is due for every 20 ms tick.
"""

from collections.abc import Callable

import numpy as np

from hub.audio import g711
from hub.audio.g711 import FRAME_BYTES, SILENCE

MAX_REORDER_TICKS = 2  # How long packets are buffered behind a missing one.
MAX_REORDER_PACKETS = 4  # How many packets are buffered behind a missing one.
MAX_SEQUENCE_JUMP_PACKETS = 100  # A larger jump in sequence numbers resynchronizes the buffer.
MAX_LATE_PACKETS = 4  # More consecutive late packets also resynchronize it.
DRIFT_TOLERANCE_FRAMES = 4  # How far the sender may lag or lead before frames are inserted or dropped.
MAX_AHEAD_FRAMES = 75  # Beyond this lead, every surplus frame is dropped, even speech.
CONCEALMENT_FADE_FRAMES = 3

_ULAW_LEVELS = g711.decode(bytes(range(256)))
_FADE_TABLE = g711.encode((_ULAW_LEVELS * 0.6).astype(np.int16))


class JitterBuffer:
    def __init__(self, on_frame: Callable[[bytes], None]) -> None:
        self.on_frame = on_frame
        self._ssrc = -1
        self._next_sequence = 0
        self._next_timestamp = 0
        self._reorder_buffer: dict[int, tuple[int, bytes]] = {}  # Sequence number -> (timestamp, audio).
        self._reorder_ticks = 0
        self._late_packet_count = 0
        self._partial_frame = b""  # The remainder when packets are not a multiple of 20 ms.
        self._packet_bytes = FRAME_BYTES
        self._last_frame = SILENCE
        self._frames_due = 0  # Ticks minus delivered frames. Negative while the sender is ahead.
        # Since the last real frame. Starts at 1 so that early ticks yield silence.
        self._concealed_frames = 1
        self._surplus_frames = 0

    def receive_packet(self, ssrc: int, sequence: int, timestamp: int, ulaw: bytes) -> None:
        sequence_delta = (sequence - self._next_sequence + 0x8000 & 0xFFFF) - 0x8000
        if (
            ssrc != self._ssrc
            or abs(sequence_delta) > MAX_SEQUENCE_JUMP_PACKETS
            or (sequence_delta < 0 and self._late_packet_count >= MAX_LATE_PACKETS)
        ):
            self._flush_reorder_buffer()
            self._ssrc = ssrc
            sequence_delta = 0
        if sequence_delta < 0:
            is_duplicate = sequence_delta == -1 and timestamp + len(ulaw) == self._next_timestamp
            if not is_duplicate:  # A duplicate does not suggest that the sequence has restarted.
                self._late_packet_count += 1
            return
        self._late_packet_count = 0
        if sequence_delta == 0:
            self._play_packet(sequence, timestamp, ulaw)
            if self._reorder_buffer:
                self._play_buffered_packets()
        else:
            self._reorder_buffer[sequence] = timestamp, ulaw
            if len(self._reorder_buffer) > MAX_REORDER_PACKETS:
                self._flush_reorder_buffer()

    def skip_sequence(self, ssrc: int, sequence: int) -> None:
        """Account for a non-audio packet, so that its `sequence` is not treated as lost.

        A distant number is ignored, because Asterisk can number DTMF packets separately.
        """
        if ssrc == self._ssrc and (sequence - self._next_sequence) & 0xFFFF <= MAX_REORDER_PACKETS:
            self.receive_packet(ssrc, sequence, self._next_timestamp, b"")

    def tick(self, up_to_date: bool = True) -> None:
        """Advance by 20 ms, and conceal overdue frames.

        If `up_to_date` is false the socket may hold unread packets, so none is considered lost yet.
        """
        self._frames_due += 1
        if not up_to_date:
            return
        if self._reorder_buffer:
            self._reorder_ticks += 1
            if self._reorder_ticks > MAX_REORDER_TICKS:
                self._flush_reorder_buffer()
        elif (
            self._concealed_frames
            or self._frames_due > DRIFT_TOLERANCE_FRAMES + self._packet_bytes // FRAME_BYTES
        ):
            if self._partial_frame:
                self._split_into_frames(SILENCE[len(self._partial_frame) :])
            while self._frames_due > 0:
                self._deliver_frame(self._conceal_frame())

    def _play_packet(self, sequence: int, timestamp: int, ulaw: bytes) -> None:
        self._next_sequence = sequence + 1 & 0xFFFF
        if size := len(ulaw):
            self._next_timestamp = timestamp + size
            self._packet_bytes = size
            self._concealed_frames = 0
            if size == FRAME_BYTES and not self._partial_frame:
                self._last_frame = ulaw
                self._deliver_frame(ulaw)
            else:
                self._last_frame = (self._last_frame + ulaw)[-FRAME_BYTES:]
                self._split_into_frames(ulaw)

    def _play_buffered_packets(self) -> None:
        while packet := self._reorder_buffer.pop(self._next_sequence, None):
            self._play_packet(self._next_sequence, *packet)
        if not self._reorder_buffer:
            self._reorder_ticks = 0

    def _flush_reorder_buffer(self) -> None:
        """Stop waiting for missing packets: conceal each gap and deliver the buffered packets."""
        while self._reorder_buffer:
            missing_packets = min(
                (sequence - self._next_sequence) & 0xFFFF for sequence in self._reorder_buffer
            )
            self._next_sequence = self._next_sequence + missing_packets & 0xFFFF
            timestamp, _ = self._reorder_buffer[self._next_sequence]
            lost_bytes = min(
                missing_packets * self._packet_bytes, (timestamp - self._next_timestamp) & 0xFFFFFFFF
            )
            # `tick` has already concealed the rest of a longer gap.
            lost_bytes = min(
                lost_bytes - self._concealed_frames * FRAME_BYTES,
                DRIFT_TOLERANCE_FRAMES * FRAME_BYTES + self._packet_bytes,
            )
            for remaining_bytes in range(lost_bytes, 0, -FRAME_BYTES):
                self._split_into_frames(self._conceal_frame()[:remaining_bytes])
            self._play_buffered_packets()

    def _conceal_frame(self) -> bytes:
        """Return a packet loss concealment frame: the last frame faded, and eventually silence."""
        self._concealed_frames += 1
        self._last_frame = (
            self._last_frame.translate(_FADE_TABLE)
            if self._concealed_frames <= CONCEALMENT_FADE_FRAMES
            else SILENCE
        )
        return self._last_frame

    def _split_into_frames(self, ulaw: bytes) -> None:
        audio = self._partial_frame + ulaw
        complete_bytes = len(audio) - len(audio) % FRAME_BYTES
        self._partial_frame = audio[complete_bytes:]
        for start in range(0, complete_bytes, FRAME_BYTES):
            self._deliver_frame(audio[start : start + FRAME_BYTES])

    def _deliver_frame(self, frame: bytes) -> None:
        if self._frames_due < -DRIFT_TOLERANCE_FRAMES and self._should_drop_frame(frame):
            return
        self._frames_due -= 1
        self.on_frame(frame)

    def _should_drop_frame(self, frame: bytes) -> bool:
        """Return whether to drop `frame` to offset a burst or a fast sender clock.

        Silent frames are always dropped, and speech only one frame in 50, up to `MAX_AHEAD_FRAMES`.
        """
        ahead_frames = -self._frames_due - self._packet_bytes // FRAME_BYTES
        if ahead_frames < DRIFT_TOLERANCE_FRAMES:
            return False
        self._surplus_frames += 1
        return g711.is_quiet(frame) or self._surplus_frames % 50 == 0 or ahead_frames > MAX_AHEAD_FRAMES
