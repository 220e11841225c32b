"""Proved bounds on the least or the greatest discounted cost in a decision process.

Floats propose values v. If one step of Bellman's operator, in integers, moves no value down by
more than e, then the true values are at least v − e/(1−γ); and likewise from above.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from gmpy2 import mpq
from scipy.sparse import csr_array, eye_array

from drlexact.exact.linear.inverses import Unstable, factorize
from drlexact.exact.matrix import Matrix, owners_of, ratios
from drlexact.exact.rationals import Floats, Indices, Integers, Rationals, objects

Side = Literal[-1, 1]  # a bound from below, or from above
_POLICY_ITERATIONS = 60
_SHRINK = 1 - 2e-15  # This keeps the systems regular where γ is 1 in floats.


def cost_unit(gamma: mpq) -> int:
    """The denominator of costs. It is long enough that rounding hardly widens a bound."""
    return 1 << 80 + 2 * int(1 / (1 - gamma)).bit_length()


def leaning(gamma: mpq, side: Side) -> float:
    """A factor for each step in floats. It outweighs their rounding, so that e is next to 0."""
    return 1 + side * min(1e-12, float(1 - gamma) / 4)


def rounded_down(values: Rationals, unit: int) -> Integers:
    """Each value times `unit`, as the integer below it."""
    return objects(int(value.numerator * unit // value.denominator) for value in values)


@dataclass(frozen=True, eq=False)
class Decisions:
    """Node i has the choices from `firsts[i]` up to `firsts[i + 1]`, and at least one.

    Attributes:
        matrix: The probabilities of the next nodes, a row for each choice. An empty row ends a run.
        costs: The cost of each choice times `cost_unit(gamma)`, less than 2 below the true one.
        best: `np.minimum` or `np.maximum`, for the least or the greatest total.
    """

    matrix: Matrix
    firsts: Indices
    costs: Integers
    gamma: mpq
    best: np.ufunc = np.minimum

    def guess(self, side: Side) -> Floats:
        """The values in floats, a little to one side."""
        costs = ratios(self.costs, np.array(cost_unit(self.gamma), dtype=object))
        bias, start = leaning(self.gamma, side), np.zeros(len(self.firsts) - 1)
        moves = self.matrix.floats * (float(self.gamma) * bias)
        return [start, *policy_iteration(costs * bias, moves, self.firsts, self.best, start)][-1]

    def bound(self, guess: Floats, side: Side, floors: Integers | int = 0) -> Integers:
        """Values proved to lie on one side of the true ones, times `cost_unit(gamma)`.

        The true values are known to be at least `floors`.
        """
        unit, (top, bottom) = cost_unit(self.gamma), map(int, self.gamma.as_integer_ratio())
        pairs = map(float.as_integer_ratio, np.nan_to_num(guess).tolist())
        values = objects(numerator * unit // denominator for numerator, denominator in pairs)
        onward = (
            self.matrix.weighted_sums(values) * top // (self.matrix.scales.astype(object) * bottom)
        )
        stepped = np.maximum(self.best.reduceat(self.costs + onward, self.firsts[:-1]), floors)
        rounding = 3 if side > 0 else 0  # The costs and the division were rounded down.
        error = max(0, ((stepped - values) * side).max() + rounding)
        return np.maximum(values + side * (error * bottom // (bottom - top) + 1), floors)


def policy_iteration(
    costs: Floats, moves: csr_array, firsts: Indices, best: np.ufunc, values: Floats
) -> Iterator[Floats]:
    """The values of ever better policies in floats, from the one that is greedy for `values`.

    `moves` includes the discount.
    """
    size, owners, moves = len(firsts) - 1, owners_of(firsts), moves * _SHRINK
    policy = firsts[:-1]
    for iteration in range(_POLICY_ITERATIONS):
        scores = costs + moves @ values
        is_best = scores == best.reduceat(scores, firsts[:-1])[owners]
        chosen = np.maximum.reduceat(np.arange(len(scores)) * is_best, firsts[:-1])
        is_better = np.abs(scores[chosen] - scores[policy]) > 1e-13 * np.abs(values)
        if iteration and not is_better.any():
            break
        policy = np.where(is_better, chosen, policy)
        try:
            values = factorize(eye_array(size) - moves[policy]).solve(costs[policy])
        except Unstable:
            break
        yield values
