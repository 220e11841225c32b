"""Peeling a model backward from some states, a whole layer of states at each step."""

import numpy as np

from drlexact.exact.matrix import Matrix, compressed, gather
from drlexact.exact.rationals import Indices

# A layer costs about as much as this many entries, so a model may have one layer for each that
# many, and `_SPARE_LAYERS` more. Deeper models are corridors, for which other methods are faster.
_ENTRIES_PER_LAYER = 100
_SPARE_LAYERS = 30


def layers(matrix: Matrix, owners: Indices, roots: Indices) -> list[Indices] | None:
    """The roots; then each state, in the layer after every one of its rows has an entry in an
    earlier layer. Gives None if there are too many layers.

    With the rows of a model, the states found are those from which no policy avoids the roots
    surely. With a row for each edge, they are those that reach no cycle before a root.
    """
    size = matrix.width
    marks = np.ones(len(matrix.columns), dtype=bool)
    arrivals = compressed(marks, matrix.columns, matrix.starts, size).tocsc()
    starts, arriving = arrivals.indptr.astype(np.int64), arrivals.indices.astype(np.int64)
    waiting, is_waiting = np.bincount(owners, minlength=size), np.ones(len(owners), dtype=bool)
    waiting[roots] = -1
    has_lone_entries = len(matrix.columns) == len(owners)
    scratch = np.empty(max(size, len(owners)), dtype=np.int64)

    def once_each(numbers: Indices) -> Indices:
        scratch[numbers] = places = np.arange(len(numbers))
        return numbers[scratch[numbers] == places]

    found = [roots]
    for _ in range(_SPARE_LAYERS + len(marks) // _ENTRIES_PER_LAYER):
        rows = arriving[gather(starts, found[-1])[0]]
        if not has_lone_entries:
            rows = once_each(rows[is_waiting[rows]])
            is_waiting[rows] = False
        states = owners[rows]
        np.subtract.at(waiting, states, 1)
        if not len(ready := once_each(states[waiting[states] == 0])):
            return found
        found.append(ready)
    return None
