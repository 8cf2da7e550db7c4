# mypy: allow-untyped-calls
"""One run: the calls of the bridged call benchmark, to an extension with live transcription."""

import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from benchmarks.bridge.run import measure_bridged_calls
from benchmarks.live.report import LiveMeasurements
from benchmarks.live.server import VendorAndReceiver
from benchmarks.load.harness import run_pinned_hub
from hub.audio.g711 import SAMPLE_RATE
from tests.doubles.http_server import create_certificate

REDELIVERY_TIMEOUT_SECONDS = 30  # Must exceed the hub's 20 s timeout for a stalled receiver.
TRANSCRIPTION_YAML = """
providers:
  - name: vendor
    vendor: deepgram
    scopes: [realtime_stt]
    url: https://ADDRESS/v1
    credentials: {api_key: scripted}
live_transcriptions:
  - name: assist
    provider: vendor
    callback_url: wss://ADDRESS/calls
    metadata: '{"caller": "%CALLER_ID%", "answered_by": "%CALLEE_NAME%"}'
    guesses: true
"""


def run_live_benchmark(calls: int, seconds: int, stalled: int) -> LiveMeasurements:
    with TemporaryDirectory(prefix="aihub-live-") as temporary_directory:
        directory = Path(temporary_directory)
        certificate = create_certificate(directory)
        with (
            run_pinned_hub(directory, calls, SSL_CERT_FILE=certificate) as hub,
            closing(VendorAndReceiver(certificate, stalled)) as server,
        ):
            tenant_yaml = TRANSCRIPTION_YAML.replace("ADDRESS", server.address)
            process = psutil.Process(server.pid)
            bridged = measure_bridged_calls(
                hub, calls, seconds, "live_transcription: assist", tenant_yaml, [process]
            )
            deadline = time.monotonic() + REDELIVERY_TIMEOUT_SECONDS
            stats = server.get_stats()
            while stats.sentences_sent - stats.sentences_received and time.monotonic() < deadline:
                time.sleep(1)
                stats = server.get_stats()
    window_start, window_end = bridged.measurement_window
    return LiveMeasurements(
        bridged=bridged,
        streams=stats.streams,
        stalled=stats.stalled,
        vendor_seconds=stats.audio_bytes / SAMPLE_RATE,
        sentences_sent=len(stats.sentences_sent),
        sentences_received=len(stats.sentences_sent & stats.sentences_received),
        latencies=[
            latency for timestamp, latency in stats.latencies if window_start <= timestamp <= window_end
        ],
        lateness=[
            lateness for timestamp, lateness in stats.lateness if window_start <= timestamp <= window_end
        ],
    )
