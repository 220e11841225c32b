"""The order in which Storm holds the edges of a location.

Choices with the same label, or none, are named by their order, so it decides what an advisor or a
scheduler from Storm means. Storm adds one edge at a time, and sorts by action after each. It uses
the GNU C++ library's introsort, which moves equal items about; so the same moves are made here.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from drlexact.exact.rationals import Indices

_STABLE_SIZE = 16  # Up to this size, the library sorts by insertion, which keeps ties in order.
# The work is quadratic, so past these numbers of edges they keep the order of the file.
_MAX_WITH_ONE_ACTION = 20_000
_MAX_WITH_SEVERAL = 1_000


def storm_order(actions: Sequence[int]) -> list[int]:
    """The positions of edges with these action numbers, in Storm's order within each action."""
    different = len(set(actions))
    most = _MAX_WITH_ONE_ACTION if different == 1 else _MAX_WITH_SEVERAL
    if different == len(actions) or not _STABLE_SIZE < len(actions) <= most:
        return list(range(len(actions)))
    keys, order = np.array(actions), np.arange(_STABLE_SIZE)
    for new in range(_STABLE_SIZE, len(keys)):
        order = np.append(order[np.argsort(keys[order], kind="stable")], new)
        order = order[_introsort(keys[order], 2 * (len(order).bit_length() - 1))]
    return order.tolist()


def _introsort(keys: Indices, depth: int) -> Indices:
    """Where each item comes from, before the last pass, which is a stable sort."""
    if len(keys) <= _STABLE_SIZE:
        return np.arange(len(keys))
    if not depth:
        return np.array(_heapsort(keys.tolist()))
    places, cut = _partition(keys)
    parts = []
    for part in places[:cut], places[cut:]:
        own = keys[part]
        is_even = own.min() == own.max()
        parts.append(
            part[_of_equals(len(own), depth - 1) if is_even else _introsort(own, depth - 1)]
        )
    return np.concatenate(parts)


@lru_cache(maxsize=64)
def _of_equals(count: int, depth: int) -> Indices:
    return _introsort(np.zeros(count, dtype=np.int64), depth)


def _heapsort(keys: list[int]) -> list[int]:
    heap = list(range(len(keys)))

    def sift(top: int, size: int, item: int) -> None:
        """Move the hole at `top` down to a leaf, and then up to where the item belongs."""
        hole = top
        while (child := 2 * hole + 1) < size:
            if child + 1 < size and keys[heap[child + 1]] >= keys[heap[child]]:
                child += 1
            heap[hole], hole = heap[child], child
        while hole > top and keys[heap[parent := (hole - 1) // 2]] < keys[item]:
            heap[hole], hole = heap[parent], parent
        heap[hole] = item

    for top in reversed(range(len(heap) // 2)):
        sift(top, len(heap), heap[top])
    for last in reversed(range(1, len(heap))):
        item, heap[last] = heap[last], heap[0]
        sift(0, last, item)
    return heap


def _partition(keys: Indices) -> tuple[Indices, int]:
    """Hoare's partition round a median of three: where each item comes from, and the cut."""
    places = np.arange(len(keys))
    first, middle, last = 1, len(keys) // 2, len(keys) - 1
    if keys[first] < keys[middle]:
        pivot = middle if keys[middle] < keys[last] else last if keys[first] < keys[last] else first
    else:
        pivot = first if keys[first] < keys[last] else last if keys[middle] < keys[last] else middle
    places[0], places[pivot] = pivot, 0
    rest = keys[places[1:]]
    ups = (rest >= keys[pivot]).nonzero()[0] + 1
    downs = (rest <= keys[pivot]).nonzero()[0][::-1] + 1
    pairs = min(len(ups), len(downs))
    swaps = np.count_nonzero(ups[:pairs] < downs[:pairs])
    places[ups[:swaps]], places[downs[:swaps]] = places[downs[:swaps]], places[ups[:swaps]]
    return places, int(min([*ups[swaps : swaps + 1], *downs[:swaps][-1:]]))
