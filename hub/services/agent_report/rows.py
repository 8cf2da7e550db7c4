"""A call's rows in the agent report: one for each agent that took part, and one for all together."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from hub.config.tools.base import PROMPT_END_CALL_TOOL
from hub.db.tables import CallRow, LegRow
from hub.schema.base import JsonObject

ALL_AGENTS = ""
MAX_LATENCY_CENTISECONDS = 0xFFFF  # The largest value that fits in four hex digits.


class AgentSegment(NamedTuple):
    """One agent leg of a call, and how it ended."""

    leg: LegRow
    disconnected_by: str
    transferred_to: str = ""
    to_agent: bool = False

    @property
    def is_transfer_out(self) -> bool:
        return self.disconnected_by == "transfer" and not self.to_agent


def build_report_rows(call: CallRow, legs: Sequence[LegRow]) -> list[JsonObject]:
    """Return the values of the call's `AgentCallRow`s, keyed by stored column name."""
    segments = [_build_segment(call, legs, index) for index, leg in enumerate(legs) if leg.kind == "agent"]
    if call.test or not segments:
        return []
    slugs = sorted({segment.leg.key for segment in segments})
    agent_rows = (
        _build_row(call, slug, [segment for segment in segments if segment.leg.key == slug]) for slug in slugs
    )
    return [_build_row(call, ALL_AGENTS, segments), *agent_rows]


def _build_row(call: CallRow, agent: str, segments: list[AgentSegment]) -> JsonObject:
    seconds = round(sum(segment.leg.seconds for segment in segments), 3)
    transfer = next((segment for segment in reversed(segments) if segment.is_transfer_out), None)
    return {
        "tenant_id": call.tenant_id,
        "call_id": call.id,
        "agent": agent,
        "started_at": call.started_at,
        "calls": 1,
        "transferred": int(transfer is not None),
        "talks": int(seconds > 0),
        "seconds": seconds,
        "delays": "".join(f"{delay:04x}" for segment in segments for delay in _iter_latencies(segment.leg)),
        "names": " → ".join(name for name, _ in groupby(segment.leg.name for segment in segments)),
        "transferred_to": (transfer or segments[-1]).transferred_to,
        "disconnected_by": segments[-1].disconnected_by,
    }


def _iter_latencies(leg: LegRow) -> Iterator[int]:
    for event in leg.log:
        if event["type"] == "said" and event.get("delay") is not None:
            yield min(max(round(100 * event["delay"]), 0), MAX_LATENCY_CENTISECONDS)


def _build_segment(call: CallRow, legs: Sequence[LegRow], index: int) -> AgentSegment:
    """Derive how `legs[index]` ended from the next leg, since a person may have ended the call itself."""
    leg = legs[index]
    if index == len(legs) - 1:
        is_transfer = call.disconnected_by == "transfer"
        return AgentSegment(leg, call.disconnected_by, (call.transferred_to or "") if is_transfer else "")
    next_leg = legs[index + 1]
    flow_keys = [earlier_leg.key for earlier_leg in legs[:index] if earlier_leg.kind == "call_flow"]
    if next_leg.kind == "call_flow" and flow_keys[-1:] == [next_leg.key]:
        exit_tool = _get_exit_tool(leg)
        if exit_tool in ("end_call", PROMPT_END_CALL_TOOL):
            return AgentSegment(leg, "agent")
        if not (exit_tool and call.transferred_to):  # The call flow continued after a limit or a failure.
            return AgentSegment(leg, "system")
    return AgentSegment(leg, "transfer", _format_leg_name(next_leg), to_agent=next_leg.kind == "agent")


def _get_exit_tool(leg: LegRow) -> str:
    """Return the last tool that ended the agent's leg. Only such tools have an empty result."""
    exits = [event["name"] for event in leg.log if event["type"] == "tool" and not event["result"]]
    return exits[-1] if exits else ""


def _format_leg_name(leg: LegRow) -> str:
    if leg.kind == "outside" or not leg.name:  # The name of an outside leg is its trunk's.
        return leg.key
    return f"{leg.name} ({leg.key})" if leg.kind in ("extension", "voicemail") else leg.name
