"""DTMF digits as RTP telephone events (RFC 4733)."""

from collections import deque
from struct import Struct

from hub.audio.g711 import FRAME_BYTES

DTMF_DIGITS = "0123456789*#ABCD"
MAX_SEGMENT_SAMPLES = 0xFFFF
MAX_QUEUED_DIGITS = 64
DIGIT_TICKS = 5
INTER_DIGIT_TICKS = 3
END_PACKET_COUNT = 3  # The end of an event is sent repeatedly, in case of loss (2.5.1.4).
DIGIT_SAMPLES = DIGIT_TICKS * FRAME_BYTES

_EVENT = Struct("!BBH")
_END_BIT = 0x80
_VOLUME = 10


def build_dtmf_payloads(digit: str) -> list[bytes]:
    """Return one payload per 20 ms tick for `digit`. Empty payloads stand for the pause after it."""
    code = DTMF_DIGITS.index(digit)
    updates = [_EVENT.pack(code, _VOLUME, ticks * FRAME_BYTES) for ticks in range(1, DIGIT_TICKS)]
    end = _EVENT.pack(code, _END_BIT | _VOLUME, DIGIT_SAMPLES)
    return updates + [end] * END_PACKET_COUNT + [b""] * INTER_DIGIT_TICKS


class RtpDtmfReceiver:
    """Detects each digit once, by event code and timestamp. Some senders omit the marker bit."""

    def __init__(self) -> None:
        self._recent_events: deque[tuple[int, int]] = deque(maxlen=16)
        # Code, timestamp and duration of the event whose end has not arrived.
        self._active_event: tuple[int, int, int] | None = None

    def receive_payload(self, timestamp: int, payload: bytes) -> str | None:
        """Return the digit if `payload` is the first packet received for its event, or else None."""
        if len(payload) < 4 or payload[0] >= len(DTMF_DIGITS):
            return None
        code = payload[0]
        is_end = payload[1] & _END_BIT
        duration = int.from_bytes(payload[2:4])
        event = code, timestamp
        is_new = event not in self._recent_events
        if not is_new and (self._active_event is None or self._active_event[:2] != event):
            return None  # A repeated end packet, or a reordered packet of an earlier event.
        if is_new:
            self._recent_events.append(event)
        is_continuation = self._is_continuation(code, timestamp)
        self._active_event = None if is_end else (code, timestamp, duration)
        return DTMF_DIGITS[code] if is_new and not is_continuation else None

    def _is_continuation(self, code: int, timestamp: int) -> bool:
        """Return whether this is a new segment of an event that has lasted over 8 s (2.5.1.3)."""
        if self._active_event is None:
            return False
        active_code, start_timestamp, duration = self._active_event
        elapsed_samples = (timestamp - start_timestamp) & 0xFFFFFFFF
        return code == active_code and elapsed_samples in (duration, MAX_SEGMENT_SAMPLES)
