"""The log-mel spectrogram that is Whisper's input."""

from functools import cache

import numpy as np

from workers.models.onnx_runtime import FloatArray

SAMPLE_RATE = 16_000
HOP_SAMPLES = 160
WINDOW_SAMPLES = 480_000
_FFT_SAMPLES = 400
_MEL_BANDS = 80


def compute_log_mel(samples: FloatArray) -> FloatArray:
    """Compute the spectrogram of up to 30 s of `samples`, padded with silence to 30 s."""
    padded = np.pad(np.pad(samples, (0, WINDOW_SAMPLES - len(samples))), _FFT_SAMPLES // 2, "reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, _FFT_SAMPLES)[::HOP_SAMPLES][:-1]
    power = np.abs(np.fft.rfft(frames * np.hanning(_FFT_SAMPLES + 1)[:-1].astype(np.float32))) ** 2
    levels = np.log10((_build_mel_filters() @ power.T).clip(1e-10))
    return np.ascontiguousarray((levels.clip(levels.max() - 8) + 4) / 4, np.float32)


@cache
def _build_mel_filters() -> FloatArray:
    """Build equal-area triangular filters on Slaney's scale, which is linear up to 1 kHz (15 mels)."""
    log_step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(SAMPLE_RATE / 2 / 1000) / log_step, _MEL_BANDS + 2)
    hertz = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp(log_step * (mels - 15)))
    bins = np.fft.rfftfreq(_FFT_SAMPLES, 1 / SAMPLE_RATE)
    band_edges = np.lib.stride_tricks.sliding_window_view(hertz, 3)
    return np.array(
        [np.interp(bins, edges, [0, 2 / (edges[2] - edges[0]), 0]) for edges in band_edges], np.float32
    )
