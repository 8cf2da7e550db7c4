"""Tests of the bridged call benchmark's counting. They assert nothing about speed."""

import sys
import time
from dataclasses import replace

import pytest

from benchmarks.bridge.caller import LatencyStats, TimestampingCaller
from benchmarks.bridge.run import run_bridge_benchmark
from hub.audio.g711 import SILENCE
from tests.support.programs import require_redis


def test_only_intact_frames_in_the_measurement_window_are_counted():
    stats = LatencyStats()
    caller = TimestampingCaller(0, stats)
    unmeasured_frame = caller.get_next_frame(0)
    stats.is_measuring = True
    timestamped_frame = caller.get_next_frame(0)
    for frame in unmeasured_frame, SILENCE, timestamped_frame[:-1] + b"\xff", timestamped_frame:
        caller.receive_frame(frame, time.time() + 100)
    assert (stats.frames_sent, list(stats.latencies)) == (1, [pytest.approx(100, abs=30)])


@pytest.mark.skipif(sys.platform != "linux", reason="the load test needs Linux")
def test_small_run_reports_a_result():
    require_redis()
    measurements = run_bridge_benchmark(calls=2, seconds=1)
    assert (
        measurements.concurrent,
        measurements.completed,
        measurements.ingested,
        measurements.frames_sent,
    ) == (2, 2, 2, 200)
    assert all(0 < delivery_ratio <= 1 for delivery_ratio in measurements.delivery_ratios.values())

    passing = replace(measurements, latencies=[0.024] * 200, frames_recorded=200, lateness=[0.001])
    for overrides, expected in [
        ({}, "met the targets"),
        ({"latencies": [0.026] * 200}, "missed: latency"),
        ({"latencies": [0] * 199, "ingested": 1}, "missed: calls, audio delivered"),
        ({"lateness": [0.021]}, "invalid: the load ran behind schedule"),
    ]:
        assert dict(replace(passing, **overrides).iter_rows())["Result"] == expected
