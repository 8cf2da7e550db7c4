"""Streaming sample rate conversion of 16-bit PCM, band-limited to telephony bandwidth."""

from collections.abc import Callable
from functools import cache
from math import ceil, gcd

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from hub.audio import g711

_CUTOFF_HZ = 3700
_DELAY_SAMPLES = 16  # The filter's group delay at 8 kHz, which is 2 ms.
_BLOCK_SAMPLES = 2000  # Output samples computed per batch, which bounds memory use.

Transcoder = Callable[[bytes], bytes]


def create_pcm_to_ulaw_transcoder(rate: int) -> Transcoder:
    """Create a transcoder for one stream of little-endian PCM at `rate`, split at any byte offset."""
    if not rate % g711.SAMPLE_RATE:
        return Downsampler(rate).feed
    resampler = PolyphaseResampler(rate, g711.SAMPLE_RATE)
    return lambda pcm: g711.from_pcm(resampler.feed(pcm))


def create_ulaw_to_pcm_transcoder(rate: int) -> Transcoder:
    """Create a transcoder from one mu-law stream to little-endian PCM at `rate`."""
    resampler = PolyphaseResampler(g711.SAMPLE_RATE, rate)
    return lambda ulaw: resampler.feed(g711.to_pcm(ulaw))


class Downsampler:
    """Converts little-endian PCM at a multiple of 8 kHz, split at any byte offset, to mu-law."""

    def __init__(self, rate: int) -> None:
        self._decimation_factor = rate // g711.SAMPLE_RATE
        self._half_length = _DELAY_SAMPLES * self._decimation_factor
        self._taps = _design_low_pass_filters(rate, 1)[0].astype(np.float32)
        self._pending = bytes(2 * self._half_length)

    def feed(self, pcm: bytes) -> bytes:
        self._pending += pcm
        samples = np.frombuffer(self._pending, "<i2", len(self._pending) // 2).astype(np.float32)
        output_count = (len(samples) - len(self._taps)) // self._decimation_factor + 1
        if output_count <= 0:
            return b""
        # A strided view of the input around each output sample, so that discarded ones are never computed.
        strides = self._decimation_factor * samples.itemsize, samples.itemsize
        windows = np.ndarray((output_count, len(self._taps)), np.float32, samples, strides=strides)
        self._pending = self._pending[2 * self._decimation_factor * output_count :]
        return g711.encode(np.vecdot(windows, self._taps).round().clip(-32768, 32767).astype(np.int16))

    def flush(self) -> bytes:
        """Return the end of the stream, which the filter's delay was holding back."""
        return self.feed(bytes(2 * self._half_length))


class PolyphaseResampler:
    """Resamples little-endian PCM, split at any byte offset, between any two rates.

    `Downsampler` is faster from a multiple of 8 kHz.
    """

    def __init__(self, source_rate: int, target_rate: int) -> None:
        common_divisor = gcd(source_rate, target_rate)
        self._up_factor = target_rate // common_divisor
        self._down_factor = source_rate // common_divisor
        self._taps = _design_low_pass_filters(source_rate, self._up_factor)
        self._pending = bytes(self._taps.shape[1] - 1)  # Silence, up to the center of the filter.
        self._position = 0  # The next output sample's position, in 1/`_up_factor` of an input sample.

    def feed(self, pcm: bytes) -> bytes:
        self._pending += pcm
        samples = np.frombuffer(self._pending, "<i2", len(self._pending) // 2)
        if len(samples) < self._taps.shape[1]:
            return b""
        windows = sliding_window_view(samples, self._taps.shape[1])
        positions = np.arange(self._position, len(windows) * self._up_factor, self._down_factor)
        consumed_count, self._position = divmod(
            self._position + len(positions) * self._down_factor, self._up_factor
        )
        self._pending = self._pending[2 * consumed_count :]
        output = bytearray()
        for start in range(0, len(positions), _BLOCK_SAMPLES):
            window_indexes, phases = np.divmod(positions[start : start + _BLOCK_SAMPLES], self._up_factor)
            block = np.vecdot(windows[window_indexes], self._taps[phases])
            output += block.round().clip(-32768, 32767).astype("<i2").tobytes()
        return bytes(output)


@cache
def _design_low_pass_filters(rate: int, phase_count: int) -> NDArray[np.float64]:
    """Design a Kaiser-windowed sinc filter for each of `phase_count` offsets between input samples."""
    half_length = ceil(_DELAY_SAMPLES * rate / g711.SAMPLE_RATE)
    offsets = np.arange(-half_length, half_length + 1) - np.arange(phase_count)[:, None] / phase_count
    kaiser = np.i0(6 * np.sqrt(1 - (offsets / (half_length + 1)) ** 2))
    taps = np.sinc(2 * _CUTOFF_HZ / rate * offsets) * kaiser
    return np.asarray(taps / taps.sum(axis=1, keepdims=True))
