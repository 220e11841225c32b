"""Dead ends, and the states that are worse than every start that leads to them."""

import numpy as np
from gmpy2 import mpq

from drlexact.exact.digraph import Digraph
from drlexact.exact.enclosure import Enclosure
from drlexact.exact.rationals import Indices, Mask, Rationals, distinct, objects
from drlexact.model.conditions import ADDED_START_LABEL
from drlexact.model.view import RowView
from drlexact.questions.dead_ends import arrived_states
from drlexact.solver.solution import solve
from drlexact.solver.verdicts import bounds, possible_moves


def dead_ends(view: RowView) -> Mask:
    """The states from which the goal cannot be reached, or the bad states cannot be avoided, in any
    possible model. A question with neither has none."""
    if view.objective.is_probability:
        levels, codes = distinct(_gain_ends(view)[1])
        return np.asarray(levels == -view.objective.minimize)[codes]
    if not view.objective.is_total:
        return np.zeros(len(view.states), dtype=bool)
    arriving = possible_moves(view)[1].reversed().reachable(np.flatnonzero(arrived_states(view)))
    return ~arriving[: len(view.states)]


def draws_the_start(view: RowView, state: int) -> bool:
    """Whether this state was only added to draw the first one."""
    return state in view.vocabulary.labels.get(ADDED_START_LABEL, ())


def worse_than_their_starts(view: RowView, start: int, min_loss: mpq, *, nominal: bool) -> Mask:
    """The states whose gain is below that of each first state that leads to them, by more than
    `min_loss` and in every possible model, or just the `nominal` one. `start` draws the first.

    Its own gain is their mean, beside which any start below average would pass for a trap.
    """
    lower, upper = _gain_ends(view, nominal=nominal)
    moves = view.matrix if nominal else view.possible_moves
    graph = Digraph.of(moves, view.row_states) if nominal else possible_moves(view)[1]
    firsts = np.unique(moves.take(np.array(view.rows_of(start))).columns)
    firsts = firsts[np.argsort(lower[firsts])]
    leaders = _first_leading(graph, firsts)[: len(view.states)]
    is_worse, led = np.zeros(len(leaders), dtype=bool), np.flatnonzero(leaders >= 0)
    is_worse[led] = upper[led] < (lower[firsts] - min_loss)[leaders[led]]
    return is_worse


def nominally_worse(view: RowView, start: int, min_loss: mpq) -> Mask:
    """The states whose gain is nominally below that of `start` by more than `min_loss`."""
    lower, upper = _gain_ends(view, nominal=True)
    return upper < lower[start] - min_loss


def _first_leading(graph: Digraph, roots: Indices) -> Indices:
    """For each node, the position of the first of the `roots` with a path to it, or else −1."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import dijkstra

    # An added node has an edge to each root, whose length is its position. Other edges are free.
    size = graph.size + 1
    sources = np.append(graph.sources, np.full(len(roots), graph.size))
    lengths = np.append(np.zeros(len(graph.sources)), 1 + np.arange(len(roots)))
    edges = csr_array((lengths, (sources, np.append(graph.targets, roots))), shape=(size, size))
    distances = dijkstra(edges, indices=graph.size)
    return np.where(np.isfinite(distances), distances, 0).astype(np.int64) - 1


def _gain_ends(view: RowView, *, nominal: bool = False) -> tuple[Rationals, Rationals]:
    if view.is_uncertain and not nominal:
        return bounds(view).gains
    gains = solve(view).state_gains
    if not view.objective.deadline:
        return gains, gains
    ends = [(own.lower, own.upper) if isinstance(own, Enclosure) else (own, own) for own in gains]
    return objects(mpq(end[0]) for end in ends), objects(mpq(end[1]) for end in ends)
