"""Synthetic audio that the real VAD classifies as speech, and whose words a test can decode.

Each word is a slice of murmur.ulaw (made with eSpeak NG) with a unique pattern in the least significant
bits.
"""

import random
from pathlib import Path

import numpy as np

from hub.audio import g711

MURMUR = (Path(__file__).parent / "murmur.ulaw").read_bytes()
WORD_SECONDS = 0.3


class FakeSpeech:
    def __init__(self):
        self._words = {}
        self._first_frames = {}
        self._random = random.Random(0)

    def synthesize(self, text, word_seconds=WORD_SECONDS, gain_db=0):
        size = round(word_seconds / g711.FRAME_SECONDS) * g711.FRAME_BYTES
        ulaw = b""
        for word in text.split():
            start = len(ulaw) % (len(MURMUR) - size + 1)
            samples = np.frombuffer(apply_gain(MURMUR[start : start + size], gain_db), np.uint8)
            audio = (samples ^ np.frombuffer(self._random.randbytes(size), np.uint8) & 1).tobytes()
            self._words[audio] = self._first_frames[audio[: g711.FRAME_BYTES]] = word
            ulaw += audio
        return ulaw

    def transcribe(self, ulaw):
        """Return the words whose complete audio is in `ulaw`."""
        matches = sorted((ulaw.find(audio), word) for audio, word in self._words.items() if audio in ulaw)
        return " ".join(word for _, word in matches)

    def get_word_starting_with(self, frame):
        return self._first_frames.get(frame)


def generate_noise(seconds):
    """Return audio that the VAD classifies as speech, but that contains no words."""
    return MURMUR[: round(seconds * g711.SAMPLE_RATE)]


def apply_gain(ulaw, gain_db):
    return g711.encode((g711.decode(ulaw) * 10 ** (gain_db / 20)).astype(np.int16))
