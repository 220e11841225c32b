"""What a model from samples has beyond the intervals of its numbers."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from gmpy2 import mpq

from drlexact.errors import InputError, described
from drlexact.exact.matrix import Matrix
from drlexact.exact.rationals import Indices, multiplied, narrowed
from drlexact.inputs.frames import is_list
from drlexact.inputs.numbers import parameter
from drlexact.model.intervals import Intervals, RewardIntervals

GRID = 10**12  # Bounds from samples are whole multiples of 1/GRID.
MAX_RECORDS = 10**12


class Sampling(NamedTuple):
    """See `Intervals` for the first four attributes. `unseen` is in units of 1/GRID.

    Attributes:
        has_policy: Whether the numbers of trials show how often a policy took each action.
        ends: The ends of the table's probabilities in the same units, unless a file states them.
    """

    confidence: mpq
    reward_range: tuple[mpq, mpq] | None
    trials: Indices
    unseen: Indices
    has_policy: bool = False
    ends: tuple[Indices, Indices] | None = None

    def intervals_round(self, matrix: Matrix, rewards: RewardIntervals) -> Intervals:
        """The intervals with these `ends`, for the table's rows."""
        assert self.ends is not None
        lower = replace(matrix, weights=self.ends[0], scales=np.full(len(matrix), GRID))
        return Intervals(lower, self.ends[1], rewards)

    def completed(self, own: Intervals) -> Intervals:
        """The same intervals as those of samples.

        The rewards are then by entry, as an unseen outcome need not earn what the seen ones do.
        """
        lower, rewards = own.lower, own.rewards
        factors = narrowed(GRID // np.gcd(lower.scales, GRID))
        scales, by_entry = multiplied(lower.scales, factors), factors[lower.rows]
        return Intervals(
            replace(lower, weights=multiplied(lower.weights, by_entry), scales=scales),
            multiplied(own.upper, by_entry),
            rewards if rewards.by_entry else replace(rewards.taken(lower.rows), by_entry=True),
            origin="samples",
            unseen=multiplied(self.unseen, narrowed(scales // GRID)),
            reward_range=self.reward_range,
            confidence=self.confidence,
            trials=self.trials,
        )


def read_range(given: Any) -> tuple[mpq, mpq] | None:
    """Two ends, as a pair or as `LOW:HIGH`."""
    if given is None:
        return None
    ends = given.strip("[]").replace(",", ":").split(":") if isinstance(given, str) else given
    if not is_list(ends) or len(ends) != 2:
        raise InputError(f"expected two ends, such as 0:1, found {described(given)}")
    least, most = (mpq(parameter("an end", end)) for end in ends)
    if least >= most:
        raise InputError("the first end must be below the second")
    return least, most
