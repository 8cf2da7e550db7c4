"""The built-in ringback, beep, hold music and voicemail greeting."""

from functools import cache
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

from hub.audio import g711
from hub.audio.g711 import SAMPLE_RATE

# Each is (frequencies in Hz, alternating on and off times in seconds). Most countries use the default.
_DEFAULT_RINGBACK = (425,), (1, 4)
_RINGBACKS_BY_COUNTRY = {
    **dict.fromkeys(("US", "CA"), ((440, 480), (2, 4))),
    **dict.fromkeys(("GB", "IE", "AU", "NZ"), ((400, 450), (0.4, 0.2, 0.4, 2))),
}
_CHORDS = (0, 4, 7, 12), (-3, 0, 4, 9), (-7, 0, 5, 9), (-5, 2, 7, 11)  # In semitones from C5.
_NOTE_SECONDS = 0.4


@cache
def generate_ringback(country: str) -> bytes:
    """Generate one cadence cycle of the ringback tone of `country`, as mu-law."""
    frequencies, cadence = _RINGBACKS_BY_COUNTRY.get(country, _DEFAULT_RINGBACK)
    parts = [
        _generate_tone(seconds, *frequencies) if index % 2 == 0 else np.zeros(round(seconds * SAMPLE_RATE))
        for index, seconds in enumerate(cadence)
    ]
    return _encode_ulaw(np.concatenate(parts), 3000)


@cache
def generate_beep() -> bytes:
    return _encode_ulaw(np.concatenate([np.zeros(SAMPLE_RATE // 5), _generate_tone(0.3, 1000)]), 5000)


@cache
def generate_hold_music() -> bytes:
    """Generate a seamless mu-law loop of plucked arpeggios."""
    notes = [chord[position] for chord in _CHORDS for position in (0, 1, 2, 3, 2, 1, 2, 1)]
    note_samples = round(_NOTE_SECONDS * SAMPLE_RATE)
    decay_seconds = 4 * _NOTE_SECONDS
    signal = np.zeros(note_samples * len(notes))
    for index, note in enumerate(notes):
        frequency_hz = 523.25 * 2 ** (note / 12)
        tone = _generate_tone(decay_seconds, frequency_hz) + 0.2 * _generate_tone(
            decay_seconds, 2 * frequency_hz
        )
        envelope = np.exp(-np.linspace(0, 5, len(tone)))
        signal[(index * note_samples + np.arange(len(tone))) % len(signal)] += tone * envelope
    return _encode_ulaw(signal, 2500)


@cache
def load_voicemail_greeting(language: str) -> bytes:
    """Return the built-in greeting in `language`, or b"" if there is none, so only the beep plays."""
    greeting = files("hub.audio") / f"voicemail-{language}.ulaw"
    return greeting.read_bytes() if greeting.is_file() else b""


def _generate_tone(seconds: float, *frequencies: float) -> NDArray[np.float64]:
    """Generate a mix of `frequencies` that fades in and out over 5 ms, to avoid clicks."""
    time = np.arange(round(seconds * SAMPLE_RATE)) / SAMPLE_RATE
    fade_envelope = np.minimum(np.minimum(time, time[::-1]) / 0.005, 1)
    return np.asarray(np.sin(2 * np.pi * np.outer(frequencies, time)).mean(axis=0) * fade_envelope)


def _encode_ulaw(signal: NDArray[np.float64], amplitude: float) -> bytes:
    return g711.encode((signal * amplitude).astype(np.int16))
