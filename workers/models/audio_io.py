"""Decoding of uploaded audio for STT, and encoding of synthesized audio."""

import io
import wave
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import IO, Literal

import av
import numpy as np
from werkzeug.exceptions import BadRequest

from hub.audio import g711
from workers.models.onnx_runtime import FloatArray

SpeechFormat = Literal["wav", "pcm", "ulaw"]

MEDIA_TYPES = {"wav": "audio/wav", "pcm": "audio/pcm", "ulaw": "audio/basic"}
SAMPLE_RATES = {"wav": 24_000, "pcm": 24_000, "ulaw": g711.SAMPLE_RATE}
# An allowlist, because FFmpeg also supports playlists, which would open other files.
_CONTAINERS = "wav,flac,mp3,ogg,matroska,mov"


def decode_audio_file(file: IO[bytes], sample_rate: int, max_seconds: int) -> FloatArray:
    """Decode `file` to mono samples at `sample_rate`.

    Raises:
        BadRequest: The format is unsupported, or the audio is longer than `max_seconds`.
    """
    chunks = [np.zeros(0, np.float32)]
    sample_count = 0
    try:
        with av.open(file, "r", options={"format_whitelist": _CONTAINERS}) as container:
            for chunk in _resample_frames(container.decode(audio=0), sample_rate):
                chunks.append(chunk)
                sample_count += len(chunk)
                if sample_count > max_seconds * sample_rate:
                    raise BadRequest(f"The audio is longer than {max_seconds} seconds.")
    except av.FFmpegError, IndexError, ValueError:
        raise BadRequest("The file is not audio in WAV, FLAC, MP3, Ogg, WebM or M4A.") from None
    return np.nan_to_num(np.concatenate(chunks)).clip(-1, 1)


def encode_samples(samples: FloatArray, sample_rate: int, format: SpeechFormat) -> bytes:
    """Resample and encode `samples` for `format`, without a container header."""
    frame = av.AudioFrame.from_ndarray(samples[np.newaxis], format="flt", layout="mono")
    frame.sample_rate = sample_rate
    resampled = np.concatenate(list(_resample_frames([frame], SAMPLE_RATES[format])))
    pcm = (resampled.clip(-1, 1) * 32767).astype(np.int16)
    return g711.encode(pcm) if format == "ulaw" else pcm.tobytes()


def add_wav_header(pcm: bytes) -> bytes:
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((1, 2, SAMPLE_RATES["wav"], 0, "NONE", ""))
        writer.writeframes(pcm)
    return file.getvalue()


def _resample_frames(frames: Iterable[av.AudioFrame], sample_rate: int) -> Iterator[FloatArray]:
    resampler = av.AudioResampler("flt", "mono", sample_rate)
    for frame in chain(frames, [None]):  # None flushes the resampler.
        for resampled_frame in resampler.resample(frame):
            yield resampled_frame.to_ndarray()[0]
