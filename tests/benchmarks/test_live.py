"""Tests of the live transcription benchmark's counting. They assert nothing about speed."""

import sys
from dataclasses import replace

import pytest
from deepgram.listen.v1.types import ListenV1Results

from benchmarks.live import server
from benchmarks.live.run import run_live_benchmark
from tests.doubles.openai_script import validate_schema
from tests.support.programs import require_redis


@pytest.mark.parametrize(("seconds", "is_final"), [(1, False), (3, True)])
def test_result_messages_match_deepgram_types(seconds, is_final):
    assert (
        validate_schema(ListenV1Results, server.build_result_message("1.5", 0, seconds))["is_final"]
        == is_final
    )


@pytest.mark.skipif(sys.platform != "linux", reason="the load test needs Linux")
def test_small_run_reports_a_result():
    require_redis()
    measurements = run_live_benchmark(calls=2, seconds=2, stalled=0)
    assert measurements.streams == 4 <= measurements.sentences_sent == measurements.sentences_received

    bridged = replace(measurements.bridged, latencies=[0] * 400, frames_recorded=400, lateness=[0])
    passing = replace(measurements, bridged=bridged, latencies=[0.019], lateness=[0])
    for overrides, expected in [
        ({}, "met the targets"),
        ({"latencies": [0.021]}, "missed: text latency"),
        ({"sentences_received": 1, "streams": 5}, "missed: streams, sentences delivered"),
        ({"lateness": [0.021]}, "invalid: the load ran behind schedule"),
    ]:
        assert dict(replace(passing, **overrides).iter_rows())["Result"] == expected
