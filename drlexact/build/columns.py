"""Columns of numbers, in which each different spelling is kept, and later read, only once."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from fractions import Fraction
from itertools import chain, count
from numbers import Real
from operator import methodcaller
from typing import Any

import numpy as np
from gmpy2 import mpq
from numpy.typing import NDArray

from drlexact.errors import InputError, described
from drlexact.exact.coded import Coded, ranked
from drlexact.exact.rationals import objects
from drlexact.inputs.names import is_hashable
from drlexact.inputs.numbers import Number, Written

Column = Sequence[Number] | NDArray[Any] | Coded


def coded(column: Column) -> Coded:
    if isinstance(column, Coded):
        return column
    numbers: Any = column
    if isinstance(numbers, np.ndarray) and numbers.dtype.kind in "fiub":
        return Coded(*np.unique(numbers, return_inverse=True))
    kinds = set(map(type, numbers))
    if kinds in ({float}, {np.float64}, {float, np.float64}, {np.float32}):
        return coded(np.fromiter(numbers, np.result_type(*kinds), len(numbers)))
    return _coded_by(_keys(numbers, kinds), numbers)


def coded_values(values: Sequence[Any] | NDArray[Any]) -> Coded:
    """A column of any Python values. Lists and arrays in it become tuples."""
    if isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype.kind in "iu":
        return Coded(*ranked(values.astype(np.int64)))
    if isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype.kind in "fb":
        return Coded(*np.unique(values, return_inverse=True))
    positions: dict[Any, int] = defaultdict(count().__next__)
    try:
        codes = np.fromiter(map(positions.__getitem__, values), np.int64, len(values))
    except TypeError:
        return coded_values(list(map(_hashable, values)))
    return Coded(list(positions), codes)


def _hashable(value: Any) -> Any:
    value = value.tolist() if isinstance(value, np.ndarray) else value
    if isinstance(value, list | tuple):
        return tuple(map(_hashable, value))
    if not is_hashable(value):
        raise InputError(f"expected a name or a number, found {described(value)}")
    return value


def extended(numbers: Any, more: list[Number]) -> Any:
    """A column with more numbers. An array, which is read faster, stays one if they fit it."""
    if isinstance(numbers, Coded):
        codes = len(numbers.values) + np.arange(len(more))
        return Coded(extended(numbers.values, more), np.append(numbers.codes, codes))
    if not isinstance(numbers, np.ndarray):
        return [*numbers, *more]
    if all(np.dtype(type(number)) == numbers.dtype for number in more):
        return np.append(numbers, np.array(more, dtype=numbers.dtype))
    return objects(chain(numbers, more))


def _keys(numbers: Sequence[Number], kinds: set[type]) -> Iterable[object]:
    """A key for each number. Two keys are equal only if the numbers get the same reading."""
    if kinds <= {str, int, mpq, Written}:
        return numbers
    # The rules tell 0.5 from Fraction(1, 2), although they are equal; and a list has no hash.
    if all(issubclass(kind, str | int | float | np.number) for kind in kinds):
        return zip(map(type, numbers), numbers)
    if kinds <= {int, Fraction}:  # The hash of a fraction is slow.
        return map(methodcaller("as_integer_ratio"), numbers)
    return (n if isinstance(n, str) else (type(n), _identity(n)) for n in numbers)


def _coded_by(keys: Iterable[object], numbers: Sequence[Number]) -> Coded:
    positions: dict[object, int] = defaultdict(count().__next__)
    codes = np.fromiter(map(positions.__getitem__, keys), np.int64, len(numbers))
    examples = np.empty(len(positions), dtype=np.int64)
    examples[codes] = np.arange(len(codes))
    return Coded([numbers[place] for place in examples.tolist()], codes)


def _identity(number: Any) -> object:
    if isinstance(number, float | np.number):
        return number
    if type(number) in (list, tuple) and len(number) == 2:  # An interval, unless it is nested.
        return tuple((type(end), end if isinstance(end, str | Real) else id(end)) for end in number)
    if hasattr(number, "as_integer_ratio") and hasattr(number, "denominator"):
        return number.as_integer_ratio()
    return id(number)
