"""A sketch as boxes and arrows: in Matplotlib, and as DOT."""

from collections import Counter, defaultdict
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from drlexact.display.kinds import ActionKind
from drlexact.display.labels import add_key
from drlexact.display.picture import BLUE, GREY, SKY, VERMILION, Spots
from drlexact.display.shades import Shades, shade
from drlexact.display.sketch import Sketch, SketchEdge
from drlexact.exact.rationals import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_DARK_GOLD = "#7a5c00"  # A thin orange line would pass for a trap.
_STYLES: dict[ActionKind, tuple[str, Any, float]] = {
    "optimal": (BLUE, "solid", 1.7),
    "perhaps optimal": (SKY, "solid", 1.0),
    "safe": (GREY, "dotted", 1.2),
    "undecided": (_DARK_GOLD, "dashdot", 1.2),
    "trap": (VERMILION, "dashed", 1.7),
}
_DOT_DASHES = {"dashdot": "dashed, arrowhead=odiamond"}  # DOT has no such line.
_MOST_LABELS = 36
_COLUMN, _ROW = 1.9, 1.35  # The distances between nodes, in inches.
_RING = 0.2  # The radius of a ring, in inches for each node on it.
_MOST_COLUMNS = 7  # With more than this, a ring is clearer.
_NODE_RADIUS = 0.36


def to_dot(sketch: Sketch, scope: str) -> str:
    def text(label: str) -> str:
        escapes = {"\\": "\\\\", '"': '\\"', "&": "&amp;", "\n": "\\n"}
        return '"' + label.translate(str.maketrans(escapes)) + '"'

    lines = ["digraph {", "rankdir=LR", 'node [shape=box, style="rounded,filled"]']
    if key := f"{sketch.key} {scope}".strip():
        lines.append(f"label={text(key)}")
    for number, node in enumerate(sketch.nodes):
        look = f'fillcolor="{shade(node.level)}", penwidth={3 if node.is_initial else 1}'
        lines.append(f"{number} [label={text(node.label)}, {look}]")
    for edge in sketch.edges:
        colour, dashes, _ = _STYLES[edge.kind]
        look = f'color="{colour}", style={_DOT_DASHES.get(dashes, dashes)}'
        lines.append(f"{edge.source} -> {edge.target} [label={text(edge.label)}, {look}]")
    return "\n  ".join(lines) + "\n}\n"


def draw(sketch: Sketch, shades: Shades, figure: "Figure") -> Spots | None:
    from matplotlib.lines import Line2D

    places = _layout(sketch)
    low, high = places.min(axis=0) - (0.9, 0.55), places.max(axis=0) + np.array((0.9, 1.0))
    figure.set_size_inches(max(high[0] - low[0] + 1.1, 5.5), high[1] - low[1] + 0.5)
    axes = figure.add_subplot(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal")
    axes.set_axis_off()
    boxes = []
    for node, (x, y) in zip(sketch.nodes, places):
        frame = {
            "boxstyle": "round,pad=0.5",
            "fc": shade(node.level),
            "lw": 2.5 if node.is_initial else 0.7,
        }
        # Drawn before the arrows, which end at its border, and again over those that pass it.
        under, _ = (
            axes.text(x, y, node.label, ha="center", va="center", bbox=frame, size=8, zorder=z)
            for z in (2, 4)
        )
        boxes.append(under)
    repeats: Counter[tuple[int, int]] = Counter()
    for edge in sketch.edges:
        repeats[edge.source, edge.target] += 1
        has_label = bool(edge.label) and len(sketch.edges) <= _MOST_LABELS
        _arrow(axes, edge, places, boxes, repeats[edge.source, edge.target], has_label)
    keys = [
        Line2D([], [], color=c, ls=dashes, label=sketch.legend[kind])
        for kind, (c, dashes, _) in _STYLES.items()
        if any(edge.kind == kind for edge in sketch.edges)
    ]
    figure.legend(handles=keys, loc="outside lower center", ncols=3)
    add_key(figure, sketch.key)
    shades.add_scale(figure, axes)
    return Spots(axes, places, _NODE_RADIUS) if sketch.has_node_per_state else None


def _arrow(
    axes: "Axes", edge: SketchEdge, places: Floats, boxes: list[Any], repeat: int, has_label: bool
) -> None:
    colour, dashes, width = _STYLES[edge.kind]
    start, end, bend = places[edge.source], places[edge.target], 0.04 + 0.16 * repeat
    if edge.source == edge.target:
        start, end = start + np.array((-0.14, 0.16)), end + np.array((0.14, 0.16))
        bend = -0.9 - 1.3 * repeat
    elif abs(start[0] - end[0]) < 0.1:
        bend += 0.15  # The arrow must pass the nodes between its ends.
    style = {
        "arrowstyle": "-|>",
        "color": colour,
        "ls": dashes,
        "lw": width,
        "connectionstyle": f"arc3,rad={bend}",
    }
    ends = {
        "patchA": boxes[edge.source].get_bbox_patch(),
        "patchB": boxes[edge.target].get_bbox_patch(),
    }
    axes.annotate(
        "", tuple(end), tuple(start), arrowprops=style | ends, zorder=2.5, annotation_clip=False
    )
    if has_label:
        # The labels of parallel arrows lie at different points of them, so as not to overlap.
        along = 0.5 if edge.source == edge.target else (0.5, 0.3, 0.7)[(repeat - 1) % 3]
        normal = np.array((end[1] - start[1], start[0] - end[0]))
        x, y = start + along * (end - start) + 2 * along * (1 - along) * bend * normal
        backing = {"fc": "white", "ec": "none", "pad": 0.8, "alpha": 0.85}
        axes.text(x, y, edge.label, ha="center", va="center", size=7, bbox=backing, zorder=3)


def _layout(sketch: Sketch) -> Floats:
    """A column for each layer, with nodes near their sources; or a ring, if that is too large."""
    import networkx

    graph, nodes = networkx.DiGraph(), range(len(sketch.nodes))
    best_first = sorted(
        nodes, key=lambda n: (not sketch.nodes[n].is_initial, -sketch.nodes[n].level)
    )
    graph.add_nodes_from(best_first)
    moves = {(edge.source, edge.target) for edge in sketch.edges}
    graph.add_edges_from(
        (a, b)
        for a in nodes
        for b in best_first
        if (a, b) in moves and sketch.layers[a] < sketch.layers[b]
    )
    # In depth-first order, the nodes of a column follow the order of their sources.
    columns: dict[int, list[int]] = defaultdict(list)
    for node in networkx.dfs_preorder_nodes(graph):
        columns[sketch.layers[node]].append(node)
    columns = dict(sorted(columns.items()))
    longest = max(len(columns), *map(len, columns.values()))
    if longest > _MOST_COLUMNS:
        places = networkx.circular_layout(list(chain(*columns.values())))
        stretch = len(nodes) * np.array((-_RING, _RING))  # Clockwise, from the left.
    else:
        places = networkx.multipartite_layout(graph, columns)
        span = np.ptp(list(places.values()), axis=0).max() or 1
        stretch = (longest - 1) / span * np.array((_COLUMN, -_ROW))
    return np.array([places[node] for node in nodes]) * stretch
