"""A policy proposed in machine floats, by discounted policy iteration.

Nothing here is trusted: exact policy iteration checks the proposal and finishes from any start.
"""

import gmpy2
import numpy as np
from scipy.sparse import csr_array, eye_array
from scipy.sparse.csgraph import dijkstra

from drlexact.exact.linear.inverses import Unstable, factorize
from drlexact.exact.rationals import Floats, Indices, Rationals, objects
from drlexact.model.view import RowView
from drlexact.progress import announce

# The least 1−γ at which floats still resolve the bias, which is that much smaller than the gain.
_NEAREST_TO_ONE = 1e-9
_NOISE = 1e-14
_SWEEPS = 16  # Together these cost about as much as one factorization.
_HARSHEST = 10**12  # A penalty counts as at most this many times the span of the best rewards.
_ROUNDS = 40  # Past this, exact iteration has faster ways to improve a long chain of states.
_FIRST_LEAP = 8  # Most models have settled by this round.


def propose(view: RowView, one_minus_gamma: float = _NEAREST_TO_ONE) -> Indices:
    """A row for each state that is likely to be optimal at γ = 1 − `one_minus_gamma`."""
    if len(view.matrix) == len(view.states):
        return np.arange(len(view.states))
    model = _FloatModel(view, max(one_minus_gamma, _NEAREST_TO_ONE))
    values = model.swept(np.zeros(len(view.states)), 2 * _SWEEPS)
    policy = model.toward(values)
    try:
        values = model.evaluate(policy)
        seen = set()
        for step in range(1, _ROUNDS):
            announce(f"proposing a policy in floats: round {step}")
            greedy = model.improved(policy, values)
            if (greedy == policy).all() or policy.tobytes() in seen:
                break
            seen.add(policy.tobytes())
            better = model.improved(policy, model.swept(values, _SWEEPS))
            policy = better if (better != policy).any() else greedy
            values = model.evaluate(policy)
            if step & (step - 1) == 0 and step >= _FIRST_LEAP:
                # Along a chain of states, a round improves only a few of them. So try the policy
                # that heads straight for the best states, and keep it where it is better.
                leap = model.toward(values)
                policy = np.where(
                    model.evaluate(leap) - values > 1e-12 * np.abs(values), leap, policy
                )
                values = model.evaluate(policy)
    except Unstable:
        pass
    return policy


def guess_values(view: RowView, one_minus_gamma: float) -> Rationals:
    """About V at γ = 1 − `one_minus_gamma`."""
    model = _FloatModel(view, one_minus_gamma)
    values = model.evaluate(propose(view, one_minus_gamma))
    return objects(map(gmpy2.mpq, values.tolist())) * model.span + model.offset


class _FloatModel:
    """Each state's best reward is mapped into [0, 1], so sensible policies have positive values
    and relative noise. A huge penalty on some action then drowns none of the other rewards."""

    def __init__(self, view: RowView, one_minus_gamma: float) -> None:
        levels, codes = view.reward_levels
        self.offset = levels[view.per_state(np.maximum, codes).min()]
        self.span = levels[-1] - self.offset or levels[-1] - levels[0] or gmpy2.mpq(1)
        scaled = np.maximum((levels - self.offset) / self.span, -_HARSHEST)
        self._rewards = one_minus_gamma * scaled.astype(float)[codes]
        self._moves = view.matrix.floats * (1 - one_minus_gamma)
        self._one_minus_gamma = one_minus_gamma
        self._view, self._owners = view, view.row_states

    def _scores(self, values: Floats) -> Floats:
        return self._rewards + self._moves @ values

    def swept(self, values: Floats, sweeps: int) -> Floats:
        for _ in range(sweeps):
            scores, values = self._scores(values), np.full(len(values), -np.inf)
            np.maximum.at(values, self._owners, scores)
        return values

    def improved(self, policy: Indices, values: Floats) -> Indices:
        scores = self._scores(values)
        best = self._view.first_best_rows(scores)
        return np.where(
            scores[best] - scores[policy] > _NOISE * np.abs(scores[policy]), best, policy
        )

    def evaluate(self, policy: Indices) -> Floats:
        moves, rewards = self._moves[policy], self._rewards[policy]
        system = eye_array(len(policy), format="csr") - moves
        is_regular = self._one_minus_gamma >= _NEAREST_TO_ONE  # The discount is margin enough.
        factors = factorize(system, margin=0) if is_regular else factorize(system)
        values = factors.solve(rewards)
        sources = np.repeat(np.arange(len(policy)), np.diff(moves.indptr))
        # Written as differences, the residual keeps the digits that 1 − γ would cancel.
        flows = np.bincount(sources, moves.data * (values[moves.indices] - values[sources]))
        values += factors.solve(rewards - self._one_minus_gamma * values + flows)
        if not np.isfinite(values).all():
            raise Unstable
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
        greedy = self._view.first_best_rows(self._scores(values))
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
