"""The sign of a rational function, at a point of an open range or just above one."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from flint import fmpq, fmpz_poly

from drlexact.exact.polynomial.algebraic import Algebraic
from drlexact.exact.polynomial.rational_functions import RationalFunction
from drlexact.exact.polynomial.roots import roots_between


class Place(NamedTuple):
    """A point; or if `above`, all the values that are above it and near enough to it."""

    point: Algebraic
    above: bool


@dataclass(frozen=True)
class SignChart:
    """Where a function is 0 within the range, and its sign before, between and after."""

    roots: list[Algebraic]
    signs: list[int]

    @classmethod
    def of(cls, function: RationalFunction, low: fmpq, high: fmpq) -> "SignChart":
        """The function must have a denominator that is not 0 anywhere in the open range."""
        if not function:
            return cls([], [0])
        roots = list(roots_between(function.top, low, high))[::-1]
        middle = (low + high) / 2
        ends = [Algebraic.rational(low), *roots, Algebraic.rational(high)]
        points = (
            [left.fraction_before(right) for left, right in pairwise(ends)] if roots else [middle]
        )
        is_upright = function.bottom(middle) > 0
        return cls(roots, [1 if (function.top(x) > 0) == is_upright else -1 for x in points])

    def sign(self, place: Place) -> int:
        for root, sign in zip(self.roots, self.signs):
            if not place.point > root and not (place.above and place.point == root):
                return sign if place.point < root else 0
        return self.signs[-1]

    def next_root(self, point: Algebraic) -> Algebraic | None:
        return next((root for root in self.roots if root > point), None)


def vanishes(polynomial: fmpz_poly, place: Place) -> bool:
    return polynomial.is_zero() or (not place.above and place.point.is_root_of(polynomial))
