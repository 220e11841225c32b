"""Columns with few different values, on which arithmetic is done once for each value."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from gmpy2 import mpq, to_binary

from drlexact.exact.rationals import Indices
from drlexact.prism.language.arithmetic import Value


class Levels(NamedTuple):
    """A column whose item i is `values[codes[i]]`."""

    values: list[Value]
    codes: Indices

    @classmethod
    def repeated(cls, value: Value, count: int) -> "Levels":
        return cls([value], np.zeros(count, dtype=np.int64))

    @classmethod
    def of(cls, integers: Indices) -> "Levels":
        """The different integers in ascending order, without sorting if their range is short."""
        low = int(integers.min(initial=np.iinfo(np.int64).max))
        if len(integers) and int(integers.max()) - low < 4 * len(integers) + 1024:
            is_present = np.bincount(distances := integers - low) > 0
            return cls(
                (is_present.nonzero()[0] + low).tolist(), (is_present.cumsum() - 1)[distances]
            )
        values, codes = np.unique(integers, return_inverse=True)
        return cls(values.tolist(), codes)


def zipped(columns: Sequence[Levels]) -> Levels:
    """The column of tuples. Only the tuples that occur are made."""
    codes = np.zeros(len(columns[0].codes), dtype=np.int64)
    count = 1
    for column in columns:
        if len(column.values) > 1:
            present, codes = Levels.of(codes * len(column.values) + column.codes)
            count = len(present)
    if not len(codes):
        return Levels([], codes)
    samples = np.zeros(count, dtype=np.int64)
    samples[codes] = np.arange(len(codes))
    parts = ([values[code] for code in own[samples].tolist()] for values, own in columns)
    return Levels(list(zip(*parts)), codes)


def merged(column: Levels) -> Levels:
    """The same column with equal values listed once."""
    places: dict[Any, int] = {}
    values: list[Value] = []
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
    return Levels(values, np.array(moves, dtype=np.int64)[column.codes])


def compacted(column: Levels) -> Levels:
    """The same column without the values that it does not use, and with equal ones listed once."""
    used, codes = Levels.of(column.codes)
    return merged(Levels([column.values[code] for code in used], codes))
