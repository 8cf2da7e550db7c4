"""A layered, top-to-bottom graph layout for call flows.

Every edge runs downwards. An exit that loops back or ends the call is a text note on its card, so it adds
no crossing. Unreachable steps are placed below the rest.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from statistics import fmean
from typing import NamedTuple

# All sizes are in pixels.
CARD_WIDTH = 176
HEADER_HEIGHT = 50
NOTE_HEIGHT = 18
PORT_HEIGHT = 18
PORT_MARGIN = 8
PORT_GAP = 6
CHAR_WIDTH = 6.4
NODE_GAP = 20
DUMMY_NODE_WIDTH = 2
MARGIN = 16
START_HEIGHT = 44
# The gap above a layer grows with the horizontal span of its incoming edges.
MIN_LAYER_GAP = 34
MAX_LAYER_GAP = 110


class CardExit(NamedTuple):
    label: str
    target_index: int | None  # The index of a card.
    end_label: str = ""


class ExitPort(NamedTuple):
    """The label under a card where an edge starts."""

    label: str
    target_index: int
    offset: float  # From the center of the card.
    width: float


@dataclass(eq=False)
class LayoutNode:
    """A card, or a dummy node that carries edges through a layer."""

    width: float = DUMMY_NODE_WIDTH
    x: float = 0  # The center.
    y: float = 0
    # Each predecessor, with the offset of the port that the edge leaves from.
    predecessors: list[tuple[LayoutNode, float]] = field(default_factory=list)


@dataclass(eq=False)
class StepCard:
    name: str
    type: str
    detail: str
    exits: list[CardExit]
    is_reachable: bool = True
    notes: list[tuple[str, str]] = field(default_factory=list)
    ports: list[ExitPort] = field(default_factory=list)
    node: LayoutNode = field(default_factory=LayoutNode)

    @property
    def height(self) -> int:
        return HEADER_HEIGHT + (len(self.notes) * NOTE_HEIGHT + 8 if self.notes else 0)


class FlowEdge(NamedTuple):
    source: int
    target: int
    path: str


class FlowDiagram(NamedTuple):
    width: int
    height: int
    cards: list[StepCard]
    edges: list[FlowEdge]

    @property
    def sizes(self) -> dict[str, int]:
        return {
            "header_height": HEADER_HEIGHT,
            "note_height": NOTE_HEIGHT,
            "port_height": PORT_HEIGHT,
            "port_margin": PORT_MARGIN,
        }


def lay_out_diagram(cards: list[StepCard]) -> FlowDiagram:
    depths = _assign_layers(cards, _classify_exits(cards))
    layers: dict[int, list[LayoutNode]] = defaultdict(list)
    for index, card in enumerate(cards):
        layers[depths[index]].append(card.node)
    # By layer and target, so that edges to the same step merge.
    dummy_nodes: dict[tuple[int, int], LayoutNode] = {}
    routes = []
    for index, card in enumerate(cards):
        for port in card.ports:
            crossed_depths = range(depths[index] + 1, depths[port.target_index])
            for depth in crossed_depths:
                if (depth, port.target_index) not in dummy_nodes:
                    dummy_node = dummy_nodes[depth, port.target_index] = LayoutNode()
                    layers[depth].append(dummy_node)
            route = [
                *(dummy_nodes[depth, port.target_index] for depth in crossed_depths),
                cards[port.target_index].node,
            ]
            sources = [(card.node, port.offset), *((dummy_node, 0.0) for dummy_node in route[:-1])]
            for node, source in zip(route, sources, strict=True):
                if source not in node.predecessors:
                    node.predecessors.append(source)
            routes.append((index, port, route))

    layer_bottoms: dict[float, float] = {}  # By the top of each layer.
    bottom: float = START_HEIGHT - MIN_LAYER_GAP + MARGIN
    for depth in sorted(layers):
        _position_layer(layers[depth])
        horizontal_spans = (
            abs(node.x - predecessor.x - offset)
            for node in layers[depth]
            for predecessor, offset in node.predecessors
        )
        top = bottom + min(MAX_LAYER_GAP, max(MIN_LAYER_GAP, max(horizontal_spans, default=0) / 5))
        for node in layers[depth]:
            node.y = top
        max_height = max(card.height for index, card in enumerate(cards) if depths[index] == depth)
        layer_bottoms[top] = bottom = top + max_height + PORT_MARGIN + PORT_HEIGHT

    nodes = [node for layer in layers.values() for node in layer]
    left = min(node.x - node.width / 2 for node in nodes) - MARGIN
    for node in nodes:
        node.x = round(node.x - left)
    edges = [
        FlowEdge(index, port.target_index, _build_edge_path(cards[index], port, route, layer_bottoms))
        for index, port, route in routes
    ]
    return FlowDiagram(
        round(max(node.x + node.width / 2 for node in nodes) + MARGIN), round(bottom), cards, edges
    )


def _classify_exits(cards: list[StepCard]) -> list[int]:
    """Turn each exit into a port or a note. Return the card indexes in topological order."""
    visited: set[int] = set()
    finished: list[int] = []

    def visit_card(index: int, *, is_reachable: bool) -> None:
        visited.add(index)
        card = cards[index]
        forward_exits = []
        card.is_reachable = is_reachable
        for label, target_index, end_label in card.exits:
            if target_index is not None and target_index not in visited:
                visit_card(target_index, is_reachable=is_reachable)
            if target_index is None:
                card.notes.append((label, end_label))
            elif target_index not in finished:
                card.notes.append((label, f"↩ {cards[target_index].name}"))
            elif cards[target_index].is_reachable and not is_reachable:
                card.notes.append((label, f"→ {cards[target_index].name}"))
            else:
                forward_exits.append((label, target_index))
        _add_ports(card, forward_exits)
        finished.append(index)

    for index in range(len(cards)):
        if index not in visited:
            visit_card(index, is_reachable=index == 0)
    return finished[::-1]


def _add_ports(card: StepCard, forward_exits: list[tuple[str, int]]) -> None:
    widths = [round(len(label) * CHAR_WIDTH + 14) for label, _ in forward_exits]
    total_width = sum(widths) + PORT_GAP * (len(widths) - 1)
    left = -total_width / 2
    for (label, target_index), width in zip(forward_exits, widths, strict=True):
        card.ports.append(ExitPort(label, target_index, left + width / 2, width))
        left += width + PORT_GAP
    card.node.width = max(CARD_WIDTH, total_width + 2 * PORT_GAP)


def _assign_layers(cards: list[StepCard], order: list[int]) -> dict[int, int]:
    depths: dict[int, int] = {}
    for is_reachable in (True, False):
        top = max(depths.values(), default=-1) + 1
        for index in order:
            if cards[index].is_reachable != is_reachable:
                continue
            depth = depths.setdefault(index, top)
            for port in cards[index].ports:
                depths[port.target_index] = max(depths.get(port.target_index, 0), depth + 1)
    return depths


def _position_layer(layer: list[LayoutNode]) -> None:
    """Center each node under its predecessors. Nodes that would overlap form a run, and move as one."""
    ideal_x = {
        node: fmean([predecessor.x + offset for predecessor, offset in node.predecessors] or [0])
        for node in layer
    }
    layer.sort(key=ideal_x.__getitem__)
    packed_x = {}
    next_left = 0.0
    for node in layer:
        packed_x[node] = next_left + node.width / 2
        next_left += node.width + NODE_GAP

    def compute_shift(run: list[LayoutNode]) -> float:
        return fmean(ideal_x[node] - packed_x[node] for node in run)

    runs: list[list[LayoutNode]] = []
    for node in layer:
        runs.append([node])
        while len(runs) > 1 and compute_shift(runs[-2]) > compute_shift(runs[-1]):
            runs[-2:] = [runs[-2] + runs[-1]]
    for run in runs:
        shift = compute_shift(run)
        for node in run:
            node.x = packed_x[node] + shift


def _build_edge_path(
    card: StepCard, port: ExitPort, route: list[LayoutNode], layer_bottoms: dict[float, float]
) -> str:
    """Return an SVG path that runs straight through layers, and curves only in the gaps between them."""
    x = card.node.x + port.offset
    previous_node = card.node
    path = f"M{x:.0f} {card.node.y + card.height:.0f}"
    for node in route:
        bottom = layer_bottoms[previous_node.y]
        top = node.y - 8
        middle = (bottom + top) / 2
        path += f"V{bottom:.0f}C{x:.0f} {middle:.0f} {node.x} {middle:.0f} {node.x} {top:.0f}"
        x = node.x
        previous_node = node
    return f"{path}v7"
