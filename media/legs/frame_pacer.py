"""Pacing of a stream's audio, which arrives in bursts and with gaps, to 50 frames a second."""

from collections.abc import Callable

from hub.audio import g711
from hub.audio.g711 import FRAME_BYTES, SILENCE

MAX_LAG_FRAMES = 6  # Beyond this lag, silence is inserted. Beyond the same lead, silence is dropped.
MAX_LEAD_FRAMES = 25  # Beyond this lead, speech is dropped too.
SILENCE_PEAK_AMPLITUDE = 500


class FramePacer:
    def __init__(self, on_frame: Callable[[bytes], None]) -> None:
        self._on_frame = on_frame
        self._buffer = bytearray()
        self._lag_frames = 0  # Ticks minus emitted frames. It is negative while the audio leads the clock.

    def receive_audio(self, ulaw: bytes) -> None:
        """Emit the complete frames in `ulaw`.

        Late audio may arrive after silence was inserted for it. The resulting lead is removed during
        speech pauses.
        """
        self._buffer += ulaw
        while len(self._buffer) >= FRAME_BYTES:
            frame = bytes(self._buffer[:FRAME_BYTES])
            del self._buffer[:FRAME_BYTES]
            lead_frames = -self._lag_frames
            if lead_frames < MAX_LAG_FRAMES or (
                lead_frames < MAX_LEAD_FRAMES and g711.get_peak(frame) > SILENCE_PEAK_AMPLITUDE
            ):
                self._emit_frame(frame)

    def tick(self, up_to_date: bool) -> None:
        self._lag_frames += 1
        if up_to_date:
            # Up to two frames per tick, to catch up after ticks in which the socket was not read.
            for _ in range(min(self._lag_frames - MAX_LAG_FRAMES, 2)):
                self._emit_frame(SILENCE)

    def _emit_frame(self, frame: bytes) -> None:
        self._lag_frames -= 1
        self._on_frame(frame)
