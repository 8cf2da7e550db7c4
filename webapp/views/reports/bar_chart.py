"""The geometry of the agent report's bar chart, in percentages so that the SVG text does not scale."""

from itertools import count
from math import ceil
from typing import NamedTuple

from hub.services.agent_report.totals import ChartBucket

GRID_LINE_COUNT = 4
MAX_LABELS = 6  # As many as fit on a phone screen.
GAP_RATIO = 0.2  # The share of each bar's slot that stays empty.


class Bar(NamedTuple):
    bucket: ChartBucket
    x: float
    height: float
    transferred_height: float
    label: str  # Empty for most bars.


class BarChart(NamedTuple):
    bars: list[Bar]
    bar_width: float
    grid_lines: dict[int, float]  # Heights by call count.


def build_bar_chart(buckets: list[ChartBucket], *, by_hour: bool) -> BarChart:
    tick_size = _round_up_to_tick(max(bucket.calls for bucket in buckets) / GRID_LINE_COUNT)
    scale = 100 / (tick_size * GRID_LINE_COUNT)
    slot_width = 100 / len(buckets)
    label_interval = ceil(len(buckets) / MAX_LABELS)
    bars = [
        Bar(
            bucket,
            round((index + GAP_RATIO / 2) * slot_width, 2),
            round(bucket.calls * scale, 2),
            round(bucket.transferred * scale, 2),
            "" if index % label_interval else _format_label(bucket, by_hour=by_hour),
        )
        for index, bucket in enumerate(buckets)
    ]
    grid_lines = {line * tick_size: 100 * line / GRID_LINE_COUNT for line in range(GRID_LINE_COUNT + 1)}
    return BarChart(bars, round(slot_width * (1 - GAP_RATIO), 2), grid_lines)


def _format_label(bucket: ChartBucket, *, by_hour: bool) -> str:
    return f"{bucket.start:%H:%M}" if by_hour else f"{bucket.start.day} {bucket.start:%b}"


def _round_up_to_tick(minimum: float) -> int:
    """Return the smallest of 1, 2, 3, 5, 10, 20, 30, 50... that is at least `minimum`."""
    tick_sizes = (mantissa * 10**exponent for exponent in count() for mantissa in (1, 2, 3, 5))
    return int(next(tick_size for tick_size in tick_sizes if tick_size >= minimum))
