"""G.711 mu-law and A-law conversion with lookup tables."""

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.int16]

SAMPLE_RATE = 8000
FRAME_SECONDS = 0.02
FRAME_BYTES = 160
SILENCE = b"\xff" * FRAME_BYTES


def _build_ulaw_levels() -> Samples:
    code = ~np.arange(256) & 0xFF
    magnitude = (((code & 0x0F) << 3) + 0x84 << (code >> 4 & 7)) - 0x84
    return np.array(np.where(code & 0x80, -magnitude, magnitude), np.int16)


def _build_alaw_levels() -> Samples:
    code = np.arange(256) ^ 0x55
    segment = code >> 4 & 7
    step = ((code & 0x0F) << 4) + 8
    magnitude = np.where(segment, step + 0x100 << np.maximum(segment - 1, 0), step)
    return np.array(np.where(code & 0x80, magnitude, -magnitude), np.int16)


def _find_nearest_codes(levels: Samples, samples: Samples) -> NDArray[np.uint8]:
    order = np.argsort(levels, kind="stable")
    sorted_levels = levels[order].astype(np.int32)
    midpoints = (sorted_levels[:-1] + sorted_levels[1:]) / 2
    return order[np.searchsorted(midpoints, samples, side="right")].astype(np.uint8)


_ULAW_LEVELS = _build_ulaw_levels()
_ALAW_LEVELS = _build_alaw_levels()
_ULAW_CODES = _find_nearest_codes(_ULAW_LEVELS, np.arange(65536, dtype=np.uint16).view(np.int16))

# Tables for `bytes.translate`.
ALAW_TO_ULAW = _find_nearest_codes(_ULAW_LEVELS, _ALAW_LEVELS).tobytes()
ULAW_TO_ALAW = _find_nearest_codes(_ALAW_LEVELS, _ULAW_LEVELS).tobytes()


def decode(ulaw: bytes | bytearray) -> Samples:
    return _ULAW_LEVELS.take(np.frombuffer(ulaw, np.uint8))


def encode(samples: Samples) -> bytes:
    return _ULAW_CODES.take(samples.view(np.uint16)).tobytes()


def to_pcm(ulaw: bytes) -> bytes:
    """Decode `ulaw` to 16-bit little-endian PCM, which all of the hub's stream protocols use."""
    return decode(ulaw).astype("<i2", copy=False).tobytes()


def from_pcm(pcm: bytes) -> bytes:
    return encode(np.frombuffer(pcm, "<i2"))


def mix_frames(*frames: bytes) -> bytes:
    total = sum(decode(frame).astype(np.int32) for frame in frames)
    return encode(np.clip(total, -32768, 32767).astype(np.int16))


_MAGNITUDES = bytes(~code & 0x7F for code in range(256))
_MAGNITUDES_DESCENDING = bytes(reversed(range(128)))
_PEAKS: list[int] = _ULAW_LEVELS[:127:-1].tolist()


def get_peak(ulaw: bytes) -> int:
    """Return the largest sample magnitude in `ulaw`, without decoding it."""
    # Deleting bytes twice leaves the magnitudes that occur, largest first. It is four times as fast as `max`.
    absent_magnitudes = _MAGNITUDES_DESCENDING.translate(None, ulaw.translate(_MAGNITUDES))
    return _PEAKS[_MAGNITUDES_DESCENDING.translate(None, absent_magnitudes)[0]]


_QUIET_CODES = bytes(code for code, level in enumerate(_ULAW_LEVELS) if abs(level) < 300)


def is_quiet(ulaw: bytes | bytearray) -> bool:
    return not ulaw.translate(None, _QUIET_CODES)
