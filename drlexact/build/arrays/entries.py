"""Dense arrays, nested lists and SciPy's sparse matrices, as lists of their entries."""

import math
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array, issparse

from drlexact.errors import InputError
from drlexact.exact.rationals import Indices, grouped, objects, positions_in
from drlexact.inputs.frames import is_list
from drlexact.inputs.limits import require_small


class Entries(NamedTuple):
    """The entries of an array that are not 0. A place may repeat, and then its values add up."""

    shape: tuple[int, ...]
    places: tuple[Indices, ...]  # one array of indices for each axis
    values: NDArray[Any]  # in their own dtype, which tells the number rules their precision

    def at(self, places: tuple[Indices, ...]) -> NDArray[Any]:
        """The value in each of `places`. No place may repeat among the entries."""
        keys, wanted = (np.ravel_multi_index(each, self.shape) for each in (self.places, places))
        positions = positions_in(keys, wanted)
        found = np.zeros(len(wanted), dtype=self.values.dtype)
        found[positions >= 0] = self.values[positions[positions >= 0]]
        return found


class EndArrays(NamedTuple):
    """Two arrays of one shape, with the lower and the upper end of each number."""

    lower: Any
    upper: Any


def paired(lower: NDArray[Any], upper: NDArray[Any]) -> NDArray[Any]:
    """A pair for each number whose ends differ."""
    return objects(least if least == most else (least, most) for least, most in zip(lower, upper))


def _entries_between(ends: EndArrays) -> Entries:
    lower, upper = (entries_of(array, summed=True) for array in ends)
    if lower.shape != upper.shape:
        raise InputError(f"its shape {lower.shape} is not that of its upper ends, {upper.shape}")
    keys = np.concatenate([np.ravel_multi_index(own.places, own.shape) for own in (lower, upper)])
    places = np.unravel_index(keys[grouped(keys)[0]], upper.shape)
    return Entries(upper.shape, places, paired(lower.at(places), upper.at(places)))


def is_sparse(given: Any) -> bool:
    """Whether `given` is a sparse array, or a list that holds some."""
    is_flat = is_list(given) and getattr(given, "ndim", 1) == 1
    return issparse(given) or (is_flat and any(map(issparse, given)))


def entries_of(given: Any, *, summed: bool = False) -> Entries:
    """The entries of an array or a list of matrices. With `summed`, no place repeats."""
    if isinstance(given, EndArrays):
        return _entries_between(given)
    if not is_sparse(given):
        array = np.atleast_1d(dense(given))
        places = np.nonzero((array != 0) & (array != "0") if array.dtype == object else array)
        return Entries(array.shape, places, array[places])
    if issparse(given):
        matrix = coo_array(given, copy=True)
        _require_real(matrix.dtype)
        if summed:
            if matrix.dtype.kind in "iu" and matrix.dtype.itemsize < 8:  # Sums could overflow.
                matrix.data = matrix.data.astype(np.int64)
            matrix.sum_duplicates()
        kept = matrix.data != 0
        places = tuple(axis[kept].astype(np.int64) for axis in matrix.coords)
        return Entries(matrix.shape, places, matrix.data[kept])
    shapes, inner, values = zip(*(entries_of(matrix, summed=summed) for matrix in given))
    if len(set(shapes)) > 1:
        raise InputError("the matrices have different shapes")
    outer = np.repeat(np.arange(len(shapes)), list(map(len, values)))
    places = (outer, *map(np.concatenate, zip(*inner)))
    is_uniform = len({part.dtype for part in values}) == 1
    joined = np.concatenate(values) if is_uniform else objects(chain(*values))
    return Entries((len(shapes), *shapes[0]), places, joined)


def dense(given: Any) -> NDArray[Any]:
    """As an array of numbers, without making floats of the integers and fractions in a list."""
    if issparse(given):
        require_small(8 * math.prod(given.shape))
        given = given.toarray()
    if np.ma.is_masked(given):
        raise InputError("some entries are masked; say what they are with `.filled(0)`")
    if (
        isinstance(given, np.ndarray)
        and given.dtype == object
        and any(map(is_list, given.flat[:1]))
    ):
        given = given.tolist()
    try:
        array = np.asarray(given)
    except ValueError:
        raise InputError("the rows have different lengths") from None
    _require_real(array.dtype)
    # A list can mix floats with text or long integers, which one NumPy type would round.
    may_be_rounded = array.dtype.kind == "f" and isinstance(given, list | tuple)
    if array.dtype.kind == "U" or (may_be_rounded and _has_long_numbers(array)):
        return np.array(given, dtype=object)
    return array


def _has_long_numbers(array: NDArray[Any]) -> bool:
    return bool((np.isfinite(array) & (abs(array) >= np.float64(2**53))).any())


def _require_real(dtype: np.dtype[Any]) -> None:
    if dtype.kind not in "biufOU":
        raise InputError(f"expected real numbers, found {dtype}")
