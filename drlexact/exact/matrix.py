"""Sparse rational matrices, as integer weights over one denominator per row."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import gmpy2
import numpy as np
from gmpy2 import mpq
from numpy.typing import NDArray
from scipy.sparse import csr_array

from drlexact.exact import long_fractions
from drlexact.exact.rationals import (
    Floats,
    Indices,
    Integers,
    Mask,
    Rationals,
    bit_length,
    grouped,
    multiplied,
    narrowed,
    objects,
    over_common_denominator,
)

_divide = np.frompyfunc(mpq, 2, 1)
_LONG_BITS = 700  # From this length on, it pays to add fractions over a shared denominator.

# glibc gives the memory of a large array back at once, and the next array faults it in anew. It
# stops doing so for sizes of which it has seen a block freed. This block is never touched.
np.empty(31 << 20, dtype=np.uint8)


def starts_of(lengths: Indices | Mask) -> Indices:
    """Where each of a run of segments starts, and where the last one ends."""
    starts = np.zeros(len(lengths) + 1, dtype=np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


def owners_of(starts: Indices) -> Indices:
    """The segment that each position lies in."""
    return np.arange(len(starts) - 1).repeat(starts[1:] - starts[:-1])


def gather(starts: Indices, segments: Indices) -> tuple[Indices, Indices]:
    """The positions in the chosen segments, and where each segment starts among them."""
    firsts = starts[segments]
    packed = starts_of(lengths := starts[1:][segments] - firsts)
    return (firsts - packed[:-1]).repeat(lengths) + np.arange(packed[-1]), packed


def segment_sums(values: NDArray[Any], starts: Indices) -> NDArray[Any]:
    if values.dtype.kind in "iu":  # A running total may wrap around, but its differences are right.
        totals = np.zeros(len(values) + 1, dtype=values.dtype)
        np.cumsum(values, out=totals[1:])
        return np.diff(totals[starts])
    sums = np.zeros(len(starts) - 1, dtype=values.dtype)
    occupied = starts[1:] > starts[:-1]
    sums[occupied] = np.add.reduceat(values, starts[:-1][occupied])
    return sums


def _summable(weights: Integers, count: int) -> Integers:
    """As objects, if the sum of `count` of them could overflow a word."""
    is_safe = weights.dtype == object or bit_length(weights) + count.bit_length() <= 62
    return weights if is_safe else weights.astype(object)


def ratios(tops: Integers, bottoms: Integers) -> Floats:
    """Quotients of at most moderate size as floats, however long their parts are."""
    return (tops / bottoms).astype(np.float64, copy=False)


def ratio_codes(tops: Integers, bottoms: Integers, sizes: Floats | None = None) -> Indices:
    """A code that only equal fractions share. Their `sizes` propose, and a comparison proves it."""
    sizes = ratios(tops, bottoms) if sizes is None else sizes
    if (sizes[1:] > sizes[:-1]).all():
        return np.arange(len(sizes))
    samples, codes = grouped(sizes)
    own = np.flatnonzero(samples[codes] != np.arange(len(codes)))
    peers = samples[codes[own]]
    strays = own[multiplied(tops[own], bottoms[peers]) != multiplied(tops[peers], bottoms[own])]
    codes[strays] = len(samples) + np.arange(len(strays))
    return codes


def compressed(values: NDArray[Any], columns: Integers, starts: Indices, width: int) -> csr_array:
    """A SciPy matrix with 32-bit indices, which its graph searches and older releases require."""
    indices = columns.astype(np.int32), starts.astype(np.int32)
    return csr_array((values, *indices), shape=(len(starts) - 1, width))


@dataclass(frozen=True, eq=False)
class Matrix:
    """Row i holds `weights[k] / scales[i]` at `columns[k]`, for `starts[i] <= k < starts[i+1]`."""

    starts: Indices
    columns: Indices
    weights: Integers
    scales: Integers
    width: int

    @classmethod
    def from_codes(
        cls, starts: Indices, columns: Indices, codes: Indices, values: Rationals, width: int
    ) -> "Matrix":
        """Entry k is `values[codes[k]]`. No row may be empty."""
        tops = narrowed(objects(int(value.numerator) for value in values))[codes]
        bottoms = narrowed(objects(int(value.denominator) for value in values))[codes]
        return cls.from_ratios(starts, columns, tops, bottoms, width)

    @classmethod
    def from_ratios(
        cls, starts: Indices, columns: Indices, tops: Integers, bottoms: Integers, width: int
    ) -> "Matrix":
        """Entry k is `tops[k] / bottoms[k]`, where `bottoms[k] > 0`. No row may be empty."""
        scales = np.lcm.reduceat(bottoms, starts[:-1])
        owners = owners_of(starts)
        has_overflowed = bottoms.dtype != object and (
            (scales <= 0).any() or (scales[owners] % bottoms).any()
        )
        if has_overflowed:
            scales = np.lcm.reduceat(bottoms.astype(object), starts[:-1])
        weights = multiplied(tops, scales[owners] // bottoms)
        longest = int(np.diff(starts).max(initial=0))
        return cls(starts, columns, _summable(narrowed(weights), longest), narrowed(scales), width)

    @classmethod
    def from_entries(
        cls, rows: Indices, columns: Indices, weights: Integers, scales: Integers, width: int
    ) -> "Matrix":
        """From entries in any order. Repeats are added, and zeros are dropped."""
        keys, weights = rows * width + columns, _summable(weights, len(weights))
        if (keys[1:] <= keys[:-1]).any():
            order = np.argsort(keys, kind="stable")
            keys, weights = keys[order], weights[order]
            if len(firsts := np.flatnonzero(np.diff(keys, prepend=-1))) < len(keys):
                keys, weights = keys[firsts], np.add.reduceat(weights, firsts)
        kept = weights != 0
        keys = keys[kept]
        rows = keys // max(width, 1)
        starts = starts_of(np.bincount(rows, minlength=len(scales)))
        return cls(starts, keys - rows * width, weights[kept], scales, width)

    def __len__(self) -> int:
        return len(self.scales)

    @cached_property
    def rows(self) -> Indices:
        """The row of each entry."""
        return owners_of(self.starts)

    @cached_property
    def floats(self) -> csr_array:
        """For proposals only. Tiny entries underflow to a stored 0."""
        values = ratios(self.weights, self.scales[self.rows])
        return compressed(values, self.columns, self.starts, self.width)

    @property
    def is_empty(self) -> Mask:
        """By row."""
        return self.starts[1:] == self.starts[:-1]

    def norms(self) -> Integers:
        """The largest weight of each row, in magnitude. No row may be empty."""
        return np.maximum.reduceat(np.abs(self.weights), self.starts[:-1])

    def entries(self) -> Rationals:
        return _divide(self.weights, self.scales[self.rows])

    def row(self, index: int) -> dict[int, mpq]:
        span = slice(self.starts[index], self.starts[index + 1])
        scale = int(self.scales[index])
        entries = zip(self.columns[span].tolist(), self.weights[span].tolist())
        return {column: mpq(weight, scale) for column, weight in entries}

    def tidied(self) -> "Matrix":
        return self.relabelled(np.arange(self.width), self.width)

    def take(self, rows: Indices) -> "Matrix":
        entries, starts = gather(self.starts, rows)
        return Matrix(
            starts, self.columns[entries], self.weights[entries], self.scales[rows], self.width
        )

    def where(self, kept: Mask) -> "Matrix":
        """Only the entries marked."""
        entries, starts = np.flatnonzero(kept), starts_of(kept)[self.starts]
        return Matrix(starts, self.columns[entries], self.weights[entries], self.scales, self.width)

    def relabelled(self, labels: Indices, width: int) -> "Matrix":
        """Column c is added into column `labels[c]`, or dropped if that is negative."""
        columns = labels[self.columns]
        kept = columns >= 0
        return Matrix.from_entries(
            self.rows[kept], columns[kept], self.weights[kept], self.scales, width
        )

    def restricted(self, columns: Indices) -> "Matrix":
        """Only these columns, renumbered in the order given."""
        labels = np.full(self.width, -1)
        labels[columns] = np.arange(len(columns))
        if (columns[1:] <= columns[:-1]).any():
            return self.relabelled(labels, len(columns))
        renumbered = replace(self, columns=labels[self.columns], width=len(columns))
        return renumbered.where(renumbered.columns >= 0)

    def on(self, nodes: Indices) -> "Matrix":
        """The square part for these rows and columns."""
        return self.take(nodes).restricted(nodes)

    def by_column(self) -> tuple[Indices, list[int]]:
        """The entries in the order of their columns, and where each column starts among them."""
        starts = starts_of(np.bincount(self.columns, minlength=self.width))
        return np.argsort(self.columns), starts.tolist()

    def times(self, factor: mpq) -> "Matrix":
        """Every entry multiplied by `factor`. If that is 0, the zeros are kept as entries."""
        weights = multiplied(self.weights, int(factor.numerator))
        longest = int(np.diff(self.starts).max(initial=0))
        scales = multiplied(self.scales, int(factor.denominator))
        return replace(self, weights=_summable(weights, longest), scales=scales)

    def identity_minus(self, factor: mpq | int = 1) -> "Matrix":
        """I − factor·self."""
        diagonal = np.arange(len(self))
        scales = multiplied(self.scales, int(factor.denominator))
        return Matrix.from_entries(
            np.concatenate((self.rows, diagonal)),
            np.concatenate((self.columns, diagonal)),
            np.concatenate((multiplied(self.weights, -int(factor.numerator)), scales)),
            scales,
            self.width,
        )

    def __sub__(self, other: "Matrix") -> "Matrix":
        own = multiplied(self.weights, other.scales[self.rows])
        others = multiplied(other.weights, self.scales[other.rows])
        return Matrix.from_entries(
            np.concatenate((self.rows, other.rows)),
            np.concatenate((self.columns, other.columns)),
            np.concatenate((own, -others)),
            multiplied(self.scales, other.scales),
            self.width,
        )

    def weighted_sums(self, vector: NDArray[Any]) -> NDArray[Any]:
        """The product with `vector`, before each row is divided by its scale."""
        return segment_sums(self.weights * vector[self.columns], self.starts)

    def __matmul__(self, vector: Rationals) -> Rationals:
        used = np.flatnonzero(np.bincount(self.columns, minlength=self.width))
        if not _are_long(vector[used]):
            return self.weighted_sums(vector) / _divide(self.scales.astype(object), 1)
        entries = list(zip(self.columns.tolist(), self.weights.tolist()))
        rows = [entries[first:stop] for first, stop in pairwise(self.starts.tolist())]
        return long_fractions.weighted_sums(rows, vector) / self.scales.astype(object)


def powers_of(matrix: Matrix, vector: Rationals) -> Iterator[tuple[Integers, mpq]]:
    """v, Pv, P²v, …, each in lowest integers, with the factor that it was multiplied by."""
    scales = matrix.scales.astype(object)
    common = np.lcm.reduce(scales)
    numerators, denominator = over_common_denominator(vector)
    power, multiple, factors = objects(numerators), mpq(denominator), common // scales
    while True:
        yield power, multiple
        power = matrix.weighted_sums(power) * factors
        divisor = gmpy2.gcd(*power) or 1
        power, multiple = power // divisor, multiple * common / divisor


def _are_long(values: Rationals) -> bool:
    return all(type(value) is mpq for value in values) and any(
        value.denominator.bit_length() > _LONG_BITS for value in values
    )
