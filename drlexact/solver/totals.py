"""Expected totals: where they are infinite, and where they do not exist.

A total is infinite where the gain is not 0. Elsewhere the bias is the long-run average of the
expected partial sums. It is a total only if the rewards of a run stop, so that those sums have a
limit. They go on if a run can stay in a cycle whose rewards cancel, exactly or on average.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from gmpy2 import mpq

from drlexact.errors import InputError, listed, quoted
from drlexact.exact.digraph import Digraph
from drlexact.exact.pooled import Pooled
from drlexact.exact.rationals import ONE, ZERO, Indices, Mask, Rationals, first_of
from drlexact.graph.components import lasting_rows, surely_reaching
from drlexact.model.view import RowView
from drlexact.questions.dead_ends import arrived_states
from drlexact.solver.advantages import advantages

_NO_LIMIT = "its partial sums have no limit, as rewards of both signs go on for ever"


class Undefined(NamedTuple):
    """The states that have no total, because of the cycles that they lead to in `graph`."""

    states: Mask
    graph: Digraph
    is_in_cycle: Mask
    cause: str

    @classmethod
    def leading_to(cls, view: RowView, rows: Indices, is_bad: Mask, cause: str) -> "Undefined":
        """The states from which the policy that takes `rows` may take a bad row for ever."""
        graph = Digraph.of(view.matrix.take(rows), view.row_states[rows])
        is_in_cycle = np.zeros(graph.size, dtype=bool)
        is_in_cycle[view.row_states[rows[is_bad[rows]]]] = True
        is_in_cycle &= graph.closed()
        states = graph.reversed().reachable(np.flatnonzero(is_in_cycle))
        return cls(states, graph, is_in_cycle, cause)

    def refusal(self, view: RowView, state: int) -> InputError:
        found, components = self.graph.breadth_first(np.array([state])), self.graph.components
        nearest = found[self.is_in_cycle[found]][0]
        cycle = listed(view.states[s] for s in found[components[found] == components[nearest]])
        doubt = " of the nominal model, which may be due to the precision of the input"
        return InputError(
            f"there is no total from state {quoted(view.states[state])}: {self.cause} "
            f"in the cycle through {cycle}{doubt if view.is_uncertain else ''}"
        )


class FiniteTotals(NamedTuple):
    values: Rationals  # They mean nothing where the total is infinite or undefined.
    undefined: Undefined | None = None


class Totals:
    """The expected total from each state, in the solver's sign.

    Attributes:
        drifts: Where this is not 0, the total is infinite with the same sign.
        finite: Gives the other totals. They are computed only if one is needed.
    """

    def __init__(
        self, view: RowView, drifts: Rationals, finite: Callable[[], FiniteTotals]
    ) -> None:
        self._view, self.drifts, self.finite = view, drifts, cache(finite)

    def exists(self, state: int) -> bool:
        if self.drifts[state]:
            return True
        undefined = self.finite().undefined
        return undefined is None or not undefined.states[state]

    def require_all(self) -> None:
        """Refuse the first total that does not exist, if there is one."""
        if not (is_finite := self.drifts == 0).any():
            return
        undefined = self.finite().undefined
        if undefined and (state := first_of(undefined.states & is_finite)) is not None:
            raise undefined.refusal(self._view, state)

    def __getitem__(self, state: int) -> mpq | float:
        """A rational or ±`math.inf`. A total that does not exist is refused, naming the cycle."""
        if drift := self.drifts[state]:
            return math.inf if drift > 0 else -math.inf
        values, undefined = self.finite()
        if undefined is not None and undefined.states[state]:
            raise undefined.refusal(self._view, state)
        return values[state]


def policy_totals(view: RowView, taken: Mask, term: Callable[[int], Rationals]) -> Totals:
    """The totals of a stationary policy, from the rows that it takes and its gain and bias."""
    rows = np.flatnonzero(taken)
    if not view.objective.must_arrive:
        return Totals(view, term(0), lambda: FiniteTotals(term(1), _unsettled(view, rows)))
    drifts = np.where(may_miss(view, rows), view.objective.signed(ONE), ZERO)
    return Totals(view, drifts, lambda: FiniteTotals(term(1)))


def may_miss(view: RowView, rows: Indices) -> Mask:
    """The states from which the policy that takes these rows may never arrive."""
    graph = Digraph.of(view.matrix.take(rows), view.row_states[rows])
    return graph.reversed().reachable(np.flatnonzero(graph.closed() & ~arrived_states(view)))


def best_totals(view: RowView, policy: Indices, gains: Pooled, biases: Pooled) -> FiniteTotals:
    """The best bias is a total wherever some policy attains it whose rewards surely stop.

    `policy` attains it too, but may choose a cycle where a way out is just as good.
    """
    undefined, is_level = _unsettled(view, policy), ~gains.nonzero()
    if undefined is None or not (undefined.states & is_level).any():
        return FiniteTotals(biases.expanded())
    matrix, owners = view.matrix, view.row_states
    rows = np.flatnonzero(is_level[owners] & matrix.where(~is_level[matrix.columns]).is_empty)
    rows = best_rows(view, rows, biases)
    is_idle = ~paying_rows(view) & ~biases.nonzero()[owners]
    resting = owners[lasting_rows(matrix, owners, rows[is_idle[rows]])]
    settles = surely_reaching(matrix, owners, rows, np.unique(resting))
    return FiniteTotals(biases.expanded(), undefined._replace(states=undefined.states & ~settles))


def best_rows(view: RowView, rows: Indices, totals: Pooled) -> Indices:
    """Those of `rows` whose reward, plus the expected total after it, is their state's total."""
    return advantages(view, rows, totals, Pooled(*view.reward_levels)[rows]).tied


def paying_rows(view: RowView) -> Mask:
    """The rows that can earn something other than 0, even if their expected reward is 0."""
    if view.entry_rewards is None:
        return Pooled(*view.reward_levels).nonzero()
    return ~view.matrix.where(view.entry_rewards.astype(bool)).is_empty


def require_limit(view: RowView, rows: Indices, is_paying: Mask) -> None:
    """Refuse the total from the initial state of a policy of gain 0, if its rewards go on."""
    undefined = Undefined.leading_to(view, rows, is_paying, _NO_LIMIT)
    if undefined.states[view.start]:
        raise undefined.refusal(view, view.start)


def _unsettled(view: RowView, rows: Indices) -> Undefined | None:
    """The states from which the rewards of this policy may never stop. That matters only where
    the gain is 0, so only if rewards have both signs."""
    levels = view.reward_levels[0]
    if view.entry_rewards is None and not levels[0] < 0 < levels[-1]:
        return None
    return Undefined.leading_to(view, rows, paying_rows(view), _NO_LIMIT)
