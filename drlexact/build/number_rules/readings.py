"""The one reading of each number: what it is taken for, and how far off that may be.

docs/numbers.md states the rules. Floats help to choose each reading, which is an exact fraction.
"""

from typing import Any, NamedTuple

import numpy as np
from gmpy2 import mpq

from drlexact.build.number_rules.spellings import Spellings
from drlexact.build.uncertain import LONG, UNRELATED, UncertainNumber
from drlexact.exact.coded import ranked
from drlexact.exact.rationals import (
    Floats,
    Indices,
    Integers,
    Mask,
    Rationals,
    narrowed,
    objects,
    simplest_between,
    size_of,
)
from drlexact.exact.snapping import CHANCE, simple_fractions, snapping_tolerances
from drlexact.inputs.numbers import ALIKE_DIGITS, DOUBLE, FULL_DIGITS, LONG_DIGITS, SINGLE, Written

_FLOAT_ERROR = 4  # The units in the last place that a short computation in floats may be off by.
_FINEST_SHORT = 1e-13  # A smaller miss comes from floats, and not from rounded decimals.
_ROW_CHANCE = 1e-3  # The accepted chance that a whole row fits simple fractions by accident.
_ROW_DENOMINATOR = 1000
ROUNDED_PLACES = 3  # With fewer decimal places, a number is more likely exact, or a mistake.
FLOAT_MISS = 1e-9  # A distribution whose tail was cut off can fall this far short of 1.
_VERY_SIMPLE = 0.075  # As a `chance`, this admits denominators up to 12 at 3 places, and 38 at 4.
_SMALL_DENOMINATOR = 100
_SINGLE_DIGITS = 4  # A random float32 prints with fewer only by `CHANCE`.


class Readings(NamedTuple):
    """Number k is read as `tops[k] / bottoms[k]`. What was meant is within `radii[k]` of that."""

    tops: Integers
    bottoms: Integers
    radii: Floats
    is_changed: Mask  # Whether the reading is not the number as written.

    @classmethod
    def as_written(cls, numbers: Spellings) -> "Readings":
        size = len(numbers.sizes)
        return cls(numbers.tops, numbers.bottoms, np.zeros(size), np.zeros(size, dtype=bool))

    def value(self, index: int) -> mpq:
        return mpq(int(self.tops[index]), int(self.bottoms[index]))

    def take(self, chosen: slice | Indices) -> "Readings":
        return Readings._make([array[chosen] for array in self])

    def values(self) -> Rationals:
        return objects(map(mpq, self.tops.tolist(), self.bottoms.tolist()))

    def ends(self, values: Rationals) -> tuple[Rationals, Rationals]:
        """The lower and the upper ends round the `values`, which are those of these readings."""
        if not len(wide := np.flatnonzero(self.radii)):
            return values, values
        digits, places = decimal_radii(self.radii[wide])
        kinds, codes = ranked(places * 100 + digits)
        radii = objects(kind % 100 / mpq(10) ** (kind // 100) for kind in kinds)[codes]
        lower, upper = values.copy(), values.copy()
        lower[wide], upper[wide] = values[wide] - radii, values[wide] + radii
        return lower, upper


def decimal_radii(radii: Floats) -> tuple[Indices, Indices]:
    """Each radius rounded up to `digits / 10**places`, with at most two digits.

    The float for half a unit in a decimal place gives exactly that half unit.
    """
    logs = np.log10(radii, where=radii > 0, out=np.ones(len(radii)))
    places = np.ceil(np.log10(4.99) - logs)
    digits = np.ceil(10 ** (logs + places) * (1 - 1e-11)) * (radii > 0)
    return digits.astype(np.int64), places.astype(np.int64)


def with_single_precision(numbers: Spellings, codes: Indices, starts: Indices) -> Spellings:
    """Mark the float32 numbers. Among them, one with few digits may have lost zeros in print."""
    epsilons = numbers.epsilons
    if numbers.digits.max() >= 8:
        epsilons = np.where(_are_single(numbers, codes, starts), SINGLE, epsilons)
    if (epsilons == SINGLE).any():
        is_short = (numbers.digits >= _SINGLE_DIGITS) & (numbers.digits < LONG_DIGITS)
        epsilons = np.where(is_short & (numbers.bottoms != 1) & (epsilons == 0), SINGLE, epsilons)
    return numbers._replace(epsilons=epsilons)


def _are_single(numbers: Spellings, codes: Indices, starts: Indices) -> Mask:
    """Recognise float32 numbers in text or in doubles: widened, or printed in 7 to 9 digits."""
    sizes, digits = numbers.sizes, numbers.digits
    with np.errstate(over="ignore"):
        narrow = sizes.astype(np.float32)
    some_row_misses = (np.abs(np.add.reduceat(sizes[codes], starts[:-1]) - 1) > 1e-12).any()
    if digits.max() < LONG_DIGITS:
        telling = digits >= 8
        is_printed = (
            some_row_misses and (narrow[telling].astype(str).astype(float) == sizes[telling]).all()
        )
        # Most float32 probabilities print with more places. Without those, it is `%.7f`.
        is_single = (digits >= 7) & is_printed & (numbers.places[codes].max() > 7)
    else:
        is_single = (narrow == sizes) & (digits >= LONG_DIGITS) & (sizes % 1 != 0)
        is_single &= (is_single & (numbers.epsilons > 0)).any()
        if not some_row_misses:  # Where all rows sum to 1, 1 − 2⁻²³ or k/2²⁰ was meant exactly.
            units = np.ldexp(2.0**-20, np.maximum(np.frexp(sizes)[1], 0))
            is_single &= (sizes % units != 0) & (np.abs(sizes - 1) > 1e-6)
    return is_single


def float_errors(numbers: Spellings) -> Floats:
    """The error that each binary float may have, if it came from a short sum such as 1 − x."""
    sizes = np.abs(np.where(numbers.epsilons > 0, numbers.sizes, 0))
    # Cancellation leaves a float's last bits 0, so it may be off by its lowest bit that is 1.
    mantissas, exponents = np.frexp(sizes)
    bits = (mantissas * 2**53).astype(np.int64)
    lowest = np.minimum(np.ldexp((bits & -bits).astype(float), exponents - 53), sizes * 1e-11)
    cancelled = np.maximum(np.minimum(numbers.epsilons / 2, sizes * 1e-4), lowest)
    return np.maximum(_FLOAT_ERROR * numbers.epsilons * sizes, cancelled)


def printing_errors(numbers: Spellings) -> Floats:
    """A decimal of nearly a double's length has the double's error, as well as its own."""
    is_cut = (numbers.digits > ALIKE_DIGITS) & (numbers.digits <= FULL_DIGITS)
    return is_cut * _FLOAT_ERROR * DOUBLE * np.abs(numbers.sizes)


def read_numbers(
    numbers: Spellings, coarseness: float, missing: tuple[Indices, Indices] | None = None
) -> Readings:
    """Read numbers of which some may be rounded.

    Args:
        numbers: All the different numbers.
        coarseness: The largest error in a decimal that the rows' sums give evidence of.
        missing: The numbers of the rows of decimals that miss 1, and where each row starts.
    """
    half_digits = _decimal_errors(numbers, coarseness)
    radii = np.maximum(half_digits, float_errors(numbers))
    # If digits were counted, and not places, then 1.8129 among six of them stands for 1.81290.
    large = np.flatnonzero((half_digits > 0) & (np.abs(numbers.sizes) > 1))
    coarser = half_digits[large] * 10 ** np.ceil(np.log10(np.abs(numbers.sizes[large])))
    radii[large] = np.maximum(radii[large], np.minimum(coarser, numbers.half_digits[large]))
    tolerances = snapping_tolerances(numbers.sizes, half_digits, numbers.epsilons)
    tops, bottoms = simple_fractions(numbers.sizes, tolerances)
    # Where the tolerance is finer than a float's precision, check the fraction exactly.
    for k in np.flatnonzero((bottoms > 0) & (tolerances < DOUBLE * np.abs(numbers.sizes))).tolist():
        if abs(mpq(int(tops[k]), int(bottoms[k])) - numbers.value(k)) > tolerances[k]:
            bottoms[k] = 0
    # A number may lie near a fraction with a large denominator by chance, so it keeps a radius.
    is_small = bottoms <= _SMALL_DENOMINATOR
    is_sure = (bottoms > 0) & (is_small | (tolerances * bottoms**2.0 <= CHANCE / 100))
    if missing is not None and len(missing[0]):
        _snap_rows(numbers.sizes, tolerances, *missing, tops, bottoms)
    radii = np.where(rounds_simple_fraction(numbers), numbers.half_digits, radii)
    snapped = _in_order(numbers.sizes, tops, bottoms)
    radii[snapped] = np.where(is_sure[snapped], 0, 2 * np.maximum(radii, tolerances)[snapped])
    is_changed = np.zeros(len(radii), dtype=bool)
    new_tops, new_bottoms = tops[snapped].astype(object), bottoms[snapped].astype(object)
    is_changed[snapped] = new_tops * numbers.bottoms[snapped] != new_bottoms * numbers.tops[snapped]
    tops, bottoms = (
        _replaced(numbers.tops, snapped, tops[snapped]),
        _replaced(numbers.bottoms, snapped, bottoms[snapped]),
    )
    return Readings(tops, bottoms, radii, is_changed)


def rounds_simple_fraction(numbers: Spellings) -> Mask:
    """The short decimals, such as 0.333, that a very simple fraction other than them rounds to."""
    is_short = (numbers.places >= ROUNDED_PLACES) & (numbers.digits < LONG_DIGITS)
    if is_short.any():
        own = numbers.take(np.flatnonzero(is_short))
        bottoms = simple_fractions(own.sizes, own.half_digits, _VERY_SIMPLE)[1]
        is_short[is_short] = _is_very_simple(bottoms, own.half_digits) & (bottoms != own.bottoms)
    return is_short


def _is_very_simple(bottoms: Any, half_digits: Any) -> Any:
    chances = half_digits * bottoms**2.0
    is_small = (bottoms <= _SMALL_DENOMINATOR) & (chances <= _VERY_SIMPLE)
    return (bottoms > 0) & (is_small | (chances <= CHANCE))


def lone_number(written: Written) -> UncertainNumber | mpq:
    """A number in an expression, as written or as an interval if it may have been rounded."""
    value, radius = written.value, written.half_digit
    if written.epsilon:
        radius = max(radius, _FLOAT_ERROR * mpq(written.epsilon) * abs(value))
    if not written.is_long:
        if not (value and ROUNDED_PLACES <= (written.places or 0) < 2 * LONG_DIGITS):
            return value
        simplest = simplest_between(abs(value) - radius, abs(value) + radius)
        if simplest == abs(value) or not _is_very_simple(
            int(simplest.denominator), size_of(radius)
        ):
            return value
    symbols = LONG if written.digits >= ALIKE_DIGITS else UNRELATED
    return UncertainNumber(value - radius, value, value + radius, symbols)


def _long_errors(numbers: Spellings) -> float:
    """The rounding that long decimals are evidence of, even if every row sums to 1.

    A number such as 0.9999999998 is none: it is long only as the complement of a short one.
    """
    is_long = (numbers.digits >= LONG_DIGITS) & (numbers.places > 0)
    if is_long.any() and np.ptp(numbers.places[is_long]):  # Floats count only if printed alike.
        is_long &= numbers.epsilons == 0
    own = numbers.take(np.flatnonzero(is_long))
    short = np.round(own.sizes, 2)
    is_complement = (short != 0) & (np.abs(own.sizes - short) < 1e-6)
    return min(own.half_digits[~is_complement].max(initial=0), 5e-11)


def zero_errors(numbers: Spellings, coarseness: float) -> Floats:
    """How far above 0 each probability may be that is written as a zero with decimal places."""
    errors = np.zeros(len(numbers.sizes))
    zeros = np.flatnonzero(numbers.is_decimal & (numbers.digits == 0) & (numbers.places > 0))
    if len(zeros):
        coarsest = max(coarseness, _long_errors(numbers))
        if numbers.epsilons.any() and coarsest <= FLOAT_MISS:  # Among floats, 0.0 is a bare 0.
            coarsest = 0.0
        own = numbers.take(zeros)
        is_full = (own.places >= LONG_DIGITS) & (numbers.digits.max() >= LONG_DIGITS)
        errors[zeros] = np.where(is_full, own.half_digits, np.minimum(own.half_digits, coarsest))
    return errors


def _decimal_errors(numbers: Spellings, coarseness: float) -> Floats:
    """The rounding error of each decimal. Among numbers of 6 places, 0.25 may be 0.250000."""
    own, is_long = numbers.half_digits, (numbers.digits >= LONG_DIGITS) & (numbers.places > 0)
    is_full = is_long.copy()
    if coarseness > _FINEST_SHORT:
        # A decimal that shows all the digits that the rounding keeps has lost no trailing zeros,
        # so its own last place gives its error.
        kept = min(-np.log10(2 * coarseness) - 0.5, max(numbers.digits.max(), 3))
        is_full |= numbers.digits >= kept
        # Among significant digits, the large numbers are coarser than a row of small ones shows.
        is_longest = (numbers.digits == numbers.digits.max()) & (np.abs(numbers.sizes) < 1)
        coarseness = max(coarseness, own[is_full & is_longest].max(initial=0))
    coarsest = max(coarseness, _long_errors(numbers))
    # A number with many more places than the coarsest was rounded to significant digits, so its
    # error is in proportion to its size.
    scales = np.where(own < 0.01 * coarsest, np.minimum(10 * np.abs(numbers.sizes), 1), 1)
    errors = np.where(is_full, own, np.minimum(own, coarsest * scales))
    # A whole number is exact. So is a decimal too short for rounding to give it by chance.
    is_round = (errors <= CHANCE * 2 * own) | (numbers.bottoms == 1)
    return np.where(is_round, 0, errors)


def _snap_rows(
    sizes: Floats,
    tolerances: Floats,
    codes: Indices,
    starts: Indices,
    tops: Indices,
    bottoms: Indices,
) -> None:
    """Read rows such as 0.333 three times as simple fractions, on the evidence of the whole row.

    The fractions must sum to 1, over a denominator that a random row would be unlikely to fit. The
    numbers stay uncertain.
    """
    firsts, lengths = starts[:-1], np.diff(starts)
    owners = np.repeat(np.arange(len(lengths)), lengths)
    entry_sizes, errors = sizes[codes], tolerances[codes]
    own_tops, own_bottoms = simple_fractions(entry_sizes, np.maximum(errors, DOUBLE), chance=0.5)
    own_bottoms[entry_sizes == 0] = 1
    common = np.lcm.reduceat(own_bottoms, firsts)
    common[(common < 0) | (common > _ROW_DENOMINATOR)] = 0
    factors, remainders = np.divmod(common[owners], np.maximum(own_bottoms, 1))
    fits = (np.add.reduceat(own_tops * factors, firsts) == common) & (common > 0)
    fits &= ~np.logical_or.reduceat(remainders != 0, firsts)
    # An exact number, such as 0.5, counts as coarse as its row, so as not to overstate the fit.
    widths = np.where(errors > 0, errors, np.maximum.reduceat(errors, firsts)[owners])
    # The chance that the numbers are near multiples of 1/common by accident. The coarsest of them
    # is no evidence, since the others and the row's sum determine it.
    is_positive = entry_sizes != 0
    count = np.add.reduceat(is_positive.astype(np.int64), firsts)
    logs = np.where(is_positive, np.log(np.clip(2 * widths * common[owners], 1e-30, 1)), 0)
    coarsest = np.maximum.reduceat(np.where(is_positive, logs, -np.inf), firsts)
    chance = common * np.exp(np.add.reduceat(logs, firsts) - coarsest)
    taken = (fits & ((count <= 1) | (chance <= _ROW_CHANCE * count)))[owners] & (errors > 0)
    if not taken.any():
        return
    # Another spelling of the same number, such as a reward, gets the same reading.
    known, entries = np.unique(entry_sizes[taken], return_index=True)
    nearest = np.minimum(np.searchsorted(known, sizes), len(known) - 1)
    same = np.flatnonzero((known[nearest] == sizes) & (tolerances > 0) & (bottoms == 0))
    source = np.flatnonzero(taken)[entries[nearest[same]]]
    tops[same], bottoms[same] = own_tops[source], own_bottoms[source]


def _in_order(sizes: Floats, tops: Indices, bottoms: Indices) -> Indices:
    """The numbers that can be replaced by their fractions without changing the numbers' order."""
    snapped = np.flatnonzero(bottoms)
    fixed = np.sort(sizes[bottoms == 0]) if len(snapped) else sizes[:0]
    written, read = sizes[snapped], tops[snapped] / bottoms[snapped]
    below = np.searchsorted(fixed, np.minimum(written, read), side="right")
    return snapped[np.searchsorted(fixed, np.maximum(written, read)) <= below]


def _replaced(integers: Integers, places: Indices, new: Indices) -> Integers:
    if not len(places):
        return integers
    copy = integers.copy()
    copy[places] = new if integers.dtype != object else new.astype(object)
    return narrowed(copy)
