"""Response latency by pipeline stage, from the end of the caller's speech to the reply's first audio."""

from hub.cdr.events import PipelineStage
from media.runtime.call_timers import Timeline


class LatencyTracker:
    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self._latencies: dict[PipelineStage, float] = {}
        self._stage_started_at: float | None = None

    def start(self, at: float) -> None:
        """Start a measurement at the call time `at`."""
        self._latencies = {}
        self._stage_started_at = at

    def end_stage(self, pipeline_stage: PipelineStage, at: float | None = None) -> None:
        """Attribute the time up to `at` (by default, now) to `pipeline_stage`. Does nothing if stopped."""
        if self._stage_started_at is not None:
            at = self._timeline.now if at is None else at
            self._latencies[pipeline_stage] = round(
                self._latencies.get(pipeline_stage, 0) + at - self._stage_started_at, 2
            )
            self._stage_started_at = at

    def stop(self) -> dict[PipelineStage, float]:
        """End the measurement and return the seconds by stage, or {} if none was running.

        The remaining time counts as "turn", since a reply that is ready can only be waiting for endpointing.
        """
        self.end_stage("turn")
        latencies = self._latencies
        self._latencies = {}
        self._stage_started_at = None
        return latencies
