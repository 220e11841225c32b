"""The intervals that the radii of a rounded model stand for."""

import numpy as np
from gmpy2 import mpq

from drlexact.exact.matrix import Matrix, ratios
from drlexact.exact.pooled import Pooled
from drlexact.exact.rationals import Floats, Indices, multiplied, narrowed, objects
from drlexact.model.intervals import Intervals, RewardIntervals
from drlexact.model.view import RowView
from drlexact.solver.bounds.symbols import ratio_codes

_RADIUS_BITS = 12  # A radius is rounded up to this many bits, which keeps the ends short.
_ALIKE = 1e-11  # Equal numbers with at most this relative radius have 12 digits, and are the same.


def rounding_intervals(view: RowView) -> Intervals:
    """Each number as read, give or take its radius."""
    matrix, rows, rounding = view.matrix, view.matrix.rows, view.rounding
    assert rounding is not None
    digits, places = _in_binary(rounding.entries)
    spare_bits = np.array([int(scale).bit_length() - 1 for scale in matrix.scales.tolist()])
    shifts = np.maximum(np.maximum.reduceat(places, matrix.starts[:-1]) - spare_bits, 0)
    factors = narrowed(2 ** shifts.astype(object))
    weights, scales = multiplied(matrix.weights, factors[rows]), multiplied(matrix.scales, factors)
    radii = -(-scales.astype(object)[rows] * digits >> places.astype(object))
    least, most = narrowed(np.maximum(weights - radii, 0)), narrowed(weights + radii)
    return Intervals(
        Matrix(matrix.starts, matrix.columns, least, scales, matrix.width),
        most,
        _rewards(view, rounding.rewards),
        "rounding",
        _symbols(matrix, rounding.entries),
    )


def _in_binary(radii: Floats) -> tuple[Indices, Indices]:
    """Integers with `radii ≤ digits / 2**places`."""
    places = np.where(radii > 0, np.maximum(_RADIUS_BITS - np.frexp(radii)[1], 0), 0)
    return np.ceil(np.ldexp(radii, places)).astype(np.int64), places.astype(np.int64)


def _symbols(matrix: Matrix, radii: Floats) -> Indices:
    symbols, entries = np.zeros(len(radii), dtype=np.int64), np.flatnonzero(radii)
    weights, scales = matrix.weights[entries], matrix.scales[matrix.rows[entries]]
    is_long = radii[entries] <= _ALIKE * ratios(weights, scales)
    symbols[entries] = np.where(is_long, 1 + ratio_codes(weights, scales), 0)
    return symbols


def _rewards(view: RowView, radii: Floats) -> RewardIntervals:
    rewards, (sizes, codes) = Pooled(*view.reward_levels), np.unique(radii, return_inverse=True)
    reach = Pooled(objects(map(mpq, sizes.tolist())), codes)
    is_long = reach * int(1 / _ALIKE) - Pooled(np.abs(rewards.values), rewards.codes)
    symbols = np.where((is_long.values <= 0)[is_long.codes], 1 + rewards.codes, 0)
    return RewardIntervals(
        (rewards - reach).expanded(), (rewards + reach).expanded(), False, symbols
    )
