"""Measurements and targets of the bridged call benchmark."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from benchmarks.load.report import (
    MAX_LATENESS_MS,
    MIN_DELIVERY_RATIO,
    compute_percentile_ms,
    compute_ratio,
    format_percentiles,
    format_result,
)

MAX_AUDIO_LATENCY_MS = 25  # At p99.


@dataclass(frozen=True)
class BridgeMeasurements:
    calls: int
    concurrent: int  # Minimum number of bridged calls in the measurement window.
    completed: int
    ingested: int
    steady_cpu_per_call: float  # Fraction of a core used by the media process.
    all_cpu: float
    call_seconds: float
    load_cpu_share: float  # Fraction of a core used by the load generator.
    other_cpu_share: float  # Fraction of a core used by unrelated processes.
    idle_bytes: int
    peak_bytes: int
    frames_sent: int
    frames_recorded: int
    latencies: Sequence[float]
    lateness: Sequence[float]
    measurement_window: tuple[float, float]  # Start and end, in wall clock time.

    @property
    def delivery_ratios(self) -> dict[str, float]:
        return {
            "to the other end": compute_ratio(len(self.latencies), self.frames_sent),
            "to recordings": compute_ratio(self.frames_recorded, self.frames_sent),
        }

    @property
    def is_on_schedule(self) -> bool:
        return compute_percentile_ms(self.lateness, 99.9) <= MAX_LATENESS_MS

    @property
    def missed_targets(self) -> list[str]:
        targets_met = {
            "calls": self.calls == self.concurrent == self.completed == self.ingested,
            "latency": compute_percentile_ms(self.latencies, 99) < MAX_AUDIO_LATENCY_MS,
            "audio delivered": all(
                delivery_ratio >= MIN_DELIVERY_RATIO for delivery_ratio in self.delivery_ratios.values()
            ),
        }
        return [name for name in targets_met if not targets_met[name]]

    def iter_rows(self) -> Iterator[tuple[str, str]]:
        yield from self.iter_metric_rows()
        yield "Result", format_result(self.is_on_schedule, self.missed_targets)

    def iter_metric_rows(self) -> Iterator[tuple[str, str]]:
        yield "Concurrent calls", f"{self.concurrent} of {self.calls}"
        yield "Calls completed / ingested", f"{self.completed} / {self.ingested}"
        yield "Added latency, p50 / p99 / max", format_percentiles(self.latencies)
        yield "CPU per call-second, media at full load", f"{1000 * self.steady_cpu_per_call:.2f} ms"
        yield (
            "CPU per call-second, all processes",
            f"{1000 * compute_ratio(self.all_cpu, self.call_seconds):.2f} ms",
        )
        yield "Memory of media, idle", f"{self.idle_bytes / 1e6:.0f} MB"
        yield (
            "Memory per call",
            f"{compute_ratio(self.peak_bytes - self.idle_bytes, self.concurrent) / 1e6:.2f} MB",
        )
        for destination, delivery_ratio in self.delivery_ratios.items():
            yield f"Audio delivered {destination}", f"{delivery_ratio:.3%}"
        yield "Lateness of the generator, p99.9", f"{compute_percentile_ms(self.lateness, 99.9):.1f} ms"
        yield "Use of the load's core", f"{self.load_cpu_share:.0%}"
        yield "Other work on the machine", f"{self.other_cpu_share:.0%} of a core"
