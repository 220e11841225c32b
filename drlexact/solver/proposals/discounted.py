"""A policy proposed in machine floats, by discounted policy iteration.

Nothing here is trusted: exact policy iteration checks the proposal and finishes from any start.
"""

from contextlib import suppress
from itertools import islice

import gmpy2
import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from drlexact.exact.linear.inverses import Unstable
from drlexact.exact.rationals import Floats, Indices, Rationals, objects
from drlexact.model.view import RowView
from drlexact.progress import announce
from drlexact.solver.proposals.policy_iteration import NEAREST_TO_ONE, FloatProcess

_FIRST_SWEEPS = 32  # Together these cost about as much as two factorizations.
_HARSHEST = 10**12  # A penalty counts as at most this many times the span of the best rewards.
# The rounds of each stage. Most models settle in the first. After the last, exact iteration has
# faster ways to improve a long chain of states.
_STAGES = (9, 9, 17, 8)


def propose(view: RowView, one_minus_gamma: float = NEAREST_TO_ONE) -> Indices:
    """A row for each state that is likely to be optimal at γ = 1 − `one_minus_gamma`."""
    if len(view.matrix) == len(view.states):
        return np.arange(len(view.states))
    model = _ScaledModel(view, max(one_minus_gamma, NEAREST_TO_ONE))
    process, rewards, values = model.process, model.rewards, model.first_values()
    policy = model.toward(values)
    with suppress(Unstable):
        for stage, rounds in enumerate(_STAGES):
            if stage:
                # Along a chain of states, a round improves only a few of them. So try the policy
                # that heads straight for the best states, and keep it where it is better.
                direct = model.toward(values)
                gains = process.evaluate(rewards, direct) - values
                policy = np.where(gains > 1e-12 * np.abs(values), direct, policy)
            for number, found in enumerate(islice(process.iterate(rewards, policy), rounds), 1):
                announce(f"proposing a policy in floats: round {sum(_STAGES[:stage]) + number}")
                policy, values = found
            if number < rounds:
                break
    return policy


def guess_values(view: RowView, one_minus_gamma: float) -> Rationals:
    """About V at γ = 1 − `one_minus_gamma`."""
    model = _ScaledModel(view, one_minus_gamma)
    values = model.process.evaluate(model.rewards, propose(view, one_minus_gamma))
    return objects(map(gmpy2.mpq, values.tolist())) * model.span + model.offset


class _ScaledModel:
    """Each state's best reward is mapped into [0, 1], so sensible policies have positive values
    and relative noise. A huge penalty on some action then drowns none of the other rewards."""

    def __init__(self, view: RowView, one_minus_gamma: float) -> None:
        levels, codes = view.reward_levels
        self.offset = levels[view.per_state(np.maximum, codes).min()]
        self.span = levels[-1] - self.offset or levels[-1] - levels[0] or gmpy2.mpq(1)
        scaled = np.maximum((levels - self.offset) / self.span, -_HARSHEST)
        self.rewards = one_minus_gamma * scaled.astype(float)[codes]
        self.process = FloatProcess(view.matrix.floats, view.first_rows, one_minus_gamma)
        self._view, self._owners, self._moves = view, view.row_states, self.process.moves

    def first_values(self) -> Floats:
        """The values of a short horizon, by value iteration."""
        values = np.zeros(len(self._view.states))
        for _ in range(_FIRST_SWEEPS):
            scores, values = self.rewards + self._moves @ values, np.full(len(values), -np.inf)
            np.maximum.at(values, self._owners, scores)
        return values

    def toward(self, values: Floats) -> Indices:
        """A policy that heads for the best state within reach, by likely and short routes."""
        moves, size = self._moves, len(values)
        rows = np.repeat(np.arange(len(self._owners)), np.diff(moves.indptr))
        distances = self._distances(values, self._owners[rows])
        nearer = distances[self._owners[rows]] - distances[moves.indices]
        progress = np.bincount(rows, moves.data * np.clip(nearer, -size, size)).astype(float)
        progress[np.bincount(rows, nearer > 0) == 0] = -np.inf
        heading = self._view.first_best_rows(progress)
        greedy = self.process.greedy(self.rewards, values)
        return np.where(np.isfinite(progress[heading]), heading, greedy)

    def _distances(self, values: Floats, sources: Indices) -> Floats:
        """The number of steps to the best state within reach.

        It is found as a distance from an added node, whose edge to a state is the longer the lower
        that state's value is."""
        size = len(values)
        tolls = 1 + 1e3 * size * (values.max() - values) / (np.ptp(values) or 1)
        ends = np.concatenate((self._moves.indices, np.full(size, size)))
        graph = csr_array(
            (np.ones(len(ends)), (ends.astype(np.int32), np.r_[sources, :size].astype(np.int32))),
            shape=(size + 1, size + 1),
        )
        graph.data[:] = 1
        graph.data[-size:] = tolls
        return dijkstra(graph, indices=size)[:size]
