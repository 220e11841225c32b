"""A grid world drawn as its grid."""

import math
from collections import defaultdict
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from drlexact.display.kinds import KINDS, ActionKind, kind_labels, row_kinds
from drlexact.display.labels import add_key, state_labels
from drlexact.display.picture import ORANGE, VERMILION, Picture, Spots
from drlexact.display.possible import surely_absorbing
from drlexact.display.shades import Shades, colour_map
from drlexact.exact.digraph import Digraph
from drlexact.exact.rationals import Floats, Indices, Mask
from drlexact.model.mdp import MDP
from drlexact.model.view import RowView, row_view
from drlexact.solver.verdicts import row_verdicts

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LABELLED_SIDE, _MARKED_SIDE = 12, 40
_LEAST_SHARE_OF_STEPS = 0.95
_LEAST_MARKED_INCHES = 0.11
_MARK_DISTANCE = 0.38  # From the middle of a cell, whose side is 1.
_CORNERS = [(1, 1), (-1, 1), (1, -1), (-1, -1)]
# For the actions with no heading: the corners, and then the places beside those.
_SPARE_PLACES = [(x * a, y * b) for a, b in ((1, 1), (0.5, 1), (1, 0.5)) for x, y in _CORNERS]
_STYLES: dict[ActionKind, dict[str, Any]] = {
    "perhaps optimal": {"marker": "o", "facecolors": "none", "edgecolors": "black", "size": 0.6},
    "safe": {"marker": ".", "color": "#444444", "edgecolors": "none"},
    "undecided": {"marker": "d", "color": ORANGE, "edgecolors": "black", "linewidths": 0.5},
    "trap": {"marker": "x", "color": VERMILION},
}


def cells_of(mdp: MDP) -> Indices | None:
    """The state in each cell, or −1: from `grid`, or from states that are numbered row by row."""
    view = row_view(mdp)
    if mdp.grid:
        return np.array([[-1 if s is None else view.index_of(s) for s in row] for row in mdp.grid])
    graph = Digraph.of(view.matrix, view.row_states)
    jumps = np.abs(graph.targets - graph.sources)
    if not (jumps > 2).any() or len(view.actions) not in (4, 5):
        return None
    width = int(np.bincount(jumps[jumps > 2]).argmax())
    is_sideways = (jumps == 1) & (graph.targets // width == graph.sources // width)
    is_step = (jumps == 0) | (jumps == width) | is_sideways
    if graph.size % width or is_step.mean() < _LEAST_SHARE_OF_STEPS or not (jumps == 1).any():
        return None
    return np.arange(graph.size).reshape(-1, width)


def with_rest_below(cells: Indices, count: int) -> Indices:
    """The cells, then a gap, and then those of the `count` states that they leave out."""
    rest = np.flatnonzero(np.isnan(_places(cells, count)[:, 0]))
    if not len(rest):
        return cells
    width = max(cells.shape[1], math.isqrt(len(rest)))
    above = np.pad(cells, ((0, 1), (0, width - cells.shape[1])), constant_values=-1)
    below = np.pad(rest, (0, -len(rest) % width), constant_values=-1)
    return np.vstack((above, below.reshape(-1, width)))


def picture(view: RowView, own_cells: Indices, shades: Shades) -> Picture:
    """A mark for each action if there is room, and otherwise one for each state with a trap."""
    cells = with_rest_below(own_cells, len(view.states))
    marks = _action_marks(view, own_cells) if max(cells.shape) <= _MARKED_SIDE else None
    caption = f"Cells are shaded by {shades.scale}, and the initial one has a thick border."
    if len(cells) > len(own_cells):
        caption += " The states that are not on the grid are below it."
    if marks is not None:
        caption += " Absorbing cells are hatched. An action is marked on the side it heads for"
        has_others = not marks.headings[marks.rows].any(axis=1).all()
        caption += ", or near a corner if it has no side of its own." if has_others else "."

    def draw(figure: "Figure") -> Spots:
        spots, inches = draw_cells(view, cells, shades, figure), cell_inches(cells)
        if max(cells.shape) <= _MARKED_SIDE:
            outline_cells(view, spots)
        if marks is None:
            mark_states(view, spots, inches, figure)
        else:
            _mark_actions(view, spots, marks, inches, figure)
        if max(cells.shape) <= _LABELLED_SIDE:
            labels = state_labels(view.states)
            for state, ((x, y), name) in enumerate(zip(spots.places, labels.texts)):
                label = f"{name}\n" + shades.label(state).replace(", ", ",\n")
                spots.axes.text(x, y, label, ha="center", va="center", size=8.5 * inches**0.8)
            add_key(figure, labels.key)
        return spots

    return Picture(caption, draw)


def draw_cells(view: RowView, cells: Indices, shades: Shades, figure: "Figure") -> Spots:
    """A shaded square for each state, at the place that `cells` gives it."""
    from matplotlib.patches import Rectangle

    (height, width), inches = cells.shape, cell_inches(cells)
    figure.set_size_inches(max(width * inches + 1.3, 5), max(height * inches + 0.6, 2))
    axes = figure.add_subplot()
    axes.set_axis_off()
    levels = np.where(cells < 0, np.nan, shades.levels[cells])
    axes.imshow(levels, cmap=colour_map(), vmin=0, vmax=1, interpolation="none")
    places = _places(cells, len(view.states))
    border = min(2.5, max(12 * inches, 1.2))
    corner = tuple(places[view.start] - 0.5)
    axes.add_patch(Rectangle(corner, 1, 1, fill=False, lw=border, clip_on=False, zorder=3))
    shades.add_scale(figure, axes)
    return Spots(axes, places, 0.5)


def cell_inches(cells: Indices) -> float:
    return min(0.95, 7.5 / max(cells.shape))


def outline_cells(view: RowView, spots: Spots) -> None:
    """Draw the border of each square, and hatch those of absorbing states."""
    from matplotlib.collections import PatchCollection
    from matplotlib.patches import Rectangle

    is_absorbing = surely_absorbing(view)
    for states, hatch in ((~is_absorbing, None), (is_absorbing, "////")):
        squares = [Rectangle(place - 0.5, 1, 1) for place in spots.places[states]]
        borders = PatchCollection(squares, fc="none", ec="#bbbbbb", lw=0.4, hatch=hatch)
        spots.axes.add_collection(borders)


def mark_states(view: RowView, spots: Spots, inches: float, figure: "Figure") -> None:
    """Mark the states with a trap or an undecided action. Tiny cells share a mark, to be seen."""
    side = math.ceil(_LEAST_MARKED_INCHES / inches)
    columns, lines = (spots.places // side).T
    blocks = lines * (columns.max() + 1) + columns
    has_trap, has_undecided = (view.per_state(np.logical_or, rows) for rows in row_verdicts(view))
    has_undecided &= ~np.isin(blocks, blocks[has_trap])
    where = f" among {side} by {side} states" if side > 1 else ""
    for is_marked, marker, colour, label in (
        (has_trap, "x", VERMILION, f"has a trap action{where}"),
        (has_undecided, "d", ORANGE, f"has an undecided action{where}"),
    ):
        if len(states := np.flatnonzero(is_marked)):
            x, y = spots.places[states[np.unique(blocks[states], return_index=True)[1]]].T
            size, width = (30 * side * inches) ** 2, min(1.5, 7 * side * inches)
            spots.axes.scatter(x, y, size, colour, marker=marker, lw=width)
            spots.axes.scatter([], [], 40, colour, marker=marker, label=label)  # For the legend.
    if (has_trap | has_undecided).any():
        figure.legend(loc="outside lower center", ncols=2)


def _places(cells: Indices, count: int) -> Floats:
    """The column and the line of each state, or NaN if it has no cell."""
    places = np.full((count, 2), np.nan)
    places[cells[cells >= 0]] = np.argwhere(cells >= 0)[:, ::-1]
    return places


class _Marks(NamedTuple):
    rows: Mask  # Those that are marked.
    headings: Floats  # For each row, a direction of the compass, or 0.
    offsets: Floats  # For each row, where in its cell the mark is.


def _action_marks(view: RowView, cells: Indices) -> _Marks | None:
    """A place of its own for each action of each state; or None if a state has too many."""
    is_marked = ~(surely_absorbing(view)[view.row_states] | view.unknown_rows)
    headings = _headings(view, _places(cells, len(view.states)))
    offsets = headings.copy()
    for state in np.unique(view.row_states[is_marked & ~headings.any(axis=1)]).tolist():
        rows = view.rows_of(state)
        taken = set(map(tuple, headings[rows].tolist()))
        free = [place for place in _SPARE_PLACES if place not in taken]
        others = [row for row in rows if not headings[row].any()]
        if len(others) > len(free):
            return None
        offsets[others] = free[: len(others)]
    return _Marks(is_marked, headings, _MARK_DISTANCE * offsets)


def _headings(view: RowView, places: Floats) -> Floats:
    """For each row, the direction in which its action moves on average; 0 if it has none.

    Of two actions that would share a direction in some state, the one that moves less has none.
    """
    ranks, matrix = {action: rank for rank, action in enumerate(view.actions)}, view.matrix
    actions = np.array([ranks[action] for action in view.row_actions])
    steps = np.nan_to_num(places[matrix.columns] - places[view.row_states[matrix.rows]])
    steps[np.abs(steps).max(axis=1) > 1] = 0  # A jump, such as back to the start, has no heading.
    totals = np.zeros((len(ranks), 2))
    np.add.at(totals, actions[matrix.rows], steps * matrix.floats.data[:, None])
    lengths = np.abs(totals).max(axis=1)
    compass = np.rint(totals / np.maximum(lengths, 1e-9)[:, None])
    can_move = ~view.absorbing_states[view.row_states]
    taken: dict[tuple[float, ...], set[int]] = defaultdict(set)
    for action in np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths)].tolist():
        states = view.row_states[can_move & (actions == action)].tolist()
        if (owners := taken[tuple(compass[action])]).isdisjoint(states):
            owners.update(states)
        else:
            compass[action] = 0
    return compass[actions]


def _mark_actions(
    view: RowView, spots: Spots, marks: _Marks, inches: float, figure: "Figure"
) -> None:
    points, kinds = spots.places[view.row_states] + marks.offsets, row_kinds(view)
    labels = kind_labels(view)
    area = 55 * inches**2 * (1 if inches > 0.5 else 4)

    def mark(rows: Mask, size: float = 1, **style: Any) -> None:
        x, y = points[rows].T
        style.setdefault("linewidths", min(1.8, 4 * inches))
        spots.axes.scatter(x, y, size * area, **style)

    rows_of_kind = {kind: marks.rows & (kinds == code) for code, kind in enumerate(KINDS)}
    mark(np.zeros_like(marks.rows), marker=">", color="black", label=labels["optimal"])
    for x, y in np.unique(marks.headings, axis=0):
        rows = rows_of_kind["optimal"] & (marks.headings == (x, y)).all(axis=1)
        if x or y:
            arrow = (3, 0, np.degrees(np.arctan2(-x, -y)))
            mark(rows, 1.8, marker=arrow, color="black", edgecolors="none")
        elif rows.any():
            mark(rows, 0.7, marker="s", color="black", label="optimal, with no side")
    for kind, style in _STYLES.items():
        if rows_of_kind[kind].any():
            mark(rows_of_kind[kind], label=labels[kind], **style)
    figure.legend(loc="outside lower center", ncols=3, markerscale=0.95 / inches)
