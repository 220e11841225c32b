"""The intervals of a draft's rows, entry for entry, and the nominal rows within them."""

from dataclasses import replace

import numpy as np

from drlexact.build.columns import coded
from drlexact.build.number_rules.readings import decimal_radii
from drlexact.exact.coded import Coded, ranked, zipped
from drlexact.exact.matrix import Matrix, ratios, segment_sums, starts_of
from drlexact.exact.rationals import (
    WORD_BITS,
    Floats,
    Indices,
    Mask,
    Rationals,
    filled,
    multiplied,
    narrowed,
    objects,
)
from drlexact.model.intervals import Intervals, RewardIntervals


def _unrewarded(matrix: Matrix) -> RewardIntervals:
    return RewardIntervals.exact(filled(len(matrix)))


def around(centres: Matrix, radii: Floats, symbols: Indices) -> Intervals:
    """Each entry give or take its radius, but not below 0."""
    rows, (digits, places) = centres.rows, decimal_radii(radii)
    finest = np.maximum.reduceat(places, centres.starts[:-1])
    powers = objects(10**place for place in range(finest.max() + 1))
    scales = np.lcm(centres.scales.astype(object), powers[finest])
    weights, factors = centres.weights, narrowed(scales // centres.scales)[rows]
    if len(finer := np.flatnonzero(factors != 1)):
        raised = multiplied(weights[finer], factors[finer])
        weights = weights.astype(np.result_type(weights, raised))
        weights[finer] = raised
    # The reach of an entry is its radius in weights. Few are different, so each is computed once.
    units = coded(narrowed(scales // powers[finest]).tolist())[rows]
    kinds = zipped(
        [units, Coded(*ranked(np.where(digits, finest[rows] - places, 0) * 100 + digits))]
    )
    reach = objects(unit * (kind % 100) * 10 ** (kind // 100) for unit, kind in kinds.values)
    reach = reach.astype(weights.dtype if reach.max() < 2**WORD_BITS else object)[kinds.codes]
    least = weights - reach
    least[least < 0] = 0
    lower = replace(centres, weights=narrowed(least), scales=narrowed(scales))
    return Intervals(lower, narrowed(weights + reach), _unrewarded(lower), "rounding", symbols)


def between(
    rows: Matrix, lower: Rationals, upper: Rationals, symbols: Indices, codes: Indices
) -> Intervals:
    """Entry k of `rows` has the ends and the symbol with the number `codes[k]`."""
    ends = lower[codes], upper[codes]
    found = Intervals.between(rows.starts, rows.columns, ends, _unrewarded(rows), rows.width)
    return replace(found, origin="rounding", symbols=symbols[codes])


def chosen_rows(marks: Mask, marked: Matrix, others: Matrix) -> Matrix:
    """Each row from one of two matrices that have the same entries."""
    weights = np.where(marks[marked.rows], marked.weights, others.weights)
    scales = np.where(marks, marked.scales, others.scales)
    return replace(marked, weights=narrowed(weights), scales=narrowed(scales))


def chosen_intervals(marks: Mask, marked: Intervals, others: Intervals) -> Intervals:
    """The same for intervals. The symbols of the one stay apart from those of the other."""
    entries = marks[marked.lower.rows]
    own, theirs = (0 if part.symbols is None else part.symbols for part in (marked, others))
    return replace(
        others,
        lower=chosen_rows(marks, marked.lower, others.lower),
        upper=narrowed(np.where(entries, marked.upper, others.upper)),
        symbols=np.where(entries, (own > 0) * (own + np.max(theirs)), theirs),
    )


def central(intervals: Intervals) -> Matrix:
    """The possible rows in which all entries lie equally far along their intervals."""
    lower, widths = intervals.lower, intervals.upper - intervals.lower.weights
    spare = lower.scales - segment_sums(lower.weights, lower.starts)
    room = np.maximum(segment_sums(widths, lower.starts), 1)
    weights = multiplied(lower.weights, room[lower.rows]) + multiplied(widths, spare[lower.rows])
    common = np.gcd.reduceat(weights, lower.starts[:-1])
    weights, scales = weights // common[lower.rows], multiplied(lower.scales, room) // common
    return replace(lower, weights=narrowed(weights), scales=narrowed(scales))


def settled(intervals: Intervals, nominal: Matrix) -> Intervals | None:
    """A row's only uncertain number is 1 minus the others, and so exact. None if all are."""
    counts = np.diff(starts_of(intervals.is_wide)[nominal.starts])
    if counts.max() < 2:
        return None
    if not (counts == 1).any():
        return intervals
    return chosen_intervals(counts == 1, Intervals.exact(nominal, intervals.rewards), intervals)


def normalized_radii(centres: Matrix, radii: Floats, sums: Floats) -> Floats:
    """The radii of weights, as radii of the probabilities that dividing by their `sums` gave.

    If the weight pS is off by x and the others by y, then p is off by ((1−p)x − py) / (S+x+y).
    """
    rows, scales = centres.rows, centres.scales[centres.rows]
    own, others = ratios(centres.weights, scales), ratios(scales - centres.weights, scales)
    total = segment_sums(radii, centres.starts)
    # The margins are far more than the error of these floats.
    shifts = others * radii + own * (total[rows] * (1 + 1e-9) - radii)
    return np.minimum(1.001 * shifts / np.maximum(sums - total, 1e-100)[rows], 1)
