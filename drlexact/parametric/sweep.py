"""The Blackwell optimal policy for every value of the parameter, from the lower end up.

Whether an action beats a policy near γ = 1 is decided by the first term of Q − V that is not 0, and
each term is a rational function of the parameter. Policy iteration needs only the signs of these
terms. So it runs exactly at an algebraic point, and likewise just above one. The policy that is
optimal just above a point stays so, with the same action sets, until the next root of any first
term. The sweep alternates between such roots and the intervals that they bound.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import count
from typing import NamedTuple

from drlexact.exact.polynomial.algebraic import Algebraic
from drlexact.exact.polynomial.rational_functions import RationalFunction, weighted_sum
from drlexact.exact.polynomial.signs import Place, SignChart
from drlexact.parametric.chain import FunctionChain
from drlexact.parametric.function_model import FunctionModel
from drlexact.parametric.limits import require_affordable_sweep
from drlexact.parametric.ties import TieTest
from drlexact.progress import announce
from drlexact.solver.solution import solve


class PolicySeries:
    """The terms of Q − V for every row, under a policy that is given as one row for each state."""

    def __init__(self, model: FunctionModel, policy: list[int]) -> None:
        self._model, self.policy = model, policy
        self._states = model.view.row_states.tolist()
        self.chain = FunctionChain([model.rows[row] for row in policy])
        self.rivals = [row for row, state in enumerate(self._states) if policy[state] != row]
        self._charts: dict[tuple[int, int], SignChart] = {}

    def advantage(self, row: int, order: int) -> RationalFunction:
        """The term of this order in Q − V, provided that all earlier ones are 0."""
        action, state, values = self._model.rows[row], self._states[row], self.chain.term(order)
        terms = [*action.terms(values), (-action.scale, values[state])]
        scaled = weighted_sum(terms + self.chain.source(action, state, order))
        return RationalFunction(scaled.top, scaled.bottom * action.scale)

    def chart(self, row: int, order: int) -> SignChart:
        if (row, order) not in self._charts:
            self._charts[row, order] = self._model.chart(self.advantage(row, order))
        return self._charts[row, order]

    def compare(self, place: Place) -> tuple[list[int] | None, dict[int, int]]:
        """A better policy at `place`; or else None, and the order at which each worse row loses."""
        tied, orders = self.rivals, dict[int, int]()
        for order in count():
            signs = {row: self.chart(row, order).sign(place) for row in tied}
            if better := [row for row, sign in signs.items() if sign > 0]:
                switched = {self._states[row]: row for row in better}
                return [switched.get(state, row) for state, row in enumerate(self.policy)], {}
            orders |= {row: order for row, sign in signs.items() if sign < 0}
            tied = [row for row, sign in signs.items() if not sign]
            if tied and order == 1:  # Once true ties are removed, the loop is sure to end.
                actions = {row: (self._states[row], self._model.rows[row]) for row in tied}
                tied = sorted(actions.keys() - self._tie_test.ties(actions, place))
            if not tied:
                break
        return None, orders

    @cached_property
    def _tie_test(self) -> TieTest:
        return TieTest(self.chain.rows)


class Stretch(NamedTuple):
    """A point or an open interval, on which one policy is optimal and the action sets are fixed."""

    place: Place  # The point, or the values just above the interval's lower end.
    upper: Algebraic
    series: PolicySeries
    losing_orders: dict[int, int]  # For each row outside A*, the first order at which Q < V.


def sweep(model: FunctionModel, marks: list[Algebraic]) -> Iterator[Stretch]:
    """Intervals and the points between them, in ascending order. `marks` become points too."""
    require_affordable_sweep(model)
    series = PolicySeries(model, solve(model.view).policy.tolist())
    point, end = model.ends
    while True:
        announce(f"finding the regions: {model.variable} is at {point}")
        series, orders = _optimum(model, series, Place(point, True))
        roots = (series.chart(row, order).next_root(point) for row, order in orders.items())
        upper = min([end, *(mark for mark in marks if mark > point), *filter(None, roots)])
        yield Stretch(Place(point, True), upper, series, orders)
        if upper is end:
            return
        point = upper
        point.minimise()
        series, orders = _optimum(model, series, Place(point, False))
        yield Stretch(Place(point, False), point, series, orders)


def _optimum(
    model: FunctionModel, series: PolicySeries, place: Place
) -> tuple[PolicySeries, dict[int, int]]:
    while True:
        better, orders = series.compare(place)
        if better is None:
            return series, orders
        series = PolicySeries(model, better)
