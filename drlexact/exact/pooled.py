"""Vectors with few different values, on which exact arithmetic is done once for each.

A model of 300,000 states often has only a few hundred different values. The work for each state is
then done by NumPy, on indices into a table of those values.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from gmpy2 import mpq
from numpy.typing import NDArray

from drlexact.exact.coded import Coded
from drlexact.exact.matrix import Matrix, segment_sums
from drlexact.exact.rationals import (
    ZERO,
    Floats,
    Indices,
    Integers,
    Mask,
    Rationals,
    by_identity,
    distinct,
    floors,
    grouped,
    magnitude,
    objects,
)

FEWEST_ROWS = 200  # With fewer rows, finding the equal ones costs more than the arithmetic.
# Copies are left out if rows are this long, and if less than this share of the entries remains.
LEAST_MEAN_LENGTH, MOST_ORIGINAL = 8, 0.6
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_COARSENING = 2**32
_PRIME = 2**61 - 1


@dataclass(frozen=True, eq=False)
class Pooled(Coded):
    """A coded vector of rationals. Values may be unused or equal, except after `of` or `merged`."""

    values: Rationals

    @classmethod
    def of(cls, values: Rationals) -> "Pooled":
        return cls(*distinct(values))

    @classmethod
    def regathered(cls, values: Rationals) -> "Pooled":
        """The inverse of `expanded`. Unlike `of`, it costs nothing for the length of the values."""
        samples, codes = by_identity(values)
        return cls(values[samples], codes)

    @classmethod
    def constant(cls, size: int, value: mpq = ZERO) -> "Pooled":
        return cls(objects([value]), np.zeros(size, dtype=np.int64))

    def expanded(self) -> Rationals:
        return self.values[self.codes]

    def nonzero(self) -> Mask:
        return self.values.astype(bool)[self.codes]

    def trimmed(self) -> "Pooled":
        """The same vector without unused values."""
        is_used = np.zeros(len(self.values), dtype=bool)
        is_used[self.codes] = True
        if is_used.all():
            return self
        return Pooled(self.values[is_used], (np.cumsum(is_used) - 1)[self.codes])

    def merged(self) -> "Pooled":
        """The same vector, in which entries are equal exactly if their codes are."""
        trimmed = self.trimmed()
        return Pooled.of(trimmed.values)[trimmed.codes]

    def replaced(self, positions: Indices, other: "Pooled") -> "Pooled":
        """A copy with `other` at these positions."""
        codes = self.codes.copy()
        codes[positions] = other.codes + len(self.values)
        return Pooled(np.concatenate((self.values, other.values)), codes)

    def proportions(self) -> Floats:
        """Floats in about the same proportions, of which the largest is near 1."""
        trimmed = self.trimmed()
        exponent = magnitude(trimmed.values)
        values = trimmed.values * mpq(2) ** -exponent if exponent else trimmed.values
        return values.astype(float)[trimmed.codes]

    def __mul__(self, factor: mpq | int) -> "Pooled":
        trimmed = self.trimmed()
        return Pooled(trimmed.values * factor, trimmed.codes)

    def __add__(self, other: "Pooled") -> "Pooled":
        return other if not any(self.values) else self._combined(operator.add, other)

    def __sub__(self, other: "Pooled") -> "Pooled":
        return self._combined(operator.sub, other)

    def _combined(
        self, operation: Callable[[Rationals, Rationals], Rationals], other: "Pooled"
    ) -> "Pooled":
        if not any(other.values):
            return self
        samples, codes = grouped(self.codes * len(other.values) + other.codes)
        return Pooled(operation(self[samples].expanded(), other[samples].expanded()), codes)


def coarsened(values: Rationals, noise: mpq) -> Pooled:
    """Rounded so that values which differ only by `noise` nearly always become equal."""
    # The cuts lie a third of the way along, since round numbers would straddle round cuts.
    steps = (floors(values, 1 / noise) + _COARSENING // 3) // _COARSENING
    return Pooled.of(steps) * (noise * _COARSENING)


def product(matrix: Matrix, vector: Pooled) -> Pooled:
    """`matrix @ vector`, computed once for each different row of weights and values."""
    if not any(vector.values):
        return Pooled.constant(len(matrix))
    samples, groups = alike_rows(matrix, vector.codes)
    return Pooled(by_level(matrix.take(samples), vector) @ vector.values, groups)


def by_level(matrix: Matrix, vector: Pooled) -> Matrix:
    """`matrix` with a column for each value of `vector`. A row may then repeat a column."""
    columns = vector.codes[matrix.columns]
    return Matrix(matrix.starts, columns, matrix.weights, matrix.scales, len(vector.values))


def alike_rows(matrix: Matrix, labels: Indices, *keys: Indices) -> tuple[Indices, Indices]:
    """Groups of rows that have the same `keys`, and entry for entry the same weight and the same
    label of the column. Gives one row of each group, and the group of each row.

    A hash proposes the groups, and a comparison proves them. Equal rows may stay apart.
    """
    rows = np.arange(len(matrix))
    if len(matrix) < FEWEST_ROWS:
        return rows, rows
    targets, firsts = labels[matrix.columns], matrix.starts[:-1]
    places = np.arange(len(targets)) - firsts[matrix.rows]
    row_keys = (np.diff(matrix.starts), matrix.scales, *keys)
    entry_hashes = _hashed(targets, matrix.weights, places)
    hashes = _hashed(segment_sums(entry_hashes, matrix.starts), *row_keys)
    shift = np.uint64(len(rows).bit_length() + 1)  # This leaves room for `ascending_order`.
    samples, groups = grouped((hashes >> shift).view(np.int64))
    peers = samples[groups]
    differs = np.zeros(len(matrix), dtype=bool)
    for key in row_keys:
        differs |= key != key[peers]
    twins = firsts[np.where(differs, rows, peers)][matrix.rows] + places
    unequal = (targets != targets[twins]) | (matrix.weights != matrix.weights[twins])
    differs[matrix.rows[unequal]] = True
    strays = np.flatnonzero(differs)
    groups[strays] = len(samples) + np.arange(len(strays))
    return np.concatenate((samples, strays)), groups


class Originals(NamedTuple):
    """The first of each group of equal rows, and for every row the place of its own among those."""

    rows: Indices
    images: Indices


def originals(matrix: Matrix, *keys: Indices) -> Originals | None:
    """Of rows that are equal, and have the same `keys`; None if leaving out copies saves little.

    Tables often give every action that a state lacks the row of some default.
    """
    if len(matrix.columns) < LEAST_MEAN_LENGTH * len(matrix):
        return None
    groups = alike_rows(matrix, np.arange(matrix.width), *keys)[1]
    _, firsts, groups = np.unique(groups, return_index=True, return_inverse=True)
    rows, places = np.unique(firsts, return_inverse=True)
    is_worthwhile = np.diff(matrix.starts)[rows].sum() < MOST_ORIGINAL * len(matrix.columns)
    return Originals(rows, places[groups]) if is_worthwhile else None


def _hashed(*columns: Integers) -> NDArray[np.uint64]:
    hashes = np.ones(len(columns[0]), dtype=np.uint64)
    for column in columns:
        words = column % _PRIME if column.dtype == object else column
        hashes += words.astype(np.int64, copy=False).view(np.uint64)
        hashes *= _MIXER
        hashes ^= hashes >> np.uint64(29)
    return hashes
