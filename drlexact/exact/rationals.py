"""The number types: GMP's `mpq` inside, `Fraction` at the edge, and arrays of either."""

import math
import numbers
import sys
from collections.abc import Iterable
from fractions import Fraction
from typing import Any, NamedTuple

import gmpy2
import numpy as np
from gmpy2 import mpq, mpz
from numpy.typing import NDArray

Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]
Floats = NDArray[np.float64]
Integers = NDArray[Any]  # int64 while every entry is below 2**WORD_BITS, else objects
Rationals = NDArray[np.object_]  # of mpq
WideFloats = NDArray[np.object_]  # of mpfr, for proposals only

# Leaves room in an int64 for sums, and makes the conversion to a float exact.
WORD_BITS = 50
ZERO, ONE = mpq(0), mpq(1)
_SHORT_LENGTH = 18
_MANY_KEYS = 1000
_FEW_OBJECTS = 8  # Searching among this many is faster than finding an order.
_GLANCE = 16  # If one of the first few entries is long, the others need not be looked at.


class _Reduced(NamedTuple):
    """`Fraction` copies any registered rational without taking a gcd again."""

    numerator: int
    denominator: int


numbers.Rational.register(_Reduced)


def to_fraction(value: mpq) -> Fraction:
    return Fraction(_Reduced(int(value.numerator), int(value.denominator)))  # type: ignore[call-overload]


def in_lowest_terms(top: mpz, bottom: mpz) -> mpq:
    """`top / bottom` for coprime integers with `bottom > 0`, without taking their gcd again."""
    return mpq(Fraction(_Reduced(int(top), int(bottom))))  # type: ignore[call-overload]


def size_of(value: Fraction | mpq | int) -> float:
    """The nearest float, which is infinite if the value is too large for one."""
    try:
        return int(value.numerator) / int(value.denominator)  # Some gmpy2 versions round down.
    except OverflowError:
        return math.inf if value > 0 else -math.inf


def exact_text(value: Fraction | mpq | int) -> str:
    """Lowest terms, at any length: Python itself refuses above 4,300 digits."""
    top = str(mpz(value.numerator))
    return top if value.denominator == 1 else f"{top}/{mpz(value.denominator)}"


def decimal_text(value: Fraction | mpq, digits: int = 10) -> str:
    """A rounded decimal for people, at any magnitude. mpmath prints what a float cannot hold."""
    size = size_of(value)
    if not value or (digits <= sys.float_info.dig and sys.float_info.min <= abs(size) < math.inf):
        return format(size, f".{digits}g")
    import mpmath

    number = mpmath.fdiv(int(value.numerator), int(value.denominator), dps=digits + 5)
    return mpmath.nstr(number, digits, min_fixed=-5).replace(".0e", "e").removesuffix(".0")


def short_text(value: Fraction | mpq | int) -> str:
    """The fraction if it is short, else an approximation marked with ≈."""
    value = mpq(value)
    if value.numerator.num_digits() + value.denominator.num_digits() <= _SHORT_LENGTH:
        return str(value)
    return approximate_text(value)


def approximate_text(value: Fraction | mpq, digits: int = 10) -> str:
    value = mpq(value)
    nearest = (2 * value + 1) // 2
    if nearest and 0 < abs(value - nearest) < mpq(1, 10**8):  # "≈1" would hide a tiny leak
        sign = "+" if value > nearest else "-"
        return f"≈{decimal_text(nearest)}{sign}{decimal_text(abs(value - nearest), 4)}"
    return f"≈{decimal_text(value, digits)}"


def objects(values: Iterable[Any]) -> NDArray[np.object_]:
    return np.fromiter(values, dtype=object)


def filled(size: int, value: mpq = ZERO) -> Rationals:
    return np.full(size, value, dtype=object)


def first_of(marks: Mask) -> int | None:
    return int(marks.argmax()) if marks.any() else None


def bit_length(integers: Integers) -> int:
    """Of the entry that is largest in magnitude."""
    return max(int(integers.max(initial=0)), -int(integers.min(initial=0))).bit_length()


def narrowed(integers: Integers) -> Integers:
    """The same integers as machine words if they fit, and otherwise as objects."""
    return integers.astype(np.int64 if _fit_in_words(integers) else object, copy=False)


def _fit_in_words(*factors: Integers) -> bool:
    """Whether every product of an entry of each fits."""
    if any(part.dtype == object and bit_length(part[:_GLANCE]) > WORD_BITS for part in factors):
        return False
    return sum(map(bit_length, factors)) <= WORD_BITS


def divided(sums: Integers, scales: Integers | int | mpz, side: int) -> Integers:
    """Quotients, rounded up if `side` is 1, and down if it is −1."""
    return -(-sums // scales) if side > 0 else sums // scales


def multiplied(left: Integers, right: Integers | int) -> Integers:
    """The product entry by entry, which never overflows."""
    factor = np.asarray(right, dtype=None if isinstance(right, np.ndarray) else object)
    fits = _fit_in_words(left, factor.reshape(-1))
    kind = np.int64 if fits else object
    return left.astype(kind, copy=False) * factor.astype(kind, copy=False)


def floors(values: Rationals, factor: mpq | mpz) -> Integers:
    """Each value times `factor`, rounded down."""
    up, down = factor.as_integer_ratio()
    ratios = (value.as_integer_ratio() for value in values)
    return objects(top * up // (bottom * down) for top, bottom in ratios)


def over_common_denominator(values: Iterable[mpq]) -> tuple[list[mpz], mpz]:
    values = list(values)
    factors = dict.fromkeys(value.denominator for value in values)
    common = mpz(1)
    for denominator in factors:
        if common % denominator:
            common = gmpy2.lcm(common, denominator)
    factors = {denominator: common // denominator for denominator in factors}
    return [value.numerator * factors[value.denominator] for value in values], common


def whole_weights(chances: Iterable[mpq]) -> list[int]:
    """Python integers in the same proportions."""
    return list(map(int, over_common_denominator(chances)[0]))


def short_common_denominator(values: Iterable[mpq], bits: int) -> mpz | None:
    """The least common denominator, unless it has more than `bits` bits."""
    common = mpz(1)
    for value in values:
        if common % (denominator := value.denominator):
            common = gmpy2.lcm(common, denominator)
            if common.bit_length() > bits:
                return None
    return common


def magnitude(values: Rationals) -> int:
    """About log₂ of the entry that is largest in magnitude, or 0 if all are 0."""
    top, bottom = max(values.max(initial=ZERO), -values.min(initial=ZERO)).as_integer_ratio()
    return int(top.bit_length() - bottom.bit_length()) if top else 0


def ascending_order(keys: NDArray[Any], *, stable: bool = False) -> Indices:
    """A faster `argsort`. NumPy sorts integers several times faster than it finds their order, so
    each position is put in the low bits of its key, if there is room."""
    if keys.dtype == np.int64 and len(keys) >= _MANY_KEYS:
        least, shift = int(keys.min()), len(keys).bit_length()
        if (int(keys.max()) - least).bit_length() + shift < 64:
            packed = (keys - least) << shift | np.arange(len(keys))
            packed.sort()
            return packed & (1 << shift) - 1
    return np.argsort(keys, stable=stable)


def grouped(keys: NDArray[Any]) -> tuple[Indices, Indices]:
    """One position for each different key in ascending order, and the group of each position."""
    order = ascending_order(keys)
    ascending = keys[order]
    is_first = np.ones(len(keys), dtype=bool)
    is_first[1:] = ascending[1:] != ascending[:-1]
    groups = np.empty(len(keys), dtype=np.int64)
    groups[order] = np.cumsum(is_first) - 1
    return order[is_first], groups


def positions_in(keys: Indices, wanted: Indices) -> Indices:
    """Where each wanted key first stands among the `keys`, or −1. No key is negative."""
    order = np.argsort(keys, kind="stable")
    nearest = np.append(order, -1)[np.searchsorted(keys[order], wanted)]
    return np.where(np.append(keys, -1)[nearest] == wanted, nearest, -1)


def by_identity(values: Rationals) -> tuple[Indices, Indices]:
    """`grouped` for the objects in an array, without looking at their values."""
    addresses = np.frombuffer(values.tobytes(), dtype=np.intp)
    if len(values) >= _MANY_KEYS:
        ascending = np.sort(addresses)
        later = ascending[1:][ascending[1:] != ascending[:-1]]
        if len(later) < _FEW_OBJECTS:
            groups = np.searchsorted(later, addresses, "right")
            samples = np.empty(len(later) + 1, dtype=np.int64)
            samples[groups] = np.arange(len(groups))
            return samples, groups
    return grouped(addresses >> 3)  # Objects lie at least eight bytes apart.


def distinct(values: Rationals) -> tuple[Rationals, Indices]:
    """The different values, and the position among them of each entry."""
    # Entries mostly share objects, and telling objects apart is far cheaper than hashing them.
    samples, shared = by_identity(values)
    positions: dict[bytes, int] = {}
    keys = map(gmpy2.to_binary, values[samples])  # These hash several times faster than an mpq.
    codes = np.array([positions.setdefault(key, len(positions)) for key in keys], dtype=np.int64)
    levels = np.empty(len(positions), dtype=object)
    levels[codes] = values[samples]
    return levels, codes[shared]


def simplest_between(low: mpq, high: mpq) -> mpq:
    """The fraction with the least denominator in [low, high], where 0 < low ≤ high."""
    a, b, c, d = low.numerator, low.denominator, high.numerator, high.denominator
    top, bottom, last_top, last_bottom = 1, 0, 0, 1
    while True:
        whole, rest = divmod(a, b)
        if not rest or (whole + 1) * d <= c:
            whole += bool(rest)
            return mpq(whole * top + last_top, whole * bottom + last_bottom)
        top, last_top = whole * top + last_top, top
        bottom, last_bottom = whole * bottom + last_bottom, bottom
        a, b, c, d = d, c - whole * d, b, rest
