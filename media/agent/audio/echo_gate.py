"""Level-based echo suppression, which prevents the agent's own voice from triggering barge-in.

It relies on a handset's echo being much quieter than the caller's speech.
"""

from collections import deque

from hub.audio import g711

MAX_ECHO_DELAY_FRAMES = 25
MAX_ECHO_RATIO = 0.1  # Relative to the agent's recent peak: -20 dB.
HANGOVER_FRAMES = 15  # Keeps the gate open for quieter speech after a loud frame.
PRE_ROLL_FRAMES = 10  # Gated frames that are released when the gate opens, to keep a soft first syllable.


class EchoGate:
    def __init__(self) -> None:
        self._peaks: deque[int] = deque(maxlen=MAX_ECHO_DELAY_FRAMES)
        self._pre_roll: deque[bytes] = deque(maxlen=PRE_ROLL_FRAMES)
        self._open_frames = 0

    def record_output_frame(self, frame: bytes | None) -> None:
        """Record the level of the agent's output `frame`, which is None while it is silent."""
        if frame:
            self._peaks.append(g711.get_peak(frame))
        elif any(self._peaks):
            self._peaks.append(0)
        else:
            self._peaks.clear()

    def filter_frame(self, frame: bytes) -> bytes:
        """Return silence if the inbound `frame` may be echo, or else `frame` preceded by any pre-roll."""
        if not self._peaks:
            self._pre_roll.clear()
            self._open_frames = 0
            return frame
        is_speech = g711.get_peak(frame) > max(self._peaks) * MAX_ECHO_RATIO
        self._open_frames = HANGOVER_FRAMES if is_speech else self._open_frames - 1
        if self._open_frames <= 0:
            self._pre_roll.append(frame)
            return g711.SILENCE
        audio = b"".join(self._pre_roll) + frame
        self._pre_roll.clear()
        return audio
