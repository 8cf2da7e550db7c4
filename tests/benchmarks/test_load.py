"""Tests of the load test's vendor protocol and counting. They assert nothing about speed."""

import json
import os
import socket
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest
from openai.types.audio import Transcription
from openai.types.chat import ChatCompletionChunk
from openai.types.realtime import RealtimeServerEvent

from benchmarks.load import script
from benchmarks.load.caller import REPLY_TIMEOUT_FRAMES, Caller, CallerStats
from benchmarks.load.generator import SO_TIMESTAMP, CallLeg
from benchmarks.load.report import LoadMeasurements
from benchmarks.load.run import run_load_test
from benchmarks.load.speech import split_frames
from benchmarks.load.vendor import VendorStats
from hub.audio.g711 import SILENCE
from media.rtp import rtcp
from media.rtp.packet import RTP_HEADER, VERSION_2
from tests.doubles.openai_script import validate_event, validate_schema
from tests.support.programs import require_redis

PASSING_MEASUREMENTS = LoadMeasurements(
    engine="realtime",
    calls=2,
    concurrent=2,
    completed=2,
    ingested=2,
    steady_call_seconds=80,
    call_seconds=100,
    steady_media_cpu=0.2,
    media_cpu=0.3,
    all_cpu=0.4,
    load_cpu_share=0.5,
    idle_bytes=10_000_000,
    memory_samples=[11_000_000, 12_000_000],
    frames_expected=1000,
    frames_recorded=1000,
    callers=CallerStats(frames_sent=1000, frames_received=999, lateness=[0.001]),
    vendor=VendorStats(1000, [0.001]),
)


def test_vendor_script_matches_openai_types(speech):
    reply = [event for step in script.iter_realtime_reply(speech.reply) for event in step]
    for event in (
        script.SESSION_CREATED,
        script.SPEECH_STARTED,
        *script.SPEECH_STOPPED,
        *reply,
        *script.TRANSFER_EVENTS,
        *script.RATE_LIMIT_EVENTS,
    ):
        validate_event(RealtimeServerEvent, json.loads(event))
    responses = script.build_http_responses(speech.sentence_pcm)
    validate_schema(Transcription, json.loads(responses["/v1/audio/transcriptions"].chunks[0]))
    *chunks, end = responses["/v1/chat/completions"].chunks
    for chunk in chunks:
        validate_schema(ChatCompletionChunk, json.loads(chunk.removeprefix(b"data: ")))
    assert end == b"data: [DONE]\n\n"


def test_call_leg_ignores_rtcp():
    received_frames = []
    local_socket, remote_socket = socket.socketpair(type=socket.SOCK_DGRAM)
    with local_socket, remote_socket:
        local_socket.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMP, 1)
        leg = CallLeg(
            0,
            SimpleNamespace(receive_frame=lambda frame, arrived_at: received_frames.append(frame)),
            None,
            local_socket,
        )
        for packet_type in (rtcp.SENDER_REPORT, 0):
            remote_socket.send(RTP_HEADER.pack(VERSION_2, packet_type, 1, 1, 1) + SILENCE)
            leg.read()
    assert received_frames == [SILENCE]


def test_caller_counts_only_intact_frames_and_times_out_on_the_rest(speech):
    stats = CallerStats()
    caller = Caller(0, speech, stats)
    (first, second, *rest) = split_frames(speech.reply)
    caller.is_last_turn = True
    for frame in (SILENCE, first, SILENCE, second[::-1], *rest):
        caller.receive_frame(frame, 1)
    assert (stats.replies_expected, stats.frames_received, stats.frames_stalled) == (
        1,
        speech.reply_frame_count - 1,
        2,
    )
    assert len(list(iter(lambda: caller.get_next_frame(1), None))) == REPLY_TIMEOUT_FRAMES


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ({}, "met the targets"),
        ({"ingested": 1}, "missed: calls"),
        ({"all_cpu": 0.41, "memory_samples": [12_100_000]}, "missed: CPU, memory"),
        ({"frames_recorded": 998}, "missed: audio delivered"),
        ({"vendor": VendorStats(998, [0])}, "missed: audio delivered"),
        ({"vendor": VendorStats(1000, [0.03])}, "invalid: the load ran behind schedule"),
        ({"callers": CallerStats()}, "invalid: the load ran behind schedule"),
    ],
)
def test_result_lists_missed_targets(overrides, expected):
    assert dict(replace(PASSING_MEASUREMENTS, **overrides).iter_rows())["Result"] == expected


@pytest.mark.skipif(sys.platform != "linux", reason="the load test needs Linux")
def test_small_run_completes_and_ingests_its_calls(speech):
    require_redis()
    cores = os.sched_getaffinity(0)
    measurements = run_load_test("realtime", speech, calls=2, seconds=1)
    assert (measurements.completed, measurements.ingested) == (2, 2)
    assert measurements.callers.frames_received > 0
    assert 0 < measurements.media_cpu <= measurements.all_cpu
    assert os.sched_getaffinity(0) == cores
