"""A party that sends continuous audio, with the send time embedded in each frame."""

import struct
import time
from array import array
from dataclasses import dataclass, field

from hub.audio.g711 import FRAME_BYTES

TIMESTAMP = struct.Struct("d")
# Both payloads are loud, because the hub may drop silent frames to reduce its latency.
TIMESTAMPED_PAYLOAD = bytes(range(FRAME_BYTES - TIMESTAMP.size))  # Follows the timestamp.
FILLER_FRAME = bytes(range(FRAME_BYTES))[::-1]
DRAIN_FRAMES = 50  # Sent before the first hangup, so that the last timestamped frames arrive.


@dataclass
class LatencyStats:
    """Statistics shared by all parties."""

    is_measuring: bool = False
    frames_sent: int = 0
    latencies: array[float] = field(default_factory=lambda: array("f"))  # Of intact frames, in seconds.


class TimestampingCaller:
    def __init__(self, index: int, stats: LatencyStats) -> None:
        self.is_last_turn = False
        self._stats = stats
        self._frames_left = DRAIN_FRAMES + index  # `index` staggers the hangups.

    def get_next_frame(self, now: float) -> bytes | None:
        if self._stats.is_measuring:
            self._stats.frames_sent += 1
            # `now` was read before the other legs sent their packets, so read the clock again.
            return TIMESTAMP.pack(time.time()) + TIMESTAMPED_PAYLOAD
        if self.is_last_turn:
            self._frames_left -= 1
        return FILLER_FRAME if self._frames_left else None

    def receive_frame(self, frame: bytes, arrived_at: float) -> None:
        if frame[TIMESTAMP.size :] == TIMESTAMPED_PAYLOAD:
            self._stats.latencies.append(arrived_at - TIMESTAMP.unpack_from(frame)[0])
