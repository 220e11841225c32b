"""A grid world drawn as its grid."""

from typing import TYPE_CHECKING, Any

import numpy as np

from drlexact.display.picture import ORANGE, VERMILION, Spots
from drlexact.display.shades import Shades, colour_map
from drlexact.display.sketch import KIND_LABELS, KINDS, brief, row_kinds
from drlexact.exact.digraph import Digraph
from drlexact.exact.rationals import Floats, Indices, Mask
from drlexact.model.mdp import MDP
from drlexact.model.view import RowView, row_view

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_LABELLED_SIDE, _MARKED_SIDE = 12, 40
_LEAST_SHARE_OF_STEPS = 0.95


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


def caption(cells: Indices, shades: Shades) -> str:
    shading = f"Cells are shaded by {shades.noun}, and the initial one has a thick border."
    if max(cells.shape) > _MARKED_SIDE:
        return shading
    return f"{shading} Absorbing cells are hatched. An action is marked on the side it heads for."


def draw_cells(view: RowView, cells: Indices, shades: Shades, figure: "Figure") -> Spots:
    """A shaded square for each state, at the place that `cells` gives it."""
    from matplotlib.patches import Rectangle

    (height, width), inches = cells.shape, cell_inches(cells)
    figure.set_size_inches(max(width * inches + 1.3, 5), max(height * inches + 0.6, 2))
    axes = figure.add_subplot()
    axes.set_axis_off()
    levels = np.where(cells < 0, np.nan, shades.levels[cells])
    axes.imshow(levels, cmap=colour_map(), vmin=0, vmax=1, interpolation="none")
    places = np.full((len(view.states), 2), np.nan)
    places[cells[cells >= 0]] = np.argwhere(cells >= 0)[:, ::-1]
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

    is_absorbing = view.absorbing_states
    for states, hatch in ((~is_absorbing, None), (is_absorbing, "////")):
        squares = [Rectangle(place - 0.5, 1, 1) for place in spots.places[states]]
        borders = PatchCollection(squares, fc="none", ec="#bbbbbb", lw=0.4, hatch=hatch)
        spots.axes.add_collection(borders)


def draw(view: RowView, cells: Indices, shades: Shades, figure: "Figure") -> Spots:
    spots, inches = draw_cells(view, cells, shades, figure), cell_inches(cells)
    if max(cells.shape) <= _MARKED_SIDE:
        outline_cells(view, spots)
        _mark_actions(spots.axes, view, spots.places, inches)
        figure.legend(loc="outside lower center", ncols=4, markerscale=0.95 / inches)
    if max(cells.shape) <= _LABELLED_SIDE:
        for state in cells[cells >= 0].tolist():
            (x, y), label = spots.places[state], brief(view.states[state])
            label += f"\n{brief(shades.value(state))}"
            spots.axes.text(x, y, label, ha="center", va="center", size=8.5 * inches**0.8)
    return spots


def _headings(view: RowView, places: Floats) -> Floats:
    """For each row, the unit vector in which its action moves on average; 0 if it goes nowhere."""
    ranks, matrix = {action: rank for rank, action in enumerate(view.actions)}, view.matrix
    actions = np.array([ranks[action] for action in view.row_actions])
    steps = np.nan_to_num(places[matrix.columns] - places[view.row_states[matrix.rows]])
    steps[np.abs(steps).max(axis=1) > 1] = 0  # A jump, such as back to the start, has no heading.
    totals = np.zeros((len(ranks), 2))
    np.add.at(totals, actions[matrix.rows], steps * matrix.floats.data[:, None])
    compass = np.rint(totals / np.maximum(np.abs(totals).max(axis=1, keepdims=True), 1e-9))
    return compass[actions]


def _mark_actions(axes: "Axes", view: RowView, places: Floats, inches: float) -> None:
    headings, kinds = _headings(view, places), row_kinds(view)
    is_shown = ~view.absorbing_states[view.row_states]
    offsets = np.where(headings.any(axis=1, keepdims=True), 0.38 * headings, 0.36)
    points = places[view.row_states] + offsets
    area = 55 * inches**2 * (1 if inches > 0.5 else 4)

    def mark(rows: Mask, size: float = 1, **style: Any) -> None:
        x, y = points[is_shown & rows].T
        axes.scatter(x, y, size * area, linewidths=min(1.8, 4 * inches), **style)

    rows_of_kind = {kind: kinds == code for code, kind in enumerate(KINDS)}
    mark(np.zeros_like(is_shown), marker=">", color="black", label=KIND_LABELS["optimal"])
    for x, y in np.unique(headings, axis=0):
        arrow = (3, 0, np.degrees(np.arctan2(-x, -y))) if x or y else "s"
        rows = rows_of_kind["optimal"] & (headings == (x, y)).all(axis=1)
        mark(rows, 1.8, marker=arrow, color="black", edgecolors="none")
    mark(
        rows_of_kind["safe"],
        marker=".",
        color="#444444",
        edgecolors="none",
        label=KIND_LABELS["safe"],
    )
    if rows_of_kind["undecided"].any():
        mark(rows_of_kind["undecided"], marker="d", color=ORANGE, label=KIND_LABELS["undecided"])
    mark(rows_of_kind["trap"], marker="x", color=VERMILION, label=KIND_LABELS["trap"])
