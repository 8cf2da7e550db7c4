"""Synthesized background sounds, made of filtered noise and sine waves. Each loops seamlessly."""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import NDArray

from hub.audio.g711 import SAMPLE_RATE, Samples

Signal = NDArray[np.float64]

LOOP_SAMPLES = 12 * SAMPLE_RATE
PEAK_AMPLITUDE = 12_000  # At 100% volume. This leaves headroom for speech.
TONE_PEAK_AMPLITUDE = 2_500


@cache
def render_background_sound(sound: str) -> Samples:
    signal = SOUND_GENERATORS[sound](np.random.default_rng(0))
    signal *= (TONE_PEAK_AMPLITUDE if sound == "waiting" else PEAK_AMPLITUDE) / np.abs(signal).max()
    return signal.astype(np.int16)


def prerender_background_sounds() -> None:
    """Fill the cache before the first call, because rendering a sound takes longer than one frame."""
    for sound in SOUND_GENERATORS:
        render_background_sound(sound)


def _generate_typing(rng: np.random.Generator) -> Signal:
    signal = np.zeros(LOOP_SAMPLES)
    offset_seconds = 0.05
    while offset_seconds < LOOP_SAMPLES / SAMPLE_RATE:
        time = _build_time_axis(0.04)
        click = rng.normal(size=len(time)) * np.exp(-time * 350)
        thud = np.sin(2 * np.pi * rng.uniform(250, 520) * time) * np.exp(-time * 140)
        gain = rng.uniform(0.5, 1)
        _mix_into(signal, offset_seconds, (click + thud) * gain)
        key_release_seconds = offset_seconds + rng.uniform(0.05, 0.08)
        _mix_into(signal, key_release_seconds, click * gain * 0.3)
        offset_seconds += rng.uniform(0.5, 1.1) if rng.random() < 0.08 else rng.uniform(0.09, 0.22)
    return signal


def _generate_office(rng: np.random.Generator) -> Signal:
    room_noise = _generate_band_noise(rng, center_hz=150, width_hz=500)
    return 0.16 * room_noise + 0.3 * _generate_typing(rng) + 0.08 * _generate_babble(rng, voice_count=2)


def _generate_call_center(rng: np.random.Generator) -> Signal:
    signal = (
        0.5 * _generate_babble(rng, voice_count=7)
        + 0.12 * _generate_band_noise(rng, 150, 500)
        + 0.2 * _generate_typing(rng)
    )
    time = _build_time_axis(0.7)
    ring = np.sin(2 * np.pi * np.where(np.sin(2 * np.pi * 14 * time) > 0, 1100, 1400) * time)
    for offset_seconds in (4, 6.5):
        _mix_into(signal, offset_seconds, 0.12 * ring * np.hanning(len(time)))
    return signal


def _generate_music(rng: np.random.Generator) -> Signal:
    """Generate arpeggios of C, A minor, F and G. The chords are MIDI note numbers."""
    signal = np.zeros(LOOP_SAMPLES)
    for bar, chord in enumerate(((60, 64, 67, 72), (57, 60, 64, 69), (57, 60, 65, 69), (59, 62, 67, 71))):
        for beat, note_index in enumerate((0, 1, 2, 3, 2, 3, 1, 2)):
            note = _generate_bell_tone(440 * 2 ** ((chord[note_index] + 5 - 69) / 12), seconds=1.2)
            _mix_into(signal, bar * 3 + beat * 0.375, note * (1 if beat == 0 else rng.uniform(0.55, 0.75)))
    return signal


def _generate_waiting_tone(rng: np.random.Generator) -> Signal:
    signal = np.zeros(3 * SAMPLE_RATE // 2)
    _mix_into(signal, 0, _generate_bell_tone(523, seconds=0.4))
    _mix_into(signal, 0.22, _generate_bell_tone(659, seconds=0.5))
    return signal


def _generate_babble(rng: np.random.Generator, voice_count: int) -> Signal:
    """Generate distant speech: noise bands at vowel frequencies, modulated at the syllable rate."""
    signal = np.zeros(LOOP_SAMPLES)
    for _ in range(voice_count):
        envelope = _generate_band_noise(rng, center_hz=3.5, width_hz=2).clip(0)
        signal += envelope * _generate_band_noise(rng, center_hz=rng.uniform(350, 1100), width_hz=220)
    return signal / float(signal.std())


def _generate_band_noise(rng: np.random.Generator, center_hz: float, width_hz: float) -> Signal:
    frequencies = np.fft.rfftfreq(LOOP_SAMPLES, 1 / SAMPLE_RATE)
    band = np.flatnonzero(np.abs(frequencies - center_hz) < 3 * width_hz)
    spectrum = np.zeros(len(frequencies), complex)
    spectrum[band] = np.exp(
        -(((frequencies[band] - center_hz) / width_hz) ** 2) + 2j * np.pi * rng.random(len(band))
    )
    signal = np.fft.irfft(spectrum)
    return signal / float(signal.std())


def _generate_bell_tone(frequency_hz: float, seconds: float) -> Signal:
    time = _build_time_axis(seconds)
    tone: Signal = np.sin(2 * np.pi * frequency_hz * time) + 0.25 * np.sin(4 * np.pi * frequency_hz * time)
    return tone * np.minimum(time / 0.01, 1) * (1 - time / seconds) ** 3


def _build_time_axis(seconds: float) -> Signal:
    return np.arange(round(seconds * SAMPLE_RATE), dtype=np.float64) / SAMPLE_RATE


def _mix_into(signal: Signal, offset_seconds: float, sound: Signal) -> None:
    """Add `sound` to `signal` at `offset_seconds`, wrapping around at the end so that it loops."""
    signal[(round(offset_seconds * SAMPLE_RATE) + np.arange(len(sound))) % len(signal)] += sound


SOUND_GENERATORS: dict[str, Callable[[np.random.Generator], Signal]] = {
    "office": _generate_office,
    "call_center": _generate_call_center,
    "typing": _generate_typing,
    "music": _generate_music,
    "waiting": _generate_waiting_tone,
}
