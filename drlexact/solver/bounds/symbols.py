"""Ties by symmetry, proved with the uncertain numbers as symbols."""

import numpy as np

from drlexact.exact.matrix import Matrix, ratio_codes, segment_sums, starts_of
from drlexact.exact.rationals import Indices, Mask, grouped
from drlexact.solver.bounds.box import Box


def are_alike(box: Box, rows: Indices, others: Indices, labels: Indices) -> Mask:
    """Whether each of `rows` gives every label the same probability as its row in `others`, in
    every possible model. The labels are by entry. One may be left over, as both rows sum to 1."""
    return np.diff(differences(box, rows, others, labels).starts) <= 1


def differences(box: Box, rows: Indices, others: Indices, labels: Indices) -> Matrix:
    """For each of `rows`, an entry for each label to which its row in `others` may give another
    probability."""
    both = np.concatenate((rows, others))
    sums = _sums(box.take(both), labels[box.entries_of(both)])
    own, other = (sums.take(half) for half in np.split(np.arange(len(both)), 2))
    return own - other


def row_kinds(box: Box, blocks: Indices) -> Indices:
    """A number that only rows share which are equal in every possible model, up to `blocks`."""
    sums = _sums(box, outcomes(box, blocks))
    is_certain = (np.diff(sums.starts) == 1)[sums.rows]
    parts = grouped(sums.columns * (sums.weights.max() + 1) + sums.weights * ~is_certain)[1]
    return _sequence_codes(parts, sums.starts)


def choice_codes(box: Box, blocks: Indices) -> Indices:
    """A code that only states share which have the same set of `row_kinds`."""
    owners, kinds = np.divmod(np.unique(box.owners * len(box) + row_kinds(box, blocks)), len(box))
    return _sequence_codes(kinds, starts_of(np.bincount(owners, minlength=box.size)))


def outcomes(box: Box, blocks: Indices) -> Indices:
    """A label for each entry, which stands for its reward and the block of its next state."""
    return grouped(blocks[box.lower.columns] * len(box.reward_ends[0]) + box.kinds)[1]


def twins(box: Box, blocks: Indices, rounds: int) -> tuple[Indices, bool]:
    """Split `blocks` until the states in each have the same rows, up to blocks. In every possible
    model they then have the same V at every γ.

    If that takes more `rounds`, the states that could still be split are all kept apart. Also gives
    whether the rounds sufficed.
    """
    for _ in range(rounds):
        is_shared = np.bincount(blocks)[blocks] > 1
        if not len(rows := np.flatnonzero(is_shared[box.owners])):
            return blocks, True
        finer = grouped(blocks * box.size + choice_codes(box.take(rows), blocks))[1]
        is_split = np.bincount(finer)[finer] < np.bincount(blocks)[blocks]
        if not is_split.any():
            return finer, True
        blocks = finer
    apart = np.where(box.reaching(is_split), box.size + np.arange(box.size), blocks)
    return grouped(apart)[1], False


def _sums(box: Box, labels: Indices) -> Matrix:
    """For each row and label, a positive code for its probability: exact weight plus symbols."""
    width, symbols = int(labels.max(initial=0)) + 1, np.where(box.is_wide, box.symbols, 0)
    keys = box.lower.rows * width + labels
    order = np.lexsort((symbols, keys))
    cells, firsts = np.unique(keys[order], return_index=True)
    rows, columns = np.divmod(cells, width)
    starts = np.append(firsts, len(order))
    weights = segment_sums(np.where(box.is_wide, 0, box.lower.weights)[order], starts)
    exact, given = np.zeros(len(cells), dtype=np.int64), np.flatnonzero(weights)
    exact[given] = 1 + ratio_codes(weights[given], box.lower.scales[rows[given]])
    is_wide = box.is_wide[order]
    uncertain = _sequence_codes(symbols[order][is_wide], starts_of(is_wide)[starts])
    codes = 1 + grouped(exact * len(cells) + uncertain)[1]
    starts = starts_of(np.bincount(rows, minlength=len(box)))
    return Matrix(starts, columns, codes, np.ones(len(box), dtype=np.int64), width)


def _sequence_codes(numbers: Indices, starts: Indices) -> Indices:
    """A code for each segment of non-negative numbers, which only equal segments share."""
    lengths = np.diff(starts)
    keys, longer = np.where(lengths, np.append(numbers, 0)[starts[:-1]], -1), lengths > 1
    data, seen = numbers.tobytes(), dict[bytes, int]()
    spans = zip(*((ends[longer] * numbers.itemsize).tolist() for ends in (starts[:-1], starts[1:])))
    keys[longer] = [-2 - seen.setdefault(data[first:stop], len(seen)) for first, stop in spans]
    return grouped(keys)[1]
