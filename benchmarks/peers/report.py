"""The Markdown comparison table, and the evaluation of its targets."""

import math
from collections.abc import Iterator
from statistics import median
from typing import NamedTuple

from benchmarks.load.report import MAX_LATENESS_MS
from benchmarks.peers.frameworks import FRAMEWORK_NAMES, HUB_KEY
from benchmarks.peers.scenarios import ScenarioResult
from benchmarks.peers.vendor import MIN_RESPONSE_LATENCY_SECONDS

type RunsByFramework = dict[str, list[dict[str, ScenarioResult]]]  # Each run maps a scenario to its result.


class Target(NamedTuple):
    label: str
    limit: float | None = None
    factor: float | None = None  # Required improvement over the best peer.


class MetricRow(NamedTuple):
    scenario: str
    metric: str
    label: str
    targets: tuple[Target, ...] = ()
    higher_is_better: bool = False


def _build_factor_target(factor: int) -> tuple[Target]:
    return (Target(f"{factor} times less", factor=factor),)


def _build_limit_target(limit: float) -> tuple[Target]:
    return (Target(f"Under {limit}", limit=limit),)


def _iter_cpu_rows(scenario: str, label: str, factor: int) -> Iterator[MetricRow]:
    yield MetricRow(
        scenario, f"{scenario}_cpu", f"CPU per call-second, {label}, ms", _build_factor_target(factor)
    )
    yield MetricRow(scenario, f"{scenario}_steady_cpu", "… without set-up and ingestion, ms")
    yield MetricRow(scenario, f"{scenario}_calls", "… concurrent calls")


_PARITY_TARGET = (Target("No more", factor=1),)
_CAPACITY_TARGETS = Target("250", limit=250), Target("4 times more", factor=4)
METRIC_ROWS = (
    *_iter_cpu_rows("speech", "speech to speech in G.711", 3),
    *_iter_cpu_rows("shipped", "speech to speech with default audio formats", 4),
    *_iter_cpu_rows("cascade", "cascade", 5),
    MetricRow(
        "ladder",
        "clean_calls",
        "Calls on one core, within the loss and jitter limits",
        _CAPACITY_TARGETS,
        higher_is_better=True,
    ),
    MetricRow("delay", "delay_p50", "Caller-to-vendor latency, p50, ms"),
    MetricRow("delay", "delay_p99", "Caller-to-vendor latency, p99, ms", _build_factor_target(5)),
    MetricRow("turns", "reply_p50", "Added response latency, cascade, p50, ms", _build_factor_target(2)),
    MetricRow("turns", "reply_p95", "Added response latency, cascade, p95, ms", _build_factor_target(2)),
    MetricRow("turns", "wasted", "Discarded LLM requests per 100 replies"),
    MetricRow("turns", "barge_in_p50", "Barge-in to silence, p50, ms", _PARITY_TARGET),
    MetricRow("turns", "barge_in_p95", "Barge-in to silence, p95, ms", _PARITY_TARGET),
    MetricRow("turns", "false_stops", "False barge-ins per 100 noises", _PARITY_TARGET),
    MetricRow(
        "greeting", "greeting", "Answer to the greeting's first audio, p50, ms", _build_limit_target(100)
    ),
    MetricRow("greeting", "invite", "… from the INVITE, ms"),
    MetricRow("speech", "speech_megabytes", "Memory per short call, MB", _build_limit_target(0.5)),
    MetricRow("speech", "idle", "Memory of the idle media process, MB", _build_limit_target(120)),
    MetricRow("speech", "idle_all", "… of all processes, MB"),
)


def evaluate_target(
    target: Target, hub_value: float, peer_values: list[float], *, higher_is_better: bool = False
) -> str:
    limit = target.limit
    factor_note = ""
    if limit is None:
        if not peer_values:
            return "no peer was run"
        best = max(peer_values) if higher_is_better else min(peer_values)
        # A peer's added latency can be negative. The hub's must then be no higher than the peer's.
        limit = best * target.factor if higher_is_better else min(best / target.factor, best)
        if min(hub_value, best) > 0 and target.factor > 1:
            factor_note = f" ({hub_value / best if higher_is_better else best / hub_value:.1f} times)"
    if any(map(math.isnan, (hub_value, *peer_values))):
        return "not measured"
    if higher_is_better and not limit:
        return "not measured: no peer passed its first ladder step"
    shortfall = limit - hub_value if higher_is_better else hub_value - limit
    return f"held{factor_note}" if shortfall <= 0 else f"missed by {_format_number(shortfall)}{factor_note}"


def iter_table_lines(runs: RunsByFramework, versions: dict[str, str]) -> Iterator[str]:
    yield _format_row(
        "Measure", *(f"{FRAMEWORK_NAMES[key]} {versions[key]}" for key in runs), "Target", "Result"
    )
    yield "|---" * (len(runs) + 3) + "|"
    for row in METRIC_ROWS:
        results = {key: [run[row.scenario] for run in runs[key] if row.scenario in run] for key in runs}
        if not all(results.values()):
            continue
        # Invalid runs are shown only if the framework has no valid run.
        valid_results = {
            key: list(filter(is_valid, framework_results)) for key, framework_results in results.items()
        }
        values = {
            key: [result.metrics[row.metric] for result in valid_results[key] or results[key]] for key in runs
        }
        peer_values = [median(values[key]) for key in runs if key != HUB_KEY]
        target_results = "; ".join(
            evaluate_target(
                target, median(values[HUB_KEY]), peer_values, higher_is_better=row.higher_is_better
            )
            for target in row.targets
            if HUB_KEY in runs
        )
        if target_results and not all(valid_results.values()):
            target_results = f"invalid: {target_results}"
        cells = (_format_range(values[key]) + ("" if valid_results[key] else " †") for key in runs)
        yield _format_row(
            row.label, *cells, "; ".join(target.label for target in row.targets), target_results
        )


def iter_footnotes(runs: RunsByFramework) -> Iterator[str]:
    yield (
        f"Runs: {max(map(len, runs.values()))}. Each figure is the median of the valid runs, with the range "
        f"in brackets. Added response latency is the time beyond "
        f"{1000 * MIN_RESPONSE_LATENCY_SECONDS:.0f} ms."
    )
    labelled_results = [
        (f"{FRAMEWORK_NAMES[key]}, run {number}, {scenario}", result)
        for key in runs
        for number, run in enumerate(runs[key], 1)
        for scenario, result in run.items()
    ]
    if all(result.is_on_schedule for _, result in labelled_results):
        max_lateness_ms = max(result.lateness_ms for _, result in labelled_results)
        yield (
            f"The load was on schedule: at worst {max_lateness_ms:.1f} ms late at p99.9, "
            f"of {MAX_LATENESS_MS} allowed."
        )
    if invalid_results := [(label, result) for label, result in labelled_results if not is_valid(result)]:
        yield "\nThese measurements are invalid, and † marks a figure that has no valid run:\n"
    for label, result in invalid_results:
        lateness_reason = "" if result.is_on_schedule else f"the load ran {result.lateness_ms:.0f} ms late"
        yield f"- {label}: {', and '.join(filter(None, (lateness_reason, result.invalid_reason)))}."


def is_valid(result: ScenarioResult) -> bool:
    return result.is_on_schedule and not result.invalid_reason


def _format_range(values: list[float]) -> str:
    minimum = _format_number(min(values))
    maximum = _format_number(max(values))
    return _format_number(median(values)) + ("" if minimum == maximum else f" ({minimum} to {maximum})")


def _format_number(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 100 else f"{round(value, 2):.3g}"


def _format_row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"
