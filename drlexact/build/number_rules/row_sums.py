"""What the sums of rows, as they are written, say about rounding."""

from typing import NamedTuple

import numpy as np

from drlexact.build.number_rules.readings import FLOAT_MISS, ROUNDED_PLACES, float_errors
from drlexact.build.number_rules.spellings import Spellings
from drlexact.exact.matrix import Matrix, gather, segment_sums
from drlexact.exact.rationals import (
    Floats,
    Indices,
    Mask,
)
from drlexact.inputs.numbers import DOUBLE, SINGLE

_PRINTED_DIGITS = 4
_RESIDUES = (2.0**-72, 2.0**-48)
_TAIL = 2.0**-40


class RowSums(NamedTuple):
    is_missing: Mask  # Whether the row's numbers are known not to sum to 1.
    has_floats: Mask
    is_rounded: Mask  # Whether rounding explains the miss.
    errors: Floats  # The error in each of the row's decimals that it takes to explain the miss.
    matrix: Matrix | None  # The rows exactly as written, if all were summed exactly.


def row_sums(
    numbers: Spellings, codes: Indices, starts: Indices, columns: Indices, *, literal: bool
) -> RowSums:
    """Which rows do not sum to 1, and whether rounding explains that.

    Rows that hold binary floats are summed only roughly, as their last digits are noise.
    """
    firsts, size = starts[:-1], len(starts) - 1
    has_floats = np.zeros(size, dtype=bool)
    if not literal and numbers.epsilons.any():
        has_floats = np.logical_or.reduceat((numbers.epsilons > 0)[codes], firsts)
    is_missing, whole = np.zeros(size, dtype=bool), None
    if len(rows := np.flatnonzero(~has_floats)):
        entries, bounds = gather(starts, rows) if len(rows) < size else (slice(None), starts)
        own = codes[entries]
        matrix = Matrix.from_ratios(
            bounds, columns[entries], numbers.tops[own], numbers.bottoms[own], 0
        )
        is_missing[rows] = segment_sums(matrix.weights, bounds) != matrix.scales
        whole = matrix if len(rows) == size else None
    is_rounded, errors = np.zeros(size, dtype=bool), np.zeros(size)
    if not literal and len(rows := np.flatnonzero(is_missing | has_floats)):
        entries, bounds = gather(starts, rows)
        is_off, is_rounded[rows], errors[rows] = _explained(numbers, codes[entries], bounds)
        is_missing[rows] |= is_off
    return RowSums(is_missing, has_floats, is_rounded, errors, whole)


def _explained(numbers: Spellings, codes: Indices, starts: Indices) -> tuple[Mask, Mask, Floats]:
    """For each row: whether it misses 1, whether rounding explains that, and by what error.

    Kinds of rounding are tried from the finest: to floats, to a fixed number of decimal places, to
    significant digits, and to places that differ within the row.
    """
    firsts, lengths = starts[:-1], np.diff(starts)
    miss = np.abs(np.add.reduceat(numbers.sizes[codes], firsts) - 1)
    noise = np.add.reduceat(float_errors(numbers)[codes], firsts)
    noise += np.maximum(np.maximum.reduceat(numbers.epsilons[codes], firsts), DOUBLE) * lengths
    places = np.maximum.reduceat(numbers.places[codes], firsts)
    digits = np.maximum.reduceat(numbers.digits[codes], firsts)
    # `%g` prints 0.9999999 as 1. So beside a number such as 1.92875e-22, a 1 may be rounded.
    is_bare_one = (numbers.sizes == 1)[codes] & np.repeat(digits >= _PRINTED_DIGITS, lengths)
    decimals = np.where(numbers.is_decimal[codes] | is_bare_one, numbers.sizes[codes], 0)
    is_float = (miss <= np.maximum(noise, FLOAT_MISS)) & (np.add.reduceat(decimals, firsts) > 1e-6)
    half_digits = np.where(decimals > 0, numbers.half_digits[codes] + is_bare_one, 0)
    zeros = ((numbers.sizes == 0) & numbers.is_decimal)[codes]
    # The miss of a row such as 1.0, 1e-12 says nothing about how other decimals were rounded.
    errors = np.where((miss > noise) & (digits >= 8), miss, 0)
    is_rounded = is_float.copy()
    own_places = np.where(numbers.places >= ROUNDED_PLACES, numbers.places, places.max())
    fewest = np.minimum(np.minimum.reduceat(own_places[codes], firsts), places)
    for precision in (places, np.minimum(places, digits), fewest):
        error = 0.5 * 10.0 ** -np.clip(precision, 0, 400)
        each = np.repeat(error, lengths)
        room = np.add.reduceat(np.where(zeros, each, np.minimum(half_digits, each)), firsts)
        fits = (precision >= ROUNDED_PLACES) & (miss <= room + noise) & (room > noise)
        errors = np.where(fits & ~is_rounded, error, errors)
        is_rounded |= fits
    # Counts and weights, which are only accepted to be normalised, may be rounded too.
    by_places = np.where(places >= ROUNDED_PLACES, 0.5 * 10.0 ** -np.clip(places, 0, 400), 0)
    return ~(miss <= noise), is_rounded, np.where(is_rounded, errors, by_places)


def residue_numbers(numbers: Spellings) -> tuple[Mask, Mask]:
    """Which numbers look like the residue of a cancellation, such as 1 − 0.7 − 0.3 in floats.

    The second mask has the slightly larger numbers of the same form, as in the tail of a
    geometric distribution.
    """
    sizes = np.abs(numbers.sizes)
    tiny = np.flatnonzero(numbers.is_decimal & (sizes >= _RESIDUES[0]) & (sizes <= _TAIL))
    # A residue has few significant bits. Only the bits that its printed digits fix can be tested.
    errors = np.maximum(numbers.half_digits[tiny] / sizes[tiny], DOUBLE)
    bits = np.minimum(np.floor(np.log2(1e-3 / errors)), 16)
    mantissas = np.frexp(sizes[tiny])[0] * 2**bits
    is_short = (bits >= 1) & (np.abs(mantissas - np.rint(mantissas)) <= mantissas * errors)
    is_residue, is_tail = np.zeros((2, len(sizes)), dtype=bool)
    is_residue[tiny[is_short]] = sizes[tiny[is_short]] <= _RESIDUES[1]
    is_tail[tiny[is_short]] = ~is_residue[tiny[is_short]]
    return is_residue, is_tail


def residues(numbers: Spellings, codes: Indices, starts: Indices) -> Indices:
    """The entries that are left over from a cancellation, in rows that make 1 without them."""
    is_residue, is_tail = residue_numbers(numbers)
    is_single = (numbers.epsilons == SINGLE) & (np.abs(numbers.sizes) <= 2 * SINGLE)
    is_single[is_single] = np.abs(numbers.sizes[is_single].astype(np.float32)) % 2.0**-31 == 0
    if not (is_residue.any() or is_single.any()):
        return codes[:0]
    sizes, lengths = numbers.sizes[codes], np.diff(starts)
    misses = np.add.reduceat(sizes, starts[:-1]) - 1
    # A float32 residue could be a real probability, so it counts only if it is negative or it
    # accounts for the row's miss.
    spoils = (sizes < 0) | (np.abs(np.repeat(misses, lengths) - sizes) < sizes / 4)
    # A row such as 1/2, 1/4, 1/8, … has tiny powers of two that are real probabilities.
    has_tail = np.logical_or.reduceat(is_tail[codes], starts[:-1])
    is_whole = np.repeat((np.abs(misses) <= 1e-3) & ~has_tail, lengths)
    is_left = (is_residue[codes] | (is_single[codes] & spoils)) & is_whole
    kinds = np.where(is_single, SINGLE, DOUBLE)[codes]
    return np.flatnonzero(is_left & ((sizes < 0) | _could_be_left(sizes, is_left, kinds, starts)))


def _could_be_left(sizes: Floats, is_tiny: Mask, epsilons: Floats, starts: Indices) -> Mask:
    """The tiny entries that summing the others of their row, in floats of that precision, could
    leave: each inexact term adds at most one rounding, and none has a bit below its last."""
    firsts, lengths = starts[:-1], np.diff(starts)
    is_term = ~is_tiny & (sizes > 0)
    inexact = np.add.reduceat((is_term & (sizes % 2.0**-20 != 0)).astype(np.int64), firsts)
    smallest = np.minimum.reduceat(np.where(is_term, sizes, 1), firsts)
    last_bits = np.repeat(np.ldexp(0.5, np.frexp(smallest)[1]), lengths) * epsilons
    most = np.repeat(np.where(inexact > 1, inexact, 0), lengths) * epsilons / 2
    return (0.99 * last_bits <= sizes) & (sizes <= 1.01 * most)  # A residue may be printed short.
