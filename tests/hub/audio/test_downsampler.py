from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hub.audio import g711
from hub.audio.resample import Downsampler
from tests.doubles.openai_script import generate_samples


def downsample(*chunks, rate=24_000):
    downsampler = Downsampler(rate)
    return b"".join(map(downsampler.feed, chunks)) + downsampler.flush()


@settings(derandomize=True, deadline=None, max_examples=50)
@given(sample_count=st.integers(0, 2000), split_offsets=st.lists(st.integers(0, 4000)))
def test_output_is_independent_of_chunk_boundaries(sample_count, split_offsets):
    pcm = np.random.default_rng(sample_count).bytes(2 * sample_count)
    expected = downsample(pcm)
    assert (
        downsample(*(pcm[start:end] for start, end in pairwise([0, *sorted(split_offsets), 4000])))
        == expected
    )
    assert len(expected) == -(-sample_count // 3)


@pytest.mark.parametrize("rate", [16_000, 24_000, 48_000])
@pytest.mark.parametrize("frequency_hz", [300, 1000, 3200])
def test_speech_band_passes_without_delay(frequency_hz, rate):
    output = g711.decode(downsample(generate_samples(frequency_hz, 0.2, rate).tobytes(), rate=rate))
    error = np.abs(output - generate_samples(frequency_hz, 0.2))
    assert error[20:-20].max() < 200  # Mu-law's quantization step reaches 256 at this amplitude.


@pytest.mark.parametrize("frequency_hz", [4400, 7000, 11_000])
def test_higher_frequencies_do_not_alias(frequency_hz):
    assert (
        np.abs(g711.decode(downsample(generate_samples(frequency_hz, 0.2, 24_000).tobytes())))[20:-20].max()
        <= 16
    )


def test_overshoot_clips_and_does_not_wrap():
    assert g711.decode(downsample(np.full(600, 32767, "<i2").tobytes())).min() > 0
