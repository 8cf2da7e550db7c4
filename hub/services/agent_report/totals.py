"""The totals, trends and chart of the agent report."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import Row

from hub.db.tables import AgentCallRow, AgentTotalRow
from hub.db.tenant_scope import TenantScope
from hub.services.agent_report.aggregation import floor_to_quarter_hour
from hub.services.agent_report.periods import ReportPeriod, TimeRange

_STATS_ATTRIBUTES = ("calls", "transferred", "answered_calls", "seconds", "delays")


class ReportMetric(NamedTuple):
    """A metric in the report period (`value`) and the comparison period (`before`). None means no data."""

    value: float | None
    before: float | None

    @property
    def change_percent(self) -> float | None:
        if self.value is None or self.before is None:
            return None
        if not self.before:
            return None if self.value else 0
        return round(100 * (self.value - self.before) / self.before, 1)


@dataclass
class ChartBucket:
    start: datetime
    calls: int = 0
    transferred: int = 0


class ReportSummary(NamedTuple):
    metrics: dict[str, ReportMetric]
    buckets: list[ChartBucket]


def build_report_summary(tenant_scope: TenantScope, period: ReportPeriod, agent: str) -> ReportSummary:
    quarters = _read_stats(tenant_scope, AgentTotalRow, agent, period.full_range)
    start, end = period.comparison_range
    previous_rows = [
        *_read_stats(tenant_scope, AgentTotalRow, agent, TimeRange(start, floor_to_quarter_hour(end))),
        *_read_stats(tenant_scope, AgentCallRow, agent, TimeRange(floor_to_quarter_hour(end), end)),
    ]
    current = _compute_metrics(quarters, period.elapsed_range)
    previous = _compute_metrics(previous_rows, period.comparison_range)
    metrics = {name: ReportMetric(current[name], previous[name]) for name in current}
    return ReportSummary(metrics, _build_chart_buckets(period, quarters))


def _read_stats(
    tenant_scope: TenantScope, table: type[AgentCallRow | AgentTotalRow], agent: str, time_range: TimeRange
) -> Sequence[Row[Any]]:
    columns = [getattr(table, name) for name in ("started_at", *_STATS_ATTRIBUTES)]
    query = tenant_scope.select(table).with_only_columns(*columns)
    query = query.where(
        table.agent == agent, table.started_at >= time_range.start, table.started_at < time_range.end
    )
    return tenant_scope.session.execute(query).all()


def _compute_metrics(rows: Sequence[Row[Any]], time_range: TimeRange) -> dict[str, float | None]:
    call_count = sum(row.calls for row in rows)
    answered_count = sum(row.answered_calls for row in rows)
    total_seconds = sum(row.seconds for row in rows)
    latencies = np.frombuffer(bytes.fromhex("".join(row.delays for row in rows)), ">u2")
    cumulative_counts = np.bincount(latencies).cumsum()  # Indexed by latency, in centiseconds.

    def get_latency_percentile(percent: int) -> float | None:
        if not len(latencies):
            return None
        return int(np.searchsorted(100 * cumulative_counts, percent * len(latencies))) / 100

    return {
        "calls": call_count,
        "transferred": sum(row.transferred for row in rows),
        "average_seconds": round(total_seconds / answered_count, 1) if answered_count else None,
        # Divide by at least one hour, so that one call at 00:01 is not reported as 60 an hour.
        "calls_per_hour": round(call_count / max(time_range.hours, 1), 4) if time_range.hours else None,
        "reply_delay_p50": get_latency_percentile(50),
        "reply_delay_p95": get_latency_percentile(95),
    }


def _build_chart_buckets(period: ReportPeriod, quarters: Sequence[Row[Any]]) -> list[ChartBucket]:
    starts = period.bucket_starts
    buckets = [ChartBucket(start.astimezone(period.timezone)) for start in starts]
    for quarter in quarters:
        bucket = buckets[bisect_right(starts, quarter.started_at) - 1]
        bucket.calls += quarter.calls
        bucket.transferred += quarter.transferred
    return buckets
