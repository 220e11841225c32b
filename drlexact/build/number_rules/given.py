"""The intervals in a column of numbers, which are given as pairs or computed by a reader."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from drlexact.build.columns import Column, coded
from drlexact.build.number_rules.readings import read_numbers
from drlexact.build.number_rules.row_sums import residue_numbers
from drlexact.build.number_rules.spellings import Spellings, spellings_of
from drlexact.build.uncertain import UncertainNumber
from drlexact.errors import InputError, located
from drlexact.exact.coded import Coded
from drlexact.exact.rationals import ZERO, Indices, Rationals

Place = Callable[[int], str]
_PAIRS = (list, tuple, np.ndarray)


class Parsed(NamedTuple):
    """A column of numbers. Number k is the spelling `codes[k]`.

    Some spellings are only the nominal values of the `intervals`, which are listed by code.
    """

    spellings: Spellings
    codes: Indices
    intervals: dict[int, UncertainNumber]

    @property
    def is_given(self) -> bool:
        return any(interval.is_given for interval in self.intervals.values())


def parsed(column: Column, place: Place, *, literal: bool) -> Parsed:
    """The numbers of a model's column, among which may be intervals."""
    column = coded(column)
    values = column.values
    is_plain = isinstance(values, np.ndarray) and values.dtype != object
    if is_plain or set(map(type, values)).isdisjoint((UncertainNumber, *_PAIRS)):
        return Parsed(spellings_of(column, place), column.codes, {})
    values = _with_pairs_read(column, place, literal)
    intervals = {
        k: own for k, own in enumerate(values) if type(own) is UncertainNumber and own.is_wide
    }
    nominal = [own.value if type(own) is UncertainNumber else own for own in values]
    return Parsed(spellings_of(replace(column, values=nominal), place), column.codes, intervals)


def _with_pairs_read(column: Coded, place: Place, literal: bool) -> list[Any]:
    """The values with an interval for each pair. A pair of equal ends is just that number."""
    values = list(column.values)
    pairs = [k for k, own in enumerate(values) if type(own) in _PAIRS and _has_two_items(own)]
    if not pairs:
        return values

    def place_of(pair: int) -> str:
        return place(int(np.argmax(column.codes == pairs[pair])))

    (least, lower), (most, upper) = (
        _ends(coded([values[k][end] for k in pairs]), side, place_of, literal)
        for end, side in enumerate((-1, 1))
    )
    is_point = least == most
    for pair, k in enumerate(pairs):
        try:
            values[k] = (
                values[k][0] if is_point[pair] else UncertainNumber.given(lower[pair], upper[pair])
            )
        except InputError:
            with located(place_of(pair)):
                raise
    return values


def _has_two_items(value: Any) -> bool:
    return value.shape == (2,) if isinstance(value, np.ndarray) else len(value) == 2


def _ends(column: Coded, side: int, place: Place, literal: bool) -> tuple[Rationals, Rationals]:
    """Lower (`side` −1) or upper (1) ends, as written and as read.

    A decimal is taken as written. A float is read like any other, and its error moves it outward.
    """
    numbers = spellings_of(column, place)
    written = read = numbers.values()
    if not literal and numbers.epsilons.any():
        ends = (readings := read_numbers(numbers, 0.0)).ends(readings.values())[side > 0]
        read = np.where(numbers.epsilons > 0, ends, written)
        read[residue_numbers(numbers)[0] & (numbers.sizes < 0) & (side < 0)] = ZERO
    return written[column.codes], read[column.codes]
