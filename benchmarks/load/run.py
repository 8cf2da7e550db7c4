# mypy: allow-untyped-calls
"""One load test run: a new hub on one core, and the callers and the vendor on another."""

import gc
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from benchmarks.load.caller import Caller, CallerStats
from benchmarks.load.generator import CALLED_NUMBER, LoadGenerator
from benchmarks.load.harness import get_cpu_seconds, get_hub_processes, run_pinned_hub, wait_for_recordings
from benchmarks.load.report import LoadMeasurements
from benchmarks.load.speech import SpeechCorpus
from benchmarks.load.vendor import ScriptedVendor
from hub.audio.g711 import FRAME_SECONDS
from hub.core.settings import Address
from tests.doubles.http_server import create_certificate
from tests.system.hub_process import HubProcess

ENGINES = {
    "realtime": "{provider: vendor}",
    "cascade": "{stt: {provider: vendor}, llm: {provider: vendor}, tts: {provider: vendor, model: tts-1}}",
}
TENANT_YAML = """
tenant: load
name: Load
ai_disclosure: false
providers:
  - name: vendor
    vendor: openai
    scopes: [sts, stt, text, tts]
    url: {url}
    credentials: {{api_key: scripted}}
agents:
  - slug: agent
    name: Agent
    number: "{number}"
    prompt: You track orders.
    introduction: Say that you are an AI assistant.
    turn_taking: {{end: pause, speech_timeout_seconds: 0.6}}
    {engine}: {models}
trunks:
  - {{name: generator, addresses: [127.0.0.1]}}
"""


def run_load_test(engine: str, speech: SpeechCorpus, calls: int, seconds: int) -> LoadMeasurements:
    with TemporaryDirectory(prefix="aihub-load-") as temporary_directory:
        directory = Path(temporary_directory)
        certificate = create_certificate(directory)
        with (
            run_pinned_hub(directory, calls, SSL_CERT_FILE=certificate) as hub,
            closing(ScriptedVendor(engine, speech, certificate)) as vendor,
        ):
            hub.apply_yaml(
                TENANT_YAML.format(
                    url=vendor.url, number=CALLED_NUMBER, engine=engine, models=ENGINES[engine]
                )
            )
            return _measure_load(hub, vendor, engine, speech, calls, seconds)


def _measure_load(
    hub: HubProcess, vendor: ScriptedVendor, engine: str, speech: SpeechCorpus, calls: int, seconds: int
) -> LoadMeasurements:
    media, all_processes = get_hub_processes(hub)
    gc.freeze()
    vendor.get_stats()  # Resets the vendor's statistics.
    idle_bytes = _get_private_bytes(media)
    media_cpu_before = get_cpu_seconds(media)
    all_cpu_before = get_cpu_seconds(*all_processes)

    caller_stats = CallerStats()
    generator = LoadGenerator(
        Address("127.0.0.1", hub.sip_port), lambda seed: Caller(seed, speech, caller_stats)
    )
    caller_stats.lateness = generator.lateness
    generator.dial_calls(calls)
    load_processes = psutil.Process(), psutil.Process(vendor.pid)
    steady_cpu_before = get_cpu_seconds(media)
    load_cpu_before = get_cpu_seconds(*load_processes)
    memory_samples = []
    active_call_counts = []
    for _ in range(seconds):
        generator.run(1)
        memory_samples.append(_get_private_bytes(media))
        active_call_counts.append(generator.active_leg_count)
    steady_cpu = get_cpu_seconds(media) - steady_cpu_before
    load_cpu = get_cpu_seconds(*load_processes) - load_cpu_before
    generator.finish_calls()
    vendor_stats = vendor.get_stats()
    recordings = wait_for_recordings(hub, calls)
    media_cpu = get_cpu_seconds(media) - media_cpu_before
    all_cpu = get_cpu_seconds(*all_processes) - all_cpu_before

    return LoadMeasurements(
        engine=engine,
        calls=calls,
        concurrent=min(active_call_counts),
        completed=generator.completed,
        ingested=len(recordings),
        steady_call_seconds=sum(active_call_counts),
        call_seconds=len(caller_stats.lateness) * FRAME_SECONDS,
        steady_media_cpu=steady_cpu,
        media_cpu=media_cpu,
        all_cpu=all_cpu,
        load_cpu_share=load_cpu / seconds,
        idle_bytes=idle_bytes,
        memory_samples=memory_samples,
        frames_expected=caller_stats.replies_expected * speech.reply_frame_count,
        frames_recorded=sum(speech.count_caller_frames(path.read_bytes()) for path in recordings),
        callers=caller_stats,
        vendor=vendor_stats,
    )


def _get_private_bytes(process: psutil.Process) -> int:
    """Return RSS without library files, whose pages the kernel reclaims during a long run."""
    memory = process.memory_info()
    return int(memory.rss - memory.shared)
