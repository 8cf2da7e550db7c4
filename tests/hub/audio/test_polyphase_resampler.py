from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hub.audio.resample import PolyphaseResampler

RATE_PAIRS = [(8000, 16000), (8000, 22050), (22050, 8000), (44100, 8000), (8000, 8000)]


def generate_sine(frequency_hz, rate, seconds=0.1):
    return (10_000 * np.sin(2 * np.pi * frequency_hz * np.arange(round(rate * seconds)) / rate)).astype("<i2")


@pytest.mark.parametrize(("source_rate", "target_rate"), RATE_PAIRS)
def test_a_tone_keeps_its_frequency_amplitude_and_phase(source_rate, target_rate):
    output = np.frombuffer(
        PolyphaseResampler(source_rate, target_rate).feed(generate_sine(1000, source_rate).tobytes()), "<i2"
    )
    assert len(output) == pytest.approx(target_rate * 0.098, abs=3)
    assert np.abs(output - generate_sine(1000, target_rate)[: len(output)])[100:].max() < 50


def test_frequencies_above_the_telephone_band_do_not_alias():
    output = np.frombuffer(PolyphaseResampler(44100, 8000).feed(generate_sine(6000, 44100).tobytes()), "<i2")
    assert np.abs(output[100:]).max() < 50


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.sampled_from(RATE_PAIRS), st.lists(st.integers(0, 1600), max_size=6))
def test_output_is_independent_of_chunk_boundaries(rates, split_offsets):
    pcm = generate_sine(700, rates[0]).tobytes()
    resampler = PolyphaseResampler(*rates)
    chunks = [pcm[start:end] for start, end in pairwise([0, *sorted(split_offsets), None])]
    assert b"".join(map(resampler.feed, chunks)) == PolyphaseResampler(*rates).feed(pcm)
