"""The numbers that a simulator's draws depend on, as the number rules read them."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np
from gmpy2 import mpq
from numpy.typing import NDArray

from drlexact.build.number_rules.distributions import Distributions, Draft, read_drafts
from drlexact.build.number_rules.given import parsed
from drlexact.build.uncertain import UncertainNumber


def exactly(top: int, bottom: int = 1) -> UncertainNumber:
    return UncertainNumber.of(mpq(top, bottom))


NEVER, ALWAYS = exactly(0), exactly(1)


class Thresholds:
    """Reads the numbers of one simulator. Each is read once, however many steps use it.

    Attributes:
        notes: The first notes on numbers that were not read as written.
    """

    def __init__(self, *, literal: bool) -> None:
        self._literal = literal
        self._known: dict[tuple[Any, ...], list[UncertainNumber]] = {}
        self.notes: tuple[str, ...] = ()

    def number(self, number: Any) -> UncertainNumber:
        (reading,) = self.numbers(np.asarray(number).reshape(1))
        return reading

    def numbers(self, numbers: NDArray[Any]) -> list[UncertainNumber]:
        """The entries of a flat array, such as the one that a uniform draw is compared with."""
        if (key := ("numbers", numbers.dtype, *numbers.tolist())) not in self._known:
            if _is_cumulative(numbers):
                # The errors of the terms add up in such sums, so the terms are read instead.
                sums = accumulate(self.distribution(np.diff(numbers, prepend=numbers[:1] * 0)))
                self._known[key] = [ALWAYS if each.value == 1 else each for each in sums]
            else:
                (read,) = self._read([1], list(numbers)).others
                self._known[key] = list(read.numbers())
        return self._known[key]

    def distribution(self, chances: NDArray[Any]) -> list[UncertainNumber]:
        """Probabilities that sum to 1, read as a row of a model is."""
        if (key := ("distribution", chances.dtype, *chances.tolist())) not in self._known:
            self._known[key] = self._read(list(chances), [0]).numbers()
        return self._known[key]

    def _read(self, row: Sequence[Any], others: Sequence[Any]) -> Distributions:
        def place(_: int) -> str:
            return "a draw from `np_random`"

        starts, columns = np.array([0, len(row)]), np.arange(len(row))
        beside = [parsed(others, place, literal=self._literal)]
        draft = Draft(row, starts, columns, len(row), place, place, str, beside)
        (read,) = read_drafts([draft], literal=self._literal)
        self.notes = self.notes or read.notes
        return read


def _is_cumulative(numbers: NDArray[Any]) -> bool:
    """Whether these are the partial sums of a distribution, up to the error of adding floats."""
    if numbers.dtype.kind != "f" or len(numbers) < 2:
        return False
    error = len(numbers) * np.finfo(numbers.dtype).eps
    return bool(abs(numbers[-1] - 1) <= error and (np.diff(numbers, prepend=0) >= 0).all())
