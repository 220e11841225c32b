"""The optimal values at one rational γ, by the same policy iteration as the gain."""

from functools import partial
from threading import RLock

import gmpy2
import numpy as np
from gmpy2 import mpfr, mpq

from drlexact.exact.pooled import Pooled, product
from drlexact.exact.rationals import Indices, Mask, Rationals
from drlexact.exact.sharing import shared_property
from drlexact.model.view import RowView
from drlexact.solver.advantages import Advantages, advantages, rough_advantages
from drlexact.solver.chain import Chain, RoughChain
from drlexact.solver.improvement import propagated, switched
from drlexact.solver.iteration import TIED, PolicyTest, iterate
from drlexact.solver.proposals.discounted import guess_values, propose


class _Candidate:
    """A policy under exact test at γ > 0."""

    _chain_type, _advantages = Chain, staticmethod(advantages)

    def __init__(self, view: RowView, gamma: mpq, policy: Indices) -> None:
        self._view, self._gamma, self.policy = view, gamma, policy
        chain = self._chain_type(view.matrix.take(policy), Pooled(*view.reward_levels)[policy])
        self.values = chain.discounted(gamma)

    def test(self) -> PolicyTest:
        """By the sign of (Q − V)/γ, which is E[V] − V + (R − V)(1 − γ)/γ."""
        view, odds = self._view, (1 - self._gamma) / self._gamma
        values = Pooled.regathered(self.values)
        rivals = np.setdiff1d(np.arange(len(view.matrix)), self.policy, assume_unique=True)
        earned = Pooled(*view.reward_levels)[rivals] * odds
        test = self._advantages(
            view, rivals, values, earned, values[view.row_states[rivals]] * -odds
        )
        orders = np.full(len(view.matrix), TIED)
        orders[test.losing] = 0
        return PolicyTest(switched(view, self.policy, test), test, orders)

    def refined(self, better: Indices, test: Advantages) -> None:
        """None: discounted values seldom repeat, so exact rounds are costly."""

    def accelerated(self, seeds: Indices) -> Indices:
        return propagated(self._view, self.policy, self.values, self._gamma, seeds)


class _Proposal(_Candidate):
    """A policy under test in wide floats. Its findings only suggest a policy."""

    _chain_type, _advantages = RoughChain, staticmethod(rough_advantages)

    def accelerated(self, seeds: Indices) -> Indices:
        noise = mpfr(np.abs(self.values).max()) / 2 ** (gmpy2.get_context().precision // 2)
        return propagated(self._view, self.policy, self.values, mpfr(self._gamma), seeds, noise)


class DiscountedSolution:
    """V and Q at one γ, normalised by 1 − γ, as read-only arrays that are computed on first use."""

    def __init__(self, view: RowView, gamma: mpq) -> None:
        self._view, self._gamma, self._lock = view, mpq(gamma), RLock()

    @shared_property
    def state_values(self) -> Rationals:
        """V of each state."""
        return self._optimum[1]

    @shared_property
    def row_values(self) -> Rationals:
        """Q of each row."""
        return self.action_values(np.arange(len(self._view.matrix)))

    def action_values(self, rows: Indices) -> Rationals:
        """Q of these rows. They are not kept, as all of Q can take many times the memory of V."""
        view, gamma, is_worse = self._view, self._gamma, ~self.optimal_rows[rows]
        values, worse = self.state_values[view.row_states[rows]], rows[is_worse]
        future = product(view.matrix.take(worse).times(gamma), self._pooled_values)
        values[is_worse] = (future + Pooled(*view.reward_levels)[worse] * (1 - gamma)).expanded()
        return values

    @shared_property
    def _pooled_values(self) -> Pooled:
        return Pooled.regathered(self.state_values)

    @shared_property
    def optimal_rows(self) -> Mask:
        """The rows with Q = V."""
        return self._optimum[2]

    @shared_property
    def policy(self) -> Indices:
        """The row of each state under some optimal policy."""
        return self._optimum[0]

    def bracket(self) -> tuple[Rationals, mpq]:
        """Values near V and a proved bound on their error, at the cost of floats.

        One exact Bellman step moves any guess by at least 1 − γ times its distance from V.
        """
        view, gamma = self._view, self._gamma
        guess = guess_values(view, float(1 - gamma))
        scores = view.row_rewards * (1 - gamma) + (view.matrix @ guess) * gamma
        return guess, np.abs(view.per_state(np.maximum, scores) - guess).max() / (1 - gamma)

    @shared_property
    def _optimum(self) -> tuple[Indices, Rationals, Mask]:
        view, gamma = self._view, self._gamma
        if not gamma:
            ranks = view.reward_levels[1]
            best = view.first_best_rows(ranks)
            return best, view.row_rewards[best], ranks == ranks[best][view.row_states]
        evaluate, estimate = (partial(kind, view, gamma) for kind in (_Candidate, _Proposal))
        first = evaluate(propose(view, float(1 - gamma)))
        optimum, orders = iterate(
            first, evaluate, estimate, _Candidate.test, "maximising the value"
        )
        return optimum.policy, optimum.values, orders == TIED
