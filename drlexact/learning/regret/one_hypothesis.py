"""One strategy under one true hypothesis: regret, delegations, and the chances of going wrong.

Each figure is an expected total on the unfolded chain. By Proposition 1, the regret is the
discounted total of V − Q. What lies beyond the frontier is bracketed by the bounds on its future.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Literal

import numpy as np
from gmpy2 import mpq

from drlexact.exact.enclosure import Enclosure
from drlexact.exact.rationals import ONE, Floats, Indices, filled, objects, to_fraction
from drlexact.learning.chain.delegation_bound import delegation_bound
from drlexact.learning.chain.future_bounds import CHANCE_UNIT, Unsettled
from drlexact.learning.chain.totals import ChainTotals, EdgeCosts, Leaves
from drlexact.learning.chain.unfolding import Edges, Unfolding
from drlexact.learning.chain.work import Budget

Figure = Literal[
    "regret", "expected_delegations", "delegations_exceed", "truth_discarded", "trap_action"
]
FLAGS: dict[Figure, Unsettled] = {
    "regret": Unsettled.REGRET,
    "expected_delegations": Unsettled.DELEGATION,
    "delegations_exceed": Unsettled.DELEGATION,
    "truth_discarded": Unsettled.DISCARD,
    "trap_action": Unsettled.TRAP,
}
_USEFUL_BOUND = 10**4  # A looser bound on the delegations to come is not worth unfolding for.


@dataclass(frozen=True)
class Performance:
    """The figures under one true hypothesis. Those that were not asked for are None.

    Attributes:
        regret: The regret of equation (11).
        expected_delegations: The expected number of delegations in the whole run. The upper end
            is infinite unless a bound is proved.
        delegations_exceed: For each K, the probability of more than K delegations.
        truth_discarded: The probability that the true hypothesis is ever discarded.
        trap_action: The probability that the agent or the advisor ever takes a trap action.
        policy: π* of this hypothesis.
        nodes: How many nodes of the chain were expanded.
        finite: Whether the chain was unfolded to its end, as far as the figures depend on it.
        within_width: Whether every enclosure is as narrow as was asked.
    """

    regret: Enclosure
    expected_delegations: Enclosure | None
    delegations_exceed: Mapping[int, Enclosure] | None
    truth_discarded: Enclosure | None
    trap_action: Enclosure | None
    policy: Mapping[str, str]
    nodes: int
    finite: bool
    within_width: bool


class FigureProver:
    """Proves the figures on a chain as it stands, and says where unfolding would narrow them."""

    def __init__(self, chain: Unfolding, width: Fraction, highest: int, work: Budget) -> None:
        self._chain, self._width, self._highest, self._work = chain, width, highest, work
        self._stepper, self._world = chain.stepper, chain.stepper.worlds[0]
        self._exact_work = work.limit / 4

    def performance(self, asked: Collection[Figure]) -> tuple[Performance, set[Figure]]:
        """The figures, and those of them that are wider than was asked."""
        chain, edges = self._chain, self._chain.edges()
        found: dict[Figure, list[Enclosure]] = {"regret": [self._regret(edges)]}
        events = (edges.traps | edges.discards | edges.delegates) & (len(asked) > 1)
        # An event in a closed class of nodes happens infinitely often, so it cannot be counted.
        recurs = edges.chain.graph.closed()[edges.chain.sources] if events.any() else events
        repeats, events = (recurs & edges.delegates).any(), events & ~recurs
        relevant = np.concatenate((edges.chain.sources[events], chain.frontier()))
        totals = ChainTotals(
            edges.chain, relevant, mpq(self._width) / 8, self._work, self._exact_work
        )
        delegating = self._leaves(Unsettled.DELEGATION)
        if "expected_delegations" in asked:
            found["expected_delegations"] = [
                Enclosure.exactly(math.inf) if repeats else self._count(edges, totals, delegating)
            ]
        if "delegations_exceed" in asked:
            count = self._highest + 1
            found["delegations_exceed"] = totals.chances_of_more(edges.delegates, delegating, count)
        if "truth_discarded" in asked:
            found["truth_discarded"] = [
                totals.chance(edges.discards, self._risky_leaves(Unsettled.DISCARD))
            ]
        if "trap_action" in asked:
            found["trap_action"] = [totals.chance(edges.traps, self._risky_leaves(Unsettled.TRAP))]
        found = {key: [part.rounded(self._width) for part in parts] for key, parts in found.items()}
        wide = {key for key, parts in found.items() if any(p.width > self._width for p in parts)}
        single = {key: parts[0] for key, parts in found.items()}
        tail = found.get("delegations_exceed")
        performance = Performance(
            regret=single["regret"],
            expected_delegations=single.get("expected_delegations"),
            delegations_exceed=dict(enumerate(tail)) if tail else None,
            truth_discarded=single.get("truth_discarded"),
            trap_action=single.get("trap_action"),
            policy=self._world.strategy.setting.policy(self._world.truth),
            nodes=chain.size,
            finite=not len(chain.frontier()),
            within_width=not wide,
        )
        return performance, wide

    def widths(self, nodes: Indices, figures: Collection[Figure]) -> Floats:
        """About how much of the widest of these figures is unknown at each node."""
        stepper, entries = self._stepper, self._chain.entries[nodes]
        flags, widths = stepper.flags[entries], np.zeros(len(nodes))
        for figure in figures:
            if figure == "regret":
                span = float(min(self._world.span, Fraction(10) ** 100))
                width = span * (stepper.float_upper[entries] - stepper.float_lower[entries])
            elif figure == "expected_delegations":
                bound = self._delegation_bound
                width = float(bound) if bound is not None and bound <= _USEFUL_BOUND else 0
            elif figure == "delegations_exceed":
                width = 1
            else:
                width = self._chance_bounds(nodes, FLAGS[figure]) / CHANCE_UNIT
            widths = np.maximum(widths, width * (flags & int(FLAGS[figure]) != 0))
        return widths

    @cached_property
    def _delegation_bound(self) -> mpq | None:
        return delegation_bound(self._world)

    def _leaves(self, flag: Unsettled) -> Indices:
        """The leaves at which `flag` is open."""
        leaves = self._chain.leaves()
        return leaves[self._stepper.flags[self._chain.entries[leaves]] & int(flag) != 0]

    def _regret(self, edges: Edges) -> Enclosure:
        stepper, leaves = self._stepper, self._chain.leaves()
        entries, codes = np.unique(self._chain.entries[leaves], return_inverse=True)
        lower, upper = (
            objects(map(end.__getitem__, entries)) for end in (stepper.lower, stepper.upper)
        )
        relevant = np.concatenate(
            (edges.chain.sources[edges.gaps.edges], leaves[upper.astype(bool)[codes]])
        )
        largest_gap = max(edges.gaps.amounts.values, default=ONE)
        accuracy = mpq(self._width / self._world.span) / (8 * largest_gap + 8)
        totals = ChainTotals(edges.discounted, relevant, accuracy, self._work, self._exact_work)
        total = totals.total(edges.gaps, Leaves(leaves, codes, lower, upper), ONE)
        if not total.is_exact:  # The bounds at the start may be narrower at either end.
            start = self._world.model.view.start
            least = to_fraction(self._world.at_start.lower[start])
            most = to_fraction(self._world.at_start.upper[start])
            total = Enclosure(max(total.lower, least), min(total.upper, most))
        return total.scaled(self._world.span)

    def _count(self, edges: Edges, totals: ChainTotals, delegating: Indices) -> Enclosure:
        bound = self._delegation_bound if len(delegating) else ONE
        ends = Leaves.up_to(delegating, ONE if bound is None else bound)
        total = totals.total(EdgeCosts.counting(edges.delegates), ends, None)
        return Enclosure(total.lower, math.inf) if bound is None else total

    def _risky_leaves(self, flag: Unsettled) -> Leaves:
        """The leaves from which a trap or a discard may still come, with a bound on its chance."""
        leaves = self._leaves(flag)
        levels, codes = np.unique(self._chance_bounds(leaves, flag), return_inverse=True)
        return Leaves(
            leaves, codes, filled(len(levels)), levels.astype(object) * mpq(1, CHANCE_UNIT)
        )

    def _chance_bounds(self, nodes: Indices, flag: Unsettled) -> Indices:
        """Bounds on the chance of a trap or of a discard from each node, times `CHANCE_UNIT`."""
        if flag == Unsettled.TRAP and not self._world.traps_need_discard:
            return np.full(len(nodes), CHANCE_UNIT)
        bounds = self._chain.discard_bounds(nodes)
        return np.where(bounds < 0, CHANCE_UNIT, bounds)
