"""Intervals that are proved to contain a value."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from operator import mul
from typing import TYPE_CHECKING, Any

import gmpy2
from gmpy2 import mpq, mpz

from drlexact.exact.rationals import (
    approximate_text,
    decimal_text,
    exact_text,
    short_text,
    to_fraction,
)

if TYPE_CHECKING:
    import mpmath

DEFAULT_WIDTH = Fraction(1, 10**12)
End = Fraction | float  # the only floats are math.inf and -math.inf


@dataclass(frozen=True, repr=False, eq=False)
class Enclosure:
    """An interval that is proved to contain a value. An exact one equals its number.

    Attributes:
        lower: At most the value, or `-math.inf` if no bound is proved.
        upper: At least the value. It equals `lower` if the value is rational and known, and is
            `math.inf` if no bound is proved.

    >>> third = Enclosure(Fraction(33333, 10**5), Fraction(33334, 10**5))
    >>> Fraction(1, 3) in third, third.brief()
    (True, '≈0.3333')
    """

    lower: End
    upper: End

    @classmethod
    def exactly(cls, value: End) -> "Enclosure":
        """The enclosure of a value that is known."""
        return cls(value, value)

    @classmethod
    def mean(
        cls, parts: Sequence["Enclosure"], weights: Sequence[Fraction] | None = None
    ) -> "Enclosure":
        """The mean, with positive `weights` that add up to 1, or else with equal ones."""
        shares = weights or [Fraction(1, len(parts))] * len(parts)

        def average(ends: list[End]) -> End:
            return math.inf if math.inf in ends else sum(map(mul, ends, shares), Fraction())

        return cls(average([part.lower for part in parts]), average([part.upper for part in parts]))

    def scaled(self, factor: Fraction) -> "Enclosure":
        """Times a positive factor."""
        ends = self.lower, self.upper
        return Enclosure(*(end if isinstance(end, float) else end * factor for end in ends))

    @property
    def is_exact(self) -> bool:
        """Whether the ends are equal."""
        return self.lower == self.upper

    @property
    def width(self) -> End:
        """The distance between the ends."""
        if self.is_exact:
            return Fraction(0)
        return math.inf if self._infinite_ends else self.upper - self.lower

    @property
    def _infinite_ends(self) -> list[float]:
        return [end for end in (self.lower, self.upper) if isinstance(end, float)]

    def rounded(self, width: Fraction) -> "Enclosure":
        """With the ends moved outward to short decimals, by at most a hundredth of `width` each."""
        if self.is_exact:
            return self
        scale = 10 ** (mpz(width.denominator // width.numerator).num_digits() + 2)
        lower, upper = (
            end if isinstance(end, float) else Fraction(whole(end * scale), scale)
            for end, whole in ((self.lower, math.floor), (self.upper, math.ceil))
        )
        return Enclosure(lower, upper)

    def __eq__(self, other: object) -> bool:
        ends = (other.lower, other.upper) if isinstance(other, Enclosure) else (other, other)
        return (self.lower, self.upper) == ends

    def __neg__(self) -> "Enclosure":
        return type(self)(-self.upper, -self.lower)

    def __hash__(self) -> int:
        return hash(self.lower)

    def __float__(self) -> float:
        """The middle, for plotting."""
        return sum(self._infinite_ends) or float((self.lower + self.upper) / 2)

    def __contains__(self, value: End) -> bool:
        return self.lower <= value <= self.upper

    def to_mpmath(self) -> "mpmath.iv.mpf":
        """An mpmath interval that contains this one, rounded outward to `mpmath.iv.prec` bits.

        >>> import mpmath
        >>> mpmath.nstr(Enclosure(Fraction(1, 4), math.inf).to_mpmath())
        '[0.25, +inf]'
        """
        import mpmath

        def rounded(end: End, direction: str) -> "mpmath.mpf":
            ratio = (end, 1) if isinstance(end, float) else end.as_integer_ratio()
            return mpmath.fdiv(*ratio, prec=mpmath.iv.prec, rounding=direction)

        return mpmath.iv.mpf([rounded(self.lower, "f"), rounded(self.upper, "c")])

    def to_json(self) -> dict[str, str]:
        """The ends as exact text."""
        ends = {"lower": self.lower, "upper": self.upper}
        return {
            key: str(end) if isinstance(end, float) else exact_text(end)
            for key, end in ends.items()
        }

    def brief(self) -> str:
        """Only the digits that are certain, marked with ≈; or both ends, rounded outward."""
        both = f"[{outward_text(self.lower, -1)}, {outward_text(self.upper, 1)}]"
        if isinstance(self.lower, float) or isinstance(self.upper, float):
            return str(self.lower) if self.is_exact else both
        if self.is_exact:
            return short_text(self.lower)
        # A tiny distance from a whole number is shown, unless that number may be the value.
        text = decimal_text if math.floor(self.upper) >= self.lower else approximate_text
        for digits in range(10, 3, -1):
            ends = {text(end, digits) for end in (self.lower, self.upper)}
            if len(ends) == 1:
                return "≈" + ends.pop().removeprefix("≈")
        return both

    def __repr__(self) -> str:
        if self.is_exact or isinstance(width := self.width, float):
            return self.brief()
        return f"{self.brief()} (an enclosure of width {decimal_text(width, 2)})"


class Digits(Enclosure):
    """An enclosure that stands in text for a very long fraction, and is printed like it."""

    def __repr__(self) -> str:
        return self.brief()


def widened(value: "mpq | Enclosure", error: mpq) -> "mpq | Enclosure":
    """All that is within `error` of a value."""
    if not error:
        return value
    return Digits(*(to_fraction(end_of(value, side) + side * error) for side in (-1, 1)))


def end_of(value: "mpq | Fraction | Enclosure", side: int) -> mpq:
    """The lower (−1) or upper (1) end of a finite enclosure; a number is its own."""
    if isinstance(value, Enclosure):
        return mpq(value.upper if side > 0 else value.lower)
    return mpq(value)


def reported(value: "mpq | Enclosure") -> Any:
    """One of the solver's values as users get it: a `Fraction`, unless it is an enclosure."""
    return value if isinstance(value, Enclosure) else to_fraction(value)


def outward_text(end: End, side: int, digits: int = 6) -> str:
    """A short decimal that is at most `end` if `side` is −1, and at least `end` if it is 1."""
    if isinstance(end, float):
        return str(end)
    if Fraction(text := decimal_text(end, digits)) == end:  # A binary float would pass over 0.4.
        return text
    rounding, letter = (gmpy2.RoundUp, "U") if side > 0 else (gmpy2.RoundDown, "D")
    with gmpy2.context(round=rounding):
        return format(gmpy2.mpfr(mpq(end)), f".{digits}{letter}g").removesuffix(".0")
