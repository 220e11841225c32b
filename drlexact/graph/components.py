"""End components: the sets of states in which some choice of actions can stay for ever.

Each function takes a `matrix` whose rows belong to the states `owners`, and the `rows` that a
policy may use, in ascending order.
"""

from itertools import count

import numpy as np

from drlexact.exact.digraph import Digraph
from drlexact.exact.matrix import Matrix
from drlexact.exact.rationals import Indices, Mask
from drlexact.graph.layers import layers

_PLAIN_ROUNDS = 12  # Most models need fewer. Corridors need a round for each state.


def end_components(
    matrix: Matrix,
    owners: Indices,
    rows: Indices,
    is_wanted: Mask | None = None,
    *,
    roughly: bool = False,
) -> tuple[Indices, Indices]:
    """The rows of the maximal end components, and a number for the component of each.

    With `is_wanted`, only the components that have such a row. `roughly` stops after a few rounds,
    so that some other rows may remain.
    """
    for number in count(1):
        if is_wanted is not None and not is_wanted[rows].any():
            return rows[:0], rows[:0]
        kept, components = staying_rows(matrix, owners, rows)
        if is_wanted is not None:
            has_wanted = np.zeros(matrix.width, dtype=bool)
            has_wanted[components[is_wanted[kept]]] = True
            kept, components = kept[has_wanted[components]], components[has_wanted[components]]
        is_nearly_done = len(kept) > 0.99 * len(rows) or number == _PLAIN_ROUNDS
        if len(kept) == len(rows) or (roughly and is_nearly_done):
            break
        rows = kept if number < _PLAIN_ROUNDS else _without_corridors(matrix, owners, kept)
    return kept, components


def staying_rows(matrix: Matrix, owners: Indices, rows: Indices) -> tuple[Indices, Indices]:
    """The rows that cannot leave their state's strong component, and the component of each."""
    taken = matrix.take(rows)
    graph = Digraph.of(taken, owners[rows])
    labels = graph.components
    leaves = np.zeros(len(rows), dtype=bool)
    leaves[taken.rows[labels[graph.sources] != labels[graph.targets]]] = True
    return rows[~leaves], labels[owners[rows[~leaves]]]


def lasting_rows(matrix: Matrix, owners: Indices, rows: Indices) -> Indices:
    """The rows after which a run can surely go on for ever. There are some exactly if there is an
    end component."""
    taken, states = matrix.take(rows), owners[rows]
    is_doomed = np.bincount(states, minlength=matrix.width) == 0
    found = layers(taken, states, np.flatnonzero(is_doomed))
    is_doomed[np.concatenate(found) if found else _doomed_one_by_one(taken, states)] = True
    return rows[taken.where(is_doomed[taken.columns]).is_empty]


def heading_rows(matrix: Matrix, owners: Indices, rows: Indices, targets: Indices) -> Indices:
    """For each state, a row that starts a shortest path to the targets; −1 if there is no path,
    and in the targets."""
    taken = matrix.take(rows)
    graph = Digraph.of(taken, owners[rows])
    onward = graph.reversed().parents(targets)
    edges = np.flatnonzero(onward[graph.sources] == graph.targets)
    firsts = edges[np.diff(graph.sources[edges], prepend=-1) != 0]
    heading = np.full(matrix.width, -1)
    heading[graph.sources[firsts]] = rows[taken.rows[firsts]]
    heading[targets] = -1
    return heading


def surely_reaching(matrix: Matrix, owners: Indices, rows: Indices, targets: Indices) -> Mask:
    """The states from which some policy reaches the targets with probability 1."""
    while True:
        taken = matrix.take(rows)
        can_reach = Digraph.of(taken, owners[rows]).reversed().reachable(targets)
        if (is_kept := taken.where(~can_reach[taken.columns]).is_empty).all():
            return can_reach
        rows = rows[is_kept]


def _without_corridors(matrix: Matrix, owners: Indices, rows: Indices) -> Indices:
    """Drops a whole corridor of rows at once, where `staying_rows` would drop one at a time.

    A self-loop is an end component by itself, so it is kept but does not make its state last.
    """
    taken = matrix.take(rows)
    is_loop = taken.where(taken.columns != owners[rows][taken.rows]).is_empty
    return np.union1d(rows[is_loop], lasting_rows(matrix, owners, rows[~is_loop]))


def _doomed_one_by_one(matrix: Matrix, owners: Indices) -> Indices:
    """What `layers` finds from the states without rows, in linear time however deep they are."""
    entries, starts = matrix.by_column()
    arriving, states = matrix.rows[entries].tolist(), owners.tolist()
    rows_left, is_lost = np.bincount(owners, minlength=matrix.width).tolist(), [False] * len(owners)
    doomed = [state for state, left in enumerate(rows_left) if not left]
    for state in doomed:  # The list grows as it is read.
        for row in arriving[starts[state] : starts[state + 1]]:
            if not is_lost[row]:
                is_lost[row] = True
                rows_left[states[row]] -= 1
                if not rows_left[states[row]]:
                    doomed.append(states[row])
    return np.array(doomed, dtype=np.int64)
