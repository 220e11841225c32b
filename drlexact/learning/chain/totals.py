"""Expected totals along a walk that has been cut off, and the chances of events on it.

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
    Integers,
    Mask,
    Rationals,
    filled,
    objects,
    to_fraction,
)
from drlexact.learning.chain import work as prices
from drlexact.learning.chain.decisions import rounded_down
from drlexact.learning.chain.visits import Visits, summed
from drlexact.learning.chain.walk import Walk
from drlexact.learning.chain.work import Work

_THIN_FILL = 6  # updates for each entry, in an elimination that is still worth finishing
_LIKELY_LIFETIME = 1000


class Charges(NamedTuple):
    """Taking edge `edges[k]` costs `costs.at(k)`, which is not negative."""

    edges: Indices
    costs: Pooled

    @classmethod
    def counting(cls, marked: Mask) -> "Charges":
        edges = np.flatnonzero(marked)
        return cls(edges, Pooled.constant(len(edges), ONE))


class Ends(NamedTuple):
    """The walk is cut off at `nodes[k]`, where the rest of the total is between two levels."""

    nodes: Indices
    codes: Indices
    lower: Rationals
    upper: Rationals

    @classmethod
    def up_to(cls, nodes: Indices, highest: mpq) -> "Ends":
        return cls(nodes, np.zeros_like(nodes), filled(1), filled(1, highest))

    @property
    def is_exact(self) -> bool:
        return bool((self.lower == self.upper)[self.codes].all())


class Totals:
    """Totals on one walk. They share one solve, on the nodes that lead to `relevant` ones.

    Args:
        accuracy: How much the solve may add to the width of a total.
        exact_work: The most work that one exact solve may be expected to take.
    """

    def __init__(
        self, walk: Walk, relevant: Indices, accuracy: mpq, work: Work, exact_work: float
    ) -> None:
        self._walk, self._relevant, self._accuracy = walk, relevant, accuracy
        self._work, self._exact_work = work, exact_work

    def total(self, charges: Charges, ends: Ends, ceiling: mpq | None) -> Enclosure:
        """The expected total from the start. At no node is it above `ceiling`, if that is given."""
        if ends.is_exact and (total := self._exact_total(charges, ends)) is not None:
            return Enclosure.exactly(to_fraction(total))
        unit, flows = self._visits.unit, self._visits.from_start
        taken = _by_code(flows.edges[charges.edges], charges.costs.codes, charges.costs.values)
        arrived = _by_code(flows.arrivals[ends.nodes], ends.codes, ends.lower)
        cost = rounded_down(charges.costs.values, unit)
        lower = taken @ cost + arrived @ rounded_down(ends.lower, unit)
        upper = taken @ (cost + 1) + arrived @ (rounded_down(ends.upper, unit) + 1)
        dearest, beyond = max(charges.costs.values, default=ZERO), ZERO
        if ceiling is None:
            if (steps := self._visits.lifetime()) is None:
                return Enclosure(Fraction(0), math.inf)
            ceiling, beyond = steps * dearest + ends.lower.max(), ends.upper.max()
        error = mpq(flows.error, unit)
        margin = error * (ceiling + dearest * np.bincount(charges.edges).max(initial=0))
        return Enclosure(
            to_fraction(max(ZERO, mpq(lower, unit**2) - margin)),
            to_fraction(mpq(upper, unit**2) + margin + error * beyond),
        )

    def chance(self, events: Mask, ends: Ends) -> Enclosure:
        """The probability that an edge marked in `events` is ever taken."""
        walk, totals = self._walk, self
        if events.any():
            self._work.add(prices.GRAPH_PASS * len(events))
            if walk.leading_to(walk.sources[events])[walk.targets[events]].any():
                # An event can follow another, so the first must end the walk.
                stopped = Walk(
                    walk.size + 1,
                    walk.sources,
                    np.where(events, walk.size, walk.targets),
                    walk.factors,
                )
                reached = stopped.graph.reachable(np.zeros(1, dtype=np.int64))
                kept = reached[ends.nodes]
                ends = ends._replace(nodes=ends.nodes[kept], codes=ends.codes[kept])
                events = events & reached[walk.sources]
                relevant = np.concatenate((walk.sources[events], ends.nodes))
                totals = Totals(stopped, relevant, self._accuracy, self._work, self._exact_work)
        return _probability(totals.total(Charges.counting(events), ends, mpq(2)))

    def chances_of_more(self, events: Mask, unknown: Indices, count: int) -> list[Enclosure]:
        """For each K below `count`, the probability that more than K marked edges are taken.

        At the nodes `unknown` the walk is cut off, and any number of events may follow.
        """
        if not events.any() and not len(unknown):
            return [Enclosure.exactly(Fraction(0))] * count
        # Only nodes that can be reached with fewer than `count` events matter.
        is_near = _fewest_events(self._walk, events) < count
        self._work.add(3 * prices.GRAPH_PASS * len(events))
        walk, events = (
            self._walk.take(is_near[self._walk.sources]),
            events[is_near[self._walk.sources]],
        )
        walk, numbers = walk.compacted()
        unknown = numbers[unknown[is_near[unknown]]]
        quiet, marked = walk.take(~events), walk.take(events)
        inner = quiet.leading_to(np.concatenate((marked.sources, unknown)))
        inner[unknown] = False
        if not len(unknown) and (chances := self._exact_chances(quiet, marked, inner, count)):
            return chances
        # An event leads to a copy of its target, from where the next round starts.
        copied = np.where(events, walk.targets + walk.size, walk.targets)
        doubled = Walk(2 * walk.size, walk.sources, copied, walk.factors)
        visits = Visits(doubled, np.pad(inner, (0, walk.size)), self._accuracy / count, self._work)
        flows, error, cut_off, chances = visits.from_start, 0, 0, []
        while True:
            onward = flows.arrivals[walk.size :]
            error, cut_off = error + flows.error, cut_off + flows.arrivals[unknown].sum()
            ends = onward.sum() - error, onward.sum() + cut_off + error
            chances.append(_probability(Enclosure(*(Fraction(end, visits.unit) for end in ends))))
            if len(chances) == count:
                return chances
            flows = visits.flows(np.concatenate((onward, np.zeros(walk.size, dtype=object))))

    @cached_property
    def _visits(self) -> Visits:
        walk = self._walk
        self._work.add(prices.GRAPH_PASS * len(walk.sources))
        inner = walk.leading_to(self._relevant) & np.bincount(
            walk.sources, minlength=walk.size
        ).astype(bool)
        return Visits(walk, inner, self._accuracy / _LIKELY_LIFETIME, self._work)

    def _exact_total(self, charges: Charges, ends: Ends) -> mpq | None:
        walk, is_costly = self._walk, ends.upper.astype(bool)[ends.codes]
        sources = np.concatenate((walk.sources[charges.edges], ends.nodes[is_costly]))
        if not len(sources) or not (is_live := walk.leading_to(sources))[0]:
            return ZERO
        live, inside = (
            np.flatnonzero(is_live),
            walk.take(is_live[walk.sources] & is_live[walk.targets]),
        )
        if prices.EXACT_UPDATE * _THIN_FILL * len(inside.sources) > self._exact_work:
            return None
        charged = walk.take(charges.edges).exact_rows(
            charges.costs.codes, len(charges.costs.values)
        )
        costs = charged @ charges.costs.values if len(charges.edges) else filled(walk.size)
        costs[ends.nodes] = ends.upper[ends.codes]
        matrix = inside.exact_rows(inside.targets, walk.size).on(live).identity_minus()
        self._work.add(prices.EXACT_UPDATE * _THIN_FILL * len(matrix.columns))
        # Where little fills in, eliminating the other unknowns is far cheaper than finding them,
        # as each of them has as many digits as the first.
        rows = [matrix.row(index) for index in range(len(matrix))]
        try:
            factors = Elimination(rows, _THIN_FILL * len(matrix.columns), first_only=True)
        except TooMuchFill:
            return System(matrix).solve(costs[live])[0] if self._affords(matrix, 1) else None
        return factors.solve(costs[live].tolist())[0]

    def _exact_chances(self, quiet: Walk, marked: Walk, inner: Mask, count: int) -> list[Enclosure]:
        """The chances, or nothing if they would cost too much."""
        if not inner[0]:
            return [Enclosure.exactly(Fraction(0))] * count
        if prices.EXACT_UPDATE * len(quiet.sources) * count > self._exact_work:
            return []
        live = np.flatnonzero(inner)
        matrix = quiet.exact_rows(quiet.targets, quiet.size).on(live).identity_minus()
        if not self._affords(matrix, count):
            return []
        system, events = System(matrix), marked.exact_rows(marked.targets, marked.size).take(live)
        after, chances = filled(quiet.size, ONE), []
        for _ in range(count):
            costs, after = events @ after, filled(quiet.size)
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
        lifting = np.bincount(blocks[matrix.rows]) @ bits * prices.EXACT_PER_BIT
        cost = solves * (
            prices.EXACT_UPDATE * len(matrix.columns) + lifting + sizes @ (bits / 1000) ** 2
        )
        if cost <= self._exact_work:
            self._work.add(cost)
        return bool(cost <= self._exact_work)


def _by_code(amounts: Integers, codes: Indices, levels: Rationals) -> Integers:
    return summed(codes, amounts, len(levels))


def _probability(chance: Enclosure) -> Enclosure:
    return Enclosure(max(chance.lower, Fraction(0)), min(chance.upper, Fraction(1)))


def _fewest_events(walk: Walk, events: Mask) -> Indices:
    """For each node, the least number of marked edges on a path to it from the start."""
    order = np.argsort(walk.sources, kind="stable")
    starts = starts_of(np.bincount(walk.sources, minlength=walk.size)).astype(np.int32)
    # An event is longer than any path without one. Lengths are whole, so floats add them exactly.
    lengths = np.where(events[order], float(walk.size), 1.0)
    graph = csr_array((lengths, walk.targets[order].astype(np.int32), starts), (walk.size,) * 2)
    return dijkstra(graph, indices=0) // walk.size
