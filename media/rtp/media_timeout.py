"""RTP inactivity timeouts.

Missing RTP alone does not prove that a call is dead, because of hold and silence suppression. The dialog
is therefore probed over SIP, and the call ends only if the probe fails too or a long timeout expires.
"""

from enum import Enum, auto

from hub.audio.g711 import FRAME_SECONDS
from media.rtp.stream import RtpStream

PROBE_INTERVAL_SECONDS = 30
MEDIA_TIMEOUT_SECONDS = 5 * 60
HOLD_TIMEOUT_SECONDS = 60 * 60
ABANDONED_TIMEOUT_SECONDS = 10
ACTIVITY_WINDOW_SECONDS = 1


class RtpLiveness(Enum):
    ALIVE = auto()
    PROBE = auto()  # Idle: send an in-dialog OPTIONS.
    DEAD = auto()  # The media or hold timeout has expired.
    ABANDONED = auto()  # RTP stopped after `suspect_abandonment`.


class RtpTimeoutMonitor:
    def __init__(self, stream: RtpStream) -> None:
        self._stream = stream
        self._expects_audio = True
        self._idle_since_tick = 0
        self._probe_tick = 0
        self._suspect_tick: int | None = None

    @property
    def is_audio_continuous(self) -> bool:
        """Whether the peer is sending without silence suppression, so that a stop in RTP is meaningful."""
        stream = self._stream
        is_recent = self._get_seconds_since(stream.last_packet_tick) < ACTIVITY_WINDOW_SECONDS
        return is_recent and stream.latch.source is not None and not stream.suppresses_silence

    @property
    def is_idle_since_probe(self) -> bool:
        return max(self._stream.last_packet_tick, self._idle_since_tick) < self._probe_tick

    def expect_audio(self, is_expected: bool) -> None:
        """Select the media timeout, or the longer hold timeout if `is_expected` is false."""
        if is_expected != self._expects_audio:
            self._expects_audio = is_expected
            self._idle_since_tick = self._stream.ticks

    def suspect_abandonment(self) -> None:
        """Apply `ABANDONED_TIMEOUT_SECONDS` until RTP proves to continue.

        After a failed transfer, the PBX may have moved the caller away without ending the dialog.
        """
        self._suspect_tick = self._idle_since_tick = self._stream.ticks

    def check_liveness(self) -> RtpLiveness:
        last_activity_tick = max(self._stream.last_packet_tick, self._idle_since_tick)
        idle_seconds = self._get_seconds_since(last_activity_tick)
        if self._suspect_tick is not None:
            if (self._stream.last_packet_tick - self._suspect_tick) * FRAME_SECONDS > ACTIVITY_WINDOW_SECONDS:
                self._suspect_tick = None
            elif self._expects_audio and idle_seconds >= ABANDONED_TIMEOUT_SECONDS:
                return RtpLiveness.ABANDONED
        if idle_seconds >= (MEDIA_TIMEOUT_SECONDS if self._expects_audio else HOLD_TIMEOUT_SECONDS):
            return RtpLiveness.DEAD
        if self._get_seconds_since(max(last_activity_tick, self._probe_tick)) >= PROBE_INTERVAL_SECONDS:
            self._probe_tick = self._stream.ticks
            return RtpLiveness.PROBE
        return RtpLiveness.ALIVE

    def _get_seconds_since(self, tick: int) -> float:
        return (self._stream.ticks - tick) * FRAME_SECONDS
