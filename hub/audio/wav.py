"""Construction of 8 kHz WAV files."""

import struct

from hub.audio import g711

PCM_FORMAT_TAG = 1
ULAW_FORMAT_TAG = 7


def build_wav_header(data_bytes: int, channels: int = 1, ulaw: bool = False) -> bytes:
    """Build the header for `data_bytes` of interleaved 16-bit PCM samples, or of mu-law with `ulaw`."""
    format_tag = ULAW_FORMAT_TAG if ulaw else PCM_FORMAT_TAG
    sample_bytes = 1 if ulaw else 2
    block_align = sample_bytes * channels
    byte_rate = g711.SAMPLE_RATE * block_align
    format_fields = struct.pack(
        "<HHIIHH", format_tag, channels, g711.SAMPLE_RATE, byte_rate, block_align, 8 * sample_bytes
    )
    if ulaw:  # Every format except PCM needs an extension size (cbSize) and a fact chunk.
        chunks = _build_chunk(b"fmt ", format_fields + bytes(2))
        chunks += _build_chunk(b"fact", struct.pack("<I", data_bytes // block_align))
    else:
        chunks = _build_chunk(b"fmt ", format_fields)
    body = b"WAVE" + chunks + b"data" + struct.pack("<I", data_bytes)
    return b"RIFF" + struct.pack("<I", len(body) + data_bytes) + body


def build_pcm_wav(ulaw: bytes) -> bytes:
    """Convert `ulaw` to a mono 16-bit PCM WAV, the most widely supported format."""
    samples = g711.to_pcm(ulaw)
    return build_wav_header(len(samples)) + samples


def _build_chunk(chunk_id: bytes, content: bytes) -> bytes:
    return chunk_id + struct.pack("<I", len(content)) + content
