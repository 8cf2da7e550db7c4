"""Detection of an audio file's format and truncation from its name and headers, without decoding."""

import os
import re
import struct
from pathlib import PurePath
from typing import IO, NamedTuple

import numpy as np

from hub.audio import g711
from hub.audio.wav import PCM_FORMAT_TAG, ULAW_FORMAT_TAG


class RawAudioFormat(NamedTuple):
    format: str  # FFmpeg's format name.
    rate: int = g711.SAMPLE_RATE
    channels: int = 1
    data_offset: int = 0


# The suffix of a headerless file identifies its encoding, following Asterisk's conventions.
_RAW_FORMATS_BY_SUFFIX = {
    **dict.fromkeys((".sln", ".slin"), RawAudioFormat("s16le")),
    **{f".sln{khz}": RawAudioFormat("s16le", khz * 1000) for khz in (12, 16, 24, 32, 48, 96, 192)},
    ".sln44": RawAudioFormat("s16le", 44_100),
    ".raw": RawAudioFormat("s16le", channels=2),
    **dict.fromkeys((".ulaw", ".ul", ".mu", ".ulw", ".pcm"), RawAudioFormat("mulaw")),
    **dict.fromkeys((".alaw", ".al", ".alw"), RawAudioFormat("alaw")),
    ".g722": RawAudioFormat("g722"),
    ".gsm": RawAudioFormat("gsm"),
    ".g729": RawAudioFormat("g729"),
}
# In order of preference among copies of one recording, least lossy first. Asterisk's .WAV contains GSM.
AUDIO_SUFFIXES = (
    *(".wav", ".flac", ".w64", ".aiff", ".aif", ".caf", ".au", *_RAW_FORMATS_BY_SUFFIX, ".WAV", ".wav49"),
    *(".opus", ".ogg", ".oga", ".m4a", ".mp4", ".webm", ".mka", ".aac", ".mp3", ".wma", ".amr", ".3gp"),
)

_AUDIO_SIGNATURE_PATTERN = re.compile(
    rb"RIFF....WAVE|RF64|fLaC|OggS|ID3[\x02-\x04]|FORM....AIF|\.snd|....ftyp|caff\0|#!AMR"
    rb"|\x1aE\xdf\xa3|0&\xb2u",  # WebM and WMA
    re.DOTALL,
)
_NON_AUDIO_PATTERN = re.compile(rb"%PDF-|PK\x03\x04|\x89PNG|(?=.*[a-z]{2} [a-z]{2})[\t\r\n -~]+\Z", re.DOTALL)
_GSM_FRAME_BYTES = 33
_GSM_SIGNATURE = 0xD  # The first four bits of each frame (RFC 3551, 4.5.8.1).
_UNKNOWN_LENGTH = 0x7FFF0000  # A program that writes to a pipe declares this length or more.
_MAX_OGG_PAGE_BYTES = 65_307
_SAMPLED_BYTES = 1_000_000
_MAX_WAV_CHUNKS = 100


class WavHeader(NamedTuple):
    data_offset: int
    declared_bytes: int  # The size of the data chunk according to the header.
    actual_bytes: int  # The number of bytes from `data_offset` to the end of the file.
    is_finalized: bool
    format_tag: int  # This and the next two are 0 if there is no fmt chunk.
    channels: int
    rate: int

    @property
    def is_telephone_ulaw(self) -> bool:
        return (self.format_tag, self.rate) == (ULAW_FORMAT_TAG, g711.SAMPLE_RATE)

    @property
    def is_truncated(self) -> bool:
        # Some writers count a pad byte that they do not write.
        return self.actual_bytes + 1 < self.declared_bytes < _UNKNOWN_LENGTH


def get_file_size(file: IO[bytes]) -> int:
    return file.seek(0, os.SEEK_END)


def has_audio_signature(file: IO[bytes]) -> bool:
    return bool(_AUDIO_SIGNATURE_PATTERN.match(_read_range(file, 0, 12)))


def parse_wav_header(file: IO[bytes]) -> WavHeader | None:
    """Parse the RIFF header of `file`. Return None if it is not a WAV, or ends inside its header."""
    riff_header = _read_range(file, 0, 12)
    if (riff_header[:4], riff_header[8:]) != (b"RIFF", b"WAVE"):
        return None
    offset = 12
    format_fields = bytes(8)
    for _ in range(_MAX_WAV_CHUNKS):
        chunk = _read_range(file, offset, 16)
        if len(chunk) < 8:
            break
        chunk_id, length = struct.unpack_from("<4sI", chunk)
        offset += 8
        if chunk_id == b"data":
            actual_bytes = get_file_size(file) - offset
            riff_length = int.from_bytes(riff_header[4:8], "little")
            # A recorder writes both lengths when it closes the file.
            is_finalized = length > 0 or riff_length >= offset + actual_bytes - 8
            return WavHeader(
                offset, length, actual_bytes, is_finalized, *struct.unpack("<HHI", format_fields)
            )
        if chunk_id == b"fmt ":
            format_fields = chunk[8:].ljust(8, b"\0")
        offset += length + length % 2
    return None


def detect_raw_format(file: IO[bytes], name: str) -> RawAudioFormat | None:
    """Return the format of a `file` whose header is missing or wrong, or None to let FFmpeg probe it."""
    if header := parse_wav_header(file):
        # The D option of Asterisk's MixMonitor writes two channels with a header that declares one.
        is_mono_pcm = (header.format_tag, header.channels, header.rate) == (
            PCM_FORMAT_TAG,
            1,
            g711.SAMPLE_RATE,
        )
        may_be_stereo = is_mono_pcm and header.declared_bytes == header.actual_bytes
        if may_be_stereo and _estimate_channel_count(file, header.data_offset) == 2:
            return RawAudioFormat("s16le", channels=2, data_offset=header.data_offset)
        return None
    raw_format = _RAW_FORMATS_BY_SUFFIX.get(PurePath(name).suffix.lower())
    head = _read_range(file, 0, 10 * _GSM_FRAME_BYTES)
    if not raw_format or _AUDIO_SIGNATURE_PATTERN.match(head) or _NON_AUDIO_PATTERN.match(head):
        return None
    if raw_format.format == "gsm" and any(
        first_byte >> 4 != _GSM_SIGNATURE for first_byte in head[::_GSM_FRAME_BYTES]
    ):
        return None
    # Asterisk uses the suffix .raw for mono files too.
    if raw_format.channels == 2 and _estimate_channel_count(file, 0) == 1:
        return raw_format._replace(channels=1)
    return raw_format


def is_truncated(file: IO[bytes], raw_format: RawAudioFormat | None) -> bool:
    """Return whether `file` ends before its declared length, or inside a frame or an Ogg page."""
    if header := parse_wav_header(file):
        return header.is_truncated
    if raw_format:
        frame_bytes = {"gsm": _GSM_FRAME_BYTES, "s16le": 2}.get(raw_format.format, 1)
        return get_file_size(file) % frame_bytes > 0
    if _read_range(file, 0, 4) != b"OggS":
        return False
    tail = _read_range(file, max(0, get_file_size(file) - _MAX_OGG_PAGE_BYTES), _MAX_OGG_PAGE_BYTES)
    page = tail[tail.rfind(b"OggS\0") :]  # RFC 3533, 6
    return len(page) < 27 or len(page) < 27 + page[26] + sum(page[27 : 27 + page[26]])


def _estimate_channel_count(file: IO[bytes], start: int) -> int | None:
    """Estimate by autocorrelation whether the 16-bit PCM at `start` is mono or stereo, or return None.

    Mono correlates most at a lag of one sample. Two interleaved speakers correlate at a lag of two.
    """
    pcm = _read_range(file, start, _SAMPLED_BYTES)
    samples = np.frombuffer(pcm, "<i2", len(pcm) // 4 * 2).astype(np.float32)
    if np.array_equal(samples[::2], samples[1::2]) or len(samples) < g711.SAMPLE_RATE:
        return None
    power, lag_1, lag_2 = (float((samples[lag:] * samples[: len(samples) - lag]).sum()) for lag in range(3))
    if abs(lag_1) < 0.1 * power and lag_2 > 0.5 * power:
        return 2
    return 1 if lag_1 > max(lag_2, 0.3 * power) else None


def _read_range(file: IO[bytes], start: int, byte_count: int) -> bytes:
    file.seek(start)
    return file.read(byte_count)
