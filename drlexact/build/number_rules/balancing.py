"""Making rows of rounded numbers sum to exactly 1, and changing as few readings as possible.

Dividing each row by its sum would give one number different readings in different rows. So a row's
shortfall is shared equally among its rounded numbers that occur in no other row, or failing that,
among all its rounded numbers. If those are too small to absorb it, as beside the 1.0 of
`1.0, 1e-20`, its large decimals take it. A row is divided only if it has none.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from drlexact.build.number_rules.spellings import Spellings
from drlexact.exact.matrix import Matrix, ratios, segment_sums
from drlexact.exact.rationals import Floats, Indices, Mask, multiplied, narrowed

_LEAST_RADIUS = 1e-300  # It covers a move that is too small for a float.


class Balanced(NamedTuple):
    matrix: Matrix  # Each row sums to 1.
    radii: Floats  # By entry. They reach from the readings to what was meant, and to `matrix`.
    moves: Floats  # About what was added to each entry, in a row that was not to be divided.
    is_off: Mask  # The rows that had to change.


def balanced(
    matrix: Matrix, numbers: Spellings, codes: Indices, radii: Floats, to_divide: Mask
) -> Balanced:
    """The nominal rows.

    Args:
        matrix: The rows as their numbers are read.
        numbers: The different numbers.
        codes: Which of those numbers each entry is.
        radii: For each entry, how far its reading may be off.
        to_divide: The rows that are to be divided by their sums in any case.
    """
    firsts, owners = matrix.starts[:-1], matrix.rows
    sums = segment_sums(matrix.weights, matrix.starts)
    is_off = sums != matrix.scales
    if not is_off.any():
        return Balanced(matrix, radii, np.zeros(len(radii)), is_off)
    lack = np.where(to_divide, 0, matrix.scales - sums)
    sizes, shortfall = numbers.sizes, ratios(lack, matrix.scales)
    miss, own_sizes = np.abs(shortfall), sizes[codes]

    def shares(takers: Mask) -> tuple[Mask, Indices]:
        """The marked entries whose radius is near their row's widest, and how many a row has."""
        widest = np.maximum.reduceat(np.where(takers, radii, 0), firsts)
        takers = takers & (4 * radii >= widest[owners])
        return takers, np.add.reduceat(takers.astype(np.int64), firsts)

    # An entry can take a share of the miss if it is rounded, and large enough to stay positive.
    is_large = (own_sizes > 2 * miss[owners]) & (is_off & ~to_divide)[owners]
    has_room = is_large & (radii > 0)
    # Readings should keep the numbers' order, so prefer entries that no share moves past another.
    ordered, ranks = np.unique(sizes, return_inverse=True)
    gaps, ranks = np.diff(ordered, prepend=-np.inf, append=np.inf), ranks[codes]
    share = miss / np.maximum(shares(has_room)[1], 1)
    is_free = has_room & (gaps[ranks + (shortfall > 0)[owners]] >= 0.99 * share[owners])
    has_room = np.where(np.logical_or.reduceat(is_free, firsts)[owners], is_free, has_room)
    # Numbers that occur in this row alone take the whole miss, if their radii allow for it.
    private, counts = shares(has_room & _is_private(ordered, ranks, matrix))
    is_enough = (counts > 0) & (miss <= 2.01 * np.add.reduceat(radii * private, firsts))
    takers = np.where(is_enough[owners], private, shares(has_room)[0])
    has_none = ~np.logical_or.reduceat(takers, firsts)
    takers |= has_none[owners] & is_large & (numbers.is_decimal | (sizes == 1))[codes]
    counts = np.add.reduceat(takers.astype(np.int64), firsts)
    divided, factors = is_off & (counts == 0), np.maximum(counts, 1)
    weights = multiplied(matrix.weights, factors[owners]).astype(object, copy=False)
    np.add(weights, lack[owners], out=weights, where=takers)
    scales = np.where(divided, sums, multiplied(matrix.scales, factors))

    moves = np.where(takers, (shortfall / factors)[owners], 0)
    moves += own_sizes * np.where(divided, shortfall / (1 - shortfall), 0)[owners]
    # Any large number may be the cause of a miss that the row's radii do not explain.
    total = np.add.reduceat(radii, firsts)
    unexplained = np.where(has_none, miss + total, miss * (miss > total))[owners]
    radii = radii + unexplained * (takers | (is_large & (radii > 0)))
    radii = np.maximum(radii, 1.001 * np.abs(moves))  # The margin is for the error of floats.
    radii[takers | (divided & ~to_divide)[owners] & (own_sizes > 0)] += _LEAST_RADIUS
    nominal = replace(matrix, weights=narrowed(weights), scales=narrowed(scales))
    return Balanced(nominal, radii, moves, is_off)


def _is_private(sizes: Floats, numbers: Indices, matrix: Matrix) -> Mask:
    """For each entry, whether its number occurs only in its own row and in copies of that row.

    Rows are compared by a hash. A collision only changes which numbers take the miss.
    """
    mixed = (sizes.view(np.uint64) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(20)
    marks = np.add.reduceat((mixed * mixed)[numbers], matrix.starts[:-1])[matrix.rows]
    some_mark = np.zeros(len(sizes), dtype=np.uint64)
    some_mark[numbers] = marks
    is_shared = np.zeros(len(sizes), dtype=bool)
    is_shared[numbers[marks != some_mark[numbers]]] = True
    return ~is_shared[numbers]
