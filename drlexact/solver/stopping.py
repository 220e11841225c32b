"""Stopping problems: models in which only the absorbing states differ in their rewards.

Reaching and avoiding give such models. A run's long-run average is the reward of the absorbing
state that it ends in, or the common *running* reward if it never ends. The time that it takes does
not matter, so the graph alone settles much of the gain:

- A state that cannot reach an absorbing state with another reward has the running reward.
- A state that can reach only ends of one reward has that reward, if ending is better than running
  on, or if no choice is left.
- A state with one action and one next state has the gain of that state.

What remains is a smaller model with the same gains. All rows of the other states are safe.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from drlexact.exact.digraph import Digraph, ends_of
from drlexact.exact.matrix import Matrix, gather, starts_of
from drlexact.exact.pooled import Pooled
from drlexact.exact.rationals import Indices, Mask, Rationals
from drlexact.graph.components import heading_rows
from drlexact.model.objective import Objective
from drlexact.model.view import RowView

FEWEST_STATES = 100  # A smaller model is solved before it could be reduced.


class Gains(NamedTuple):
    """V⁰ of each state, and which rows are in A⁰."""

    values: Pooled
    safe_rows: Mask


def final_states(view: RowView) -> Mask:
    """The absorbing states whose actions all earn the same, so that nothing is left to choose."""
    matrix, codes = view.matrix, view.reward_levels[1]
    stays = matrix.columns[matrix.starts[:-1]] == view.row_states
    rows = np.flatnonzero(stays)
    states = view.row_states[rows]
    is_plain = (np.diff(matrix.starts)[rows] == 1) & (codes[rows] == codes[view.first_rows[states]])
    return np.bincount(states[is_plain], minlength=matrix.width) == np.diff(view.first_rows)


class _Outcomes(NamedTuple):
    """The gains that the graph settles, as positions in the model's `reward_levels`."""

    codes: Indices  # It is −1 for a state whose gain is not settled.
    running: int
    ends: Indices  # The absorbing states with a reward other than the running one.


@dataclass(frozen=True)
class Reduction:
    """A stopping problem, and a smaller one with the same gains.

    The smaller one has the `open_states` in order, and then an absorbing state for each reward.
    """

    view: RowView
    smaller: RowView
    open_states: Indices
    open_rows: Indices  # The rows of the open states, in order.
    images: Indices  # For each state, one of the smaller model that has its gain.
    ends: Indices

    def lifted_gains(self, gains: Gains) -> Gains:
        safe_rows = np.ones(len(self.view.matrix), dtype=bool)
        safe_rows[self.open_rows] = gains.safe_rows[: len(self.open_rows)]
        return Gains(gains.values[self.images], safe_rows)

    def lifted_policy(self, policy: Indices) -> Indices:
        """A policy with the same gains. Settled states take a shortest way to an end."""
        view = self.view
        heading = heading_rows(view.matrix, view.row_states, np.arange(len(view.matrix)), self.ends)
        lifted = np.where(heading >= 0, heading, view.first_rows[:-1])
        lifted[self.open_states] = self.open_rows[policy[: len(self.open_states)]]
        return lifted


def reduced(view: RowView) -> Reduction | None:
    """The reduction of a stopping problem; None if the model is none."""
    matrix, size = view.matrix, view.matrix.width
    if size < FEWEST_STATES or (outcomes := _settled(view)) is None:
        return None
    is_open = outcomes.codes < 0
    first_entries = matrix.starts[view.first_rows]
    is_forced = is_open & (np.diff(first_entries) == 1)
    open_states = np.flatnonzero(is_open & ~is_forced)
    is_outcome = np.zeros(len(view.reward_levels[0]), dtype=bool)
    is_outcome[outcomes.codes[~is_open]] = True
    kinds = np.flatnonzero(is_outcome)
    images = (np.cumsum(is_outcome) + (len(open_states) - 1))[outcomes.codes]
    images[open_states] = np.arange(len(open_states))
    # A cycle of forced states reaches no end, and so is settled.
    images = images[
        ends_of(np.where(is_forced, matrix.columns[first_entries[:-1]], np.arange(size)))
    ]
    open_rows, first_rows = gather(view.first_rows, open_states)
    count, ones = len(open_states) + len(kinds), np.ones(len(kinds), dtype=np.int64)
    moves = matrix.take(open_rows)
    moves = Matrix.from_entries(
        np.concatenate((moves.rows, len(open_rows) + np.arange(len(kinds)))),
        np.concatenate((images[moves.columns], np.arange(len(open_states), count))),
        np.concatenate((moves.weights, ones)),
        np.concatenate((moves.scales, ones)),
        count,
    )
    codes = np.concatenate((np.full(len(open_rows), outcomes.running), kinds))
    first_rows = starts_of(np.concatenate((np.diff(first_rows), ones)))
    rewards = view.reward_levels[0][codes]
    smaller = unnamed_view(first_rows, moves, rewards, Objective())
    return Reduction(view, smaller, open_states, open_rows, images, outcomes.ends)


def unnamed_view(
    first_rows: Indices, moves: Matrix, rewards: Rationals, objective: Objective
) -> RowView:
    """A model that only the solver sees, so that it needs no names."""
    states, actions = ("",) * moves.width, ("",) * len(moves)
    return RowView(states, ("",), 0, first_rows, actions, moves, rewards, None, objective)


def _settled(view: RowView) -> _Outcomes | None:
    is_absorbing, row_codes = final_states(view), view.reward_levels[1]
    on_the_way = row_codes[~is_absorbing[view.row_states]]
    if not len(on_the_way) or (running := on_the_way.min()) != on_the_way.max():
        return None
    codes = np.where(is_absorbing, row_codes[view.first_rows[:-1]], -1)
    ends = np.flatnonzero(is_absorbing & (codes != running))
    backward = Digraph.of(view.matrix, view.row_states).reversed()
    codes[~backward.reachable(ends)] = running
    if len(ends):
        code = codes[ends].max()
        is_obstacle = (codes >= 0) & (codes != code)
        if code < running:
            is_obstacle |= (np.diff(view.first_rows) > 1) & ~is_absorbing
        codes[~backward.reachable(np.flatnonzero(is_obstacle))] = code
    return _Outcomes(codes, int(running), ends)
