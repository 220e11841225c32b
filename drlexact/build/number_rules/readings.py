"""The one reading of each number: what it is taken for, and how far off that may be.

docs/numbers.md states the rules. Floats help to choose each reading, which is an exact fraction.
"""

from typing import NamedTuple

import numpy as np
from gmpy2 import mpq

from drlexact.build.number_rules.spellings import Spellings
from drlexact.exact.rationals import Floats, Indices, Integers, Mask, narrowed
from drlexact.exact.snapping import CHANCE, simple_fractions, snapping_tolerances
from drlexact.model.numbers import DOUBLE, LONG_DIGITS, SINGLE

_FLOAT_ERROR = 4  # The units in the last place that a short computation in floats may be off by.
_FINEST_SHORT = 1e-13  # A smaller miss comes from floats, and not from rounded decimals.
_ROW_CHANCE = 1e-3  # The accepted chance that a whole row fits simple fractions by accident.
_ROW_DENOMINATOR = 1000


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


def with_single_precision(numbers: Spellings, codes: Indices, starts: Indices) -> Spellings:
    """Recognise float32 numbers in text or in doubles: widened, or printed in 7 to 9 digits."""
    sizes, digits = numbers.sizes, numbers.digits
    if digits.max() < 8:
        return numbers
    with np.errstate(over="ignore"):
        narrow = sizes.astype(np.float32)
    some_row_misses = (np.abs(np.add.reduceat(sizes[codes], starts[:-1]) - 1) > 1e-12).any()
    if digits.max() < LONG_DIGITS:
        telling = digits >= 8
        is_printed = (
            some_row_misses and (narrow[telling].astype(str).astype(float) == sizes[telling]).all()
        )
        is_single = (digits >= 7) & is_printed
    else:
        is_single = (narrow == sizes) & (digits >= LONG_DIGITS) & (sizes % 1 != 0)
        is_single &= (is_single & (numbers.epsilons > 0)).any()
        if not some_row_misses:  # Where all rows sum to 1, 1 − 2⁻²³ or k/2²⁰ was meant exactly.
            is_single &= (sizes % 2.0**-20 != 0) & (np.abs(sizes - 1) > 1e-6)
    return numbers._replace(epsilons=np.where(is_single, SINGLE, numbers.epsilons))


def float_errors(numbers: Spellings) -> Floats:
    """The error that each binary float may have, if it came from a short sum such as 1 − x."""
    sizes = np.abs(np.where(numbers.epsilons > 0, numbers.sizes, 0))
    # Cancellation leaves a float's last bits 0, so it may be off by its lowest bit that is 1.
    mantissas, exponents = np.frexp(sizes)
    bits = (mantissas * 2**53).astype(np.int64)
    lowest = np.minimum(np.ldexp((bits & -bits).astype(float), exponents - 53), sizes * 1e-11)
    cancelled = np.maximum(np.minimum(numbers.epsilons / 2, sizes * 1e-4), lowest)
    return np.maximum(_FLOAT_ERROR * numbers.epsilons * sizes, cancelled)


def read_numbers(
    numbers: Spellings, coarseness: float, missing: Indices, starts: Indices
) -> Readings:
    """Read numbers of which some may be rounded.

    Args:
        numbers: All the different numbers.
        coarseness: The largest error in a decimal that the rows' sums give evidence of.
        missing: The numbers of the rows of decimals that miss 1, row after row.
        starts: Where each of those rows starts.
    """
    half_digits = _decimal_errors(numbers, coarseness)
    radii = np.maximum(half_digits, float_errors(numbers))
    tolerances = snapping_tolerances(numbers.sizes, half_digits, numbers.epsilons)
    tops, bottoms = simple_fractions(numbers.sizes, tolerances)
    # Where the tolerance is finer than a float's precision, check the fraction exactly.
    for k in np.flatnonzero((bottoms > 0) & (tolerances < DOUBLE * np.abs(numbers.sizes))).tolist():
        if abs(mpq(int(tops[k]), int(bottoms[k])) - numbers.value(k)) > tolerances[k]:
            bottoms[k] = 0
    # A number may lie near a fraction with a large denominator by chance, so it keeps a radius.
    is_sure = (bottoms > 0) & ((bottoms <= 100) | (tolerances * bottoms**2.0 <= CHANCE / 100))
    if len(missing):
        _snap_rows(numbers.sizes, tolerances, missing, starts, tops, bottoms, is_sure)
    snapped = _in_order(numbers.sizes, tops, bottoms)
    radii[snapped] = np.where(is_sure[snapped], 0, 2 * radii[snapped])
    is_changed = np.zeros(len(radii), dtype=bool)
    new_tops, new_bottoms = tops[snapped].astype(object), bottoms[snapped].astype(object)
    is_changed[snapped] = new_tops * numbers.bottoms[snapped] != new_bottoms * numbers.tops[snapped]
    tops, bottoms = (
        _replaced(numbers.tops, snapped, tops[snapped]),
        _replaced(numbers.bottoms, snapped, bottoms[snapped]),
    )
    return Readings(tops, bottoms, radii, is_changed)


def _decimal_errors(numbers: Spellings, coarseness: float) -> Floats:
    """The rounding error of each decimal. Among numbers of 6 places, 0.25 may be 0.250000."""
    own, is_long = numbers.half_digits, (numbers.digits >= LONG_DIGITS) & (numbers.places > 0)
    is_full = is_long.copy()
    if coarseness > _FINEST_SHORT:
        # A decimal that shows all the digits that the rounding keeps has lost no trailing zeros,
        # so its own last place gives its error.
        kept = min(-np.log10(2 * coarseness) - 0.5, max(numbers.digits.max(), 3))
        is_full |= numbers.digits >= kept
    # Long decimals are evidence of rounding too, even if every row sums to 1.
    coarsest = max(coarseness, min(own[is_long & (numbers.epsilons == 0)].max(initial=0), 5e-11))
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
    is_sure: Mask,
) -> None:
    """Read rows such as 0.333 three times as simple fractions, on the evidence of the whole row.

    The fractions must sum to 1, over a denominator that a random row would be unlikely to fit. They
    count as exact only if the fit is still unlikely when a repeated number is counted once.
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
    order = np.lexsort((entry_sizes, owners))
    # An exact number, such as 0.5, counts as coarse as its row, so as not to overstate the fit.
    widths = np.where(errors > 0, errors, np.maximum.reduceat(errors, firsts)[owners])[order]
    is_new = np.diff(entry_sizes[order], prepend=-1) != 0
    is_new[firsts] = True

    def is_unlikely(marks: Mask) -> Mask:
        """Whether the marked numbers are unlikely to be near multiples of 1/common by accident.

        The coarsest of them is no evidence, since the others and the row's sum determine it.
        """
        count = np.add.reduceat(marks.astype(np.int64), firsts)
        logs = np.where(marks, np.log(np.clip(2 * widths * common[owners], 1e-30, 1)), 0)
        coarsest = np.maximum.reduceat(np.where(marks, logs, -np.inf), firsts)
        chance = common * np.exp(np.add.reduceat(logs, firsts) - coarsest)
        return fits & ((count <= 1) | (chance <= _ROW_CHANCE * count))

    taken = is_unlikely(entry_sizes[order] != 0)[owners] & (errors > 0)
    sure = is_unlikely(is_new & (entry_sizes[order] != 0))[owners] & taken
    if not taken.any():
        return
    # Another spelling of the same number, such as a reward, gets the same reading.
    known, entries = np.unique(entry_sizes[taken], return_index=True)
    nearest = np.minimum(np.searchsorted(known, sizes), len(known) - 1)
    same = np.flatnonzero((known[nearest] == sizes) & (tolerances > 0) & (bottoms == 0))
    source = np.flatnonzero(taken)[entries[nearest[same]]]
    tops[same], bottoms[same] = own_tops[source], own_bottoms[source]
    is_sure[same] = np.isin(sizes[same], entry_sizes[sure])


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
