"""One uncertain number, as a reader computes with it and as a column of a table holds it."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from gmpy2 import mpq

from drlexact.errors import InputError
from drlexact.exact.rationals import Indices, short_text

UNRELATED = frozenset({0})  # The symbols of a number that is not known to equal any other.
LONG = frozenset({1})  # Those of a number with enough digits to equal any that is written alike.


@dataclass(frozen=True, slots=True)
class UncertainNumber:
    """A number between two ends. Sums and products contain every possible result.

    Attributes:
        value: The nominal number.
        symbols: Those of the uncertain numbers that went into it. Two intervals with the same
            value and symbols are the same number, unless the symbols include 0.
        is_given: Whether the user gave it, or one that went into it, as an interval.
    """

    lower: mpq
    value: mpq
    upper: mpq
    symbols: frozenset[int] = UNRELATED
    is_given: bool = False

    @classmethod
    def of(cls, number: Any) -> "UncertainNumber":
        """An interval as it is, and an exact number as an interval with no width."""
        if isinstance(number, UncertainNumber):
            return number
        return cls(value := mpq(number), value, value, frozenset())

    @classmethod
    def between(cls, lower: mpq, upper: mpq, symbol: int = 0) -> "UncertainNumber":
        """The interval whose value is in the middle."""
        if lower > upper:
            raise InputError(f"the ends of [{short_text(lower)}, {short_text(upper)}] are reversed")
        if lower == upper:
            return cls.of(lower)
        return cls(lower, (lower + upper) / 2, upper, frozenset({symbol}))

    @classmethod
    def given(cls, lower: mpq, upper: mpq) -> "UncertainNumber | mpq":
        """What a user means by `[lower, upper]`."""
        middle = cls.between(lower, upper).value
        return middle if lower == upper else cls(lower, middle, upper, is_given=True)

    @property
    def is_wide(self) -> bool:
        return self.lower != self.upper

    def __bool__(self) -> bool:
        return bool(self.value)

    def __str__(self) -> str:
        return f"[{self.lower}, {self.upper}]"

    def to_json(self) -> list[str]:
        return [str(self.lower), str(self.upper)]

    def plain(self) -> "UncertainNumber | mpq":
        """The number itself, if it is exact."""
        return self if self.is_wide else self.value

    def __neg__(self) -> "UncertainNumber":
        return UncertainNumber(-self.upper, -self.value, -self.lower, self.symbols, self.is_given)

    def __add__(self, other: Any) -> "UncertainNumber":
        return self.combined(operator.add, other)

    def __sub__(self, other: Any) -> "UncertainNumber":
        return self.combined(operator.sub, other)

    def __mul__(self, other: Any) -> "UncertainNumber":
        return self.combined(operator.mul, other)

    __radd__, __rmul__ = __add__, __mul__

    def __truediv__(self, other: Any) -> "UncertainNumber":
        return self * UncertainNumber.of(other).inverse()

    def inverse(self) -> "UncertainNumber":
        if self.lower <= 0 <= self.upper:
            raise ZeroDivisionError("division by a number that may be 0")
        return UncertainNumber(
            1 / self.upper, 1 / self.value, 1 / self.lower, self.symbols, self.is_given
        )

    def combined(self, operation: Callable[[mpq, mpq], mpq], number: Any) -> "UncertainNumber":
        """The result of an operation whose extremes are at the ends of its operands."""
        if not isinstance(number, UncertainNumber | mpq | Fraction | int):
            raise InputError(f"the interval {self} cannot be combined with {number}")
        other = UncertainNumber.of(number)
        value = operation(self.value, other.value)
        if not (self.symbols or other.symbols):
            return UncertainNumber(value, value, value, self.symbols)
        ends = [
            operation(own, theirs)
            for own in (self.lower, self.upper)
            for theirs in (other.lower, other.upper)
        ]
        symbols, is_given = self.symbols | other.symbols, self.is_given or other.is_given
        return UncertainNumber(min(ends), value, max(ends), symbols, is_given)


def symbols_of(numbers: Sequence[UncertainNumber]) -> Indices:
    """A positive number that only equal uncertain numbers share, or else 0."""
    known: dict[tuple[mpq, frozenset[int]], int] = {}
    symbols = np.zeros(len(numbers), dtype=np.int64)
    for place, number in enumerate(numbers):
        if number.symbols and 0 not in number.symbols:
            symbols[place] = known.setdefault((number.value, number.symbols), len(known) + 1)
    return symbols


def pair_or_number(text: str) -> Any:
    """The two ends in a text such as `[0.4, 0.6]`. Any other text stays as it is."""
    if text.startswith("[") and text.endswith("]") and text.count(",") == 1:
        return tuple(end.strip() for end in text[1:-1].split(","))
    return text
