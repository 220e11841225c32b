"""The signs of Q − V, which are all that policy iteration needs to know.

Short fractions become integers over one denominator. Long ones are first rounded down to fixed
point. That moves a result by less than a known number of units, so it proves most signs; the others
are computed in full.
"""

import math
from dataclasses import dataclass

import gmpy2
import numpy as np
from gmpy2 import mpq, mpz

from drlexact.exact.matrix import Matrix, segment_sums
from drlexact.exact.pooled import Pooled, alike_rows, by_level
from drlexact.exact.rationals import (
    Floats,
    Indices,
    Integers,
    Mask,
    bit_length,
    floors,
    magnitude,
    multiplied,
    narrowed,
    short_common_denominator,
)
from drlexact.model.view import RowView

SCREEN_BITS = 320
# Screens this many times finer follow, while there is an open row for every few values.
_FINER_SCREENS, _OPEN_SHARE = (4, 16), 8
FEW_LEVELS = 4  # Equal rows are looked for if there are this many states for each value.


@dataclass(frozen=True)
class Advantages:
    """The advantage of each of some rows: right in sign, and near enough in size to rank them."""

    rows: Indices
    sizes: Floats

    @property
    def tied(self) -> Indices:
        return self.rows[self.sizes == 0]

    @property
    def losing(self) -> Indices:
        return self.rows[self.sizes < 0]


def advantages(view: RowView, rows: Indices, values: Pooled, *extras: Pooled) -> Advantages:
    """For each of `rows`: E[values] − values[its state], plus its entry in each of `extras`."""
    if not len(rows) or (len(values.values) == 1 and not extras):
        return Advantages(rows, np.zeros(len(rows)))
    gaps = _Gaps(view, rows, values, extras)
    common = short_common_denominator(gaps.numbers, SCREEN_BITS)
    if common:
        return gaps.as_advantages(gaps.estimated(common)[0])
    sizes, is_open = gaps.in_fixed_point(SCREEN_BITS)
    for bits in (factor * SCREEN_BITS for factor in _FINER_SCREENS):
        if _OPEN_SHARE * is_open.sum() <= len(values.values) or not gaps.are_longer_than(bits):
            break
        finer, is_still_open = gaps.in_fixed_point(bits)
        sizes[is_open] = np.sign(finer[is_open])
        is_open &= is_still_open
    sizes[is_open] = gaps.exact_signs(np.flatnonzero(is_open))
    return gaps.as_advantages(sizes)


def rough_advantages(view: RowView, rows: Indices, values: Pooled, *extras: Pooled) -> Advantages:
    """The same for values that are good only to gmpy2's precision. Their noise counts as 0."""
    gaps = _Gaps(view, rows, values, extras)
    sizes, is_noise = gaps.in_fixed_point(gmpy2.get_context().precision // 2)
    return gaps.as_advantages(np.where(is_noise, 0, sizes))


def sure_advantages(
    view: RowView, rows: Indices, values: Pooled, error: mpq, *extras: Pooled
) -> Advantages:
    """The same for values that may be off by `error`. Where that leaves the sign open, it is 0."""
    gaps = _Gaps(view, rows, values, extras)
    sizes, is_open = gaps.in_units(error, doubt=2)
    return gaps.as_advantages(np.where(is_open, 0, sizes))


class _Gaps:
    """The sums that `advantages` defines, for one row of each group that has the same sum."""

    def __init__(
        self, view: RowView, rows: Indices, values: Pooled, extras: tuple[Pooled, ...]
    ) -> None:
        matrix, own = view.matrix.take(rows), values.codes[view.row_states[rows]]
        self._rows, self._groups = rows, np.arange(len(rows))
        if FEW_LEVELS * len(values.values) < len(values):
            keys = (extra.codes for extra in extras)
            samples, self._groups = alike_rows(matrix, values.codes, own, *keys)
            matrix, own = matrix.take(samples), own[samples]
            extras = tuple(extra[samples] for extra in extras)
        self._matrix, self._own, self._levels = by_level(matrix, values), own, values.values
        self._extras = [extra.trimmed() for extra in extras]
        self.numbers = np.concatenate([values.values, *(extra.values for extra in self._extras)])

    def as_advantages(self, sizes: Floats) -> Advantages:
        return Advantages(self._rows, sizes[self._groups])

    def are_longer_than(self, bits: int) -> bool:
        return any(number.denominator.bit_length() > bits for number in self.numbers)

    def estimated(self, factor: mpq | mpz) -> tuple[Floats, Integers]:
        """The sums of the numbers, each multiplied by `factor` and rounded down. They are given as
        floats, and as integers that are also multiplied by the scale of their row."""
        values = narrowed(floors(self._levels, factor))
        extras = (narrowed(floors(extra.values, factor))[extra.codes] for extra in self._extras)
        estimates = _estimates(self._matrix, values, sum(extras, -values[self._own]))
        return _float_quotients(estimates, self._matrix.scales), estimates

    def in_fixed_point(self, bits: int) -> tuple[Floats, Mask]:
        """Estimates of the sums, and which of them are too near 0 to prove their sign."""
        return self.in_units(mpq(2) ** (magnitude(self.numbers) - bits))

    def in_units(self, unit: mpq, doubt: int = 0) -> tuple[Floats, Mask]:
        """The same, for sums that may be off by `doubt` units before any rounding."""
        sizes, estimates = self.estimated(1 / unit)
        margins = multiplied(self._matrix.scales, len(self._extras) + 2 + doubt)
        return sizes, np.abs(estimates) <= margins

    def exact_signs(self, chosen: Indices) -> Floats:
        matrix, signs = self._matrix.take(chosen), np.zeros(len(chosen))
        unsure = np.arange(len(chosen))
        if not self._extras:  # A row that leads only to its own state's value is a tie.
            moves = matrix.columns != self._own[chosen][matrix.rows]
            unsure = np.flatnonzero(segment_sums(moves.astype(np.int64), matrix.starts))
        gaps = matrix.take(unsure) @ self._levels - self._levels[self._own[chosen[unsure]]]
        gaps = sum((extra[chosen[unsure]].expanded() for extra in self._extras), gaps)
        signs[unsure] = np.fromiter(map(gmpy2.sign, gaps), float, len(gaps))
        return signs


def _estimates(matrix: Matrix, values: Integers, rest: Integers) -> Integers:
    """`matrix @ values + rest`, with each row multiplied by its scale."""
    # A row's weights sum to its scale, so below this bound every partial sum fits in a word.
    if max(map(bit_length, (values, rest))) + bit_length(matrix.scales) > 60:
        values, rest = values.astype(object), rest.astype(object)
    return matrix.weighted_sums(values) + matrix.scales * rest


def _float_quotients(tops: Integers, bottoms: Integers) -> Floats:
    """Quotients as floats with the right sign, however small or large they are."""
    if tops.dtype != object and bottoms.dtype != object:
        return tops / bottoms
    quotients = tops // bottoms
    shift = max(bit_length(quotients) - 1000, 0)
    sizes = (quotients >> shift).astype(float)
    # Only a positive one rounds down to 0. Logarithms keep those in order, and below the others.
    lost = np.flatnonzero((sizes == 0) & (tops != 0))
    sizes[lost] = [math.log2(int(quotient) + 2) / (shift + 2) for quotient in quotients[lost]]
    return sizes
