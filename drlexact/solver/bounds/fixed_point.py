"""Values as whole multiples of one small unit, rounded outward, so that tests need no floats."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from gmpy2 import mpq

from drlexact.exact.pooled import Pooled
from drlexact.exact.rationals import (
    Floats,
    Integers,
    Rationals,
    magnitude,
    objects,
    short_common_denominator,
)

_SPARE_BITS = 112  # A gap between two values keeps this many bits, twice those of a float.
_MOST_BITS = 768  # This leaves room in a float for totals, and for a common denominator.
_DENOMINATOR_BITS = 128
_LARGEST = 2**1000


@dataclass(frozen=True)
class FixedPoint:
    """The number 1 is held as `one`."""

    one: mpq

    @classmethod
    def resolving(cls, reward_ends: Sequence[Rationals], *known: Rationals) -> "FixedPoint":
        """Fine enough to tell the `known` values apart. Short fractions are held exactly."""
        rewards = np.concatenate(reward_ends)
        values = np.concatenate((rewards[:0], *known))
        size = magnitude(rewards)
        finest = cls(mpq(2) ** (_MOST_BITS - size))
        levels = sorted(set(finest.rounded(Pooled.regathered(values), -1)))
        gap = min((high - low for low, high in pairwise(levels)), default=2**_MOST_BITS)
        bits = min(_MOST_BITS - gap.bit_length() + _SPARE_BITS, _MOST_BITS)
        denominators = (
            short_common_denominator(numbers, _DENOMINATOR_BITS)
            for numbers in (np.concatenate((rewards, values)), rewards)
        )
        return cls(mpq(2) ** max(bits - size, -size) * next(filter(None, denominators), 1))

    def rounded(self, values: Pooled, side: int) -> Integers:
        """Rounded up if `side` is 1, and down if it is −1."""
        up, down = self.one.as_integer_ratio()
        parts = (value.as_integer_ratio() for value in values.values)
        units = (int(-side * (-side * top * up // (bottom * down))) for top, bottom in parts)
        return objects(units)[values.codes]

    def exact(self, units: Integers) -> Rationals:
        return units / self.one


def rough(units: Integers) -> Floats:
    """Floats in the same order, though some may have become equal."""
    try:
        return units.astype(float)
    except OverflowError:
        return np.clip(units, -_LARGEST, _LARGEST).astype(float)


def zeros(count: int) -> Integers:
    return np.zeros(count, dtype=object)
