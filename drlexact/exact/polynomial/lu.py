"""Sparse linear systems over Z[x], by fraction-free elimination (Bareiss 1968).

The eliminated unknowns fall into connected clusters. Each remaining row is kept as its row of the
Schur complement times the determinants of the clusters next to it, which makes every entry a minor
of the matrix. So all divisions are exact, no gcd is needed, and a degree grows only with the
clusters nearby. The unknown with the fewest neighbours goes first.
"""

import heapq
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from flint import fmpz_poly

_ZERO, _ONE = fmpz_poly(), fmpz_poly([1])


class _Step(NamedTuple):
    unknown: int
    pivot: fmpz_poly
    rest: dict[int, fmpz_poly]  # The other entries of the pivot's row.
    updates: list[tuple[int, fmpz_poly, fmpz_poly]]  # Each row changed, its factor and divisor.


def elimination_order(
    columns: Sequence[Mapping[int, object]], last: int | None = None
) -> Iterator[tuple[int, set[int]]]:
    """Each unknown by the rule of minimum degree, with its neighbours at that time."""
    neighbours = [set(row) - {index} for index, row in enumerate(columns)]
    for index, row in enumerate(columns):
        for column in row:
            if column != index:
                neighbours[column].add(index)

    def entry(index: int) -> tuple[bool, int, int]:
        return index == last, len(neighbours[index]), index

    waiting, done = sorted(map(entry, range(len(columns)))), set()
    while waiting:
        found = heapq.heappop(waiting)
        if (unknown := found[-1]) not in done and found == entry(unknown):
            done.add(unknown)
            yield unknown, neighbours[unknown]
            for other in neighbours[unknown]:
                neighbours[other] |= neighbours[unknown]
                neighbours[other] -= {other, unknown}
                heapq.heappush(waiting, entry(other))


class PolynomialLU:
    """The factors of a connected matrix, given as `{column: entry}` for each row.

    Pivots lie on the diagonal. So no principal minor may be 0, except for the proper ones that
    hold the unknown `last`. The rows are used up.
    """

    def __init__(self, rows: list[dict[int, fmpz_poly]], last: int | None = None) -> None:
        clusters: list[dict[int, fmpz_poly]] = [{} for _ in rows]
        self._steps = []
        for unknown, neighbours in elimination_order(rows, last):
            rest, merged = rows[unknown], clusters[unknown]
            step = _Step(unknown, rest.pop(unknown), rest, [])
            for index in neighbours:
                row, own = rows[index], clusters[index]
                factor = row.pop(unknown, _ZERO)
                divisor = math.prod((own.pop(key) for key in merged if key in own), start=_ONE)
                for column in row.keys() | rest.keys() if factor else list(row):
                    entry = step.pivot * row.get(column, _ZERO) - factor * rest.get(column, _ZERO)
                    row[column] = entry if divisor is _ONE else entry // divisor
                own[unknown] = step.pivot
                step.updates.append((index, factor, divisor))
            self._steps.append(step)
        self.determinant = self._steps[-1].pivot

    def solve(self, sides: Sequence[fmpz_poly]) -> list[fmpz_poly]:
        """The solution for these right-hand sides, times the determinant."""
        values = list(sides)
        for unknown, pivot, _, updates in self._steps:
            for index, factor, divisor in updates:
                value = pivot * values[index] - factor * values[unknown]
                values[index] = value if divisor is _ONE else value // divisor
        for unknown, pivot, rest, _ in reversed(self._steps[:-1]):
            known = sum((entry * values[column] for column, entry in rest.items()), _ZERO)
            values[unknown] = (self.determinant * values[unknown] - known) // pivot
        return values
