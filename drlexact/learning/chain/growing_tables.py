"""Tables that grow as they are used, and that are read with whole arrays of keys."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from drlexact.exact.rationals import Indices, Integers

_MOST_SLOTS = 2**18
_MIXER = 0x61C8864680B583EB  # Multiplying by this spreads keys evenly over the highest bits.


class Memo(dict[int, int]):
    """A function from whole numbers to integers, which is called once for each argument.

    Two arrays cache the dictionary, with one slot for each hash, so that NumPy finds most keys.
    """

    def __init__(self, function: Callable[[int], int]) -> None:
        self._function = function
        self._clear_cache()

    def __missing__(self, key: int) -> int:
        value = self[key] = self._function(key)
        return value

    def at(self, keys: Indices) -> Indices:
        slots = (keys * _MIXER >> self._shift) + len(self._keys) // 2
        values = self._values[slots]
        if len(missed := (self._keys[slots] != keys).nonzero()[0]):
            keys, slots = keys[missed], slots[missed]
            values[missed] = np.fromiter(map(self.__getitem__, keys.tolist()), np.int64, len(keys))
            # Where keys share a slot, only the one that took it may write its value.
            self._keys[slots] = keys
            took = self._keys[slots] == keys
            self._values[slots[took]] = values[missed[took]]
            if 2 * len(self) > len(self._keys) < _MOST_SLOTS:
                self._clear_cache()
        return values

    def _clear_cache(self) -> None:
        bits = (8 * len(self) + 256).bit_length() - 1
        self._shift, self._keys = 64 - bits, np.full(1 << bits, -1)
        self._values = np.zeros(1 << bits, dtype=np.int64)


class KeyNumbers:
    """Gives keys the numbers 0, 1, 2, … in the order in which they first appear."""

    def __init__(self) -> None:
        self._numbers: dict[int, int] = defaultdict(count().__next__)

    def __len__(self) -> int:
        return len(self._numbers)

    def add(self, keys: Integers) -> tuple[Indices, Indices]:
        """The number of each key, and the position at which each new key first appears."""
        known = len(self._numbers)
        numbers = np.fromiter(map(self._numbers.__getitem__, keys.tolist()), np.int64, len(keys))
        highest_before = np.maximum.accumulate(np.concatenate(([known - 1], numbers[:-1])))
        return numbers, np.flatnonzero(numbers > highest_before)


class GrowingArray:
    """An array of integers or of floats that can grow."""

    def __init__(self, kind: type = int, values: Iterable[Any] = ()) -> None:
        self._code = "q" if kind is int else "d"
        self._values = array(self._code, values)
        self.append = self._values.append

    def __len__(self) -> int:
        return len(self._values)

    def extend(self, values: NDArray[Any]) -> None:
        self._values.frombytes(values.astype(self._code, copy=False).tobytes())

    def __getitem__(self, positions: Indices) -> NDArray[Any]:
        return np.frombuffer(self._values, self._code)[positions]

    def __setitem__(self, positions: Indices, values: NDArray[Any] | float) -> None:
        np.frombuffer(self._values, self._code)[positions] = values

    def all(self) -> NDArray[Any]:
        return np.array(self._values, self._code)
