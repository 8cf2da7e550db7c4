"""The scenarios that measure a framework, which the command line calls rows."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import click

from benchmarks.load.generator import CALLS_PER_SECOND
from benchmarks.load.harness import get_cpu_seconds
from benchmarks.load.report import compute_percentile_ms, compute_ratio
from benchmarks.peers.callers import BargeInCaller
from benchmarks.peers.frameworks import FRAMEWORK_NAMES, HUB_KEY
from benchmarks.peers.harness import CallGroup, FrameworkHarness, MeasurementWindow, to_wall_time
from benchmarks.peers.settings import AgentMode
from benchmarks.peers.vendor import MIN_RESPONSE_LATENCY_SECONDS

CALL_SECONDS = 60  # Nominal call duration, for CPU per call-second and for the churn rate.
RAMP_UP_SECONDS = 3
# Below this, the framework has not done the work whose cost is being measured.
MIN_REPLY_DELIVERY_RATIO = 0.9
# Enough calls to keep the core about a third busy, because the cost per call is higher with few calls.
DEFAULT_CALL_COUNTS = {
    HUB_KEY: {AgentMode.G711: 100, AgentMode.CASCADE: 100},
    "pipecat": {AgentMode.G711: 25, AgentMode.PCM: 25, AgentMode.CASCADE: 12},
    "livekit": {AgentMode.G711: 60, AgentMode.PCM: 50, AgentMode.CASCADE: 12},
}
HUB_LOAD_STEPS = (60, 125, 180, 250, 320)
PEER_LOAD_STEPS = (10, 20, 40, 60, 90, 125)


class RunOptions(NamedTuple):
    """Command line overrides. Each scenario has its own defaults for unset fields."""

    calls: int | None = None
    seconds: int | None = None
    ladder: tuple[int, ...] = ()


@dataclass
class ScenarioResult:
    metrics: dict[str, float]
    lateness_ms: float
    is_on_schedule: bool
    invalid_reason: str = ""  # Why the metrics are invalid, other than a load that ran behind schedule.
    details: dict[str, Any] = field(default_factory=dict)

    def to_json(self) -> dict[str, Any]:
        """Return the result as it is stored in the `--json` file."""
        return {
            "figures": self.metrics,
            "lateness_ms": self.lateness_ms,
            "kept_time": self.is_on_schedule,
            "fault": self.invalid_reason,
            "details": self.details,
        }


def run_warm_up_call(harness: FrameworkHarness, mode: AgentMode) -> None:
    """Run one short turn, so that nothing is loaded lazily during a measurement."""
    with harness.open_call_group(mode) as calls:
        calls.speech = [min(harness.speech, key=len)]
        calls.dial_calls(1, 0)
        calls.generator.run(20, until=lambda: bool(calls.caller_stats.response_latencies))
    if not calls.caller_stats.response_latencies:
        name = FRAMEWORK_NAMES[harness.framework.key]
        log = harness.framework.log_path.read_text()
        raise click.ClickException(f"{name} did not reply on its first call.\n{log[-4000:]}")


def measure_cost(
    name: str, mode: AgentMode, harness: FrameworkHarness, options: RunOptions
) -> ScenarioResult:
    framework = harness.framework
    call_count = options.calls or DEFAULT_CALL_COUNTS[framework.key][mode]
    cpu_before = get_cpu_seconds(*framework.processes)
    bytes_before = framework.media_process.memory_info().rss
    with harness.open_call_group(mode) as calls:
        calls.dial_calls(call_count, RAMP_UP_SECONDS)
        calls.generator.run(0.5)
        window = calls.measure_window(lambda: calls.generator.run(options.seconds or 8))
        memory_growth = framework.media_process.memory_info().rss - bytes_before
        active_count = calls.generator.active_leg_count
    steady_cpu_rate = compute_ratio(window.cpu_seconds, window.call_seconds)
    total_cpu = get_cpu_seconds(*framework.processes) - cpu_before
    call_cpu = extrapolate_call_cpu(total_cpu / call_count, calls.call_seconds / call_count, steady_cpu_rate)
    metrics = {
        f"{name}_cpu": 1000 * call_cpu / CALL_SECONDS,
        f"{name}_steady_cpu": 1000 * steady_cpu_rate,
        f"{name}_calls": call_count,
        f"{name}_megabytes": memory_growth / call_count / 1e6,
    }
    invalid_reason = (
        ""
        if active_count == call_count and window.downlink_delivery_ratio >= MIN_REPLY_DELIVERY_RATIO
        else "it did not keep up with its calls"
    )
    return _build_result(
        window, metrics, invalid_reason, heard=window.downlink_delivery_ratio, cpu_seconds=total_cpu
    )


def extrapolate_call_cpu(cpu_seconds: float, seconds: float, steady_cpu_rate: float) -> float:
    """Return the CPU seconds of a call that lasts `CALL_SECONDS`.

    `cpu_seconds` is the cost of a call of `seconds`, from set-up to ingestion. The remaining time is
    charged at `steady_cpu_rate`.
    """
    return cpu_seconds + (CALL_SECONDS - seconds) * steady_cpu_rate


def measure_uplink_latency(harness: FrameworkHarness, options: RunOptions) -> ScenarioResult:
    with harness.open_call_group(AgentMode.G711) as calls:
        calls.dial_calls(options.calls or 10, 1)
        calls.generator.run(0.5)
        window = calls.measure_window(lambda: calls.generator.run(options.seconds or 3))
    latencies = window.vendor_stats.latencies
    return _build_result(
        window,
        {
            "delay_p50": compute_percentile_ms(latencies, 50),
            "delay_p99": compute_percentile_ms(latencies, 99),
        },
        frames=len(latencies),
    )


def measure_turn_taking(harness: FrameworkHarness, options: RunOptions) -> ScenarioResult:
    with harness.open_call_group(AgentMode.CASCADE) as calls:

        def run_calls() -> None:
            calls.dial_calls(options.calls or 8, 1.5, BargeInCaller)
            calls.generator.run(90, until=lambda: not calls.active_legs)

        window = calls.measure_window(run_calls)
    stats = window.caller_stats
    reply_count = len(window.caller_stats.response_latencies)
    added_latencies = [latency - MIN_RESPONSE_LATENCY_SECONDS for latency in stats.response_latencies]
    metrics = {
        "reply_p50": compute_percentile_ms(added_latencies, 50),
        "reply_p95": compute_percentile_ms(added_latencies, 95),
        "wasted": 100 * compute_ratio(window.vendor_stats.completion_requests - reply_count, reply_count),
        "barge_in_p50": compute_percentile_ms(stats.barge_in_latencies, 50),
        "barge_in_p95": compute_percentile_ms(stats.barge_in_latencies, 95),
        "false_stops": 100 * compute_ratio(sum(stats.false_barge_ins), len(stats.false_barge_ins)),
    }
    invalid_reason = f"it left {stats.unanswered_turns} turns unanswered" if stats.unanswered_turns else ""
    samples = {
        "reply_delays": stats.response_latencies,
        "barge_ins": stats.barge_in_latencies,
        "false_stops": stats.false_barge_ins,
    }
    return _build_result(window, metrics, invalid_reason, **samples)


def measure_greeting(harness: FrameworkHarness, options: RunOptions) -> ScenarioResult:
    with harness.open_call_group(AgentMode.CASCADE) as calls:

        def run_calls() -> None:
            for _ in range(options.calls or 8):
                calls.dial_calls(1, 0.1)
                calls.generator.run(5, until=lambda: bool(calls.legs[-1].party.first_audio_at))
                calls.generator.hang_up(calls.legs[-1])
                calls.generator.run(0.1)

        window = calls.measure_window(run_calls)
    greeted_legs = [leg for leg in calls.legs if leg.party.first_audio_at]
    answer_latencies = [leg.party.first_audio_at - to_wall_time(leg.answered_at) for leg in greeted_legs]
    invite_latencies = [leg.party.first_audio_at - to_wall_time(leg.opened_at) for leg in greeted_legs]
    invalid_reason = "" if greeted_legs == calls.legs else "it did not greet every caller"
    return _build_result(
        window,
        {
            "greeting": compute_percentile_ms(answer_latencies, 50),
            "invite": compute_percentile_ms(invite_latencies, 50),
        },
        invalid_reason,
        waits=answer_latencies,
    )


def measure_capacity(harness: FrameworkHarness, options: RunOptions) -> ScenarioResult:
    """Add calls in steps until one step exceeds the loss or jitter limit."""
    max_calls = 0
    step_metrics = {}
    with harness.open_call_group(AgentMode.G711) as calls:
        for step_calls in options.ladder or (
            HUB_LOAD_STEPS if harness.framework.key == HUB_KEY else PEER_LOAD_STEPS
        ):
            added_calls = step_calls - len(calls.active_legs)
            calls.dial_calls(added_calls, max(added_calls / CALLS_PER_SECOND / 2, 1))
            calls.generator.run(0.5)
            window = calls.measure_window(partial(_churn_calls, calls, step_calls, options.seconds or 5))
            has_dropped_call = any(leg.end_reason == "hub_hangup" for leg in calls.legs)
            step_metrics[step_calls] = {
                "heard": window.downlink_delivery_ratio,
                "passed_on": window.uplink_delivery_ratio,
                "jitter_ms": window.jitter_ms,
                "lateness_ms": window.lateness_ms,
                "dropped": has_dropped_call,
            }
            if has_dropped_call or not (window.is_within_limits and window.is_on_schedule):
                break
            max_calls = step_calls
    return _build_result(window, {"clean_calls": max_calls}, rungs=step_metrics)


def _churn_calls(calls: CallGroup, step_calls: int, seconds: int) -> None:
    """Replace calls for `seconds`, at the rate of `step_calls` calls that each last `CALL_SECONDS`."""
    replacement_count = max(round(step_calls * seconds / CALL_SECONDS), 1)
    for leg in calls.active_legs[:replacement_count]:
        calls.generator.hang_up(leg)
        calls.dial_calls(1, seconds / replacement_count)


def _build_result(
    window: MeasurementWindow, metrics: dict[str, float], invalid_reason: str = "", **details: Any
) -> ScenarioResult:
    return ScenarioResult(metrics, window.lateness_ms, window.is_on_schedule, invalid_reason, details)


class Scenario(NamedTuple):
    mode: AgentMode
    run: Callable[[FrameworkHarness, RunOptions], ScenarioResult]


# The order matters. The first measures memory, before other scenarios leave freed memory to reuse.
# The last overloads the framework.
SCENARIOS = {
    "speech": Scenario(AgentMode.G711, partial(measure_cost, "speech", AgentMode.G711)),
    "shipped": Scenario(AgentMode.PCM, partial(measure_cost, "shipped", AgentMode.PCM)),
    "cascade": Scenario(AgentMode.CASCADE, partial(measure_cost, "cascade", AgentMode.CASCADE)),
    "delay": Scenario(AgentMode.G711, measure_uplink_latency),
    "turns": Scenario(AgentMode.CASCADE, measure_turn_taking),
    "greeting": Scenario(AgentMode.CASCADE, measure_greeting),
    "ladder": Scenario(AgentMode.G711, measure_capacity),
}
