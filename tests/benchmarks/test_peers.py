"""Tests of the framework comparison's callers, vendor and report. They start no framework."""

import json
import math
from collections import deque

import numpy as np
import pytest
from openai.types.realtime import RealtimeServerEvent

from benchmarks.load import script
from benchmarks.load.caller import REPLY_TIMEOUT_FRAMES
from benchmarks.peers import report, signals
from benchmarks.peers.callers import NOISES, BargeInCaller, TimingCaller, TurnStats
from benchmarks.peers.harness import MeasurementWindow
from benchmarks.peers.report import Target, evaluate_target
from benchmarks.peers.scenarios import ScenarioResult, extrapolate_call_cpu
from benchmarks.peers.vendor import UplinkAnalyzer, UplinkStats, build_transcript
from hub.audio import g711, wav
from hub.audio.g711 import FRAME_SECONDS, SILENCE
from tests.doubles.openai_script import validate_event

TONE_FRAME = g711.encode(signals.generate_tone(1))
SPEECH_FRAME = b"\x20\xa0" * 80
UTTERANCE = [SPEECH_FRAME] * 60


def simulate_agent(caller, *, stops_after=math.inf, replies_after=30, reply_frames=signals.REPLY_FRAMES):
    """Run `caller` for 30 s against a simulated agent. The keyword arguments are in frames."""
    queue = deque([TONE_FRAME] * signals.OPENING_FRAMES)
    speech_frames = 0
    silent_frames = 0
    is_reply_due = False
    for tick in range(1, 1500):
        if not (frame := caller.get_next_frame(tick * FRAME_SECONDS)):
            return
        speech_frames, silent_frames = (0, silent_frames + 1) if frame == SILENCE else (speech_frames + 1, 0)
        is_reply_due |= frame == SPEECH_FRAME
        if speech_frames > stops_after:
            queue.clear()
        if is_reply_due and silent_frames == replies_after:
            queue = deque([TONE_FRAME] * reply_frames)
            is_reply_due = False
        caller.receive_frame(queue.popleft() if queue else SILENCE, tick * FRAME_SECONDS)


@pytest.mark.parametrize(("stops_after", "false_barge_ins"), [(10, 0), (3, 5)])
def test_barge_in_caller_measures_latencies_and_false_barge_ins(stops_after, false_barge_ins):
    stats = TurnStats()
    simulate_agent(BargeInCaller(0, [UTTERANCE], stats, adds_timestamps=False), stops_after=stops_after)
    assert stats.response_latencies == pytest.approx([0.6] * 7)
    # The click is too short to cause a false barge-in.
    assert (len(stats.false_barge_ins), sum(stats.false_barge_ins)) == (7, false_barge_ins)
    # No barge-in is measured after a noise has already stopped the agent.
    assert stats.barge_in_latencies == pytest.approx(
        [stops_after * FRAME_SECONDS] * (2 if false_barge_ins else 6)
    )


def test_ignored_barge_in_is_timed_to_the_end_of_the_utterance():
    stats = TurnStats()
    simulate_agent(BargeInCaller(1, [UTTERANCE], stats, adds_timestamps=False))
    assert len(stats.barge_in_latencies) == 6
    assert min(stats.barge_in_latencies) >= 1.1
    assert stats.response_latencies == pytest.approx(
        [0.6]
    )  # Only the first turn ended with the agent silent.


def test_caller_counts_what_is_missing_from_a_reply():
    stats = TurnStats()
    simulate_agent(TimingCaller(0, [UTTERANCE], stats, adds_timestamps=False), reply_frames=190)
    reply_count = (stats.frames_expected - signals.OPENING_FRAMES) / signals.REPLY_FRAMES
    assert stats.frames_expected - stats.frames_received == 10 * reply_count > 0


def test_caller_times_out_on_a_silent_agent_and_snapshot_resets_stats():
    stats = TurnStats()
    caller = TimingCaller(0, [UTTERANCE], stats, adds_timestamps=False)
    for tick in range(REPLY_TIMEOUT_FRAMES + 1):
        caller.get_next_frame(tick)
    assert stats.snapshot_and_reset() == TurnStats(frames_expected=signals.OPENING_FRAMES, unanswered_turns=1)
    assert stats == TurnStats()


def test_vendor_reads_timestamps_after_pcm_conversion_and_counts_lost_frames():
    analyzer = UplinkAnalyzer()
    stats = UplinkStats()
    sent = b"".join(signals.embed_timestamp(SPEECH_FRAME, 100 + number / 50, number) for number in (1, 2, 5))
    analyzer.receive_frame(g711.encode(g711.decode(sent)) + SILENCE * 24, 100.2, stats)
    assert (list(stats.latencies), stats.frames_lost) == (pytest.approx([0.18, 0.16, 0.1]), 2)
    assert analyzer.is_in_turn
    analyzer.receive_frame(SILENCE, 101, stats)
    assert not analyzer.is_in_turn


def test_vendor_finds_no_words_in_noises_and_more_in_more_speech():
    def transcribe_frames(frames):
        ulaw = b"".join([SILENCE, *frames, SILENCE])
        return build_transcript(wav.build_wav_header(len(ulaw), channels=1, ulaw=True) + ulaw)

    assert {transcribe_frames(noise) for noise in NOISES} == {""}
    assert 0 < len(transcribe_frames(UTTERANCE[:25])) < len(transcribe_frames(UTTERANCE))


def test_session_updated_event_matches_openai_types():
    validate_event(RealtimeServerEvent, json.loads(script.SESSION_UPDATED))


def test_set_up_cpu_is_counted_once_per_call():
    assert extrapolate_call_cpu(
        cpu_seconds=0.03 + 10 * 0.002, seconds=10, steady_cpu_rate=0.002
    ) == pytest.approx(0.15)


@pytest.mark.parametrize(
    ("frames_received", "frames_lost", "late_packets", "expected"),
    [(1000, 0, 0, True), (998, 0, 0, False), (1000, 2, 0, False), (1000, 0, 20, False)],
)
def test_window_is_within_limits_only_without_loss_or_jitter(
    frames_received, frames_lost, late_packets, expected
):
    gaps = np.array([0.02] * 980 + [0.026] * late_packets)
    stats = UplinkStats(latencies=[0.001] * 1000, frames_lost=frames_lost)
    assert (
        MeasurementWindow(TurnStats(1000, frames_received, gaps), stats, 1, 20, 1).is_within_limits
        == expected
    )


@pytest.mark.parametrize(
    ("target", "hub_value", "peer_values", "higher_is_better", "expected"),
    [
        (Target("", factor=3), 2, [20, 8], False, "held (4.0 times)"),
        (Target("", factor=3), 4, [20, 9], False, "missed by 1 (2.2 times)"),
        (Target("", factor=2), -15, [-20], False, "missed by 5"),
        (Target("", factor=1), 0, [0], False, "held"),
        (Target("", factor=4), 180, [20, 60], True, "missed by 60 (3.0 times)"),
        (Target("", factor=4), 180, [0], True, "not measured: no peer passed its first ladder step"),
        (Target("", factor=3), 2, [], False, "no peer was run"),
        (Target("", factor=3), 2, [20, math.nan], False, "not measured"),
        (Target("", limit=100), 130, [], False, "missed by 30"),
    ],
)
def test_evaluate_target(target, hub_value, peer_values, higher_is_better, expected):
    assert evaluate_target(target, hub_value, peer_values, higher_is_better=higher_is_better) == expected


def test_table_excludes_invalid_runs():
    def build_run(latency, lateness_ms=1):
        return {
            "delay": ScenarioResult({"delay_p50": 1, "delay_p99": latency}, lateness_ms, lateness_ms <= 20)
        }

    runs = {
        "aihub": [build_run(4), build_run(6), build_run(5), build_run(90, lateness_ms=80)],
        "pipecat": [build_run(50)],
    }
    versions = {"aihub": "1", "pipecat": "2"}
    *_, last_line = report.iter_table_lines(runs, versions)
    assert (
        last_line
        == "| Caller-to-vendor latency, p99, ms | 5 (4 to 6) | 50 | 5 times less | held (10.0 times) |"
    )
    assert "- AI Hub, run 4, delay: the load ran 80 ms late." in report.iter_footnotes(runs)
    *_, last_line = report.iter_table_lines(runs | {"pipecat": [build_run(50, lateness_ms=30)]}, versions)
    assert "50 † | 5 times less | invalid" in last_line
