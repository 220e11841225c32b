"""Sparse LU factors in plain Python, for number types that SciPy does not have."""

import heapq
from typing import Any


class TooMuchFill(Exception):
    """The factors would take more work than was allowed."""


class Elimination:
    """Factors a matrix with no zero principal minor, given as `{column: entry}` rows.

    Pivots stay on the diagonal, the cheapest first (Markowitz). The rows are used up. With
    `first_only`, row 0 goes last, and `solve` gives just that unknown.
    """

    def __init__(self, rows: list[dict[int, Any]], work: int, first_only: bool = False) -> None:
        self._first_only = first_only
        users: list[set[int]] = [set() for _ in rows]
        for index, row in enumerate(rows):
            for column in row:
                users[column].add(index)
        queue = [((len(row) - 1) * (len(users[i]) - 1), i) for i, row in enumerate(rows)]
        queue = queue[first_only:]
        heapq.heapify(queue)
        self._steps: list[tuple[int, Any, list[tuple[int, Any]], list[tuple[int, Any]]]] = []
        while queue:
            _, pivot = heapq.heappop(queue)
            row, below = rows[pivot], users[pivot]
            cost = (len(row) - 1) * (len(below) - 1)
            if queue and cost > queue[0][0] + 1:
                heapq.heappush(queue, (cost, pivot))
                continue
            if (work := work - cost) < 0:
                raise TooMuchFill
            inverse = 1 / row.pop(pivot)
            below.discard(pivot)
            upper = [(column, entry * inverse) for column, entry in row.items()]
            lower = [(index, rows[index].pop(pivot)) for index in below]
            for index, factor in lower:
                other = rows[index]
                for column, entry in upper:
                    if column in other:
                        other[column] -= factor * entry
                    else:
                        other[column] = -factor * entry
            for column in row:
                users[column].discard(pivot)
                users[column] |= below
            self._steps.append((pivot, inverse, lower, [] if first_only else upper))
        if first_only:
            self._steps.append((0, 1 / rows[0][0], [], []))

    def solve(self, right: list[Any]) -> list[Any]:
        values = list(right)
        for pivot, inverse, lower, _ in self._steps:
            values[pivot] = value = values[pivot] * inverse
            if value:
                for index, factor in lower:
                    values[index] -= factor * value
        if self._first_only:
            return values[:1]
        for pivot, _, _, upper in reversed(self._steps):
            value = values[pivot]
            for column, entry in upper:
                value -= entry * values[column]
            values[pivot] = value
        return values
