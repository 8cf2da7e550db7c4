"""Places groups of calls to one framework, and measures them over a time window."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from benchmarks.load.generator import CallLeg, LoadGenerator
from benchmarks.load.harness import get_cpu_seconds
from benchmarks.load.report import MAX_LATENESS_MS, MIN_DELIVERY_RATIO, compute_percentile_ms, compute_ratio
from benchmarks.load.server_process import ServerProcess
from benchmarks.peers.callers import TimingCaller, TurnStats
from benchmarks.peers.frameworks import Framework
from benchmarks.peers.settings import AgentMode
from benchmarks.peers.vendor import UplinkStats
from hub.audio.g711 import FRAME_SECONDS

MAX_JITTER_MS = 5


@dataclass(frozen=True)
class MeasurementWindow:
    caller_stats: TurnStats
    vendor_stats: UplinkStats
    cpu_seconds: float
    call_seconds: float
    lateness_ms: float  # The higher of the callers' and the vendor's, at p99.9.

    @property
    def is_on_schedule(self) -> bool:
        return self.lateness_ms <= MAX_LATENESS_MS

    @property
    def downlink_delivery_ratio(self) -> float:
        return compute_ratio(self.caller_stats.frames_received, self.caller_stats.frames_expected)

    @property
    def uplink_delivery_ratio(self) -> float:
        return compute_ratio(
            len(self.vendor_stats.latencies), len(self.vendor_stats.latencies) + self.vendor_stats.frames_lost
        )

    @property
    def jitter_ms(self) -> float:
        return compute_percentile_ms(abs(np.array(self.caller_stats.packet_gaps) - FRAME_SECONDS), 99)

    @property
    def is_within_limits(self) -> bool:
        is_delivered = (
            self.downlink_delivery_ratio >= MIN_DELIVERY_RATIO
            and self.uplink_delivery_ratio >= MIN_DELIVERY_RATIO
        )
        return is_delivered and self.jitter_ms < MAX_JITTER_MS


class FrameworkHarness:
    def __init__(
        self,
        framework: Framework,
        realtime: ServerProcess[UplinkStats],
        cascade: ServerProcess[UplinkStats],
        speech: list[list[bytes]],
    ) -> None:
        self.framework = framework
        self.speech = speech
        self.answered_calls = 0  # Since the framework started.
        self._realtime_vendor = realtime
        self._cascade_vendor = cascade

    @contextmanager
    def open_call_group(self, mode: AgentMode) -> Iterator[CallGroup]:
        """Yield a call group. On exit, end its calls and wait until the framework is idle."""
        calls = CallGroup(
            self, mode, self._cascade_vendor if mode is AgentMode.CASCADE else self._realtime_vendor
        )
        try:
            yield calls
        finally:
            calls.generator.finish_calls()
        self.answered_calls += sum(bool(leg.answered_at) for leg in calls.legs)
        self.framework.wait_until_idle(self.answered_calls)


class CallGroup:
    def __init__(
        self, harness: FrameworkHarness, mode: AgentMode, vendor: ServerProcess[UplinkStats]
    ) -> None:
        self._harness = harness
        self._mode = mode
        self._vendor = vendor
        self.speech = harness.speech
        self.caller_stats = TurnStats()
        self.legs = list[CallLeg]()
        self.generator = LoadGenerator(harness.framework.address, lambda _: self._create_caller(TimingCaller))

    @property
    def active_legs(self) -> list[CallLeg]:
        return [leg for leg in self.legs if not leg.end_reason]

    @property
    def call_seconds(self) -> float:
        return sum(leg.packets_sent for leg in self.legs) * FRAME_SECONDS

    def dial_calls(
        self, call_count: int, seconds: float, caller_class: type[TimingCaller] = TimingCaller
    ) -> None:
        """Place `call_count` calls, evenly spaced over `seconds`."""
        for _ in range(call_count):
            number = str(1000 + self._harness.answered_calls + len(self.legs))
            self.legs.append(self.generator.place_call(number, self._mode, self._create_caller(caller_class)))
            self.generator.run(seconds / call_count)

    def measure_window(self, run_calls: Callable[[], object]) -> MeasurementWindow:
        """Call `run_calls`, and return the measurements taken while it ran."""
        processes = self._harness.framework.processes
        lateness = self.generator.lateness
        self._vendor.get_stats()
        self.caller_stats.snapshot_and_reset()
        cpu_before = get_cpu_seconds(*processes)
        packets_before = len(lateness)
        run_calls()
        cpu_seconds = get_cpu_seconds(*processes) - cpu_before
        vendor_stats = self._vendor.get_stats()
        window_lateness = lateness[packets_before:]
        max_lateness_ms = max(
            compute_percentile_ms(window_lateness, 99.9), compute_percentile_ms(vendor_stats.lateness, 99.9)
        )
        return MeasurementWindow(
            self.caller_stats.snapshot_and_reset(),
            vendor_stats,
            cpu_seconds,
            len(window_lateness) * FRAME_SECONDS,
            max_lateness_ms,
        )

    def _create_caller(self, caller_class: type[TimingCaller]) -> TimingCaller:
        return caller_class(
            len(self.legs),
            self.speech,
            self.caller_stats,
            adds_timestamps=self._mode is not AgentMode.CASCADE,
        )


def to_wall_time(monotonic: float) -> float:
    return monotonic + time.time() - time.monotonic()
