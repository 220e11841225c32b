"""The Markov chain of a strategy in the true environment, unfolded as far as is needed.

A node that has been found but not expanded is a leaf. A leaf at which everything asked for is
settled stays one, and the other leaves are the frontier.
"""

from dataclasses import dataclass

import numpy as np
from gmpy2 import mpq

from drlexact.exact.matrix import gather, owners_of
from drlexact.exact.pooled import Pooled
from drlexact.exact.rationals import Floats, Indices, Mask, objects
from drlexact.learning.chain import work as prices
from drlexact.learning.chain.lookup import Column, Numbering
from drlexact.learning.chain.outlook import Open, Outlooks
from drlexact.learning.chain.stepping import UNSAMPLED, Nodes, Stepper
from drlexact.learning.chain.totals import Charges
from drlexact.learning.chain.walk import Factor, Walk
from drlexact.learning.chain.work import Work

LONGEST_EDGE = 16  # in steps. A longer edge would have a long power of γ as its discount.
_EDGES_AT_ONCE = 50_000
_BELIEF_BITS = 26  # No machine holds more beliefs than this many bits can number.


@dataclass(frozen=True, eq=False)
class Edges:
    """The chain so far. An edge is one move, and the steps after it in which nothing can happen.

    Attributes:
        walk: The edges with their probabilities.
        discounted: The same, with each probability times γ for each step.
        gaps: The regret along the edges, such that the flows of `discounted` weight it rightly.
        delegates, traps, discards: The edges on which each event happens.
    """

    walk: Walk
    discounted: Walk
    gaps: Charges
    delegates: Mask
    traps: Mask
    discards: Mask


class Unfolding:
    """The chain for the figures that the flags `asked` stand for. Node 0 is the start.

    Attributes:
        size: How many nodes are expanded.
        entries: The entry of each node in the tables of the outlooks.
    """

    def __init__(self, outlooks: Outlooks, asked: Open, work: Work) -> None:
        self.stepper, self._asked, self._work = Stepper(outlooks, work), int(asked), work
        self._flags, self._moves = outlooks.flags, outlooks.moves
        matrix = self._moves.matrix
        self._move_chances = matrix.floats.data
        is_eventful = outlooks.is_telling | self._moves.is_trap | self._moves.delegates[matrix.rows]
        self._is_quiet = (np.diff(matrix.starts) == 1) & ~self._moves.choices_with(is_eventful)
        self._has_gap = self._moves.gaps.astype(bool)
        self._samples = len(outlooks.strategy.setting.hypotheses) + 1
        self._places = matrix.width * self._samples
        self._most_moves = np.zeros(matrix.width, dtype=np.int64)  # of one choice, by state
        np.maximum.at(self._most_moves, self._moves.owners, np.diff(matrix.starts))
        self.size, self._numbering = 0, Numbering()
        self._nodes = [Column() for _ in Nodes._fields]
        self.entries, self._is_expanded, self._flows = Column(), Column(), Column(float)
        # By edge: its source, target, share, move and number of steps.
        self._edges = [Column() for _ in range(5)]
        # By step with a gap: its edge, its choice, and how many steps of the edge come before it.
        self._gaps = [Column() for _ in range(3)]
        self._number(self.stepper.start())

    def leaves(self) -> Indices:
        return np.flatnonzero(self._is_expanded.all() == 0)

    def frontier(self) -> Indices:
        return self._unsettled(self.leaves())

    def risks(self, nodes: Indices) -> Indices:
        """`Stepper.risks` of each node's belief."""
        return self.stepper.risks[self._nodes[0][nodes]]

    def unfold(self, nodes: Indices, flows: Floats, least: float, size: float) -> None:
        """Expand each of `nodes` whose flow is at least `least`, and so on from their targets.

        It stops once `size` nodes are expanded, or the budget is spent. The flows only steer this.
        """
        self._flows[self.leaves()] = 0
        self._flows[nodes] = flows
        while self.size < size and self._work.left > 0:
            nodes = nodes[self._flows[nodes] >= least]
            if not len(nodes):
                return
            if (room := self._room(nodes, size)) < len(nodes):
                nodes = nodes[np.argsort(-self._flows[nodes], kind="stable")]
                room = self._room(nodes, size)
                self._work.add(3 * prices.GRAPH_PASS * len(nodes))
            if not room:
                self._work.spent = max(self._work.spent, self._work.limit)
                return
            targets, inflows = self._expand(nodes[:room])
            found, which = np.unique(targets, return_inverse=True)
            self._flows[found] = self._flows[found] + np.bincount(which, inflows)
            nodes = np.union1d(nodes[room:], found) if len(nodes) > room else found
            nodes = self._unsettled(nodes[self._is_expanded[nodes] == 0])

    def walk(self) -> Walk:
        sources, targets, shares, moves = (column.all() for column in self._edges[:4])
        matrix, stepper = self._moves.matrix, self.stepper
        factors = (
            Factor(shares, objects(stepper.share_tops), objects(stepper.share_bottoms)),
            Factor(moves, matrix.weights.astype(object), matrix.scales[matrix.rows].astype(object)),
        )
        return Walk(len(self.entries), sources, targets, factors)

    def edges(self) -> Edges:
        walk, moves, lengths = self.walk(), self._edges[3].all(), self._edges[4].all()
        gamma = self._moves.gamma
        powers = objects(gamma**steps for steps in range(lengths.max(initial=0) + 1))
        tops, bottoms = (
            objects(map(int, part)) for part in zip(*map(mpq.as_integer_ratio, powers))
        )
        # A flow is discounted to the end of its edge, and a gap falls due some steps before that.
        edges, choices, before = (column.all() for column in self._gaps)
        keys, codes = np.unique(
            choices * len(powers) + lengths[edges] - before, return_inverse=True
        )
        levels = self._moves.gaps[keys // len(powers)] / powers[keys % len(powers)]
        is_believed = self.risks(np.arange(walk.size)) >= 0
        self._work.add(prices.ROUND + prices.GRAPH_PASS * len(moves))
        return Edges(
            walk=walk,
            discounted=walk.times(Factor(lengths, tops, bottoms)),
            gaps=Charges(edges, Pooled(levels, codes)),
            delegates=self._moves.delegates[self._moves.matrix.rows[moves]],
            traps=self._moves.is_trap[moves],
            discards=is_believed[walk.sources] & ~is_believed[walk.targets],
        )

    def _room(self, nodes: Indices, size: float) -> int:
        """How many of the first `nodes` to expand in one batch: none if one is past the budget."""
        # Under many hypotheses, one whole batch can cost many times the budget of each.
        affordable = self._work.left / self._work.spent * (self.size + 1)
        nodes = nodes[: int(max(1, min(size - self.size, affordable, _EDGES_AT_ONCE)))]
        edges = np.cumsum(self._most_moves[self._nodes[1][nodes]]) * self._samples
        if edges[0] > max(_EDGES_AT_ONCE, self._work.left / prices.EDGE):
            return 0
        return max(1, int(np.searchsorted(edges, _EDGES_AT_ONCE)))

    def _unsettled(self, nodes: Indices) -> Indices:
        return nodes[self._flags[self.entries[nodes]] & self._asked != 0]

    def _expand(self, numbers: Indices) -> tuple[Indices, Floats]:
        """Add the edges from these nodes. Returns the target of each, and its flow."""
        self._is_expanded[numbers], self.size = 1, self.size + len(numbers)
        numbers, nodes, shares = self._sampled(numbers)
        choices = self.stepper.choices(nodes)
        moves, starts = gather(self._moves.matrix.starts, choices)
        branches = owners_of(starts)
        sources, shares = numbers[branches], shares[branches]
        self._note_gaps(np.arange(len(moves)), choices[branches], 0)
        ends = self.stepper.after(nodes.take(branches), moves)
        lengths = self._pass_quiet_steps(ends)
        targets = self._number(ends)
        for column, part in zip(self._edges, (sources, targets, shares, moves, lengths)):
            column.extend(part)
        self._work.add(prices.ROUND + prices.EDGE * len(moves))
        chances = self.stepper.share_chances[shares] * self._move_chances[moves]
        return targets, self._flows[sources] * chances

    def _sampled(self, numbers: Indices) -> tuple[Indices, Nodes, Indices]:
        """Each node once for every hypothesis that it may sample, and the share of each."""
        nodes = Nodes(*(column[numbers] for column in self._nodes))
        is_fresh = nodes.samples == UNSAMPLED
        fresh, kept = np.flatnonzero(is_fresh), np.flatnonzero(~is_fresh)
        shares, starts = self.stepper.shares(nodes.beliefs[fresh])
        owners, samples = fresh[owners_of(starts)], self.stepper.share_members[shares]
        # Where every sample would act alike for ever, the first stands for all.
        matters = self._flags[self.entries[numbers[owners]]] & int(Open.CHOICE) != 0
        is_needed = matters.copy()
        is_needed[starts[:-1]] = True
        order = np.concatenate((kept, owners[is_needed]))
        samples = np.concatenate((nodes.samples[kept], samples[is_needed]))
        shares = np.concatenate((np.zeros_like(kept), (shares * matters)[is_needed]))
        return numbers[order], nodes.take(order)._replace(samples=samples), shares

    def _pass_quiet_steps(self, ends: Nodes) -> Indices:
        """Move `ends` past steps that have one outcome and no event. Returns each edge's steps."""
        lengths = np.ones(len(ends.states), dtype=np.int64)
        edges = np.flatnonzero(ends.phases) if self._is_quiet.any() else lengths[:0]
        for before in range(1, LONGEST_EDGE):
            if not len(edges):
                break
            choices = self.stepper.choices(ends.take(edges))
            is_quiet = self._is_quiet[choices]
            edges, choices = edges[is_quiet], choices[is_quiet]
            self._note_gaps(edges, choices, before)
            further = self.stepper.after(ends.take(edges), self._moves.matrix.starts[choices])
            for part, moved in zip(ends, further):
                part[edges] = moved
            lengths[edges] += 1
            self._work.add(prices.ROUND / 4 + prices.QUIET_STEP * len(is_quiet))
            edges = edges[further.phases != 0]
        return lengths

    def _note_gaps(self, edges: Indices, choices: Indices, before: int) -> None:
        has_gap = self._has_gap[choices]
        parts = (
            edges[has_gap] + len(self._edges[0]),
            choices[has_gap],
            np.full(has_gap.sum(), before),
        )
        for column, part in zip(self._gaps, parts):
            column.extend(part)

    def _number(self, nodes: Nodes) -> Indices:
        entries = self.stepper.entries(nodes)
        # Where no choice depends on the sample any more, it and the phase are forgotten.
        is_forced = self._flags[entries] & int(Open.CHOICE) == 0
        nodes.samples[is_forced], nodes.phases[is_forced] = UNSAMPLED, 0
        fits = (int(nodes.phases.max()) + 1) * self._places < 1 << 63 - _BELIEF_BITS
        phases = nodes.phases if fits else nodes.phases.astype(object)
        places = phases * self._places + nodes.states * self._samples + nodes.samples + 1
        numbers, new = self._numbering.add(places << _BELIEF_BITS | nodes.beliefs)
        for column, part in zip((*self._nodes, self.entries), (*nodes, entries)):
            column.extend(part[new])
        self._work.add(prices.NODE * len(new))
        for column in (self._is_expanded, self._flows):
            column.extend(np.zeros(len(new)))
        return numbers
