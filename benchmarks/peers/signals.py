"""Test signals and in-band timestamps.

The peers resample audio, so callers detect the agent's speech by its level and not by its bytes.
"""

import struct
from pathlib import Path

import numpy as np

from benchmarks.load.speech import SENTENCE_FRAMES, SENTENCES, split_frames
from hub.audio import g711
from hub.audio.g711 import FRAME_BYTES, FRAME_SECONDS, SAMPLE_RATE

OPENING_FRAMES = 50
REPLY_FRAMES = SENTENCE_FRAMES * len(SENTENCES)
MAX_NOISE_FRAMES = 8
QUESTIONS = (
    "I would like to know where my order is.",
    "Has my parcel left the warehouse yet?",
    "Can you tell me when it will arrive?",
    "Please send it to my office instead.",
    "My neighbour can take it in on Thursday.",
    "What happens if nobody is at home?",
)

# Timestamps use the lowest-amplitude mu-law codes, which survive a round trip through PCM.
_TIMESTAMP_MARKER = b"\xe1\x61\xe2\x62"
_TIMESTAMP = struct.Struct("!dI")
_TIMESTAMP_END = len(_TIMESTAMP_MARKER) + 2 * _TIMESTAMP.size
_DIGITS = b"0123456789abcdef"
_CODES = bytes(range(0xF0, 0x100))
_TO_CODES = bytes.maketrans(_DIGITS, _CODES)
_TO_DIGITS = bytes.maketrans(_CODES, _DIGITS)


def generate_tone(frame_count: int, sample_rate: int = SAMPLE_RATE) -> g711.Samples:
    """Return the agent's audio: a continuous tone, so that any gap was caused by the framework."""
    times = np.arange(round(frame_count * FRAME_SECONDS * sample_rate)) / sample_rate
    return (6000 * np.sin(2 * np.pi * 400 * times)).astype(np.int16)


def generate_noises() -> list[list[bytes]]:
    """Return the frames of a click, a knock, a rustle, a beep and a buzz."""
    times = np.arange(MAX_NOISE_FRAMES * FRAME_BYTES) / SAMPLE_RATE
    white_noise = np.random.default_rng(0).normal(0, 0.3, len(times))
    waveforms = (
        white_noise * (times < 0.02),
        np.sin(2 * np.pi * 180 * times) * np.exp(-times / 0.03),
        white_noise * np.hanning(len(times)),
        np.sin(2 * np.pi * 1000 * times) * (times < 0.12),
        (times * 130 % 1 - 0.5) * np.hanning(len(times)),
    )
    return [split_frames(g711.encode((8000 * waveform).astype(np.int16))) for waveform in waveforms]


def embed_timestamp(frame: bytes, sent_at: float, sequence_number: int) -> bytes:
    return (
        _TIMESTAMP_MARKER
        + _TIMESTAMP.pack(sent_at, sequence_number).hex().encode().translate(_TO_CODES)
        + frame[_TIMESTAMP_END:]
    )


def extract_timestamp(frame: bytes) -> tuple[float, int] | None:
    if not frame.startswith(_TIMESTAMP_MARKER):
        return None
    return _TIMESTAMP.unpack(
        bytes.fromhex(frame[len(_TIMESTAMP_MARKER) : _TIMESTAMP_END].translate(_TO_DIGITS).decode())
    )


def write_questions(directory: Path) -> None:
    """Write `QUESTIONS` to `directory` as WAV files, in each built-in voice."""
    # Imported here because these modules are slow to load, and unused when the callers play recordings.
    from workers.models import audio_io, downloads
    from workers.models import tts as models_tts

    for name, voice_files in downloads.VOICE_FILES.items():
        downloads.download_missing_files(voice_files)
        voice = models_tts.load_voice(*voice_files)
        for index, question in enumerate(QUESTIONS):
            audio = models_tts.synthesize_sentence(voice, question, "wav")
            (directory / f"{name}-{index}.wav").write_bytes(audio_io.add_wav_header(audio))
