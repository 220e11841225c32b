"""The corners of a front between a discounted value and a risk, which is not discounted.

What a risky action earns counts for less at each step, while its risk counts the same. So from some
step on the best policy takes the least risk, and backward induction finds the steps before that.
"""

import math
from functools import cached_property
from typing import NoReturn

import numpy as np
from gmpy2 import mpq, mpz

from drlexact.errors import LimitError, Option
from drlexact.exact.digraph import Digraph
from drlexact.exact.linear.inverses import Unstable
from drlexact.exact.matrix import segment_sums, starts_of
from drlexact.exact.rationals import (
    ONE,
    ZERO,
    Indices,
    Mask,
    Rationals,
    objects,
    over_common_denominator,
)
from drlexact.model.objective import Objective
from drlexact.model.view import RowView
from drlexact.solver.solution import Solution, solve, unnamed_view
from drlexact.solver.weighted import Corner, Weights

# The work of an induction is its transitions, times the bits that a step adds, times steps squared.
_MOST_WORK = 10**11
DEPENDS_ON_TIME = np.arange(0)  # in place of a stationary policy


class DiscountedRisk:
    """A model whose own rewards are the value. The rows that `have_met` a bad state stay so."""

    def __init__(self, view: RowView, have_met: Mask, gamma: mpq) -> None:
        self._view, self._gamma = view, gamma
        self._penalties = np.where(have_met, -ONE, ZERO)
        safest = self._solved(np.arange(len(view.matrix)), self._penalties)
        self._risks, safe = -safest.state_gains, np.flatnonzero(safest.safe_rows)
        cautious = self._solved(safe, view.row_rewards).discounted(gamma)
        self._values, self._cautious = cautious.state_values, safe[cautious.policy]
        action_values = (1 - gamma) * view.row_rewards + gamma * (view.matrix @ self._values)
        risky = ~safest.safe_rows
        advantages = (action_values - self._values[view.row_states])[risky]
        # The most value that one step can get for a unit of risk.
        self._temptation = max(advantages / safest.row_losses[risky], default=0)

    def best(self, weights: Weights, near: Indices | None = None) -> Corner:
        """The optimum at these weights that has the least risk."""
        start = self._view.start
        if not weights.value:
            return Corner(self._risks[start], self._values[start], self._cautious, weights)
        if not weights.cost:
            boldest = solve(self._view).discounted(self._gamma)
            rows = np.flatnonzero(boldest.optimal_rows)
            safest = self._solved(rows, self._penalties)
            policy = rows[safest.gain_policy]
            return Corner(-safest.state_gains[start], boldest.state_values[start], policy, weights)
        price = -weights.cost / weights.value
        score, risk, policies = self._induction(price)
        return Corner(risk, score + price * risk, self._stationary(policies), weights)

    def guess(self, weights: Weights, near: Indices | None = None) -> NoReturn:
        """No search in floats comes before the exact one."""
        raise Unstable

    def _solved(self, rows: Indices, rewards: Rationals) -> Solution:
        first_rows = starts_of(np.bincount(self._view.row_states[rows]))
        moves = self._view.matrix.take(rows)
        return solve(unnamed_view(first_rows, moves, rewards[rows], Objective()))

    def _induction(self, price: mpq) -> tuple[mpq, mpq, list[Indices]]:
        """The best value less `price` times the risk, that risk, and the policy of each step."""
        view, matrix, gamma = self._view, self._view.matrix, self._gamma
        steps, (weights, scale) = self._tempting_steps(price), self._whole_weights
        rewards, reward_unit = _whole((1 - gamma) * view.row_rewards)
        scores, unit = _whole(gamma**steps * self._values - price * self._risks)
        # Scores are whole multiples of 1 / unit, and `factor` turns rewards into such multiples.
        factor = unit * gamma.denominator * gamma.numerator ** max(steps - 1, 0)
        scores, unit = scores * (more := reward_unit * gamma.denominator**steps), unit * more
        (risks, risk_unit), policies = _whole(self._risks), []
        for step in range(steps):
            unit, risk_unit, factor = unit * scale, risk_unit * scale, factor * scale
            if step:
                factor = factor // gamma.numerator * gamma.denominator
            row_scores, row_risks = (
                segment_sums(weights * own[matrix.columns], matrix.starts)
                for own in (scores, risks)
            )
            row_scores = row_scores + rewards * factor
            scores = view.per_state(np.maximum, row_scores)
            is_best = row_scores == scores[view.row_states]
            policies.append(view.first_best_rows(np.where(is_best, risk_unit - row_risks, -1)))
            risks = row_risks[policies[-1]]
        return mpq(scores[view.start], unit), mpq(risks[view.start], risk_unit), policies[::-1]

    @cached_property
    def _whole_weights(self) -> tuple[Rationals, mpz]:
        return _whole(self._view.matrix.entries())

    def _tempting_steps(self, price: mpq) -> int:
        """After this many, no action earns the price of its risk."""
        (weights, scale), worth = self._whole_weights, self._temptation
        bits = (scale * self._gamma.denominator).bit_length()
        most = 1 + math.isqrt(_MOST_WORK // (len(weights) * bits))
        for steps in range(most):
            if worth <= price:
                return steps
            worth *= self._gamma
        raise LimitError(
            f"the best policy depends on the time for more than {most:,} steps, which is the limit "
            "for this model; give a smaller ",
            Option("gamma"),
            ", or discount the steps in the bad states too, with their label as ",
            Option("cost"),
        )

    def _stationary(self, policies: list[Indices]) -> Indices:
        """The same policy without a clock, if it does one thing in each state that runs reach."""
        matrix, states = self._view.matrix, np.array([self._view.start])
        taken = []
        for policy in policies:
            taken.append(policy[states])
            states = np.unique(matrix.take(policy[states]).columns)
        taken.append(self._cautious[Digraph.of(matrix.take(self._cautious)).reachable(states)])
        rows, stationary = np.unique(np.concatenate(taken)), self._cautious.copy()
        stationary[owners := self._view.row_states[rows]] = rows
        return stationary if len(np.unique(owners)) == len(rows) else DEPENDS_ON_TIME


def _whole(values: Rationals) -> tuple[Rationals, mpz]:
    """Integers, and their common denominator."""
    numerators, denominator = over_common_denominator(values)
    return objects(numerators), denominator
