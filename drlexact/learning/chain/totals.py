"""Expected totals along a chain that has been cut off, and the chances of events on it.

A total is an exact rational if nothing unknown can be reached and the system is small enough.
Otherwise it is an enclosure, proved by `visits`.
"""

import math
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np
from gmpy2 import mpq
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from drlexact.exact.digraph import Digraph
from drlexact.exact.enclosure import Enclosure
from drlexact.exact.linear.elimination import Elimination, TooMuchFill
from drlexact.exact.linear.systems import System
from drlexact.exact.matrix import Matrix, starts_of
from drlexact.exact.pooled import Pooled
from drlexact.exact.rationals import (
    ONE,
    ZERO,
    Indices,
    Mask,
    Rationals,
    filled,
    objects,
    to_fraction,
)
from drlexact.learning.chain.bellman import rounded_down
from drlexact.learning.chain.edge_chain import EdgeChain
from drlexact.learning.chain.visits import Visits, summed
from drlexact.learning.chain.work import INTEGER, RECORD, Budget

_THIN_FILL = 6  # updates for each entry, in an elimination that is still worth finishing
_LIKELY_LIFETIME = 1000  # steps. The error of a total is about this many times that of the visits.


class EdgeCosts(NamedTuple):
    """Taking edge `edges[k]` costs `amounts.at(k)`, which is not negative."""

    edges: Indices
    amounts: Pooled

    @classmethod
    def counting(cls, marked: Mask) -> "EdgeCosts":
        edges = np.flatnonzero(marked)
        return cls(edges, Pooled.constant(len(edges), ONE))


class Leaves(NamedTuple):
    """The chain is cut off at `nodes[k]`, where the rest of the total is between `lower` and
    `upper` at `codes[k]`."""

    nodes: Indices
    codes: Indices
    lower: Rationals
    upper: Rationals

    @classmethod
    def up_to(cls, nodes: Indices, highest: mpq) -> "Leaves":
        return cls(nodes, np.zeros_like(nodes), filled(1), filled(1, highest))

    @property
    def is_exact(self) -> bool:
        return bool((self.lower == self.upper)[self.codes].all())


class ChainTotals:
    """Totals on one chain. They share one solve, on the nodes that lead to `relevant` ones.

    Args:
        accuracy: How much the solve may add to the width of a total.
        exact_work: The most work that one exact solve may be expected to take.
    """

    def __init__(
        self, chain: EdgeChain, relevant: Indices, accuracy: mpq, work: Budget, exact_work: float
    ) -> None:
        self._chain, self._relevant, self._accuracy = chain, relevant, accuracy
        self._work, self._exact_work = work, exact_work

    def total(self, costs: EdgeCosts, leaves: Leaves, ceiling: mpq | None) -> Enclosure:
        """The expected total from the start. At no node is it above `ceiling`, if that is given."""
        if leaves.is_exact and (total := self._exact_total(costs, leaves)) is not None:
            return Enclosure.exactly(to_fraction(total))
        unit, flows = self._visits.unit, self._visits.from_start
        taken = summed(costs.amounts.codes, flows.edges[costs.edges], len(costs.amounts.values))
        arrived = summed(leaves.codes, flows.arrivals[leaves.nodes], len(leaves.lower))
        cost = rounded_down(costs.amounts.values, unit)
        lower = taken @ cost + arrived @ rounded_down(leaves.lower, unit)
        upper = taken @ (cost + 1) + arrived @ (rounded_down(leaves.upper, unit) + 1)
        largest, beyond = max(costs.amounts.values, default=ZERO), ZERO
        if ceiling is None:
            if (steps := self._visits.lifetime()) is None:
                return Enclosure(Fraction(0), math.inf)
            ceiling, beyond = steps * largest + leaves.lower.max(), leaves.upper.max()
        error = mpq(flows.error, unit)
        margin = error * (ceiling + largest * np.bincount(costs.edges).max(initial=0))
        return Enclosure(
            to_fraction(max(ZERO, mpq(lower, unit**2) - margin)),
            to_fraction(mpq(upper, unit**2) + margin + error * beyond),
        )

    def chance(self, events: Mask, leaves: Leaves) -> Enclosure:
        """The probability that an edge marked in `events` is ever taken."""
        chain, totals = self._chain, self
        if events.any() and chain.leading_to(chain.sources[events])[chain.targets[events]].any():
            # An event can follow another, so the first must end the chain.
            targets = np.where(events, chain.size, chain.targets)
            stopped = EdgeChain(chain.size + 1, chain.sources, targets, chain.factors)
            reached = stopped.graph.reachable(np.zeros(1, dtype=np.int64))
            kept = reached[leaves.nodes]
            leaves = leaves._replace(nodes=leaves.nodes[kept], codes=leaves.codes[kept])
            events = events & reached[chain.sources]
            relevant = np.concatenate((chain.sources[events], leaves.nodes))
            totals = ChainTotals(stopped, relevant, self._accuracy, self._work, self._exact_work)
        return _probability(totals.total(EdgeCosts.counting(events), leaves, mpq(2)))

    def chances_of_more(self, events: Mask, unknown: Indices, count: int) -> list[Enclosure]:
        """For each K below `count`, the probability that more than K marked edges are taken.

        At the nodes `unknown` the chain is cut off, and any number of events may follow.
        """
        if not events.any() and not len(unknown):
            return [Enclosure.exactly(Fraction(0))] * count
        # Only nodes that can be reached with fewer than `count` events matter.
        is_near = _fewest_events(self._chain, events) < count
        self._work.add(INTEGER * len(events))
        kept = is_near[self._chain.sources]
        (chain, numbers), events = self._chain.take(kept).compacted(), events[kept]
        unknown = numbers[unknown[is_near[unknown]]]
        unmarked, marked = chain.take(~events), chain.take(events)
        inner = unmarked.leading_to(np.concatenate((marked.sources, unknown)))
        inner[unknown] = False
        if not len(unknown) and (chances := self._exact_chances(unmarked, marked, inner, count)):
            return chances
        # An event leads to a copy of its target, from where the next round starts.
        copied = np.where(events, chain.targets + chain.size, chain.targets)
        doubled = EdgeChain(2 * chain.size, chain.sources, copied, chain.factors)
        visits = Visits(doubled, np.pad(inner, (0, chain.size)), self._accuracy / count, self._work)
        flows, error, cut_off, chances = visits.from_start, 0, 0, []
        while True:
            onward = flows.arrivals[chain.size :]
            error, cut_off = error + flows.error, cut_off + flows.arrivals[unknown].sum()
            ends = onward.sum() - error, onward.sum() + cut_off + error
            chances.append(_probability(Enclosure(*(Fraction(end, visits.unit) for end in ends))))
            if len(chances) == count:
                return chances
            flows = visits.flows(np.concatenate((onward, np.zeros(chain.size, dtype=object))))

    @cached_property
    def _visits(self) -> Visits:
        chain = self._chain
        has_edges = np.bincount(chain.sources, minlength=chain.size) > 0
        inner = chain.leading_to(self._relevant) & has_edges
        return Visits(chain, inner, self._accuracy / _LIKELY_LIFETIME, self._work)

    def _exact_total(self, costs: EdgeCosts, leaves: Leaves) -> mpq | None:
        chain, is_costly = self._chain, leaves.upper.astype(bool)[leaves.codes]
        sources = np.concatenate((chain.sources[costs.edges], leaves.nodes[is_costly]))
        if not len(sources) or not (is_live := chain.leading_to(sources))[0]:
            return ZERO
        live = np.flatnonzero(is_live)
        inside = chain.take(is_live[chain.sources] & is_live[chain.targets])
        if RECORD * _THIN_FILL * len(inside.sources) > self._exact_work:
            return None
        charged = chain.take(costs.edges).exact_rows(costs.amounts.codes, len(costs.amounts.values))
        by_node = charged @ costs.amounts.values if len(costs.edges) else filled(chain.size)
        by_node[leaves.nodes] = leaves.upper[leaves.codes]
        matrix = inside.exact_rows(inside.targets, chain.size).on(live).identity_minus()
        self._work.add(RECORD * _THIN_FILL * len(matrix.columns))
        # Where little fills in, eliminating the other unknowns is far cheaper than finding them,
        # as each of them has as many digits as the first.
        rows = [matrix.row(index) for index in range(len(matrix))]
        try:
            factors = Elimination(rows, _THIN_FILL * len(matrix.columns), first_only=True)
        except TooMuchFill:
            return System(matrix).solve(by_node[live])[0] if self._affords(matrix, 1) else None
        return factors.solve(by_node[live].tolist())[0]

    def _exact_chances(
        self, unmarked: EdgeChain, marked: EdgeChain, inner: Mask, count: int
    ) -> list[Enclosure]:
        """The chances, or nothing if they would cost too much."""
        if not inner[0]:
            return [Enclosure.exactly(Fraction(0))] * count
        if RECORD * len(unmarked.sources) * count > self._exact_work:
            return []
        live = np.flatnonzero(inner)
        matrix = unmarked.exact_rows(unmarked.targets, unmarked.size).on(live).identity_minus()
        if not self._affords(matrix, count):
            return []
        system, events = System(matrix), marked.exact_rows(marked.targets, marked.size).take(live)
        after, chances = filled(unmarked.size, ONE), []
        for _ in range(count):
            costs, after = events @ after, filled(unmarked.size)
            after[live] = system.solve(costs)
            chances.append(Enclosure.exactly(to_fraction(after[0])))
        return chances

    def _affords(self, matrix: Matrix, solves: int) -> bool:
        """Whether to solve for all unknowns. Each is as long as its block's determinant."""
        blocks = Digraph.of(matrix).components
        sizes = np.bincount(blocks)
        bits = np.bincount(
            blocks, objects(int(s).bit_length() for s in matrix.scales).astype(float)
        )
        lifting = np.bincount(blocks[matrix.rows]) @ bits
        cost = solves * (RECORD * len(matrix.columns) + lifting + sizes @ (bits / 64) ** 2)
        if cost <= self._exact_work:
            self._work.add(float(cost))
        return bool(cost <= self._exact_work)


def _probability(chance: Enclosure) -> Enclosure:
    return Enclosure(max(chance.lower, Fraction(0)), min(chance.upper, Fraction(1)))


def _fewest_events(chain: EdgeChain, events: Mask) -> Indices:
    """For each node, the least number of marked edges on a path to it from the start."""
    order = np.argsort(chain.sources, kind="stable")
    starts = starts_of(np.bincount(chain.sources, minlength=chain.size)).astype(np.int32)
    # An event is longer than any path without one. Lengths are whole, so floats add them exactly.
    lengths = np.where(events[order], float(chain.size), 1.0)
    graph = csr_array((lengths, chain.targets[order].astype(np.int32), starts), (chain.size,) * 2)
    return dijkstra(graph, indices=0) // chain.size
