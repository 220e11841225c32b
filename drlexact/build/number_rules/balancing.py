"""Making rows of rounded numbers sum to exactly 1, and changing as few readings as possible.

Dividing each row by its sum would give one number different readings in different rows. So a row's
shortfall is shared equally among its rounded numbers that occur in no other row, or failing that,
among all its rounded numbers. A row is divided only if all of those are too small to absorb it.
"""

from dataclasses import replace

import numpy as np

from drlexact.exact.matrix import Matrix, ratios, segment_sums
from drlexact.exact.rationals import Floats, Indices, Mask, multiplied, narrowed


def balanced(
    matrix: Matrix, sizes: Floats, codes: Indices, radii: Floats, to_divide: Mask
) -> tuple[Matrix, Floats, Mask]:
    """The rows with sum 1, the radius of each entry, and which rows had to change.

    Args:
        matrix: The rows as their numbers are read.
        sizes: About how large each different number is.
        codes: Which of those numbers each entry is.
        radii: For each entry, how far its reading may be off.
        to_divide: The rows that are to be divided by their sums in any case.
    """
    firsts, owners = matrix.starts[:-1], matrix.rows
    sums = segment_sums(matrix.weights, matrix.starts)
    is_off = sums != matrix.scales
    if not is_off.any():
        return matrix, radii, is_off
    lack = np.where(to_divide, 0, matrix.scales - sums)
    miss, own_sizes = np.abs(ratios(lack, matrix.scales)), sizes[codes]

    def shares(takers: Mask) -> tuple[Mask, Indices]:
        """The marked entries whose radius is near their row's widest, and how many a row has."""
        widest = np.maximum.reduceat(np.where(takers, radii, 0), firsts)
        takers = takers & (4 * radii >= widest[owners])
        return takers, np.add.reduceat(takers.astype(np.int64), firsts)

    # An entry can take a share of the miss if it is rounded, and large enough to stay positive.
    has_room = (radii > 0) & (own_sizes > 2 * miss[owners]) & (is_off & ~to_divide)[owners]
    # Readings should keep the numbers' order, so prefer entries that no share moves past another.
    ordered, ranks = np.unique(sizes, return_inverse=True)
    gaps, ranks = np.diff(ordered, prepend=-np.inf, append=np.inf), ranks[codes]
    share = miss / np.maximum(shares(has_room)[1], 1)
    is_free = has_room & (gaps[ranks + (lack > 0)[owners]] >= 0.99 * share[owners])
    has_room = np.where(np.logical_or.reduceat(is_free, firsts)[owners], is_free, has_room)
    # Numbers that occur in this row alone take the whole miss, if their radii allow for it.
    private, counts = shares(has_room & _is_private(ordered, ranks, matrix))
    is_enough = (counts > 0) & (miss <= 2.01 * np.add.reduceat(radii * private, firsts))
    takers = np.where(is_enough[owners], private, shares(has_room)[0])
    counts = np.add.reduceat(takers.astype(np.int64), firsts)
    divided, factors = is_off & (counts == 0), np.maximum(counts, 1)
    weights = multiplied(matrix.weights, factors[owners]).astype(object, copy=False)
    weights[takers] += lack[owners[takers]]
    scales = np.where(divided, sums, multiplied(matrix.scales, factors))

    total = np.add.reduceat(radii, firsts)
    # If a row misses 1 by more than its radii add up to, the excess widens each of its radii.
    unexplained = np.where(divided, miss + total * to_divide, np.maximum(miss - total, 0))[owners]
    radii = radii + np.where(takers, (miss / factors)[owners], 0)
    rough_sums = np.where(to_divide, np.add.reduceat(own_sizes, firsts) + 1e-300, 1)[owners]
    shared = np.where(to_divide[owners], own_sizes / rough_sums, (radii > 0) | divided[owners])
    shared = shared * (to_divide[owners] | (own_sizes > 2 * miss[owners]))
    # A possible transition must stay possible, so a radius is at most half its probability.
    radii = np.nan_to_num(np.minimum(radii + unexplained * shared, own_sizes / 2) / rough_sums)
    return replace(matrix, weights=narrowed(weights), scales=narrowed(scales)), radii, is_off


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
