"""One stationary policy that does what a draw between deterministic ones does.

It takes each action in proportion to how often the drawn policy is expected to take it (Derman and
Strauch 1966). Where one of them stays for ever, the long-run shares of time take the place of those
counts. That fails if one policy stays where another passes through to somewhere else.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from gmpy2 import mpq

from drlexact.exact.digraph import Digraph, ends_of
from drlexact.exact.matrix import Matrix
from drlexact.exact.rationals import ONE, Indices, Mask, Rationals, filled
from drlexact.model.view import RowView
from drlexact.safety.hitting import expected_visits, hitting_probability, states_between


class _Run:
    """A deterministic policy, followed from the start."""

    def __init__(self, view: RowView, policy: Indices, gamma: mpq) -> None:
        self.policy, self._start, self._gamma = policy, view.start, gamma
        self._matrix = view.matrix.take(policy)
        self.graph = Digraph.of(self._matrix)
        self.reached = self.graph.reachable(np.array([view.start]))

    @cached_property
    def stays(self) -> Mask:
        """The states that it can visit for ever. Under a discount, no run lasts."""
        return self.reached & self.graph.closed() & (self._gamma == 1)

    def visits(self, wanted: Mask, stop: Mask) -> Rationals:
        """The expected visits to the `wanted` states, before the run enters `stop`."""
        matrix = self._matrix.where(~stop[self._matrix.rows])
        visits, states = filled(len(stop)), states_between(matrix, self._start, wanted)
        if len(states):
            visits[states] = expected_visits(matrix.times(self._gamma), self._start, states)
        return visits

    def shares_of_time(self, wanted: Mask) -> Rationals:
        """The long-run share of time in each of the `wanted` states."""
        shares, components = filled(len(wanted)), self.graph.components
        for component in np.unique(components[wanted & self.stays]):
            is_member = components == component
            entered = hitting_probability(self._matrix, self._start, is_member, None)
            shares[is_member] = _stationary(self._matrix.on(np.flatnonzero(is_member))) * entered
        return shares


def drawn(
    view: RowView, draws: Sequence[tuple[mpq, Indices]], gamma: mpq = ONE
) -> Rationals | None:
    """The chances by row of a stationary policy that earns what drawing one of these policies
    does, or None if this method finds none."""
    runs = [_Run(view, policy, gamma) for _, policy in draws]
    left, right = runs[0], runs[-1]
    lasting = left.stays | right.stays
    if not _stay_together(runs, lasting):
        return None
    uses = [np.where(lasting, run.stays, run.reached) for run in runs]
    is_disputed = uses[0] & uses[-1] & (left.policy != right.policy)
    weights = []
    for (share, _), run, is_used in zip(draws, runs, uses):
        often = run.visits(is_disputed & ~lasting, lasting)
        often[lasting] = run.shares_of_time(is_disputed)[lasting]
        weights.append(np.where(is_disputed, often * share, is_used * ONE))
    return _in_proportion(view, [run.policy for run in runs], weights)


def with_detour(view: RowView, policy: Indices, cycle: Indices, steps: mpq) -> Rationals | None:
    """The chances by row of a policy that adds, to what `policy` does, so many expected steps in
    the `cycle` of rows. None unless `policy` passes through the cycle, and stays elsewhere."""
    run, states = _Run(view, policy, ONE), view.row_states[cycle]
    if run.stays[states].any() or not run.reached[states].any():
        return None
    detour, extra = policy.copy(), filled(len(policy))
    detour[states], extra[states] = cycle, _stationary(view.matrix.take(cycle).restricted(states))
    visits = run.visits(extra != 0, run.stays)
    return _in_proportion(view, [policy, detour], [visits, extra * steps])


def _stay_together(runs: list[_Run], lasting: Mask) -> bool:
    """Whether a run that meets a recurrent class of either policy is sure to end up in that class,
    or in one that overlaps it."""
    edges = [(run.graph, run.stays[run.graph.sources]) for run in runs]
    classes = Digraph(
        np.concatenate([graph.sources[is_kept] for graph, is_kept in edges]),
        np.concatenate([graph.targets[is_kept] for graph, is_kept in edges]),
        len(lasting),
    ).components
    for run in runs:
        graph, met = run.graph, np.flatnonzero(lasting & run.reached)
        if not len(met):
            continue
        fates = classes[ends_of(graph.reversed().parents(np.flatnonzero(graph.closed())))]
        is_split = fates[graph.sources] != fates[graph.targets]
        if (fates[met] != classes[met]).any() or graph.reachable(met)[
            graph.sources[is_split]
        ].any():
            return False
    return True


def _stationary(matrix: Matrix) -> Rationals:
    """The stationary distribution of an irreducible chain, from the visits between two returns."""
    visits = expected_visits(matrix.where(matrix.columns != 0), 0, np.arange(len(matrix)))
    return visits / visits.sum()


def _in_proportion(view: RowView, policies: list[Indices], weights: list[Rationals]) -> Rationals:
    """Each state takes each policy's row in proportion to its weight, or else the first one's."""
    totals, chances = np.sum(weights, axis=0), filled(len(view.matrix))
    is_used = totals != 0
    chances[policies[0][~is_used]] = ONE
    for policy, own in zip(policies, weights):
        chances[policy[is_used]] += own[is_used] / totals[is_used]
    return chances
