"""Numbers for states, in the order in which they are first met.

This is a hash table in NumPy, which takes a block of states at once. A `dict` would be three times
slower, and larger. A state's hash is its remainder by a prime, when its words are read as one
integer with the first as the least significant.
"""

from functools import reduce

import gmpy2
import numpy as np

from drlexact.exact.rationals import Indices, Integers

_FREE = np.iinfo(np.int32).max
# Far from a power of 2, so that the bits of different variables do not fall on each other.
_SLOTS_PER_STATE = 3.3
_GOLDEN_SHARE = 0.618034  # Steps of this share of the table soon leave a run of filled slots.


class StateNumbering:
    """The states met so far. Each has `width` words."""

    def __init__(self, width: int) -> None:
        self._words, self._count = np.empty((0, width), dtype=np.int64), 0
        self._make_room(1000)

    def __len__(self) -> int:
        return self._count

    @property
    def words(self) -> Indices:
        """The states in the order of their numbers."""
        return self._words[: self._count]

    def has(self, state: int) -> bool:
        """Whether a state, given as one integer, has a number."""
        slots = self._plain_slots
        slot = state % len(slots)
        while (number := slots[slot]) != _FREE:
            if int.from_bytes(self._words[number].astype("<i8", copy=False), "little") == state:
                return True
            slot = (slot + self._step) % len(slots)
        return False

    def numbers(self, words: Indices) -> Indices:
        """The number of each of these states. New ones get the next numbers."""
        known, stop = self._count, self._count + len(words)
        if stop > len(self._words):
            self._make_room(2 * stop)
        # At first each state of the block has a number of its own. Then the gaps are closed.
        self._words[known:stop], own = words, np.arange(known, stop, dtype=np.int32)
        slots = self._claimed(words, own)
        new = (self._slots[slots] == own).nonzero()[0]
        self._count += len(new)
        self._slots[slots[new]] = own[: len(new)]
        self._words[known : self._count] = words.take(new, axis=0)
        return self._slots[slots].astype(np.int64)

    def _claimed(self, words: Indices, numbers: Integers) -> Indices:
        """The slot of each state. A free one goes to the least of the `numbers` that ask for it."""
        table, prime = self._slots, len(self._slots)
        slots = words[:, -1] % prime
        for column in words.T[-2::-1]:
            slots = (slots * (2**64 % prime) + column) % prime
        waiting, tried = np.arange(len(words)), slots
        while True:
            free = (table[tried] == _FREE).nonzero()[0]
            np.minimum.at(table, tried[free], numbers[free])
            differs = self._words.take(table[tried], axis=0) != words
            strays = reduce(np.logical_or, differs.T).nonzero()[0]
            if not len(strays):
                return slots
            waiting, words, numbers = waiting[strays], words.take(strays, axis=0), numbers[strays]
            slots[waiting] = tried = (tried[strays] + self._step) % prime

    def _make_room(self, room: int) -> None:
        known, prime = self.words, int(gmpy2.next_prime(int(room * _SLOTS_PER_STATE)))
        self._words = np.empty((room, known.shape[1]), dtype=np.int64)
        self._words[: len(known)] = known
        self._slots, self._step = np.full(prime, _FREE, dtype=np.int32), int(prime * _GOLDEN_SHARE)
        self._plain_slots = self._slots.data  # This gives one entry faster than the array does.
        self._claimed(known, np.arange(len(known), dtype=np.int32))
