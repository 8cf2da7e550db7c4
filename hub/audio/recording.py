"""Writing of a call's channel files as a WAV recording with a waveform, and of its voicemail message."""

import math
import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import BinaryIO, get_args

import numpy as np
from numpy.typing import NDArray

from hub.audio import g711, wav
from hub.core.speech_types import Speaker

WAVEFORM_SLICES = 400
BLOCK_SAMPLES = 1 << 17
SILENT_PEAK = 8  # A-law cannot encode zero, so its silence has this magnitude.
_MAGNITUDE_MASK = 0x7F  # These bits of a mu-law code decrease as the amplitude increases.

# The square root keeps quiet speech visible next to loud speech.
_LEVELS = np.abs(g711.decode(bytes(range(_MAGNITUDE_MASK + 1))))
_LOUDNESS = np.rint(100 * np.sqrt(_LEVELS / _LEVELS.max())).astype(np.uint8)


def get_sample_count(channel_paths: Sequence[Path]) -> int:
    """Return the length of the longest of `channel_paths`. A missing file counts as empty."""
    return max(path.stat().st_size if path.exists() else 0 for path in channel_paths)


def write_recording(channel_paths: Sequence[Path], output: BinaryIO) -> dict[str, list[int]]:
    """Write `channel_paths` to `output` as a WAV, block by block, and return each speaker's waveform.

    The shorter channel is padded with silence. A single channel gives a mono file, and its waveform is the
    caller's.
    """
    sample_count = get_sample_count(channel_paths)
    samples_per_slice = math.ceil(sample_count / WAVEFORM_SLICES)
    samples_per_block = samples_per_slice * math.ceil(BLOCK_SAMPLES / samples_per_slice)
    waveform: dict[str, list[int]] = {speaker: [] for speaker in get_args(Speaker)}
    output.write(
        wav.build_wav_header(sample_count * len(channel_paths), channels=len(channel_paths), ulaw=True)
    )
    with ExitStack() as stack:
        files = [
            stack.enter_context(path.open("rb")) if path.exists() else BytesIO() for path in channel_paths
        ]
        for start in range(0, sample_count, samples_per_block):
            size = min(samples_per_block, sample_count - start)
            blocks = [
                np.frombuffer(file.read(size).ljust(size, g711.SILENCE[:1]), np.uint8) for file in files
            ]
            output.write(np.column_stack(blocks).tobytes())
            for peaks, block in zip(waveform.values(), blocks, strict=False):
                peaks += _compute_peaks(block, samples_per_slice)
    return waveform


def is_silent(path: Path) -> bool:
    with path.open("rb") as file:
        return all(
            g711.get_peak(block) <= SILENT_PEAK for block in iter(partial(file.read, BLOCK_SAMPLES), b"")
        )


def write_mono_recording(path: Path, output: BinaryIO) -> None:
    output.write(wav.build_wav_header(get_sample_count([path]), ulaw=True))
    with path.open("rb") as file:
        shutil.copyfileobj(file, output)


def _compute_peaks(block: NDArray[np.uint8], samples_per_slice: int) -> list[int]:
    peak_codes = np.minimum.reduceat(block & _MAGNITUDE_MASK, np.arange(0, len(block), samples_per_slice))
    return list(_LOUDNESS[peak_codes].tobytes())
