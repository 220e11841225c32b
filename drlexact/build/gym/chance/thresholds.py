"""The numbers that a simulator's draws depend on, as the number rules read them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
from gmpy2 import mpq
from numpy.typing import NDArray

from drlexact.build.columns import coded
from drlexact.build.number_rules.distributions import Distributions, Draft, Parsed, read_drafts
from drlexact.build.number_rules.spellings import spellings_of
from drlexact.exact.rationals import size_of


@dataclass(frozen=True, slots=True)
class Reading:
    """An exact value, and a bound on how far it may be from the number that was meant."""

    value: mpq
    radius: float = 0.0

    def __add__(self, other: "Reading") -> "Reading":
        return Reading(self.value + other.value, self.radius + other.radius)

    def __sub__(self, other: "Reading") -> "Reading":
        return Reading(self.value - other.value, self.radius + other.radius)

    def __mul__(self, other: "Reading") -> "Reading":
        if not (self.radius or other.radius):
            return Reading(self.value * other.value)
        radius = self.radius * (other.size + other.radius) + self.size * other.radius
        return Reading(self.value * other.value, radius)

    def inverse(self) -> "Reading":
        if not self.radius:
            return Reading(1 / self.value)
        if self.radius >= self.size:
            raise ZeroDivisionError("division by a number that may be 0")
        return Reading(1 / self.value, self.radius / self.size / (self.size - self.radius))

    @property
    def size(self) -> float:
        return abs(size_of(self.value))


def exactly(top: int, bottom: int = 1) -> Reading:
    return Reading(mpq(top, bottom))


NEVER, ALWAYS = exactly(0), exactly(1)


class Thresholds:
    """Reads the numbers of one simulator. Each is read once, however many steps use it.

    Attributes:
        notes: The first notes on numbers that were not read as written.
    """

    def __init__(self, *, literal: bool) -> None:
        self._literal = literal
        self._known: dict[tuple[Any, ...], list[Reading]] = {}
        self.notes: tuple[str, ...] = ()

    def number(self, number: Any) -> Reading:
        (reading,) = self.numbers(np.asarray(number).reshape(1))
        return reading

    def numbers(self, numbers: NDArray[Any]) -> list[Reading]:
        """The entries of a flat array, such as the one that a uniform draw is compared with."""
        if (key := ("numbers", numbers.dtype, *numbers.tolist())) not in self._known:
            if _is_cumulative(numbers):
                # The errors of the terms add up in such sums, so the terms are read instead.
                sums = accumulate(self.distribution(np.diff(numbers, prepend=numbers[:1] * 0)))
                self._known[key] = [ALWAYS if each.value == 1 else each for each in sums]
            else:
                (read,) = self._read([1], list(numbers)).others
                self._known[key] = [Reading(read.values[k], read.radii[k]) for k in read.codes]
        return self._known[key]

    def distribution(self, chances: NDArray[Any]) -> list[Reading]:
        """Probabilities that sum to 1, read as a row of a model is."""
        if (key := ("distribution", chances.dtype, *chances.tolist())) not in self._known:
            read = self._read(list(chances), [0])
            radii = np.zeros(len(chances)) if read.radii is None else read.radii
            self._known[key] = list(map(Reading, read.matrix.entries(), radii.tolist()))
        return self._known[key]

    def _read(self, row: Sequence[Any], others: Sequence[Any]) -> Distributions:
        def place(_: int) -> str:
            return "a draw from `np_random`"

        starts, columns = np.array([0, len(row)]), np.arange(len(row))
        column = coded(others)
        beside = [Parsed(spellings_of(column, place), column.codes)]
        draft = Draft(coded(row), starts, columns, len(row), place, place, str, beside)
        (read,) = read_drafts([draft], literal=self._literal)
        self.notes = self.notes or read.notes
        return read


def _is_cumulative(numbers: NDArray[Any]) -> bool:
    """Whether these are the partial sums of a distribution, up to the error of adding floats."""
    if numbers.dtype.kind != "f" or len(numbers) < 2:
        return False
    error = len(numbers) * np.finfo(numbers.dtype).eps
    return bool(abs(numbers[-1] - 1) <= error and (np.diff(numbers, prepend=0) >= 0).all())
