"""Verdicts that hold in every possible model: the way in for exact and uncertain models alike."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from gmpy2 import mpq

from drlexact.exact.digraph import Digraph
from drlexact.exact.matrix import starts_of
from drlexact.exact.rationals import ZERO, Indices, Mask, Rationals, distinct
from drlexact.exact.sharing import read_only
from drlexact.model.objective import Objective
from drlexact.model.view import RowView
from drlexact.solver.solution import clock_of, solve
from drlexact.solver.stopping import unnamed_view

if TYPE_CHECKING:
    from drlexact.solver.bounds.proved import ModelBounds
    from drlexact.solver.deadlines.clocks import Clock
    from drlexact.solver.deadlines.uncertain import DeadlineBounds


def bounds(view: RowView) -> "ModelBounds":
    """The bounds of a model that `is_uncertain`. They are shared by all calls on that model."""
    from drlexact.solver.bounds.copied import bounds_of  # Exact models never pay for the import.

    return deadline_bounds(view) if view.objective.deadline else view.cached(bounds_of)


def policy_bounds(view: RowView, *, outer: bool) -> "ModelBounds":
    """The bounds to ask about a policy. Those that are `outer` are for text, and cost far less."""
    is_given = view.intervals is not None and view.intervals.origin == "given"
    return view.cached(_outer_bounds) if outer and is_given else bounds(view)


def _outer_bounds(view: RowView) -> "ModelBounds":
    from drlexact.solver.bounds.proved import ModelBounds

    return ModelBounds(view, outer=True)


def deadline_bounds(view: RowView) -> "DeadlineBounds":
    from drlexact.solver.deadlines.uncertain import DeadlineBounds

    return view.cached(DeadlineBounds)


def judged_clock(view: RowView) -> "Clock | DeadlineBounds":
    """A deadline's `whole` stage and all its `stages`, with verdicts for every possible model."""
    return deadline_bounds(view) if view.is_uncertain else clock_of(view)


class RowVerdicts(NamedTuple):
    """A trap loses in every possible model, and a safe row in none. The rest is undecided."""

    traps: Mask
    undecided: Mask

    @property
    def safe(self) -> Mask:
        return ~(self.traps | self.undecided)


def row_verdicts(view: RowView, min_loss: mpq = ZERO) -> RowVerdicts:
    """Only a loss of more than `min_loss` counts."""
    return _row_verdicts(view, min_loss) if min_loss else view.cached(_row_verdicts)


def _row_verdicts(view: RowView, min_loss: mpq = ZERO) -> RowVerdicts:
    if view.objective.deadline:
        return RowVerdicts(*judged_clock(view).whole.verdicts(min_loss))
    if not view.is_uncertain:
        traps = ~solve(view).safe_rows
        if min_loss:
            traps[traps] = solve(view).row_losses[traps] > min_loss
        may_lose = traps
    elif min_loss:
        traps, may_lose = (losses > min_loss for losses in bounds(view).losses)
    else:
        traps, may_lose = bounds(view).traps, ~bounds(view).safe_rows
    return RowVerdicts(read_only(traps), read_only(may_lose & ~traps))


def worse_states(view: RowView, start: int, min_loss: mpq = ZERO) -> Mask:
    """The states whose gain is below that of `start` by more than `min_loss`, in every model."""
    if view.objective.deadline:
        return judged_clock(view).whole.worse_states(start, min_loss)
    lower, upper = bounds(view).gains if view.is_uncertain else [solve(view).state_gains] * 2
    levels, codes = distinct(upper)
    return np.asarray(levels < lower[start] - min_loss)[codes]


def surely_optimal_rows(view: RowView) -> Mask:
    """Rows that are in A* in every possible model."""
    if view.objective.deadline:
        return row_verdicts(view).safe
    return bounds(view).optimal_rows[0] if view.is_uncertain else solve(view).blackwell_rows


def possibly_optimal_rows(view: RowView) -> Mask:
    """All rows but some that are in A* in no possible model."""
    if view.objective.deadline:
        return ~row_verdicts(view).traps
    return bounds(view).optimal_rows[1] if view.is_uncertain else solve(view).blackwell_rows


def undecided_optimal_rows(view: RowView) -> Mask:
    """The rows that are not proved to be in A* in every possible model, nor in none."""
    return possibly_optimal_rows(view) & ~surely_optimal_rows(view)


def least_gains(view: RowView, allowed: Mask) -> Rationals:
    """By state, the least gain of any policy that takes only the `allowed` rows, in any possible
    model. Unlike `kept_gains`, it counts what a policy loses by idling."""
    view.require_endless("the least gain of a policy")
    if view.is_uncertain:
        return bounds(view).least_gains(allowed)
    return _least_average(view, allowed, solve(view).measured.row_rewards)


def _least_average(view: RowView, allowed: Mask, rewards: Rationals) -> Rationals:
    rows = np.flatnonzero(allowed)
    first_rows = starts_of(np.bincount(view.row_states[rows]))
    negated = unnamed_view(first_rows, view.matrix.take(rows), -rewards[rows], Objective())
    return -solve(negated).state_gains


def kept_gains(view: RowView, allowed: Mask) -> Rationals:
    """By state, the gain that stays within reach of a learner that takes only the `allowed` rows.

    It is the least that the expectation of V⁰ can fall to, in any possible model. Every state needs
    an allowed row.
    """
    view.require_endless("the gain that stays within reach")
    if view.is_uncertain:
        return bounds(view).worst_case_under(allowed).gains
    return _least_average(view, allowed, solve(view).state_gains[view.row_states])


def sure_entries(view: RowView) -> Mask:
    """The entries of the matrix that are positive in every possible model."""
    if view.is_uncertain:
        return bounds(view).sure_entries
    return np.ones(len(view.matrix.columns), dtype=bool)


def possible_moves(view: RowView) -> tuple[Indices, Digraph]:
    """Each move that some possible model has: see `Bounds.possible_moves`."""
    if view.is_uncertain:
        return bounds(view).possible_moves()
    return view.matrix.rows, Digraph.of(view.matrix, view.row_states)


def possibly_reached(view: RowView, start: int, allowed: Mask | None = None) -> Mask:
    """The states to which the `allowed` rows lead from `start` in some possible model."""
    rows, graph = possible_moves(view)
    if allowed is not None:
        kept = np.append(allowed, True)[rows]
        graph = Digraph(graph.sources[kept], graph.targets[kept], graph.size)
    return graph.reachable(np.array([start]))[: len(view.states)]
