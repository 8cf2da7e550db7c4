"""The geometry of a call's waveform. Horizontal positions are percentages of the recording's length."""

from collections.abc import Iterator
from typing import NamedTuple

from hub.cdr.events import DtmfEvent, ToolCallEvent, UtteranceEvent
from hub.db.tables import CallRow

MAX_BARS = 160  # More would blur at the width of the side panel.


class WaveformMarker(NamedTuple):
    kind: str
    at: float
    left: float
    width: float
    label: str
    symbol: str  # Shown inside the marker.


def build_channel_paths(call: CallRow) -> dict[str, str]:
    """Return an SVG path for each channel of the recording, by speaker or "mixed" for mono."""
    paths = {
        side: build_svg_path(call.waveform[side])
        for side in ("caller", "agent", "mixed")
        if call.waveform.get(side)
    }
    return {"mixed": paths.popitem()[1]} if len(paths) == 1 else paths


def build_svg_path(levels: list[int]) -> str:
    """Return an SVG path of vertical bars, for x from 0 to 100 and y from -100 to 100."""
    bar_count = min(MAX_BARS, len(levels))
    bars = []
    for index in range(bar_count):
        start = index * len(levels) // bar_count
        end = (index + 1) * len(levels) // bar_count
        peak = max(2, *levels[start:end])
        bars.append(f"M{(index + 0.5) * 100 / bar_count:.2f} {-peak}V{peak}")
    return "".join(bars)


def iter_markers(call: CallRow) -> Iterator[WaveformMarker]:
    def build_marker(kind: str, start: float, end: float, label: str, symbol: str = "") -> WaveformMarker:
        left, right = (
            min(100, 100 * max(0, seconds) / (call.recorded_seconds or 1)) for seconds in (start, end)
        )
        return WaveformMarker(kind, max(0, start), round(left, 2), round(right - left, 2), label, symbol)

    for event in call.entries:
        if event.at > call.recorded_seconds:
            continue
        match event:
            case DtmfEvent():
                yield build_marker("key", event.at, event.at, f"Key {event.key}", event.key)
            case ToolCallEvent():
                yield build_marker("tool", event.at, event.until, f"Tool {event.label or event.name}")
            case UtteranceEvent(delay=float(delay)):
                yield build_marker("delay", event.at - delay, event.at, f"Reply after {delay:.1f} s")
