"""One number as it is written, and the settings that are numbers, such as γ.

Text never passes through a binary float. `number_rules` has the rules for the numbers of a model.
"""

import math
import numbers
import re
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple, SupportsFloat

import numpy as np
from gmpy2 import mpq, mpz

from drlexact.errors import InputError, LimitError, Option, described, located, quoted
from drlexact.exact.rationals import ZERO, short_text, size_of, to_fraction
from drlexact.exact.snapping import simple_fractions, snapping_tolerances

# Text such as "1/3" or "0.25"; or an int, a float, a Fraction, a Decimal, a NumPy or SymPy number.
Number = str | SupportsFloat

MAX_DIGITS = 1_000_000
MAX_EXPONENT = 10_000
LONG_DIGITS = 10  # A decimal with this many digits was probably rounded by a program.
ALIKE_DIGITS = 12  # Rounded numbers that agree in this many digits are taken to be equal.
FULL_DIGITS = 15  # A decimal with this many digits is probably a double printed in full.
DOUBLE, SINGLE = 2.0**-52, 2.0**-23  # The relative precision of binary floats.
PLAIN_FRACTION = r"-?[0-9]{1,1000}(?:/[1-9][0-9]{0,1000})?"  # As files are written.
_FRACTION = re.compile(r"([+-]?[0-9]+)(?:\s*/\s*([0-9]+))?")
_DECIMAL = re.compile(r"([+-]?)(?=\.?[0-9])([0-9]*)\.?([0-9]*)(?:[eE]([+-]?[0-9]+))?")


class Written(NamedTuple):
    """A number as written, with what its spelling says about rounding."""

    value: mpq
    places: int | None = None  # Decimal places; None for an integer or a fraction.
    digits: int = 0  # Significant digits of a decimal.
    epsilon: float = 0.0  # The relative precision, if this is a binary float.

    @property
    def is_long(self) -> bool:
        return self.digits >= LONG_DIGITS and self.places is not None and self.places > 0

    @property
    def half_digit(self) -> mpq:
        """Half a unit in the last decimal place."""
        return ZERO if self.places is None else _unit(self.places) / 2

    def __str__(self) -> str:
        if self.places is None:
            return str(self.value)
        return str(Decimal(f"{self.value / _unit(self.places)}e{-self.places}"))

    def __float__(self) -> float:
        return size_of(self.value)

    def intended(self) -> mpq:
        """The fraction within rounding error that is too simple to be chance, or else the value."""
        if not (self.is_long or self.epsilon):
            return self.value
        sizes = np.array([size_of(self.value)])
        half_digits = np.array([size_of(self.half_digit) if self.is_long else 0.0])
        tolerances = snapping_tolerances(sizes, half_digits, np.array([self.epsilon]))
        (top,), (bottom,) = simple_fractions(sizes, tolerances)
        fraction = mpq(int(top), int(bottom)) if bottom else self.value
        return fraction if abs(fraction - self.value) <= 2 * tolerances[0] else self.value


@lru_cache(maxsize=256)
def _unit(places: int) -> mpq:
    return mpq(10) ** -places


def parse(number: object) -> Written:
    if isinstance(number, str):
        return _parse_text(number.strip())
    if isinstance(number, Written):
        return number
    if type(number) in (int, mpq):
        return Written(mpq(number))
    if isinstance(number, np.ndarray) and not number.ndim:
        return parse(number[()])
    if isinstance(number, float | np.floating):
        kind: Any = type(number) if isinstance(number, np.floating) else float
        return _parse_text(str(number))._replace(epsilon=float(np.finfo(kind).eps))
    if isinstance(number, numbers.Rational | np.bool_) and not isinstance(number, bool):
        ratio: Any = int(number) if isinstance(number, np.bool_) else number
        return Written(mpq(int(ratio.numerator), int(ratio.denominator)))
    if isinstance(number, Decimal) or getattr(number, "is_Float", False):
        return _parse_text(str(number))
    raise InputError(f"expected a number such as 1/3 or 0.25, found {described(number)}")


def _parse_text(text: str) -> Written:
    if len(text) > MAX_DIGITS:
        raise LimitError(f"{quoted(text)} is longer than the limit of {MAX_DIGITS:,} digits")
    if match := _FRACTION.fullmatch(text):
        bottom = mpz(match[2] or 1)
        if not bottom:
            raise InputError(f"{quoted(text)} divides by zero")
        return Written(mpq(mpz(match[1].lstrip("+")), bottom))
    if not (match := _DECIMAL.fullmatch(text)):
        raise InputError(f"expected a number such as 1/3 or 0.25, found {described(text)}")
    sign, whole, decimals, exponent = match.groups()
    power = mpz((exponent or "0").lstrip("+"))
    if abs(power) > MAX_EXPONENT:
        raise LimitError(f"the exponent of {quoted(text)} is past the limit of {MAX_EXPONENT:,}")
    if exponent and not power and not (whole + decimals).strip("0"):  # Only 0 prints as 0.00e+00.
        return Written(ZERO)
    places = len(decimals) - int(power)
    value = mpz(sign.strip("+") + whole + decimals) * _unit(places)
    return _decimal(value, places, len((whole + decimals).lstrip("0")))


def decimal(value: mpq, places: int) -> Written:
    """`value` as the number rules take it if it is written with this many decimal places."""
    numerator = abs(value * 10**places).numerator
    return _decimal(value, places, len(str(numerator)) if numerator else 0)


def _decimal(value: mpq, places: int, digits: int) -> Written:
    written = Written(value, places, digits)
    if digits >= FULL_DIGITS and math.isfinite(double := size_of(value)):
        # The float is not the value. It only shows whether these digits could be a printed float.
        is_printed = digits <= 17 or abs(mpq(double) - value) <= written.half_digit
        return written._replace(epsilon=DOUBLE) if is_printed else written
    return written


def parameter(name: str | Option, number: Number) -> Fraction:
    """A setting such as γ or ε. Text is taken as written, and a float such as 1/3 as meant."""
    with located(name):
        written = parse(number)
    meant = written.value if isinstance(number, str) else written.intended()
    return to_fraction(written.value if meant == 1 else meant)  # a γ just below 1 is not 1


def proportion(name: str, number: Number, *, zero: bool = False) -> Fraction:
    """A setting strictly between 0 and 1, or with `zero` in [0, 1)."""
    value = parameter(name, number)
    if not (0 <= value < 1 and (value or zero)):
        least = "at least 0" if zero else "above 0"
        raise InputError(f"{name} must be {least} and below 1, not {short_text(value)}")
    return value


def count(name: str, number: Number, least: int = 0) -> int:
    value = parameter(name, number)
    if value.denominator != 1 or value < least:
        raise InputError(f"{name} must be a whole number from {least} up, not {short_text(value)}")
    return value.numerator


def positive(name: str, number: Number) -> Fraction:
    if (value := parameter(name, number)) <= 0:
        raise InputError(f"{name} must be above 0, not {short_text(value)}")
    return value


def enclosure_width(number: Number) -> Fraction:
    if (width := positive("width", number)) < Fraction(1, 10**MAX_EXPONENT):
        raise LimitError(f"width must be at least 1e-{MAX_EXPONENT}")
    return width
