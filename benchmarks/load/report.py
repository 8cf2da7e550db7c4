"""Measurements and targets of the load test, and formatting shared by the benchmarks."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import click
import numpy as np
from numpy.typing import ArrayLike

from benchmarks.load.caller import CallerStats
from benchmarks.load.vendor import VendorStats
from hub.audio.g711 import FRAME_SECONDS

MAX_CPU_MS_PER_CALL_SECOND = 4
MAX_MEGABYTES_PER_CALL = 1
MIN_DELIVERY_RATIO = 0.999
MAX_LATENESS_MS = 20  # Of the generator and the vendor, at p99.9.


@dataclass(frozen=True)
class LoadMeasurements:
    engine: str
    calls: int
    concurrent: int  # Minimum number of active calls at full load.
    completed: int
    ingested: int
    steady_call_seconds: float
    call_seconds: float
    steady_media_cpu: float
    media_cpu: float
    all_cpu: float
    load_cpu_share: float  # Fraction of a core used by the generator and the vendor.
    idle_bytes: int
    memory_samples: list[int]  # Private bytes of the media process, each second at full load.
    frames_expected: int
    frames_recorded: int
    callers: CallerStats
    vendor: VendorStats

    @property
    def cpu_ms_per_call_second(self) -> float:
        return 1000 * compute_ratio(self.all_cpu, self.call_seconds)

    @property
    def megabytes_per_call(self) -> float:
        return compute_ratio(max(self.memory_samples) - self.idle_bytes, self.concurrent) / 1e6

    @property
    def delivery_ratios(self) -> dict[str, float]:
        ratios = {
            "to callers": compute_ratio(self.callers.frames_received, self.frames_expected),
            "to recordings": compute_ratio(self.frames_recorded, self.callers.frames_sent),
        }
        if self.engine == "realtime":  # The cascade sends only what its VAD classifies as speech.
            ratios["to the vendor"] = compute_ratio(self.vendor.speech_frames, self.callers.frames_sent)
        return ratios

    @property
    def lateness_ms(self) -> dict[str, float]:
        return {
            "generator": compute_percentile_ms(self.callers.lateness, 99.9),
            "vendor": compute_percentile_ms(self.vendor.lateness, 99.9),
        }

    @property
    def is_on_schedule(self) -> bool:
        return all(lateness_ms <= MAX_LATENESS_MS for lateness_ms in self.lateness_ms.values())

    @property
    def missed_targets(self) -> list[str]:
        targets_met = {
            "calls": self.calls == self.concurrent == self.completed == self.ingested,
            "CPU": self.cpu_ms_per_call_second <= MAX_CPU_MS_PER_CALL_SECOND,
            "memory": self.megabytes_per_call <= MAX_MEGABYTES_PER_CALL,
            "audio delivered": all(
                delivery_ratio >= MIN_DELIVERY_RATIO for delivery_ratio in self.delivery_ratios.values()
            ),
        }
        return [name for name in targets_met if not targets_met[name]]

    @property
    def result(self) -> str:
        return format_result(self.is_on_schedule, self.missed_targets)

    def iter_rows(self) -> Iterator[tuple[str, str]]:
        yield "Concurrent calls", f"{self.concurrent} of {self.calls}"
        yield "Calls completed / ingested", f"{self.completed} / {self.ingested}"
        yield "Call-seconds / replies", f"{self.call_seconds:.0f} / {self.callers.replies_expected}"
        steady_cpu_ms = 1000 * compute_ratio(self.steady_media_cpu, self.steady_call_seconds)
        yield "CPU per call-second, media at full load", f"{steady_cpu_ms:.2f} ms"
        yield (
            "CPU per call-second, media",
            f"{1000 * compute_ratio(self.media_cpu, self.call_seconds):.2f} ms",
        )
        yield "CPU per call-second, all processes", f"{self.cpu_ms_per_call_second:.2f} ms"
        yield "Media's private memory, idle", f"{self.idle_bytes / 1e6:.0f} MB"
        yield "Memory per call", f"{self.megabytes_per_call:.2f} MB"
        quarters = np.array_split(np.array(self.memory_samples), 4)
        peaks = (max(quarter, default=0) / 1e6 for quarter in quarters)
        yield "Media's private memory, by quarter", " / ".join(f"{peak:.1f}" for peak in peaks) + " MB"
        for destination, delivery_ratio in self.delivery_ratios.items():
            yield f"Audio delivered {destination}", f"{delivery_ratio:.3%}"
        yield (
            "Stalls within replies",
            f"{compute_ratio(self.callers.frames_stalled, self.frames_expected):.3%}",
        )
        yield (
            "Packet jitter, p50 / p99 / max",
            format_percentiles(abs(np.array(self.callers.packet_gaps) - FRAME_SECONDS)),
        )
        yield "Response latency, p50 / p99 / max", format_percentiles(self.callers.response_latencies)
        for component, lateness_ms in self.lateness_ms.items():
            yield f"Lateness of the {component}, p99.9", f"{lateness_ms:.1f} ms"
        yield "Use of the load's core", f"{self.load_cpu_share:.0%}"
        yield "Result", self.result


def format_result(is_on_schedule: bool, missed_targets: list[str]) -> str:
    if not is_on_schedule:
        return "invalid: the load ran behind schedule"
    return f"missed: {', '.join(missed_targets)}" if missed_targets else "met the targets"


def print_rows(rows: Iterator[tuple[str, str]]) -> None:
    for label, value in rows:
        click.echo(f"  {label:<42}{value}")


def compute_ratio(numerator: float, denominator: float) -> float:
    return numerator / denominator if denominator else math.nan


def compute_percentile_ms(seconds: ArrayLike, percentile: float) -> float:
    values = np.asarray(seconds, float)
    return 1000 * float(np.percentile(values, percentile)) if values.size else math.nan


def format_percentiles(seconds: ArrayLike) -> str:
    return (
        " / ".join(f"{compute_percentile_ms(seconds, percentile):.1f}" for percentile in (50, 99, 100))
        + " ms"
    )
