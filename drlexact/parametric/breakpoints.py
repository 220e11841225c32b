"""Exact values of the parameter, and the intervals that they bound."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from fractions import Fraction
from itertools import count, groupby, pairwise
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from drlexact.exact.enclosure import Enclosure
from drlexact.exact.polynomial.algebraic import Algebraic, to_fmpq
from drlexact.inputs.numbers import Number, parameter
from drlexact.results.wording import cell

if TYPE_CHECKING:
    import mpmath
    import sympy

_LEAST_PLACES = 6
_INTERVALS_SHOWN = 6


@dataclass(frozen=True)
class Text:
    """A formula or a list of intervals in a table, which unlike a name is never cut short."""

    text: str

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True, repr=False)
class Breakpoint:
    """An exact value of the parameter: a fraction, or a root of a polynomial.

    An irrational one prints as its first decimal places, enough to tell it from its neighbours.
    """

    _number: Algebraic
    _places: int = field(default=_LEAST_PLACES, compare=False)

    @property
    def enclosure(self) -> Enclosure:
        """Rational bounds at most 10⁻¹² apart, which are equal if the value is rational."""
        return self._number.enclosure(Fraction(1, 10 ** max(12, self._places)))

    @property
    def polynomial(self) -> tuple[int, ...]:
        """The minimal polynomial, constant first."""
        return self._number.polynomial

    @property
    def exact(self) -> "sympy.Expr":
        """The value as a SymPy number."""
        return self._number.to_sympy()

    def to_mpmath(self) -> "mpmath.mpf":
        """The value to as many digits as mpmath's working precision has."""
        return self._number.to_mpmath()

    def __float__(self) -> float:
        return float(self._number.approximation())

    def __hash__(self) -> int:
        return hash(self.polynomial)

    def to_json(self) -> dict[str, Any]:
        return self._number.to_json() | self.enclosure.to_json()

    def __repr__(self) -> str:
        if (fraction := self._number.fraction) is not None:
            return cell(fraction)
        digits = _digits(self._number, self._places)
        sign, size = ("-", -digits - 1) if digits < 0 else ("", digits)
        return f"{sign}{Decimal(f'{size}e-{self._places}'):f}…"


def _digits(number: Algebraic, places: int) -> int:
    """The floor of the number times 10^places."""
    return int(number.enclosure(Fraction(1, 10**places)).lower * 10**places // 1)


def told_apart(numbers: Sequence[Algebraic]) -> list[Breakpoint]:
    """Ascending numbers, each with enough decimal places to differ from those beside it."""
    needed = [
        next(k for k in count(_LEAST_PLACES) if _digits(left, k) != _digits(right, k))
        for left, right in pairwise(numbers)
    ]
    return [Breakpoint(x, max(needed[max(k - 1, 0) : k + 1])) for k, x in enumerate(numbers)]


@dataclass(frozen=True, repr=False)
class Interval:
    """A connected set of values of the parameter, perhaps a single point. It supports `in`.

    Attributes:
        parameter: The parameter's name.
        lower, upper: The ends.
        includes_lower, includes_upper: Whether each end belongs to the set.
    """

    parameter: str
    lower: Breakpoint
    upper: Breakpoint
    includes_lower: bool = False
    includes_upper: bool = False

    @property
    def is_point(self) -> bool:
        return self.lower == self.upper

    def __contains__(self, value: Number) -> bool:
        point = Algebraic.rational(to_fmpq(parameter(self.parameter, value)))
        lower, upper = self.lower._number, self.upper._number
        return (lower < point or (self.includes_lower and lower == point)) and (
            point < upper or (self.includes_upper and upper == point)
        )

    def to_sympy(self) -> "sympy.Set":
        """The same set in SymPy."""
        import sympy

        ends = self.lower.exact, self.upper.exact
        return sympy.Interval(*ends, not self.includes_lower, not self.includes_upper)

    def __repr__(self) -> str:
        if self.is_point:
            return f"{self.parameter} = {self.lower}"
        left, right = ("≤" if shut else "<" for shut in (self.includes_lower, self.includes_upper))
        return f"{self.lower} {left} {self.parameter} {right} {self.upper}"


class _HasInterval(Protocol):
    @property
    def interval(self) -> Interval: ...


Covering = TypeVar("Covering", bound=_HasInterval)


def intervals_where(
    parts: Iterable[Covering], holds: Callable[[Covering], object]
) -> tuple[Interval, ...]:
    """The longest intervals on which something holds, given adjacent parts in ascending order."""
    runs = (list(run) for is_met, run in groupby(parts, lambda part: bool(holds(part))) if is_met)
    return tuple(map(spanned, runs))


def spanned(parts: Sequence[_HasInterval]) -> Interval:
    """The interval that these adjacent parts make up."""
    first, last = parts[0].interval, parts[-1].interval
    return replace(first, upper=last.upper, includes_upper=last.includes_upper)


def in_words(intervals: Sequence[Interval]) -> str:
    """Such as "0 < p < 1/3 and p = 1/2"."""
    *first, last = map(str, intervals[:_INTERVALS_SHOWN])
    if len(intervals) > _INTERVALS_SHOWN:
        first, last = [*first, last], f"{len(intervals) - _INTERVALS_SHOWN:,} more intervals"
    return f"{', '.join(first)} and {last}" if first else last
