"""What a diagram shows, however it is drawn: a node per state, or per group of components."""

from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from drlexact.display import possible
from drlexact.display.kinds import KINDS, ActionKind, kind_labels, row_kinds
from drlexact.display.labels import brief, state_labels
from drlexact.display.shades import Shades
from drlexact.exact.digraph import Digraph
from drlexact.exact.enclosure import Enclosure
from drlexact.exact.rationals import Indices, Mask
from drlexact.graph.paths import path_lengths
from drlexact.model.view import RowView
from drlexact.planning.figures import nominal_title
from drlexact.results.wording import counted
from drlexact.solver.verdicts import row_verdicts

MOST_NODES = 24
_LAYERS, _BANDS, _MOST_IN_A_LAYER, _MOST_EDGES = 4, 4, 7, 18


@dataclass(frozen=True)
class SketchNode:
    label: str
    level: float  # Its shade, in [0, 1].
    is_initial: bool


@dataclass(frozen=True)
class SketchEdge:
    source: int
    target: int
    kind: ActionKind
    label: str


@dataclass(frozen=True)
class Sketch:
    caption: str
    nodes: list[SketchNode]
    edges: list[SketchEdge]
    layers: list[int]  # The column of each node.
    has_node_per_state: bool
    key: str  # How to read the names of states, if that needs saying.
    legend: dict[ActionKind, str]


def distances(view: RowView) -> Indices:
    """The fewest steps from the initial state to each state, or −1 if there is no path."""
    return path_lengths(Digraph.of(view.matrix, view.row_states).parents(np.array([view.start])))


def of_states(view: RowView, shades: Shades) -> Sketch:
    names = state_labels(view.states)
    nodes = [
        SketchNode(f"{name}\n{shades.label(state)}", level, state == view.start)
        for state, (name, level) in enumerate(zip(names.texts, shades.levels))
    ]
    labels: dict[tuple[int, int, ActionKind], list[str]] = defaultdict(list)
    kinds, moves = row_kinds(view), possible.listed_moves(view)
    moves = moves.where(~view.unknown_rows[moves.rows])
    chances = map(Enclosure, *possible.chance_ends(view, moves))
    for row, target, chance in zip(moves.rows.tolist(), moves.columns.tolist(), chances):
        action = brief(view.row_actions[row])
        text = action if chance == 1 else f"{action} {brief(chance)}"
        labels[int(view.row_states[row]), target, KINDS[kinds[row]]].append(text)
    edges = [
        SketchEdge(*key, "\n".join(texts if len(texts) <= 2 else [*texts[:2], "…"]))
        for key, texts in labels.items()
    ]
    caption = (
        f"States with their {shades.noun}; the initial one has a thick border. Arrows are actions."
    )
    layers = np.maximum(distances(view), 0).tolist()
    return Sketch(caption, nodes, edges, layers, True, names.key, kind_labels(view))


def of_components(view: RowView, shades: Shades) -> Sketch:
    graph = Digraph.of(view.matrix, view.row_states)
    keys = components = graph.components
    count, depths = int(components.max()) + 1, _depths(graph)
    whose = nominal_title(view, "model's")
    caption = f"The {whose} {counted(count, 'strongly connected component')}"
    if count > MOST_NODES or np.bincount(depths).max() > _MOST_IN_A_LAYER:
        depths = depths * min(_LAYERS, depths.max() + 1) // (depths.max() + 1)
        means = np.bincount(components, shades.levels) / np.bincount(components)
        keys = (depths * _BANDS + np.minimum(means * _BANDS, _BANDS - 1).astype(int))[components]
        caption += f", grouped by depth and by {shades.scale}"
    _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
    names = state_labels([view.states[state] for state in firsts.tolist()])
    nodes = [
        _group(view, groups == group, components, shades, name)
        for group, name in enumerate(names.texts)
    ]
    crossing = groups[graph.sources] != groups[graph.targets]
    parts = groups[graph.sources], groups[graph.targets], row_kinds(view)[view.matrix.rows]
    moves = Counter(zip(*(part[crossing].tolist() for part in parts)))
    edges = [SketchEdge(a, b, KINDS[kind], "") for (a, b, kind), _ in moves.most_common()]
    traps = [edge for edge in edges if edge.kind == "trap"][: _MOST_EDGES // 3]
    edges = list(dict.fromkeys(traps + edges))[:_MOST_EDGES]  # Rare traps are still shown.
    if moves:
        shown = "commonest moves" if len(moves) > _MOST_EDGES else "moves"
        caption += f". Arrows are the {shown} between them"
    layers = np.unique(depths[components[firsts]], return_inverse=True)[1]
    key = names.key if (np.bincount(groups) == 1).any() else ""
    return Sketch(f"{caption}.", nodes, edges, layers.tolist(), False, key, kind_labels(view))


def _depths(graph: Digraph) -> Indices:
    """For each component, the longest chain of components that leads to it."""
    import networkx

    # SciPy has found the components, as `networkx.condensation` would need every transition.
    labels, condensation = graph.components, networkx.DiGraph()
    count = int(labels.max()) + 1
    pairs = np.divmod(np.unique(labels[graph.sources] * count + labels[graph.targets]), count)
    condensation.add_nodes_from(range(count))
    condensation.add_edges_from((a, b) for a, b in np.transpose(pairs).tolist() if a != b)
    depths = np.zeros(count, dtype=np.int64)
    for depth, generation in enumerate(networkx.topological_generations(condensation)):
        depths[generation] = depth
    return depths


def _group(
    view: RowView, members: Mask, components: Indices, shades: Shades, first: str
) -> SketchNode:
    """`first` is the label of the first member, which names a group that has no other."""
    states = np.flatnonzero(members)
    levels = shades.levels[states]
    lines = [counted(len(states), "state") if len(states) > 1 else first]
    if (parts := len(np.unique(components[states]))) > 1:
        lines.append(counted(parts, "component"))
    lines.append(shades.span(states))
    for rows, noun in zip(row_verdicts(view), ("trap action", "undecided action")):
        if count := int((members[view.row_states] & rows).sum()):
            lines.append(counted(count, noun))
    return SketchNode("\n".join(lines), levels.mean(), members[view.start])
