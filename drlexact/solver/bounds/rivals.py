"""Comparing two rows directly, so that the errors in the values that both lead to cancel."""

from collections.abc import Sequence

import numpy as np

from drlexact.exact.matrix import segment_sums
from drlexact.exact.rationals import Indices, Integers, grouped
from drlexact.solver.bounds.box import Box
from drlexact.solver.bounds.fixed_point import zeros
from drlexact.solver.bounds.frames import Range
from drlexact.solver.bounds.symbols import differences

_MOST_SPLIT = 4  # Each group that is split into cases doubles the work.


def cancel_shared(
    box: Box, rows: tuple[Indices, Indices], values: Sequence[Range], groups: Indices
) -> None:
    """Change the `values` of the groups to which a row and its rival surely give one probability.

    Any value leaves the lead as it is. With one near the others, the error of that probability no
    longer counts, as beside a pit that both rows risk alike.
    """
    labels = groups[box.lower.columns]
    unequal = differences(box, *rows, labels)
    cells, levels, shared = unequal.rows * box.size + unequal.columns, zeros(len(unequal)), []
    for own, found in zip(rows, values):
        pairs = box.lower.take(own).rows
        is_shared = ~np.isin(pairs * box.size + labels[box.entries_of(own)], cells)
        levels[pairs[~is_shared]] = found.lower[~is_shared]
        shared.append((np.flatnonzero(is_shared), pairs[is_shared]))
    for (entries, pairs), found in zip(shared, values):
        found.put(entries, Range.between(levels[pairs], levels[pairs]))


def least_leads(
    rows: tuple[Box, Box],
    values: Sequence[Range],
    amounts: Sequence[Range],
    groups: Indices,
) -> Integers:
    """How much more each row of the first box surely earns than its rival in the second, times the
    scales of both. Values and amounts are by entry. Each group of states has one value, whose
    bounds are the same for a row and its rival.

    A group adds (p − q)·x to the lead. If p ≥ q surely, that is least at the lower end of x; if
    p ≤ q, at the upper. Otherwise it is at least p·lower − q·upper + min(p, q)·(upper − lower).
    """
    scales = [box.lower.scales.astype(object) for box in rows]
    keys = np.concatenate([box.lower.rows * box.size + groups[box.lower.columns] for box in rows])
    samples, all_cells = grouped(keys)
    cells, pairs = np.split(all_cells, [len(rows[0].widths)]), keys[samples] // rows[0].size
    (least_p, most_p), (least_q, most_q) = (
        _weights(rows[k], cells[k], scales[1 - k][pairs]) for k in (0, 1)
    )
    is_more = least_p >= most_q
    is_less = ~is_more & (most_p <= least_q)
    own = np.where(is_less[cells[0]], values[0].upper, values[0].lower) + amounts[0].lower
    other = np.where(is_more[cells[1]], values[1].lower, values[1].upper) + amounts[1].upper
    widths = zeros(len(samples))
    widths[cells[0]] = values[0].upper - values[0].lower
    shared = np.where(is_more | is_less, 0, np.minimum(least_p, least_q) * widths)
    cancelled = segment_sums(shared, np.searchsorted(pairs, np.arange(len(rows[0]) + 1)))
    earned = rows[0].extreme_sums(own, -1) * scales[1] - rows[1].extreme_sums(other) * scales[0]
    return earned + cancelled


def leads_by_cases(
    rows: tuple[Box, Box], values: Sequence[Range], amounts: Sequence[Range], groups: Indices
) -> Integers:
    """A sharper `least_leads`, where a negative result says only that the row may fall behind.

    The least lead is concave in the values, so it is found with each at one of its ends. For the
    first few groups that both rows lead to, every combination of ends is tried.
    """
    size, keys = rows[0].size, []
    for box, own in zip(rows, values):
        cells = box.lower.rows * size + groups[box.lower.columns]
        keys.append(np.where(own.lower != own.upper, cells, -1))
    shared = np.intersect1d(keys[0][keys[0] >= 0], keys[1])
    firsts = np.searchsorted(shared, np.arange(len(rows[0]) + 1) * size)
    places = [
        np.where(
            np.isin(own, shared), shared.searchsorted(own) - firsts[box.lower.rows], _MOST_SPLIT
        )
        for box, own in zip(rows, keys)
    ]
    cases, leads = 2 ** np.minimum(np.diff(firsts), _MOST_SPLIT), zeros(len(rows[0]))
    for case in range(cases.max()):
        if not len(pairs := np.flatnonzero((case < cases) & (leads >= 0))):
            break
        entries = [box.entries_of(pairs) for box in rows]
        found = least_leads(
            (rows[0].take(pairs), rows[1].take(pairs)),
            [_pinned(values[k].at(entries[k]), places[k][entries[k]], case) for k in (0, 1)],
            [amounts[k].at(entries[k]) for k in (0, 1)],
            groups,
        )
        leads[pairs] = np.minimum(leads[pairs], found) if case else found
    return leads


def _pinned(values: Range, places: Indices, case: int) -> Range:
    """Each value that is split, at the end that the bit of `case` in its place names."""
    is_split = places < _MOST_SPLIT
    ends = np.where(case >> np.minimum(places, _MOST_SPLIT) & 1, values.upper, values.lower)
    return Range.between(*(np.where(is_split, ends, end) for end in values[:2]))


def _weights(box: Box, cells: Indices, factors: Integers) -> tuple[Integers, Integers]:
    """The least and the most weight of each cell, times its factor."""
    least, widths = zeros(len(factors)), zeros(len(factors))
    np.add.at(least, cells, box.lower.weights.astype(object))
    np.add.at(widths, cells, box.widths.astype(object))
    return least * factors, (least + widths) * factors
