"""Proved bounds on the least or the greatest discounted cost in a decision process.

Floats propose values v. If one step of Bellman's operator, in integers, moves no value down by
more than e, then the true values are at least v − e/(1−γ); and likewise from above.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Literal

import numpy as np
from gmpy2 import mpq
from scipy.sparse import csr_array

from drlexact.exact.linear.inverses import Unstable
from drlexact.exact.matrix import Matrix, ratios
from drlexact.exact.rationals import Floats, Indices, Integers, Rationals, objects
from drlexact.solver.solution import FloatProcess

Side = Literal[-1, 1]  # a bound from below, or from above
_ROUNDS = 60
_NEAREST_TO_ONE = 2e-15  # This least 1 − γ keeps the systems regular where γ is 1 in floats.


def cost_unit(gamma: mpq) -> int:
    """The denominator of costs. It is long enough that rounding hardly widens a bound."""
    return 1 << 80 + 2 * int(1 / (1 - gamma)).bit_length()


def safety_margin(gamma: mpq, side: Side) -> float:
    """A relative bias for values in floats. It outweighs their rounding, which keeps e near 0."""
    return side * min(1e-12, float(1 - gamma) / 4)


def rounded_down(values: Rationals, unit: int) -> Integers:
    """Each value times `unit`, as the integer below it."""
    return objects(int(value.numerator * unit // value.denominator) for value in values)


def as_floats(amounts: Integers, unit: int) -> Floats:
    """The reverse of `rounded_down`, for integers that may be too long for floats."""
    return ratios(amounts, np.array(unit, dtype=object))


@dataclass(frozen=True, eq=False)
class CostProcess:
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
        costs = as_floats(self.costs, cost_unit(self.gamma))
        sign, start = 1 if self.best is np.maximum else -1, np.zeros(len(self.firsts) - 1)
        found = float_values(self.matrix.floats, self.firsts, sign * costs, self.gamma, side, start)
        return sign * [start, *found][-1]

    def bound(
        self, guess: Floats, side: Side, floors: Integers | int = 0
    ) -> tuple[Integers, Indices]:
        """Values proved to lie on one side of the true ones, times `cost_unit(gamma)`.

        The true values are known to be at least `floors`. It also gives a choice at each node. For
        a least total that is bounded from above, those choices keep to the bound.
        """
        unit, (top, bottom) = cost_unit(self.gamma), map(int, self.gamma.as_integer_ratio())
        pairs = map(float.as_integer_ratio, np.nan_to_num(guess).tolist())
        values = objects(numerator * unit // denominator for numerator, denominator in pairs)
        onward = (
            self.matrix.weighted_sums(values) * top // (self.matrix.scales.astype(object) * bottom)
        )
        scores = self.costs + onward
        best = self.best.reduceat(scores, self.firsts[:-1])
        attaining = np.flatnonzero(scores == np.repeat(best, np.diff(self.firsts)))
        stepped = np.maximum(best, floors)
        rounding = 3 if side > 0 else 0  # The costs and the division were rounded down.
        error = max(0, ((stepped - values) * side).max() + rounding)
        bounds = np.maximum(values + side * (error * bottom // (bottom - top) + 1), floors)
        return bounds, attaining[np.searchsorted(attaining, self.firsts[:-1])]


def float_values(
    moves: csr_array, firsts: Indices, rewards: Floats, gamma: mpq, side: Side, guess: Floats
) -> Iterator[Floats]:
    """The totals of ever better policies, from the one that is greedy for `guess`.

    Their size is a little too small or too large, as `side` says.
    """
    slack = safety_margin(gamma, side)
    process = FloatProcess(moves, firsts, max(float(1 - gamma) - slack, _NEAREST_TO_ONE))
    rewards = rewards * (1 + slack)
    with suppress(Unstable):
        for _, values in islice(process.iterate(rewards, process.greedy(rewards, guess)), _ROUNDS):
            yield values
