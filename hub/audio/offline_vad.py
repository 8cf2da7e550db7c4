"""Voice activity detection (VAD) over the channels of a stored recording."""

import math
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from hub.audio import format_detection, g711, vad
from hub.audio.vad import CONTEXT_BYTES, WINDOW_BYTES

SpeechProbabilities = NDArray[np.float32]  # One per VAD window.

SPEECH_THRESHOLD = 0.5
POSSIBLE_SPEECH_THRESHOLD = 0.25
_MIN_LEVEL = 10 ** (-60 / 20)  # -60 dBFS
# The model is recurrent, so a recording is split into segments that are inferred together as one batch.
_SEGMENT_WINDOWS = 256
_SEGMENT_BATCH_SIZE = 32
_WARMUP_WINDOWS = 32  # Taken from the previous segment, so that the model's state converges.
_WARMUP_BYTES = _WARMUP_WINDOWS * WINDOW_BYTES + CONTEXT_BYTES


class UlawWavReader:
    """Random access to an 8 kHz mu-law WAV file, without loading it into memory."""

    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            header = format_detection.parse_wav_header(file)
        if not (header and header.is_telephone_ulaw and header.channels in (1, 2)):
            raise ValueError("The recording is not a mono or stereo WAV file of 8 kHz mu-law.")
        self._path = path
        self._data_offset = header.data_offset
        self.channels = header.channels
        self.sample_count = min(header.declared_bytes, header.actual_bytes) // header.channels

    def read_samples(self, channel: int, start: int, end: int) -> bytes:
        """Read `channel` from sample index `start` up to `end` or the end of the recording."""
        with self._path.open("rb") as file:
            file.seek(self._data_offset + start * self.channels)
            sample_count = max(0, min(end, self.sample_count) - start)
            interleaved = file.read(sample_count * self.channels)
        return interleaved[channel :: self.channels]

    def get_speech_probabilities(self, channel: int) -> SpeechProbabilities:
        batch_samples = _SEGMENT_BATCH_SIZE * _SEGMENT_WINDOWS * WINDOW_BYTES
        batches = [
            compute_speech_probabilities(
                self.read_samples(channel, start, start + batch_samples),
                self.read_samples(channel, max(0, start - _WARMUP_BYTES), start),
            )
            for start in range(0, self.sample_count, batch_samples)
        ]
        return np.concatenate([np.zeros(0, np.float32), *batches])


def compute_speech_probabilities(ulaw: bytes, preceding_ulaw: bytes = b"") -> SpeechProbabilities:
    """Return the speech probability of each window of `ulaw`. `preceding_ulaw` warms up the model."""
    window_count = math.ceil(len(ulaw) / WINDOW_BYTES)
    segment_windows = min(window_count, _SEGMENT_WINDOWS)
    segment_bytes = segment_windows * WINDOW_BYTES
    silence = g711.SILENCE[:1]
    padding = silence * (-len(ulaw) % segment_bytes)
    samples = g711.decode(preceding_ulaw.rjust(_WARMUP_BYTES, silence) + ulaw + padding)
    segments = sliding_window_view(samples, _WARMUP_BYTES + segment_bytes)[::segment_bytes]
    probabilities = np.zeros((len(segments), _WARMUP_WINDOWS + segment_windows), np.float32)
    states = np.zeros((2, len(segments), 128), np.float32)
    for step in range(probabilities.shape[1]):
        windows = segments[:, step * WINDOW_BYTES :][:, : CONTEXT_BYTES + WINDOW_BYTES]
        inputs = np.divide(windows, 32768, dtype=np.float32)
        loud_rows = np.flatnonzero(inputs.std(axis=1) >= _MIN_LEVEL)
        if loud_rows.size:
            loud_probabilities, loud_states = vad.get_vad().infer(inputs[loud_rows], states[:, loud_rows])
            probabilities[loud_rows, step] = loud_probabilities
            states[:, loud_rows] = loud_states
    return probabilities[:, _WARMUP_WINDOWS:].ravel()[:window_count]
