"""This process's Prometheus counters and histograms. Its heartbeat carries the totals to /metrics.

No label value may be controlled by a tenant or a caller.
"""

from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Histogram

from hub.cdr.events import Outcome

MetricSample = tuple[str, dict[str, str], float]  # Name, labels and value.

registry = CollectorRegistry()


def _create_counter(name: str, help_text: str, *labels: str) -> Counter:
    return Counter(f"aihub_{name}", help_text, labels, registry=registry)


def _create_histogram(name: str, help_text: str, *buckets: float) -> Histogram:
    return Histogram(f"aihub_{name}", help_text, buckets=buckets, registry=registry)


calls_started = _create_counter("calls_started", "Calls that began, but for tests.")
calls_ended = _create_counter("calls_ended", "Calls that ended, but for tests.", "outcome")
calls_rejected = _create_counter("calls_refused", "Calls and phone sign-ins that were turned away.", "status")
records_lost = _create_counter("records_lost", "Calls whose record could not be written in full.")
provider_errors = _create_counter("provider_errors", "Requests to providers that failed.", "source", "use")
reply_latency = _create_histogram(
    "reply_delay_seconds",
    "From a caller's last sound to the reply's first.",
    0.3,
    0.5,
    0.75,
    1,
    1.5,
    2,
    3,
    5,
    10,
)
clock_lateness = _create_histogram(
    "clock_lateness_seconds", "How late each step of the audio clock was.", 0.002, 0.005, 0.02, 0.06, 0.2, 1
)

# Initialize these series at 0, because Prometheus computes no increase for a first sample of 1.
for _outcome in get_args(Outcome):
    calls_ended.labels(_outcome)
calls_rejected.labels(503)


def collect_samples(*, include_call_metrics: bool) -> dict[str, list[MetricSample]]:
    """Return the samples by metric name. Only a media node sets `include_call_metrics`."""
    metrics = registry.collect() if include_call_metrics else provider_errors.collect()
    return {
        metric.name: [
            (sample.name, sample.labels, sample.value)
            for sample in metric.samples
            if not sample.name.endswith("_created")
        ]
        for metric in metrics
    }
