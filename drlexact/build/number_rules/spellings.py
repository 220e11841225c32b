"""Many numbers as they are written, in arrays. Plain decimals and floats are parsed in bulk."""

import re
from collections.abc import Callable, Sequence
from fractions import Fraction
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from gmpy2 import mpq
from numpy.typing import NDArray

from drlexact.errors import InputError, located
from drlexact.exact.coded import Coded
from drlexact.exact.matrix import ratio_codes
from drlexact.exact.rationals import (
    Floats,
    Indices,
    Integers,
    Mask,
    Rationals,
    narrowed,
    objects,
    size_of,
)
from drlexact.inputs.numbers import (
    ALIKE_DIGITS,
    DOUBLE,
    FULL_DIGITS,
    LONG_DIGITS,
    PLAIN_FRACTION,
    parse,
)

# At most 17 significant digits, which fit a machine word, and no exponent that a float cannot hold.
_PLAIN = re.compile(r"-?(?=[0.]*[0-9.]{0,17}(?:e|$))[0-9]+\.[0-9]{1,30}(?:e[+-]?[0-9]{1,2})?")
_FRACTION = re.compile(PLAIN_FRACTION)
_EXPONENT = re.compile(r"e\S+")
_WORD_POWERS = 10 ** np.arange(19)
_HALF_DIGITS = 0.5 * 10.0 ** -np.arange(-300, 401)
_LARGEST = 1e200  # Sizes are capped, so that their sums stay finite.
_EXACT = {int, mpq, Fraction}
_FEW = 16  # Parsing this many numbers one by one is quicker than setting up the arrays.


class Spellings(NamedTuple):
    """Number k is exactly `tops[k] / bottoms[k]`, and about `sizes[k]`."""

    tops: Integers
    bottoms: Integers
    sizes: Floats
    is_decimal: Mask  # False for integers and fractions.
    places: Indices
    digits: Indices  # Significant digits.
    epsilons: Floats  # The relative precision of a binary float that fills its digits, else 0.

    @classmethod
    def joined(cls, parts: Sequence["Spellings"]) -> "Spellings":
        return cls._make(map(np.concatenate, zip(*parts)))

    def take(self, chosen: Indices | slice) -> "Spellings":
        return Spellings._make([array[chosen] for array in self])

    def value(self, index: int) -> mpq:
        return mpq(int(self.tops[index]), int(self.bottoms[index]))

    def values(self) -> Rationals:
        return objects(map(mpq, self.tops.tolist(), self.bottoms.tolist()))

    def symbols(self) -> Indices:
        """A positive number for each that is taken to equal those written like it, or else 0."""
        symbols = np.zeros(len(self.sizes), dtype=np.int64)
        long = np.flatnonzero((self.digits >= ALIKE_DIGITS) & (self.epsilons <= DOUBLE))
        symbols[long] = 1 + ratio_codes(self.tops[long], self.bottoms[long], self.sizes[long])
        return symbols

    @property
    def half_digits(self) -> Floats:
        """Half a unit in the last decimal place."""
        return _HALF_DIGITS[np.clip(self.places, -300, 400) + 300] * self.is_decimal


def spellings_of(column: Coded, place: Callable[[int], str]) -> Spellings:
    """Parse the different numbers of a column. `place` names a position in it, for errors."""
    given: Any = column.values
    if len(given) > _FEW and not isinstance(given, np.ndarray):
        if set(map(type, given)) <= _EXACT:
            return _fractions(given)
        if all(type(n) is int or (type(n) is str and _FRACTION.fullmatch(n)) for n in given):
            return _fractions(list(map(mpq, given)))
    is_plain, plain = _plain_numbers(given) if len(given) > _FEW else (None, None)
    others = np.arange(len(given)) if is_plain is None else np.flatnonzero(~is_plain)
    written = []
    try:
        for index in others.tolist():
            written.append(parse(given[index]))
    except InputError:
        with located(place(int(np.argmax(column.codes == others[len(written)])))):
            raise
    digits = np.array([number.digits for number in written], dtype=np.int64)
    rest = Spellings(
        narrowed(objects(int(number.value.numerator) for number in written)),
        narrowed(objects(int(number.value.denominator) for number in written)),
        np.clip([size_of(number.value) for number in written], -_LARGEST, _LARGEST),
        np.array([number.places is not None for number in written], dtype=bool),
        np.array([number.places or 0 for number in written], dtype=np.int64),
        digits,
        _if_filled(np.array([number.epsilon for number in written], dtype=float), digits),
    )
    if is_plain is None or plain is None:
        return rest
    if not len(others):
        return plain
    order = np.argsort(np.concatenate((np.flatnonzero(is_plain), others)))
    return Spellings.joined((plain, rest)).take(order)


def _fractions(given: Sequence[Any]) -> Spellings:
    tops, bottoms = (
        narrowed(objects(map(int, map(attrgetter(part), given))))
        for part in ("numerator", "denominator")
    )
    fits = tops.dtype != object and bottoms.dtype != object
    sizes = tops / bottoms if fits else np.clip(list(map(size_of, given)), -_LARGEST, _LARGEST)
    none = np.zeros(len(given), dtype=np.int64)
    return Spellings(tops, bottoms, sizes, none.astype(bool), none, none, none.astype(float))


def _plain_numbers(given: Sequence[Any] | NDArray[Any]) -> tuple[Mask, Spellings | None]:
    """Which numbers can be parsed in bulk, and those numbers."""
    if isinstance(given, np.ndarray) and given.dtype in (np.float64, np.float32):
        is_plain = (np.abs(given) > 1e-300) & (np.abs(given) < 1e15)
        floats, epsilon = given[is_plain], float(np.finfo(given.dtype).eps)
        is_double = given.dtype == np.float64
        texts = list(map(repr, floats.tolist())) if is_double else floats.astype(str).tolist()
        sizes = floats if is_double else np.array(list(map(float, texts)))
    else:
        matches = (type(text) is str and _PLAIN.fullmatch(text) is not None for text in given)
        is_plain, epsilon = np.fromiter(matches, bool, len(given)), DOUBLE
        texts = [given[index] for index in np.flatnonzero(is_plain).tolist()]
        sizes = np.array(list(map(float, texts)))
        if not sizes.all():  # A zero's value does not show where its decimal point stands.
            is_plain[is_plain] = sizes != 0
            texts, sizes = [text for text, size in zip(texts, sizes) if size], sizes[sizes != 0]
    return is_plain, _decimals(texts, sizes, epsilon) if texts else None


def _decimals(texts: list[str], sizes: Floats, epsilon: float) -> Spellings:
    """The digits are read as integers; the sizes only say where the decimal point stands."""
    tops = np.fromstring(_EXPONENT.sub("", " ".join(texts)).replace(".", ""), np.int64, sep=" ")
    places = np.rint(np.log10(np.abs(tops)) - np.log10(np.abs(sizes))).astype(np.int64)
    digits = np.searchsorted(_WORD_POWERS, np.abs(tops), side="right")
    if places.min() >= 0 and places.max() < len(_WORD_POWERS):
        bottoms = _WORD_POWERS[places]
        common = np.gcd(tops, bottoms)
        tops, bottoms = tops // common, bottoms // common
    else:
        powers = objects(10**place for place in range(np.abs(places).max() + 1))
        bottoms = powers[np.maximum(places, 0)]
        tops = tops * powers[np.maximum(-places, 0)] if places.min() < 0 else tops
        # The rules ask whether a decimal is whole, or a simple fraction. A long one is neither.
        for k in np.flatnonzero((digits < LONG_DIGITS) | (tops % 10 == 0)).tolist():
            tops[k], bottoms[k] = map(int, mpq(int(tops[k]), bottoms[k]).as_integer_ratio())
    is_decimal, epsilons = np.ones(len(tops), dtype=bool), _if_filled(epsilon, digits)
    return Spellings(narrowed(tops), narrowed(bottoms), sizes, is_decimal, places, digits, epsilons)


def _if_filled(epsilons: Floats | float, digits: Indices) -> Floats:
    """A float such as 0.25, which needs few of its digits, counts as that short decimal."""
    full = np.where(epsilons > DOUBLE, -np.log10(np.maximum(epsilons, DOUBLE)), FULL_DIGITS)
    return np.where(digits >= np.rint(full), epsilons, 0.0)
