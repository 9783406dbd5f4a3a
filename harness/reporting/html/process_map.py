"""Lays out a log's process map. Graphviz receives only sizes, so the log's text needs no DOT escaping."""

import textwrap
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from rich.cells import cell_len

from harness.reporting.formatting import format_days, format_percent
from harness.scoring.dataset_summary import END_NODE, START_NODE, DatasetSummary, find_slowest_edges

# Lengths are in pixels, which Graphviz treats as points. They match the font sizes in report.css.
LINE_HEIGHT, _NODE_CHAR_WIDTH, _LABEL_CHAR_WIDTH, _MARGIN, _POINTS_PER_INCH = 16, 7.2, 6.2, 6, 72
LABEL_LINE_HEIGHT, _MAX_LINE_CHARS, _MAX_NODE_LINES = 14, 26, 4


class Node(NamedTuple):
    """A box of the process map, with its centre at (`x`, `y`) in pixels."""

    #: The CSS class: `activity`, or `terminal` for the start and the end.
    kind: str
    lines: list[str]
    tooltip: str
    #: Whether the last of `lines` is the fraction of cases that contain the activity.
    has_caption: bool = False
    x: float = 0
    y: float = 0

    @property
    def width(self) -> float:
        return _NODE_CHAR_WIDTH * max(map(cell_len, self.lines)) + 20

    @property
    def height(self) -> float:
        return LINE_HEIGHT * len(self.lines) + 10


class Edge(NamedTuple):
    """An arrow of the process map, with its geometry as SVG attribute values."""

    path: str
    arrowhead_points: str
    stroke_width: float
    is_back_edge: bool
    is_bottleneck: bool
    lines: list[str]
    label_position: tuple[float, float]
    tooltip: str


@dataclass(frozen=True)
class ProcessMapLayout:
    """The positioned nodes and edges of a process map, and its size in pixels."""

    width: float
    height: float
    nodes: list[Node]
    edges: list[Edge]


def find_back_edges(edges: list[tuple[int, int, int]]) -> set[tuple[int, int]]:
    """Find a feedback arc set greedily: the least frequent of the (source, target, count) in each cycle.

    Among equally frequent edges, the one from a higher to a lower node index is the back edge.
    """
    size = max((max(edge[:2]) for edge in edges), default=0) + 3
    # `START_NODE` and `END_NODE` are negative, so they index the last two rows and columns.
    is_reachable, back_edges = np.eye(size, dtype=bool), set()
    for source, target, _ in sorted(edges, key=lambda edge: (-edge[2], edge[0] > edge[1])):
        if is_reachable[target, source]:
            back_edges.add((source, target))
        else:
            is_reachable |= np.outer(is_reachable[:, source], is_reachable[target])
    return back_edges


def compute_layout(dataset: DatasetSummary) -> ProcessMapLayout:
    """Lay out the directly-follows graph of `dataset` from top to bottom with Graphviz's `dot`."""
    import pygraphviz

    nodes, back_edges = _build_nodes(dataset), find_back_edges(dataset.edges)
    slowest_indices = find_slowest_edges(dataset.edge_time_fractions)
    labels = [
        _format_edge_label(dataset, index, index in slowest_indices) for index in range(len(dataset.edges))
    ]
    counts = [count for *_, count in dataset.edges]
    graph = pygraphviz.AGraph(directed=True, strict=False, ranksep=0.22, nodesep=0.3)
    for index, node in nodes.items():
        size = {"width": node.width / _POINTS_PER_INCH, "height": node.height / _POINTS_PER_INCH}
        graph.add_node(index, shape="box", label="", fixedsize=True, **size)
    for index, (source, target, count) in enumerate(dataset.edges):
        # A back edge is laid out reversed, with its arrowhead at the other end.
        is_reversed = (source, target) in back_edges and source != target
        endpoints, direction = ((target, source), "back") if is_reversed else ((source, target), "forward")
        weight, label = 1 + round(30 * count / max(counts)), _build_label_placeholder(labels[index])
        graph.add_edge(*endpoints, str(index), dir=direction, weight=weight, arrowsize=0.8, label=label)
    graph.layout("dot")

    left, bottom, right, top = map(float, graph.graph_attr["bb"].split(","))

    def parse_point(text: str) -> tuple[float, float]:
        x, y = map(float, text.split(",")[-2:])
        return round(x - left + _MARGIN, 1), round(top - y + _MARGIN, 1)

    edges = []
    for edge in graph.edges():
        index = int(edge.name)
        source, target, count = dataset.edges[index]
        # Graphviz lists the arrow tip first, prefixed `s` or `e` for the start or the end of the spline.
        tip, *spline = edge.attr["pos"].split()
        points = list(map(parse_point, spline if tip.startswith("e") else reversed(spline)))
        tooltip = f"{_get_node_name(dataset, source)} → {_get_node_name(dataset, target)}"
        stroke_width = round(1 + 3 * count / max(counts), 1)
        edges.append(
            Edge(
                path="M{},{} C".format(*points[0]) + " ".join(f"{x},{y}" for x, y in points[1:]),
                arrowhead_points=_format_arrowhead(points[-1], parse_point(tip), stroke_width),
                stroke_width=stroke_width,
                is_back_edge=(source, target) in back_edges,
                is_bottleneck=index in slowest_indices,
                lines=labels[index],
                label_position=parse_point(edge.attr["lp"]),
                tooltip=f"{tooltip}: {', '.join(labels[index])}",
            )
        )
    layout_nodes = [Node(*nodes[key][:4], *parse_point(graph.get_node(key).attr["pos"])) for key in nodes]
    return ProcessMapLayout(right - left + 2 * _MARGIN, top - bottom + 2 * _MARGIN, layout_nodes, edges)


def describe_coverage(dataset: DatasetSummary) -> str:
    """State which fraction of the transitions between events, and how many activities, the map shows."""
    activities = f"{len(dataset.nodes)} of {dataset.activity_count:,} activities"
    if not dataset.node_case_counts:
        return f"An earlier release stored this map of {activities}. It may omit frequent moves."
    count = sum(count for source, target, count in dataset.edges if min(source, target) >= 0)
    if count == (total := dataset.event_count - dataset.case_count):
        return f"The arrows cover all {total:,} moves from one event to the next."
    return (
        f"The arrows are the most frequent moves, and cover {count:,} of {total:,} moves "
        f"({format_percent(count / total)}) and {activities}. A box may have rarer ways in and out."
    )


def _format_edge_label(dataset: DatasetSummary, index: int, is_slowest: bool) -> list[str]:
    """Format the count and median duration of edge `index` and, if `is_slowest`, its time fraction."""
    source, target, count = dataset.edges[index]
    lines = [f"{count:,}\N{MULTIPLICATION SIGN}"]
    # Results of formats 1 and 2 have no edge durations.
    if dataset.edge_median_days and min(source, target) >= 0:
        lines.append(format_days(dataset.edge_median_days[index]))
    if is_slowest:
        lines.append(f"{format_percent(dataset.edge_time_fractions[index])} of time")
    return lines


def _get_node_name(dataset: DatasetSummary, index: int) -> str:
    return {START_NODE: "Start", END_NODE: "End"}[index] if index < 0 else dataset.nodes[index][0]


def _build_nodes(dataset: DatasetSummary) -> dict[int, Node]:
    """Build the unpositioned terminal and activity nodes, keyed by their index in `dataset.edges`."""
    nodes = {}
    for index in sorted({index for edge in dataset.edges for index in edge[:2] if index < 0}, reverse=True):
        nodes[index] = Node("terminal", [_get_node_name(dataset, index)], _get_node_name(dataset, index))
    for index, (name, event_count, _) in enumerate(dataset.nodes):
        lines = textwrap.wrap(name, _MAX_LINE_CHARS, max_lines=_MAX_NODE_LINES, placeholder="…") or [""]
        if dataset.node_case_counts:
            lines.append(f"{format_percent(dataset.node_case_counts[index] / dataset.case_count)} of cases")
        nodes[index] = Node(
            "activity", lines, f"{name}: {event_count:,} events", bool(dataset.node_case_counts)
        )
    return nodes


def _build_label_placeholder(lines: list[str]) -> str:
    """Build an empty Graphviz HTML table that reserves the space of `lines`."""
    width = round(_LABEL_CHAR_WIDTH * max(map(len, lines))) + 10
    size = f'WIDTH="{width}" HEIGHT="{LABEL_LINE_HEIGHT * len(lines)}"'
    return f'<<TABLE BORDER="0" FIXEDSIZE="TRUE" {size}><TR><TD></TD></TR></TABLE>>'


def _format_arrowhead(base: tuple[float, float], tip: tuple[float, float], stroke_width: float) -> str:
    """Format the SVG `points` of a triangle that points from `base` to `tip`."""
    direction = np.subtract(tip, base)
    normal = np.array([-direction[1], direction[0]]) / (np.hypot(*direction) or 1) * (3 + stroke_width / 2)
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in (tip, base + normal, base - normal))
