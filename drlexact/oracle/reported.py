"""Numbers that another program reports, and the tolerance that floats among them get."""

import math
import re
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Self

import numpy as np

from drlexact.errors import InputError, Option
from drlexact.exact.enclosure import Enclosure
from drlexact.exact.rationals import decimal_text, to_fraction
from drlexact.inputs.documents import Numeral
from drlexact.inputs.numbers import Number, parameter, parse
from drlexact.results.wording import cell

_NOT_FINITE = re.compile(r"[+-]?(nan|inf|infinity)", re.IGNORECASE)


def read_tolerance(number: Number) -> Fraction:
    if (tolerance := parameter("tolerance", number)) < 0:
        raise InputError(Option("tolerance"), " must not be negative")
    return tolerance


@dataclass(frozen=True)
class Reported:
    """Integers and fractions must be exact. Floats, decimals and bare JSON numbers need not be."""

    value: Fraction | float  # A float only for NaN and the infinities.
    is_float: bool

    @classmethod
    def of(cls, number: Any) -> Self:
        number = number[()] if isinstance(number, np.ndarray) else number
        if isinstance(number, str | float | np.floating) and _NOT_FINITE.fullmatch(str(number)):
            return cls(float(number), True)
        written = parse(number)
        is_float = written.places is not None or isinstance(number, Numeral)
        return cls(to_fraction(written.value), is_float)

    def meets(self, truth: Fraction | float | Enclosure, tolerance: Fraction) -> bool:
        """Whether it is within tolerance·max(1, |truth|) of the truth, in exact arithmetic. Of an
        enclosure, any point may be the truth."""
        if isinstance(truth, Enclosure):
            truth = min(max(truth.lower, self.value), truth.upper)
        if isinstance(self.value, float) or isinstance(truth, float):
            return self.value == truth
        slack = tolerance * max(Fraction(1), abs(truth)) if self.is_float else 0
        return abs(self.value - truth) <= slack

    def __str__(self) -> str:
        if isinstance(self.value, float):
            return "not a number" if math.isnan(self.value) else str(self.value)
        return decimal_text(self.value, 17) if self.is_float else cell(self.value)
