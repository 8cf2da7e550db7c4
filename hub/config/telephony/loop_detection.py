"""Detection of routing loops through the overflows of queues and ring groups, and through call flows."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from hub.config.telephony.call_flows import CallFlow, find_cycle, format_loop_message
from hub.config.telephony.destination import Destination
from hub.config.telephony.extensions import HuntGroup
from hub.schema.base import ValidationIssue


class RoutingNode(NamedTuple):
    """A resource in the routing graph or, with `step`, one step of a call flow."""

    kind: str
    key: str
    step: str = ""


def find_overflow_loops(
    groups: Sequence[HuntGroup], flows: Iterable[CallFlow]
) -> Iterator[tuple[HuntGroup, ValidationIssue]]:
    """Yield an issue for each of `groups` in a loop that a call could traverse with no delay.

    A group overflows immediately when none of its members can be rung.
    """
    successors: dict[RoutingNode, list[RoutingNode]] = {}
    for group in groups:
        group_node = RoutingNode(group.kind, group.key)
        successors[group_node] = [node for node in _list_target_nodes(group.overflow) if node != group_node]
    for flow in flows:
        if flow.immediate_loop:  # The flow's own validation reports this.
            continue
        successors[RoutingNode(flow.kind, flow.key)] = [RoutingNode(flow.kind, flow.key, flow.steps[0].name)]
        for step in flow.steps:
            next_nodes = [RoutingNode(flow.kind, flow.key, name) for name in step.immediate_next_steps]
            if not step.unanswered:  # Without this exit, the destination's own overflow applies.
                next_nodes += _list_target_nodes(step)
            successors[RoutingNode(flow.kind, flow.key, step.name)] = next_nodes
    loop = [node for node in find_cycle(successors) if not node.step]
    for group in groups:
        if RoutingNode(group.kind, group.key) in loop:
            field_path = ("overflow", group.overflow.targets[0].field)
            yield group, ValidationIssue(field_path, format_loop_message([node.key for node in loop]))


def _list_target_nodes(destination: Destination) -> list[RoutingNode]:
    return [RoutingNode(target.kind, target.key) for target in destination.targets]
