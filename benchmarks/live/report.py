"""Measurements and targets of the live transcription benchmark."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from benchmarks.bridge import report as bridge
from benchmarks.load.report import (
    MAX_LATENESS_MS,
    compute_percentile_ms,
    compute_ratio,
    format_percentiles,
    format_result,
)

MAX_TEXT_LATENCY_MS = 20  # At p99.


@dataclass(frozen=True)
class LiveMeasurements:
    bridged: bridge.BridgeMeasurements
    streams: int
    stalled: int
    vendor_seconds: float
    sentences_sent: int
    sentences_received: int
    latencies: Sequence[float]  # Of interim and final results, to receivers that are not stalled.
    lateness: Sequence[float]  # Of the vendor and receiver process.

    @property
    def is_on_schedule(self) -> bool:
        return self.bridged.is_on_schedule and compute_percentile_ms(self.lateness, 99.9) <= MAX_LATENESS_MS

    @property
    def missed_targets(self) -> list[str]:
        targets_met = {
            "streams": self.streams == 2 * self.bridged.calls,
            "sentences delivered": 0 < self.sentences_sent == self.sentences_received,
            "text latency": compute_percentile_ms(self.latencies, 99) < MAX_TEXT_LATENCY_MS,
        }
        return self.bridged.missed_targets + [name for name in targets_met if not targets_met[name]]

    def iter_rows(self) -> Iterator[tuple[str, str]]:
        yield from self.bridged.iter_metric_rows()
        yield "Streams to the vendor", str(self.streams)
        yield (
            "Audio to the vendor, with filled silence",
            f"{compute_ratio(self.vendor_seconds / 2, self.bridged.call_seconds):.1%}",
        )
        yield "Stalled receivers", str(self.stalled)
        yield "Sentences delivered", f"{self.sentences_received} of {self.sentences_sent}"
        yield "Vendor to receiver, p50 / p99 / max", format_percentiles(self.latencies)
        yield "Lateness of the vendor, p99.9", f"{compute_percentile_ms(self.lateness, 99.9):.1f} ms"
        yield "Result", format_result(self.is_on_schedule, self.missed_targets)
