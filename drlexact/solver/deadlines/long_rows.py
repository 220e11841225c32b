"""Expectations in a model with long rows, at a few times the cost of a product in floats."""

import numpy as np

from drlexact.exact.digits import DigitMatrix
from drlexact.exact.matrix import Matrix
from drlexact.exact.pooled import Originals, originals
from drlexact.exact.rationals import Indices, Integers, objects
from drlexact.solver.deadlines.level import Level, quotients

_LEAST_MEAN_LENGTH, _FEWEST_ENTRIES, _MOST_BITS = 16, 5000, 600


def has_long_rows(matrix: Matrix) -> bool:
    return len(matrix.columns) >= max(_LEAST_MEAN_LENGTH * len(matrix), _FEWEST_ENTRIES)


def suits_digits(level: Level) -> bool:
    return level.bits <= _MOST_BITS and all(top.denominator == 1 for top in level.numerators)


class LongRows:
    """Rows that are equal and have the same `keys` are computed once."""

    def __init__(self, matrix: Matrix, *keys: Indices) -> None:
        every = np.arange(len(matrix))
        self.originals = originals(matrix, *keys) or Originals(every, every)
        taken = matrix.take(self.originals.rows)
        self._digits, self._scales = DigitMatrix(taken), taken.scales
        self._latest: dict[int, tuple[Integers, Integers]] = {}  # V and Q need the same sums.

    def means(self, level: Level, side: int) -> Level:
        """`matrix @ level`, with a numerator for each of the `originals`."""
        values = objects(map(int, level.numerators))[level.codes]
        latest = self._latest.get(side)
        if latest is None or (latest[0] != values).any():
            latest = self._latest[side] = values, self._sums(values, side)
        return quotients(latest[1], self._scales, self.originals.images, level, side)

    def _sums(self, values: Integers, side: int) -> Integers:
        return self._digits.weighted_sums(values)
