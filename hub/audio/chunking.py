"""Splitting of a stored recording into speech chunks for batch STT, and alignment of their transcripts."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hub.audio.g711 import SAMPLE_RATE
from hub.audio.offline_vad import (
    POSSIBLE_SPEECH_THRESHOLD,
    SPEECH_THRESHOLD,
    SpeechProbabilities,
    UlawWavReader,
)
from hub.audio.vad import WINDOW_SECONDS
from hub.core.speech_types import FinalTranscript

TimeSpan = tuple[float, float]  # Start and end, in seconds into the recording.

MAX_TURN_SECONDS = 20
# These three are in VAD windows of 32 ms.
_TURN_PAUSE_WINDOWS = 30  # A longer pause ends a turn.
_PADDING_WINDOWS = 9  # Added around speech, whose onset and decay are the quietest parts.
_MIN_SPEECH_WINDOWS = 3  # Fewer windows above SPEECH_THRESHOLD are a click or a breath.

_SPACE_IN_UNSPACED_SCRIPT = re.compile(r"(?<=[\u3000-\u9fff\uff00-\uffef]) (?=[\u3000-\u9fff\uff00-\uffef])")


class AudioChunk(NamedTuple):
    """The parts of a recording that form one STT request. `AudioChunk(*fields)` restores it from JSON."""

    channel: int  # 0 is the left or only channel.
    spans: Sequence[TimeSpan]  # One per turn, in order.

    @property
    def seconds(self) -> float:
        return sum(end - start for start, end in self.spans)


def get_channel_count(path: Path) -> int:
    return UlawWavReader(path).channels


def split_recording(
    path: Path, max_seconds: float, *, pack: bool, excluded_spans: Sequence[TimeSpan] = ()
) -> list[AudioChunk]:
    """Split the speech in the recording at `path` into chunks of at most `max_seconds`, by start time.

    With `pack`, a chunk holds as many turns as fit; otherwise one. Raise ValueError if the file is not an
    8 kHz mu-law WAV.
    """
    recording = UlawWavReader(path)
    chunks = []
    for channel in range(recording.channels):
        turns = iter_turns(recording.get_speech_probabilities(channel), max_seconds, excluded_spans)
        spans = [(start, min(end, recording.sample_count / SAMPLE_RATE)) for start, end in turns]
        groups = _pack_spans(spans, max_seconds) if pack else ([span] for span in spans)
        chunks += [AudioChunk(channel, group) for group in groups]
    return sorted(chunks, key=lambda chunk: chunk.spans[0])


def read_chunk_audio(path: Path, chunk: AudioChunk) -> bytes:
    """Return the concatenated spans of `chunk` as mu-law."""
    recording = UlawWavReader(path)
    return b"".join(
        recording.read_samples(chunk.channel, round(start * SAMPLE_RATE), round(end * SAMPLE_RATE))
        for start, end in chunk.spans
    )


def align_segments(chunk: AudioChunk, parts: Iterable[FinalTranscript]) -> list[FinalTranscript]:
    """Merge the STT result `parts` into one segment per turn, converting chunk time to recording time."""
    durations = (end - start for start, end in chunk.spans)
    turn_bounds = list(pairwise(accumulate(durations, initial=0.0)))  # In chunk time.
    parts_by_turn = defaultdict(list)
    for part in parts:
        for turn_index, turn_part in _assign_to_turns(part, turn_bounds):
            parts_by_turn[turn_index].append(turn_part)
    segments = []
    for turn_index, turn_parts in sorted(parts_by_turn.items()):
        turn_start, turn_end = chunk.spans[turn_index]
        offset_in_chunk, _ = turn_bounds[turn_index]
        start = max(turn_start, min(part.start for part in turn_parts) - offset_in_chunk + turn_start)
        end = min(turn_end, max(part.end for part in turn_parts) - offset_in_chunk + turn_start)
        if end - start < WINDOW_SECONDS:  # The vendor's timestamps are unusable.
            start = turn_start
            end = turn_end
        segments.append(FinalTranscript(join_transcripts(turn_parts), round(start, 3), round(end, 3)))
    return segments


def join_transcripts(parts: Iterable[FinalTranscript]) -> str:
    """Join the texts of `parts` with spaces, except between Chinese or Japanese characters."""
    return _SPACE_IN_UNSPACED_SCRIPT.sub("", " ".join(part.text for part in parts))


def iter_turns(
    probabilities: SpeechProbabilities, max_seconds: float, excluded_spans: Sequence[TimeSpan] = ()
) -> Iterator[TimeSpan]:
    """Yield the speech turns outside `excluded_spans`, split to fit `max_seconds` and MAX_TURN_SECONDS."""
    is_included = np.ones(len(probabilities), bool)
    for start, end in excluded_spans:
        times = np.arange(len(probabilities)) * WINDOW_SECONDS
        is_included &= (times + WINDOW_SECONDS <= start) | (times >= end)
    max_windows = max(2, int(min(max_seconds, MAX_TURN_SECONDS) / WINDOW_SECONDS))
    for region_start, region_end in _find_runs(np.flatnonzero(is_included), 0):
        may_be_speech = probabilities[region_start:region_end] >= POSSIBLE_SPEECH_THRESHOLD
        for run_start, run_end in _find_runs(
            region_start + np.flatnonzero(may_be_speech), _TURN_PAUSE_WINDOWS
        ):
            if np.count_nonzero(probabilities[run_start:run_end] >= SPEECH_THRESHOLD) < _MIN_SPEECH_WINDOWS:
                continue
            padded_start = max(region_start, run_start - _PADDING_WINDOWS)
            padded_end = min(region_end, run_end + _PADDING_WINDOWS)
            for start, end in _split_at_pauses(probabilities, padded_start, padded_end, max_windows):
                if probabilities[start:end].max() >= POSSIBLE_SPEECH_THRESHOLD:
                    yield round(start * WINDOW_SECONDS, 3), round(end * WINDOW_SECONDS, 3)


def _find_runs(windows: np.typing.NDArray[np.intp], max_gap: int) -> list[tuple[int, int]]:
    """Group the ascending indexes `windows` into half-open ranges, bridging gaps of up to `max_gap`."""
    runs = np.split(windows, np.flatnonzero(np.diff(windows) > max_gap + 1) + 1)
    return [(int(run[0]), int(run[-1]) + 1) for run in runs if run.size]


def _split_at_pauses(
    probabilities: SpeechProbabilities, start: int, end: int, max_windows: int
) -> Iterator[tuple[int, int]]:
    """Split a window range to fit `max_windows`, at the clearest pauses that leave no very short part."""
    min_windows = max(1, max_windows // 4)
    kernel = np.hanning(2 * _PADDING_WINDOWS + 1)
    while end - start > max_windows:
        earliest = start + min_windows
        latest = min(start + max_windows, end - min_windows)
        smoothed = np.convolve(probabilities[start : latest + _PADDING_WINDOWS], kernel)[_PADDING_WINDOWS:]
        split_index = earliest + int(smoothed[min_windows : latest - start + 1].argmin())
        yield start, split_index
        start = split_index
    yield start, end


def _pack_spans(spans: Sequence[TimeSpan], max_seconds: float) -> list[list[TimeSpan]]:
    groups: list[list[TimeSpan]] = []
    remaining_seconds = 0.0
    for start, end in spans:
        if end - start > remaining_seconds:
            groups.append([])
            remaining_seconds = max_seconds
        groups[-1].append((start, end))
        remaining_seconds -= end - start
    return groups


def _assign_to_turns(
    part: FinalTranscript, turn_bounds: Sequence[TimeSpan]
) -> Iterator[tuple[int, FinalTranscript]]:
    """Assign `part` to the turn that it overlaps most, and yield it with that turn's index.

    If it also covers more than half of other turns, its words are divided in proportion to the overlaps.
    """
    words = part.text.split()
    overlaps = [min(part.end, end) - max(part.start, start) for start, end in turn_bounds]
    best_index = overlaps.index(max(overlaps))
    covered_indexes = [
        index
        for index, (start, end) in enumerate(turn_bounds)
        if index == best_index or overlaps[index] > (end - start) / 2
    ]
    weights = (max(overlaps[index], WINDOW_SECONDS) for index in covered_indexes)
    cumulative_weights = list(accumulate(weights, initial=0.0))
    word_offsets = [round(len(words) * weight / cumulative_weights[-1]) for weight in cumulative_weights]
    for turn_index, (word_start, word_end) in zip(covered_indexes, pairwise(word_offsets), strict=True):
        if word_start < word_end:
            yield turn_index, FinalTranscript(" ".join(words[word_start:word_end]), part.start, part.end)
