"""The corners of a front, found by weighing the cost against the value.

The pairs (cost, value) that policies achieve form a convex set. Weighing by the slope between two
corners gives a corner between them, or else proves that they are neighbours.
"""

import heapq
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from itertools import count, pairwise
from typing import NamedTuple

from gmpy2 import mpq

from drlexact.exact.linear.inverses import Unstable
from drlexact.exact.rationals import ONE, ZERO, Indices
from drlexact.progress import announce
from drlexact.safety.tradeoff.reduction import Reduced
from drlexact.solver.weighted import LEAST_COST, MOST_VALUE, Corner, Unbounded, Weights

_FLOAT_STEPS = 60
_MARGIN = mpq(1, 2**28)  # Floats find a slope to within this share, unless they are misled.

Pair = tuple[mpq, mpq]  # A cost and a value.


class HullEdge(NamedTuple):
    """The best policy under a limit: it follows `right` with probability `share`, else `left`."""

    left: Corner
    right: Corner
    share: mpq = ZERO

    @property
    def point(self) -> Pair:
        left, right, share = self
        return (
            left.cost + share * (right.cost - left.cost),
            left.value + share * (right.value - left.value),
        )


class Hull:
    """The front of one problem. Each part is computed only if it is asked for."""

    def __init__(self, reduced: Reduced) -> None:
        self.reduced, self._problem = reduced, reduced.problem

    @cached_property
    def first(self) -> Corner:
        """The corner of least cost."""
        return self._problem.best(LEAST_COST)

    @cached_property
    def ending(self) -> tuple[Corner, Unbounded | None]:
        """The last corner; and if the front rises on from it, the cycle that has that slope."""
        weights, cycle = MOST_VALUE, None
        while True:
            try:
                return self._problem.best(weights), cycle
            except Unbounded as steeper:
                weights, cycle = Weights(-steeper.value, steeper.cost), steeper

    def within(self, limit: mpq) -> HullEdge | None:
        """The greatest value at no more than this cost, up to the last corner."""
        near = self._near(limit)
        right = next((corner for corner in near if corner.cost > limit), None)
        left = next((corner for corner in reversed(near) if corner.cost <= limit), None)
        if left is None and not near and self._seems_slack(limit):
            right = self.ending[0]
            if right.cost <= limit:
                return HullEdge(right, right)
        if (left := left or self.first).cost >= limit:
            return HullEdge(left, left) if left.cost == limit else None
        if (right := right or self.ending[0]).cost <= limit:
            return HullEdge(right, right)
        while left.cost < limit and (found := _between(self._problem.best, left, right)):
            left, right = (found, right) if found.cost <= limit else (left, found)
        return HullEdge(left, right, (limit - left.cost) / (right.cost - left.cost))

    def corners(self, left: Corner, right: Corner, most: int) -> tuple[list[Corner], list[Pair]]:
        """The corners from `left` to `right`, but at `most` so many. If some are left out, also the
        corners of a line that the front does not pass. Wide gaps between the two close first."""
        if left.cost == right.cost:
            return [left], []
        found, numbers = [left, right], count()
        unproved = [(ZERO, next(numbers), left, right)]
        while unproved:
            announce(f"finding the front: {len(found):,} corners")
            *_, left, right = unproved[0]
            if (middle := _between(self._problem.best, left, right)) and len(found) >= most:
                break
            heapq.heappop(unproved)
            if middle:
                found.append(middle)
                for ends in pairwise((left, middle, right)):
                    heapq.heappush(unproved, (-_gap(*ends), next(numbers), *ends))
        found.sort(key=lambda corner: corner.cost)
        if not unproved:
            return found, []
        peaks = {left.cost: _peak(left, right) for *_, left, right in unproved}
        points = (point for own in found for point in ((own.cost, own.value), peaks.get(own.cost)))
        return found, list(dict.fromkeys(filter(None, points)))

    @cached_property
    def _guessed_ends(self) -> tuple[Corner, Corner] | None:
        with suppress(Unstable):
            return self._problem.guess(LEAST_COST), self._problem.guess(MOST_VALUE)
        return None

    def _seems_slack(self, limit: mpq) -> bool:
        """Whether floats take the limit to be above the least cost, so that the last corner is
        likelier to be the answer than the first."""
        return self._guessed_ends is not None and self._guessed_ends[0].cost < limit

    def _near(self, limit: mpq) -> list[Corner]:
        """Two proved corners, by rising cost, that floats take to be on either side of the limit.
        There are none if the limit seems to lie at an end of the front."""
        if self._guessed_ends is None:
            return []
        left, right = self._guessed_ends
        with suppress(Unstable, Unbounded):
            for step in range(_FLOAT_STEPS):
                announce(f"seeking the slope in floats: step {step + 1}")
                if not (left.cost < limit < right.cost and left.value < right.value):
                    return []
                if not (found := _between(self._problem.guess, left, right)):
                    break
                left, right = (found, right) if found.cost <= limit else (left, found)
            slope = _chord(left, right)
            steeper = slope._replace(cost=slope.cost * (1 + _MARGIN))
            flatter = slope._replace(cost=slope.cost * (1 - _MARGIN))
            left = self._problem.best(steeper, left.policy)
            return [left, self._problem.best(flatter, left.policy)]
        return []


def _chord(left: Corner, right: Corner) -> Weights:
    """The weights at which both corners score the same."""
    return Weights((left.value - right.value) / (right.cost - left.cost), ONE)


def _between(
    best: Callable[[Weights, Indices], Corner], left: Corner, right: Corner
) -> Corner | None:
    """A corner above the line through these two, if there is one."""
    weights = _chord(left, right)
    found = best(weights, left.policy)
    return found if weights.score(found) > weights.score(left) else None


def _peak(left: Corner, right: Corner) -> Pair:
    """Where the lines meet that prove each corner best. The front between them lies below both."""
    (a, b), (c, d) = left.weights, right.weights
    if not (determinant := a * d - b * c):
        return left.cost, left.value
    first, second = left.weights.score(left), right.weights.score(right)
    return (first * d - b * second) / determinant, (a * second - first * c) / determinant


def _gap(left: Corner, right: Corner) -> mpq:
    """Twice the area of the triangle in which the front between two corners lies."""
    cost, value = _peak(left, right)
    width, rise = right.cost - left.cost, right.value - left.value
    return (value - left.value) * width - (cost - left.cost) * rise
