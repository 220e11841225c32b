"""A tile for every state, for a model that is no grid world and too large for boxes and arrows."""

import math
import re
from typing import TYPE_CHECKING

import numpy as np

from drlexact.display import grid
from drlexact.display.picture import Spots
from drlexact.display.shades import Shades
from drlexact.display.sketch import distances
from drlexact.exact.rationals import Indices
from drlexact.model.view import RowView

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_COORDINATES = re.compile(r"\(*([0-9]{1,4}), ?([0-9]{1,4})(?![0-9.]).*")
_MOST_PER_PLACE, _LEAST_DENSITY, _LEAST_PLACED = 16, 0.1, 0.9
_OUTLINED_TILES = 1500


def arrangement(view: RowView, shades: Shades) -> tuple[Indices, str]:
    """The state on each tile, or −1; and a caption."""
    if (cells := _by_coordinates(view)) is not None:
        placing = "placed by the first two numbers in its name (across, then down)"
    else:
        cells = _by_distance(view, shades)
        placing = "grouped from left to right by its distance from the initial state"
        if (distances(view) < 0).any():
            placing += ", with those that cannot be reached last"
    shading = f"Tiles are shaded by {shades.scale}, and the initial one has a thick border."
    return cells, f"Every state is a tile, {placing}. {shading}"


def draw(view: RowView, cells: Indices, shades: Shades, figure: "Figure") -> Spots:
    spots, inches = grid.draw_cells(view, cells, shades, figure), grid.cell_inches(cells)
    if len(view.states) <= _OUTLINED_TILES:
        grid.outline_cells(view, spots)
    grid.mark_states(view, spots, inches, figure)
    return spots


def _by_coordinates(view: RowView) -> Indices | None:
    """For names such as "(3, 1, 0)". States that share a place fill a small square there."""
    matches = list(map(_COORDINATES.fullmatch, view.states))
    placed = sorted((int(m[2]), int(m[1]), m[0], state) for state, m in enumerate(matches) if m)
    if len(placed) < _LEAST_PLACED * len(matches):
        return None
    points = np.array([entry[:2] for entry in placed])
    points -= points.min(axis=0)
    _, firsts, counts = np.unique(points, axis=0, return_index=True, return_counts=True)
    shape = points.max(axis=0) + 1
    is_dense = len(counts) >= _LEAST_DENSITY * shape.prod() and shape.max() <= 10 * shape.min()
    if counts.max() > _MOST_PER_PLACE or not is_dense:
        return None
    side = math.isqrt(counts.max() - 1) + 1
    pitch = side + 1 if side > 1 else 1  # A gap sets the squares apart.
    within = np.stack(np.divmod(np.arange(len(points)) - np.repeat(firsts, counts), side), axis=1)
    cells = np.full((shape - 1) * pitch + side, -1)
    cells[tuple((points * pitch + within).T)] = [entry[-1] for entry in placed]
    return grid.with_rest_below(cells, len(matches))


def _by_distance(view: RowView, shades: Shades) -> Indices:
    """A block of columns for each distance, best states first. Long models wrap like text."""
    steps = distances(view)
    steps[steps < 0] = steps.max() + 1
    sizes = np.bincount(steps)
    height = min(int(sizes.max()), math.isqrt(len(steps) // 2) + 1, 4 * int(np.median(sizes)))
    gap = int(height > 1)
    widths = -(-sizes // height) + gap
    order = np.lexsort((-shades.levels, steps))
    columns, rows = np.divmod(
        np.arange(len(steps)) - np.repeat(sizes.cumsum() - sizes, sizes), height
    )
    columns += np.repeat(widths.cumsum() - widths, sizes)
    length = int(columns.max()) + 1
    width = -(-length // (length // max(120, math.isqrt(4 * length * (height + 2))) + 1))
    lines, columns = np.divmod(columns, width)
    rows += lines * (height + 1 + gap)
    cells = np.full((rows.max() + 1, width), -1)
    cells[rows, columns] = order
    return cells
