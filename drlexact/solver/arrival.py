"""Totals for which a run must arrive: a policy that may miss the goal counts as +∞.

If every endless run earns +∞ anyway, the gain and the bias answer that question as they are.
Otherwise the gain of another model says where the total is finite, since it is the probability of
never arriving. There, each cycle that costs nothing is merged into one state, which has all its
exits. No policy can then stay away for free, so the bias is the total.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

import numpy as np

from drlexact.exact.matrix import starts_of
from drlexact.exact.pooled import Pooled, product
from drlexact.exact.rationals import ONE, ZERO, Indices, Mask, Rationals, filled
from drlexact.graph.components import end_components, lasting_rows
from drlexact.model.objective import Objective
from drlexact.model.view import RowView
from drlexact.questions.dead_ends import arrived_states
from drlexact.solver.stopping import unnamed_view
from drlexact.solver.totals import FiniteTotals, Undefined

_NO_LEAST = "a run can lower it at will before it arrives, as the average cost is negative"


class Solved(Protocol):
    """What is needed here of a `Solution`."""

    @property
    def state_gains(self) -> Rationals: ...

    @property
    def gain_policy(self) -> Indices: ...

    @property
    def biases(self) -> Rationals: ...


def can_miss_cheaply(view: RowView, is_zero: Mask, is_negative: Mask) -> bool:
    """Whether a run may be able to miss the goal without earning +∞. The marks say which rows have
    an expected reward of 0, and below 0, in the user's sign.

    With negative rewards this errs toward yes, so that the graph alone decides it.
    """
    rows = np.flatnonzero(~arrived_states(view)[view.row_states])
    if _can_repeat(view, rows, is_negative):
        return True
    return _can_repeat(view, rows[is_zero[rows]], is_zero)


def miss_view(view: RowView) -> RowView:
    """The model whose gain is the probability of never arriving, with the same states and rows."""
    objective = Objective("avoid", view.objective.minimize)
    rewards = np.where(arrived_states(view)[view.row_states], ZERO, objective.signed(ONE))
    return replace(
        view, row_rewards=rewards, entry_rewards=None, objective=objective, intervals=None
    )


def arriving_totals(
    view: RowView, rows: Indices, solve: Callable[[RowView], Solved]
) -> FiniteTotals:
    """The best totals of the policies that surely arrive. `rows` are all that these can take."""
    size, owners, rewards = len(view.states), view.row_states, Pooled(*view.reward_levels)
    is_running = ~arrived_states(view)[owners]
    offsets, undefined = Pooled.constant(size), None
    if _can_repeat(view, rows[is_running[rows]], (rewards.values > 0)[rewards.codes]):
        # Measured against the best bias, no row earns anything, and a cycle whose rewards cancel
        # becomes a free one. Each arriving policy's total changes by just the bias at its start.
        smaller, images = _merged(view, rows, rewards, np.arange(size))
        best = solve(smaller)
        is_unbounded = (best.state_gains > 0)[images] & (images >= 0)
        undefined = Undefined.leading_to(
            view, rows[best.gain_policy], is_unbounded[owners], _NO_LEAST
        )._replace(states=is_unbounded)
        rows, offsets = rows[~is_unbounded[owners[rows]]], Pooled.regathered(best.biases)[images]
        rewards = rewards + product(view.matrix, offsets) - offsets[owners]
    if not len(rows):
        return FiniteTotals(filled(size), undefined)
    is_free = is_running & ~rewards.nonzero()
    inner, components = end_components(view.matrix, owners, rows[is_free[rows]])
    groups = np.arange(size)
    groups[owners[inner]] = size + components
    smaller, images = _merged(view, np.setdiff1d(rows, inner, assume_unique=True), rewards, groups)
    totals = offsets + Pooled.regathered(solve(smaller).biases)[images]
    return FiniteTotals(np.where(images >= 0, totals.expanded(), ZERO), undefined)


def _can_repeat(view: RowView, rows: Indices, is_marked: Mask) -> bool:
    """Whether a run that keeps to `rows` for ever can take a marked one."""
    return bool(
        is_marked[rows].any() and is_marked[lasting_rows(view.matrix, view.row_states, rows)].any()
    )


def _merged(
    view: RowView, rows: Indices, rewards: Pooled, groups: Indices
) -> tuple[RowView, Indices]:
    """The model of these rows, with one state for each group of states; and the image of each
    state in it, which is −1 if its group has no rows."""
    counts = np.bincount(groups[view.row_states[rows]], minlength=groups.max() + 1)
    images = np.where(counts, np.cumsum(counts > 0) - 1, -1)[groups]
    rows, counts = (
        rows[np.argsort(images[view.row_states[rows]], kind="stable")],
        counts[counts > 0],
    )
    moves = view.matrix.take(rows).relabelled(images, len(counts))
    smaller = unnamed_view(starts_of(counts), moves, rewards[rows].expanded(), Objective("until"))
    return smaller, images
