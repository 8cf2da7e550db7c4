# mypy: allow-untyped-calls
"""One run, in which calls arrive on a trunk and are bridged over it to a recorded extension."""

import gc
import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from benchmarks.bridge.caller import TIMESTAMPED_PAYLOAD, LatencyStats, TimestampingCaller
from benchmarks.bridge.report import BridgeMeasurements
from benchmarks.load.generator import CALLED_NUMBER, LoadGenerator
from benchmarks.load.harness import (
    get_cpu_seconds,
    get_hub_processes,
    get_machine_cpu_seconds,
    run_pinned_hub,
    wait_for_recordings,
)
from hub.audio import wav
from hub.audio.g711 import FRAME_SECONDS
from hub.core.settings import Address
from tests.system.hub_process import HubProcess

WARM_UP_SECONDS = 1
TENANT_YAML = """
tenant: load
name: Load
trunks:
  - {{name: generator, addresses: [127.0.0.1], host: "{generator}"}}
extensions:
  - {{number: "{number}", name: Desk, trunk: generator, record: true, {extension_yaml}}}
"""


def run_bridge_benchmark(calls: int, seconds: int) -> BridgeMeasurements:
    with (
        TemporaryDirectory(prefix="aihub-bridge-") as directory,
        run_pinned_hub(Path(directory), calls) as hub,
    ):
        return measure_bridged_calls(hub, calls, seconds)


def measure_bridged_calls(
    hub: HubProcess,
    calls: int,
    seconds: int,
    extension_yaml: str = "",
    tenant_yaml: str = "",
    extra_load_processes: Sequence[psutil.Process] = (),
) -> BridgeMeasurements:
    """Bridge `calls` calls through `hub`, and measure them for `seconds`.

    `extension_yaml` and `tenant_yaml` are appended to the extension and the tenant file. The CPU time of
    `extra_load_processes` is counted with the load generator's.
    """
    stats = LatencyStats()
    generator = LoadGenerator(
        Address("127.0.0.1", hub.sip_port), lambda index: TimestampingCaller(index, stats)
    )
    hub.apply_yaml(
        TENANT_YAML.format(generator=generator.address, number=CALLED_NUMBER, extension_yaml=extension_yaml)
        + tenant_yaml
    )
    media, all_processes = get_hub_processes(hub)
    generator_process = psutil.Process()
    gc.freeze()
    idle_bytes = media.memory_info().rss
    all_cpu_before = get_cpu_seconds(*all_processes)
    generator.dial_calls(calls)
    generator.run(WARM_UP_SECONDS)

    def read_clocks() -> list[float]:
        return [
            time.time(),
            get_cpu_seconds(media),
            get_cpu_seconds(*all_processes),
            get_cpu_seconds(generator_process, *extra_load_processes),
            get_machine_cpu_seconds(),
        ]

    start_clocks = read_clocks()
    memory_samples = []
    active_leg_counts = []
    first_packet = len(generator.lateness)
    stats.is_measuring = True
    for _ in range(seconds):
        generator.run(1)
        memory_samples.append(media.memory_info().rss)
        active_leg_counts.append(generator.active_leg_count)
    stats.is_measuring = False
    elapsed, media_cpu, hub_cpu, load_cpu, machine_cpu_seconds = (
        end - start for start, end in zip(start_clocks, read_clocks(), strict=True)
    )
    last_packet = len(generator.lateness)
    generator.finish_calls()
    recordings = wait_for_recordings(hub, calls)

    return BridgeMeasurements(
        calls=calls,
        concurrent=min(active_leg_counts) // 2,
        completed=generator.completed,
        ingested=len(recordings),
        steady_cpu_per_call=media_cpu / elapsed / calls,
        all_cpu=get_cpu_seconds(*all_processes) - all_cpu_before,
        call_seconds=len(generator.lateness) * FRAME_SECONDS / 2,
        load_cpu_share=load_cpu / elapsed,
        other_cpu_share=max(machine_cpu_seconds - hub_cpu - load_cpu, 0) / elapsed,
        idle_bytes=idle_bytes,
        peak_bytes=max(memory_samples),
        frames_sent=stats.frames_sent,
        frames_recorded=sum(map(_count_timestamped_frames, recordings)),
        latencies=stats.latencies,
        lateness=generator.lateness[first_packet:last_packet],
        measurement_window=(start_clocks[0], start_clocks[0] + elapsed),
    )


def _count_timestamped_frames(recording: Path) -> int:
    samples = recording.read_bytes()[len(wav.build_wav_header(0, channels=2, ulaw=True)) :]
    return samples[::2].count(TIMESTAMPED_PAYLOAD) + samples[1::2].count(TIMESTAMPED_PAYLOAD)
