"""Vectors with few different values, kept as those values and a code for each entry.

What must be done in Python is then done once for each value, and the rest by NumPy, on the codes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from gmpy2 import mpq, to_binary

from drlexact.exact.rationals import Indices


@dataclass(frozen=True, eq=False)
class Coded:
    """The vector whose entry k is `values[codes[k]]`. Values may be unused, or equal."""

    values: Any  # A list or an array.
    codes: Indices

    @staticmethod
    def repeated(value: object, count: int) -> "Coded":
        return Coded([value], np.zeros(count, dtype=np.int64))

    def __len__(self) -> int:
        return len(self.codes)

    def __iter__(self) -> Iterator[Any]:
        return map(self.values.__getitem__, self.codes.tolist())

    def __getitem__(self, positions: Indices) -> Self:
        return replace(self, codes=self.codes[positions])

    def at(self, position: int) -> Any:
        return self.values[self.codes[position]]


def ranked(integers: Indices) -> tuple[list[int], Indices]:
    """The different integers in ascending order, and the rank of each entry among them."""
    low = int(integers.min(initial=np.iinfo(np.int64).max))
    if len(integers) and int(integers.max()) - low < 4 * len(integers) + 1024:  # No need to sort.
        is_present = np.bincount(distances := integers - low) > 0
        return (is_present.nonzero()[0] + low).tolist(), (is_present.cumsum() - 1)[distances]
    values, codes = np.unique(integers, return_inverse=True)
    return values.tolist(), codes


def zipped(columns: Sequence[Coded]) -> Coded:
    """The column of tuples. Only the tuples that occur are made."""
    codes = np.zeros(len(columns[0]), dtype=np.int64)
    count = 1
    for column in columns:
        if len(column.values) > 1:
            present, codes = ranked(codes * len(column.values) + column.codes)
            count = len(present)
    if not len(codes):
        return Coded([], codes)
    samples = np.zeros(count, dtype=np.int64)
    samples[codes] = np.arange(len(codes))
    parts = ([own.values[code] for code in own.codes[samples].tolist()] for own in columns)
    return Coded(list(zip(*parts)), codes)


def merged(column: Coded) -> Coded:
    """The same column with equal values listed once."""
    places: dict[Any, int] = {}
    values: list[Any] = []
    moves = []
    for value in column.values:
        # Bytes are quicker to hash than a rational. For other objects, identity is always safe.
        key = (
            to_binary(value)
            if type(value) is mpq
            else value
            if type(value) is int
            else (id(value),)
        )
        moves.append(places.setdefault(key, len(values)))
        if len(places) > len(values):
            values.append(value)
    return Coded(values, np.array(moves, dtype=np.int64)[column.codes])


def compacted(column: Coded) -> Coded:
    """The same column without the values that it does not use, and with equal ones listed once."""
    used, codes = ranked(column.codes)
    return merged(Coded([column.values[code] for code in used], codes))
