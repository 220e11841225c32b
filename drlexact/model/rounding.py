"""How far the numbers of a model, as read, may be from the numbers that were meant."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from drlexact.exact.matrix import Matrix
from drlexact.exact.rationals import Floats


@dataclass(frozen=True, eq=False)
class Rounding:
    """A radius for each number, which is 0 if the number is exact.

    The solver takes them for intervals round the numbers as read (`solver/bounds/radii`).

    Attributes:
        entries: For each probability in the model's matrix.
        rewards: For the expected reward of each row.
    """

    entries: Floats
    rewards: Floats

    @classmethod
    def of(cls, matrix: Matrix, entries: Floats | None, rewards: Floats | None) -> Self | None:
        """The rounding of a model with this matrix, or None if all its numbers are exact."""
        if not any(radii is not None and radii.any() for radii in (entries, rewards)):
            return None
        return cls(
            np.zeros(len(matrix.columns)) if entries is None else entries,
            np.zeros(len(matrix)) if rewards is None else rewards,
        )
