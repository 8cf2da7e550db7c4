"""Decoding of common audio file formats to 8 kHz mu-law. It loads PyAV, so media must not import it."""

from collections.abc import Iterator
from contextlib import ExitStack
from itertools import accumulate, chain, groupby
from pathlib import Path
from typing import IO

import av
import numpy as np
from av.container import InputContainer

from hub.audio import format_detection, g711

SUPPORTED_FORMATS_LABEL = "WAV, MP3, FLAC, Ogg, M4A, or raw .ulaw, .alaw, .gsm, .g722 or .sln"
# An allow list, because FFmpeg also supports playlist formats, which would open other files.
_ALLOWED_CONTAINERS = "wav,w64,aiff,au,caf,flac,mp3,aac,amr,asf,ogg,matroska,mov"
_BLOCK_SAMPLES = 1 << 15
_AMR_FRAMES_PER_SECOND = 50
# Stereo counts as mono below this ratio of the power of L-R to that of L+R. It is not zero, because lossy
# codecs leave two copies of a channel slightly different.
_MONO_POWER_RATIO = 0.002


class AudioDecodeError(ValueError):
    """A file cannot be decoded. The message names the file and the cause, and is shown to users."""


def decode_to_ulaw(file: IO[bytes], name: str, max_seconds: int) -> bytes:
    """Decode `file` to mono mu-law. Raise AudioDecodeError if it is invalid or exceeds `max_seconds`."""
    return b"".join(
        g711.encode(block[0]) for block in _iter_sample_blocks(file, name, max_seconds, stereo=False)
    )


def decode_to_channel_files(
    file: IO[bytes], name: str, max_seconds: int, channel_paths: list[Path]
) -> list[Path]:
    """Decode `file` block by block to one mu-law file for each of one or two `channel_paths`.

    Return the paths in use: only the first if the audio is mono or its channels are identical.
    """
    difference_power = sum_power = 0.0
    with ExitStack() as stack:
        outputs = [stack.enter_context(path.open("wb")) for path in channel_paths]
        for block in _iter_sample_blocks(file, name, max_seconds, stereo=len(channel_paths) == 2):
            for output, channel in zip(outputs, block, strict=False):
                output.write(g711.encode(channel))
            if len(block) == 2:
                difference_power += np.square(block[0] - block[1].astype(float)).sum()
                sum_power += np.square(block[0] + block[1].astype(float)).sum()
    return channel_paths if difference_power > _MONO_POWER_RATIO * sum_power else channel_paths[:1]


def _iter_sample_blocks(
    file: IO[bytes], name: str, max_seconds: int, *, stereo: bool
) -> Iterator[g711.Samples]:
    """Yield 8 kHz blocks with one row per channel. More than two channels are downmixed to mono."""
    raw_format = _validate_file(file, name)
    limit_label = f"{max_seconds // 3600} hours" if max_seconds > 3600 else f"{max_seconds // 60} minutes"
    too_long_error = AudioDecodeError(f"{name} is longer than {limit_label}.")
    decoded_seconds = 0.0
    try:
        with _open_container(file, raw_format) as container:
            if not container.streams.audio:
                raise AudioDecodeError(f"{name} holds no audio.")
            if _exceeds_duration(container, max_seconds + 0.1):
                raise too_long_error
        with _open_container(file, raw_format) as container:
            declared_seconds = _get_declared_seconds(container)
            layout = "stereo" if stereo and container.streams.audio[0].codec_context.channels == 2 else "mono"
            for frame in _resample_frames(_iter_frames(container), layout, max_seconds + 0.1, too_long_error):
                decoded_seconds += frame.samples / g711.SAMPLE_RATE
                yield frame.to_ndarray().astype(np.int16, copy=False)
    except AudioDecodeError:
        raise
    except av.FFmpegError, ValueError, ZeroDivisionError:
        if format_detection.has_audio_signature(file):
            raise AudioDecodeError(f"{name} is cut off or damaged, or its coding is unknown.") from None
        raise AudioDecodeError(
            f"{name} is not an audio file that can be read. Use {SUPPORTED_FORMATS_LABEL}."
        ) from None
    if decoded_seconds < 0.98 * declared_seconds - 0.25:
        raise AudioDecodeError(
            f"{name} is cut off or damaged: "
            f"it holds {decoded_seconds:.1f} of its {declared_seconds:.1f} seconds."
        )
    if not decoded_seconds:
        raise AudioDecodeError(f"{name} holds no audio.")


def _validate_file(file: IO[bytes], name: str) -> format_detection.RawAudioFormat | None:
    """Reject an empty, unfinished or truncated `file`. Return its raw format, if it needs one."""
    if not format_detection.get_file_size(file):
        raise AudioDecodeError(f"{name} is empty.")
    header = format_detection.parse_wav_header(file)
    raw_format = format_detection.detect_raw_format(file, name)
    if header and header.actual_bytes and not header.is_finalized:
        raise AudioDecodeError(f"{name} is still being recorded, or its recorder stopped without closing it.")
    if format_detection.is_truncated(file, raw_format):
        raise AudioDecodeError(f"{name} is cut off: its end is missing. Copy it again.")
    if header and not (header.declared_bytes and header.actual_bytes):
        raise AudioDecodeError(f"{name} holds no audio, only a header.")
    return raw_format


def _open_container(file: IO[bytes], raw_format: format_detection.RawAudioFormat | None) -> InputContainer:
    file.seek(0)
    options = {"format_whitelist": _ALLOWED_CONTAINERS}
    if raw_format:
        options = {
            "sample_rate": str(raw_format.rate),
            "ch_layout": "stereo" if raw_format.channels == 2 else "mono",
            "skip_initial_bytes": str(raw_format.data_offset),
        }
    return av.open(_AnonymousReader(file), "r", raw_format.format if raw_format else None, options)


class _AnonymousReader:
    """Hides the file's name, from which FFmpeg would guess the format, and tolerates invalid seeks.

    FFmpeg seeks to any offset that a damaged file specifies.
    """

    def __init__(self, file: IO[bytes]) -> None:
        self.read = file.read
        self.tell = file.tell
        self._seek = file.seek

    def seek(self, offset: int, whence: int = 0) -> int:
        try:
            return self._seek(offset, whence)
        except OSError, ValueError:
            return -1


def _exceeds_duration(container: InputContainer, max_seconds: float) -> bool:
    """Return whether the audio is longer than `max_seconds`, without decoding it.

    The container's duration may be an estimate, so the packet durations must confirm it.
    """
    if (container.duration or 0) / av.time_base <= max_seconds:
        return False
    stream = container.streams.audio[0]
    max_ticks = max_seconds / (stream.time_base or 1)
    return any(
        end > max_ticks for end in accumulate(packet.duration or 0 for packet in container.demux(stream))
    )


def _get_declared_seconds(container: InputContainer) -> float:
    """Return the duration that the file declares, such as in an MP3's encoder tag, or 0 if it has none."""
    stream = container.streams.audio[0]
    format_name = container.format.name.partition(",")[0]
    is_tagged_mp3 = format_name == "mp3" and "encoder" in stream.metadata
    if is_tagged_mp3 or format_name in ("flac", "mov", "aiff", "au"):
        return float((stream.duration or 0) * (stream.time_base or 0))
    return 0


def _iter_frames(container: InputContainer) -> Iterator[av.AudioFrame]:
    stream = container.streams.audio[0]
    for packet in container.demux(stream):
        try:
            yield from stream.decode(packet)
        except (av.InvalidDataError, av.error.PatchWelcomeError) as error:
            if stream.codec_context.name.startswith("amr"):  # FFmpeg does not decode AMR's DTX frames.
                yield _build_amr_silence_frame(stream.codec_context.sample_rate)
            # Invalid data may be a tag, so it is skipped, as players do.
            elif not isinstance(error, av.InvalidDataError):
                raise


def _build_amr_silence_frame(rate: int) -> av.AudioFrame:
    silence = np.zeros((1, rate // _AMR_FRAMES_PER_SECOND), np.float32)
    frame = av.AudioFrame.from_ndarray(silence, "fltp", "mono")
    frame.sample_rate = rate
    return frame


def _resample_frames(
    frames: Iterator[av.AudioFrame], layout: str, max_seconds: float, too_long_error: AudioDecodeError
) -> Iterator[av.AudioFrame]:
    """Resample `frames` to 8 kHz. The input format may change midway in a concatenated file."""
    decoded_seconds = 0.0
    for _, uniform_frames in groupby(
        frames, lambda frame: (frame.sample_rate, frame.format.name, frame.layout.name)
    ):
        resampler = av.AudioResampler("s16p", layout, g711.SAMPLE_RATE, _BLOCK_SAMPLES)
        for frame in chain(uniform_frames, [None]):  # None flushes the resampler.
            decoded_seconds += frame.samples / frame.sample_rate if frame else 0
            if decoded_seconds > max_seconds:
                raise too_long_error
            yield from resampler.resample(frame)
