"""The front between any two quantities of a model."""

import math
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, NamedTuple

from gmpy2 import mpq

from drlexact.exact.rationals import ONE, Indices, Rationals, filled
from drlexact.model.memory import Copies
from drlexact.model.view import RowView
from drlexact.safety.tradeoff.discounted_risk import DEPENDS_ON_TIME
from drlexact.safety.tradeoff.hull import Hull, HullEdge
from drlexact.safety.tradeoff.mixing import drawn, with_detour
from drlexact.safety.tradeoff.quantities import Amount, Quantity
from drlexact.safety.tradeoff.reduction import FrontReduction, Reduced, reduced

Pair = tuple[mpq, Amount]  # A cost and a value, in the user's signs.
Draws = list[tuple[mpq, Rationals]]  # Policies with memory, each with its probability.


class Best(NamedTuple):
    """The best value under a limit on the cost, and the least cost at which it is had.

    `draws` gives policies for the model with memory, by their chances for each row. Drawing one at
    the start attains that pair. If the pair `is_past_corners`, it gives none unless the policy of
    the last corner passes through the cycle that earns the rest. Nor does it if the best policy
    depends on the time.
    """

    cost: mpq
    value: Amount
    draws: Callable[[], Draws]
    is_past_corners: bool = False


class Front:
    """All that policies can achieve of two quantities. Everything here is in the user's signs.

    A probability or a total goes with either of those, or with a long-run average as the value.
    A risk also goes with a discounted value. Otherwise both quantities must be of one kind. A
    policy does not count if one of them may be infinitely bad for it.
    """

    def __init__(self, view: RowView, value: Quantity, cost: Quantity) -> None:
        view.require_endless("a trade-off")
        self.view, self.value, self.cost = view, value, cost
        self._cost_sign, self._value_sign = 1 if cost.minimize else -1, -1 if value.minimize else 1
        self._found: dict[mpq, Best | None] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Front, (self.view, self.value, self.cost)

    @property
    def copies(self) -> Copies:
        """The model with memory, whose last mode follows all events."""
        return self._reduction.copies

    @property
    def mixes_discounts(self) -> bool:
        """Whether only the value is discounted. The front can then have endless corners."""
        return self.value.kind == "discounted" != self.cost.kind

    def within(self, limit: mpq) -> Best | None:
        """The best value at a cost of at most `limit`, or of at least that if more is better.
        None if no policy keeps the limit."""
        if limit not in self._found:
            self._found[limit] = self._within(limit * self._cost_sign)
        return self._found[limit]

    def _within(self, limit: mpq) -> Best | None:
        finite, endless = self._hulls
        if endless and (edge := endless.within(limit)) and edge.point[1]:
            draws = partial(self._draws, endless.reduced, edge)
            return Best(*self._signed(edge.point[0], math.inf), draws)
        if finite is None or (edge := finite.within(limit)) is None:
            return None
        cost, value = edge.point
        if cost < limit and (cycle := finite.ending[1]):
            steps = (limit - cost) / cycle.cost
            draws = partial(_detour, finite.reduced, edge.left.policy, cycle.rows, steps)
            return Best(*self._signed(limit, value + steps * cycle.value), draws, True)
        return Best(*self._signed(cost, value), partial(self._draws, finite.reduced, edge))

    def corners(
        self, most: int, between: tuple[mpq, mpq] | None = None
    ) -> tuple[list[Pair], list[Pair]]:
        """At `most` so many corners, from the best cost on; and if there are more, those of a line
        that the front does not pass. `between` two costs, only the corners of the edges there."""
        finite, endless = self._hulls
        if endless and endless.ending[0].value:
            # Any chance of an infinite value is enough, so all of the front past its start has it.
            if endless.first.value or finite is None:
                return [self._signed(endless.first.cost, math.inf)], []
            start = self._signed(finite.first.cost, finite.first.value)
            return [start, self._signed(endless.ending[0].cost, math.inf)], []
        if finite is None:
            return [], []
        if between is None:
            left, right = finite.first, finite.ending[0]
        else:
            low, high = map(finite.within, sorted(cost * self._cost_sign for cost in between))
            if high is None:
                return [], []
            left, right = low.left if low else finite.first, high.right if high.share else high.left
        inner, outer = finite.corners(left, right, most)
        return [self._signed(*own[:2]) for own in inner], [self._signed(*own) for own in outer]

    @property
    def best_cost(self) -> mpq | None:
        """The cost of the first corner, if any policy counts."""
        hull = self._hulls[1] or self._hulls[0]
        return hull and hull.first.cost * self._cost_sign

    @property
    def final_slope(self) -> mpq | None:
        """If the front goes on past its last corner, the value for each further unit of cost."""
        finite, endless = self._hulls
        if finite is None or (endless and endless.ending[0].value) or not finite.ending[1]:
            return None
        cycle = finite.ending[1]
        return cycle.value / cycle.cost * self._value_sign * self._cost_sign

    @cached_property
    def _reduction(self) -> FrontReduction:
        return reduced(self.view, self.value, self.cost)

    @cached_property
    def _hulls(self) -> list[Hull | None]:
        parts = self._reduction.finite, self._reduction.endless
        return [None if part is None else Hull(part) for part in parts]

    def _signed(self, cost: mpq, value: Amount) -> Pair:
        return cost * self._cost_sign, value * self._value_sign

    def _draws(self, part: Reduced, edge: HullEdge) -> Draws:
        view, ends = part.view, ((1 - edge.share, edge.left), (edge.share, edge.right))
        if any(share and corner.policy is DEPENDS_ON_TIME for share, corner in ends):
            return []
        draws = [(share, part.lifted(corner.policy)) for share, corner in ends if share]
        chances = None if self.mixes_discounts else drawn(view, draws, self.cost.gamma)
        if chances is not None:
            return [(ONE, chances)]
        return [(share, _chances_of(view, policy)) for share, policy in draws]


def _detour(part: Reduced, policy: Indices, cycle: Indices, steps: mpq) -> Draws:
    chances = with_detour(part.view, part.lifted(policy), part.rows[cycle], steps)
    return [] if chances is None else [(ONE, chances)]


def _chances_of(view: RowView, policy: Indices) -> Rationals:
    chances = filled(len(view.matrix))
    chances[policy] = ONE
    return chances
