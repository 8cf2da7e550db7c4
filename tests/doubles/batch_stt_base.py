"""Helpers for doubles of batch STT, which recognize the tone words of `stt_base`."""

import io
import wave

import numpy as np

from hub.audio import g711
from tests.doubles.stt_base import FRAME_BYTES, ToneRecognizer


def recognize_words(ulaw):
    recognizer = ToneRecognizer()
    words = [
        recognizer.process_frame(ulaw[offset : offset + FRAME_BYTES])
        for offset in range(0, len(ulaw) - FRAME_BYTES + 1, FRAME_BYTES)
    ]
    return list(filter(None, [*words, recognizer.flush()]))


def wav_to_ulaw(wav):
    with wave.open(io.BytesIO(wav)) as wav_file:
        assert (wav_file.getnchannels(), wav_file.getsampwidth(), wav_file.getframerate()) == (1, 2, 8000)
        return g711.encode(np.frombuffer(wav_file.readframes(wav_file.getnframes()), np.int16))


def format_sentence(words):
    """Join `words` into a capitalized sentence with a full stop."""
    return " ".join(word.text for word in words).capitalize() + "." if words else ""
