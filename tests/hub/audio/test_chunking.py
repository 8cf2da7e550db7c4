import json
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hub.audio import chunking, g711, wav
from hub.audio.chunking import AudioChunk
from hub.core.speech_types import FinalTranscript

SPEECH = (Path(chunking.__file__).parent / "voicemail-en.ulaw").read_bytes()[: 2 * 8000]


def generate_silence(seconds):
    return b"\xff" * int(seconds * 8000)


def write_wav(directory, *channels):
    length = max(map(len, channels))
    columns = [np.frombuffer(channel.ljust(length, b"\xff"), np.uint8) for channel in channels]
    data = np.stack(columns, axis=1).tobytes()
    path = directory / "call.wav"
    path.write_bytes(wav.build_wav_header(len(data), len(channels), ulaw=True) + data)
    return path


def test_each_channel_is_split_separately(tmp_path):
    left = generate_silence(1) + SPEECH + generate_silence(258) + SPEECH
    right = generate_silence(5) + SPEECH
    path = write_wav(tmp_path, left, right)
    chunks = chunking.split_recording(path, 30, pack=False)
    assert [(chunk.channel, round(chunk.spans[0][0])) for chunk in chunks] == [(0, 1), (1, 5), (0, 261)]
    [(start, end)] = chunks[1].spans
    expected_audio = right.ljust(len(left), b"\xff")[round(start * 8000) : round(end * 8000)]
    assert chunking.read_chunk_audio(path, chunks[1]) == expected_audio


def test_a_packed_chunk_omits_silence_and_round_trips_through_json(tmp_path):
    path = write_wav(tmp_path, (SPEECH + generate_silence(9)) * 3)
    [chunk] = chunking.split_recording(path, 30, pack=True)
    assert len(chunk.spans) == 3
    assert 5 < chunk.seconds < 8
    restored_chunk = AudioChunk(*json.loads(json.dumps(chunk)))
    assert len(chunking.read_chunk_audio(path, restored_chunk)) == round(chunk.seconds * 8000)


def test_silence_noise_and_tones_produce_no_chunks(tmp_path):
    noise = np.random.default_rng(1).normal(0, 800, 80_000)
    tone = 8000 * np.sin(np.arange(40_000) * 2 * np.pi * 425 / 8000)
    sounds = g711.encode(np.concatenate([noise, tone]).astype(np.int16))
    assert chunking.split_recording(write_wav(tmp_path, generate_silence(20), sounds), 30, pack=True) == []
    assert chunking.split_recording(write_wav(tmp_path, b""), 30, pack=True) == []


def test_a_short_word_is_kept(tmp_path):
    path = write_wav(tmp_path, generate_silence(20) + SPEECH[:4000] + generate_silence(20))
    assert len(chunking.split_recording(path, 30, pack=True)) == 1


def test_excluded_spans_are_omitted(tmp_path):
    path = write_wav(tmp_path, (SPEECH + generate_silence(8)) * 2)
    [chunk] = chunking.split_recording(path, 30, pack=True, excluded_spans=[(9, float("inf"))])
    assert len(chunk.spans) == 1


@pytest.mark.parametrize("content", [b"", b"RIFF\0\0\0\0WAVEfmt \x10\0\0\0", wav.build_pcm_wav(SPEECH[:80])])
def test_other_formats_are_rejected(tmp_path, content):
    (tmp_path / "other").write_bytes(content)
    with pytest.raises(ValueError, match="not a mono or stereo WAV"):
        chunking.split_recording(tmp_path / "other", 30, pack=True)


def test_words_are_aligned_to_their_turns():
    words = [
        FinalTranscript("Good", 0.3, 0.8),
        FinalTranscript(" morning.", 0.8, 2.1),
        FinalTranscript("Yes.", 2.3, 2.8),
    ]
    assert chunking.align_segments(AudioChunk(0, [(10, 12), (50, 51)]), words) == [
        FinalTranscript("Good morning.", 10.3, 12),
        FinalTranscript("Yes.", 50.3, 50.8),
    ]


def test_a_part_that_covers_two_turns_is_divided():
    segments = chunking.align_segments(
        AudioChunk(0, [(10, 12), (50, 51)]), [FinalTranscript("Good morning. Yes.", 0, 3)]
    )
    assert [segment.text for segment in segments] == ["Good morning.", "Yes."]


def test_chinese_is_joined_without_spaces():
    segments = chunking.align_segments(
        AudioChunk(0, [(0, 2)]), [FinalTranscript("你好", 0, 1), FinalTranscript("世界", 1, 2)]
    )
    assert segments == [FinalTranscript("你好世界", 0, 2)]


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.tuples(st.integers(1, 900), st.integers(5, 900)), max_size=6), st.floats(1, 40))
def test_turns_cover_all_speech_once_and_fit_the_limit(runs, max_seconds):
    probabilities = np.array(
        [
            probability
            for silent_windows, speech_windows in runs
            for probability in [0] * silent_windows + [1] * speech_windows
        ],
        np.float32,
    )
    spans = list(chunking.iter_turns(probabilities, max_seconds))
    assert all(0 < end - start <= max_seconds + 1e-6 for start, end in spans)
    assert all(before[1] <= after[0] for before, after in pairwise(spans))
    for start, end in spans:
        windows = probabilities[round(start / 0.032) : round(end / 0.032)]
        assert windows.any()
        windows[:] = 0
    assert not probabilities.any()


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.tuples(st.floats(-1, 9), st.floats(-1, 9), st.integers(0, 5)), max_size=8))
def test_no_word_is_lost_for_any_timestamps(timed_parts):
    chunk = AudioChunk(0, [(1, 3), (10, 10.5), (20, 24)])
    segments = chunking.align_segments(
        chunk, [FinalTranscript("word " * count, start, end) for start, end, count in timed_parts]
    )
    assert sum(len(segment.text.split()) for segment in segments) == sum(count for *_, count in timed_parts)
    assert all(
        any(span_start <= segment.start < segment.end <= span_end for span_start, span_end in chunk.spans)
        for segment in segments
    )
