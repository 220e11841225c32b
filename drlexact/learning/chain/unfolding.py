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
from drlexact.learning.chain.edge_chain import EdgeChain, Factor
from drlexact.learning.chain.future_bounds import FutureBounds, Unsettled
from drlexact.learning.chain.growing_tables import GrowingArray, KeyNumbers
from drlexact.learning.chain.stepping import UNSAMPLED, Nodes, Stepper
from drlexact.learning.chain.totals import EdgeCosts
from drlexact.learning.chain.work import BATCH, INTEGER, RECORD, Budget

LONGEST_EDGE = 16  # in steps. A longer edge would have a long power of γ as its discount.
_EDGES_AT_ONCE = 50_000
_BELIEF_BITS = 26  # No machine holds more beliefs than this many bits can number.


@dataclass(frozen=True, eq=False)
class Edges:
    """The chain so far. An edge is one move, and the steps after it in which nothing can happen.

    Attributes:
        chain: The edges with their probabilities.
        discounted: The same, with each probability times γ for each step.
        gaps: The regret along the edges, as costs of the edges of `discounted`.
        delegates, traps, discards: The edges on which each event happens.
    """

    chain: EdgeChain
    discounted: EdgeChain
    gaps: EdgeCosts
    delegates: Mask
    traps: Mask
    discards: Mask


class Unfolding:
    """The chain for the figures that the flags `asked` stand for. Node 0 is the start.

    Attributes:
        size: How many nodes are expanded.
        entries: The entry of each node in the stepper's tables of futures.
    """

    def __init__(self, world: FutureBounds, asked: Unsettled, work: Budget) -> None:
        self.stepper, self._asked, self._work = Stepper([world], work), int(asked), work
        self._flags, self._model = self.stepper.flags, world.model
        matrix = self._model.matrix
        self._move_chances = matrix.floats.data
        is_eventful = (
            world.is_informative | self._model.is_trap | self._model.delegates[matrix.rows]
        )
        self._is_uneventful = (np.diff(matrix.starts) == 1) & ~self._model.choices_with(is_eventful)
        self._has_gap = self._model.gaps.astype(bool)
        self._samples = len(world.strategy.setting.hypotheses) + 1
        self._places = matrix.width * self._samples
        self._most_moves = np.zeros(matrix.width, dtype=np.int64)  # of one choice, by state
        np.maximum.at(self._most_moves, self._model.owners, np.diff(matrix.starts))
        self.size, self._numbering = 0, KeyNumbers()
        self._nodes = [GrowingArray() for _ in Nodes._fields]
        self._beliefs, self._states = self._nodes[:2]
        self.entries = GrowingArray()
        self._is_expanded = GrowingArray()
        self._flows = GrowingArray(float)
        # By edge: its source, target, entry in the sampling table, move and number of steps.
        self._edges = [GrowingArray() for _ in range(5)]
        self._moves, self._lengths = self._edges[3:]
        # By step with a gap: its edge, its choice, and how many steps of the edge come before it.
        self._gaps = [GrowingArray() for _ in range(3)]
        self._number(self.stepper.start(np.zeros(1, dtype=np.int64)))

    def leaves(self) -> Indices:
        return np.flatnonzero(self._is_expanded.all() == 0)

    def frontier(self) -> Indices:
        return self._unsettled(self.leaves())

    def discard_bounds(self, nodes: Indices) -> Indices:
        """`Stepper.discard_bounds` of each node's belief."""
        return self.stepper.discard_bounds[self._beliefs[nodes]]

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
                self._work.add(INTEGER * len(nodes))
            if not room:
                self._work.spent = max(self._work.spent, self._work.limit)
                return
            targets, inflows = self._expand(nodes[:room])
            found, which = np.unique(targets, return_inverse=True)
            self._flows[found] = self._flows[found] + np.bincount(which, inflows)
            nodes = np.union1d(nodes[room:], found) if len(nodes) > room else found
            nodes = self._unsettled(nodes[self._is_expanded[nodes] == 0])

    def undiscounted(self) -> EdgeChain:
        sources, targets, draws, moves = (column.all() for column in self._edges[:4])
        matrix, sampling = self._model.matrix, self.stepper.sampling
        factors = (
            Factor(draws, objects(sampling.tops), objects(sampling.bottoms)),
            Factor(moves, matrix.weights.astype(object), matrix.scales[matrix.rows].astype(object)),
        )
        return EdgeChain(len(self.entries), sources, targets, factors)

    def edges(self) -> Edges:
        chain, moves, lengths = self.undiscounted(), self._moves.all(), self._lengths.all()
        gamma = self._model.gamma
        powers = objects(gamma**steps for steps in range(lengths.max(initial=0) + 1))
        tops, bottoms = (
            objects(map(int, part)) for part in zip(*map(mpq.as_integer_ratio, powers))
        )
        # An edge's probability has γ for all its steps, but a gap is due only the γ of the steps
        # before it. So each gap is divided by the rest.
        edges, choices, before = (column.all() for column in self._gaps)
        keys, codes = np.unique(
            choices * len(powers) + lengths[edges] - before, return_inverse=True
        )
        levels = self._model.gaps[keys // len(powers)] / powers[keys % len(powers)]
        is_believed = self.discard_bounds(np.arange(chain.size)) >= 0
        self._work.add(BATCH)
        return Edges(
            chain=chain,
            discounted=chain.times(Factor(lengths, tops, bottoms)),
            gaps=EdgeCosts(edges, Pooled(levels, codes)),
            delegates=self._model.delegates[self._model.matrix.rows[moves]],
            traps=self._model.is_trap[moves],
            discards=is_believed[chain.sources] & ~is_believed[chain.targets],
        )

    def _room(self, nodes: Indices, size: float) -> int:
        """How many of the first `nodes` to expand in one batch: none if one is past the budget."""
        # With many hypotheses each has a small budget, which one full batch would far exceed.
        affordable = self._work.left / self._work.spent * (self.size + 1)
        nodes = nodes[: int(max(1, min(size - self.size, affordable, _EDGES_AT_ONCE)))]
        edges = np.cumsum(self._most_moves[self._states[nodes]]) * self._samples
        if edges[0] > max(_EDGES_AT_ONCE, self._work.left / RECORD):
            return 0
        return max(1, int(np.searchsorted(edges, _EDGES_AT_ONCE)))

    def _unsettled(self, nodes: Indices) -> Indices:
        return nodes[self._flags[self.entries[nodes]] & self._asked != 0]

    def _expand(self, numbers: Indices) -> tuple[Indices, Floats]:
        """Add the edges from these nodes. Returns the target of each, and its flow."""
        self._is_expanded[numbers], self.size = 1, self.size + len(numbers)
        numbers, nodes, draws = self._sampled(numbers)
        choices = self.stepper.choices(nodes)
        moves, starts = gather(self._model.matrix.starts, choices)
        branches = owners_of(starts)
        sources, draws = numbers[branches], draws[branches]
        self._note_gaps(np.arange(len(moves)), choices[branches], 0)
        ends = self.stepper.after(nodes.take(branches), moves)
        lengths = self._skip_uneventful_steps(ends)
        targets = self._number(ends)
        for column, part in zip(self._edges, (sources, targets, draws, moves, lengths)):
            column.extend(part)
        self._work.add(BATCH + RECORD * len(moves))
        chances = self.stepper.sampling.chances[draws] * self._move_chances[moves]
        return targets, self._flows[sources] * chances

    def _sampled(self, numbers: Indices) -> tuple[Indices, Nodes, Indices]:
        """Each node once for each hypothesis that it may sample, with that entry of the table."""
        nodes = Nodes(*(column[numbers] for column in self._nodes))
        is_fresh = nodes.samples == UNSAMPLED
        fresh, kept = np.flatnonzero(is_fresh), np.flatnonzero(~is_fresh)
        draws, starts = self.stepper.sampling.entries(nodes.beliefs[fresh])
        owners, samples = fresh[owners_of(starts)], self.stepper.sampling.hypotheses[draws]
        # Where every sample would act alike for ever, the first stands for all.
        matters = self._flags[self.entries[numbers[owners]]] & int(Unsettled.CHOICE) != 0
        is_needed = matters.copy()
        is_needed[starts[:-1]] = True
        order = np.concatenate((kept, owners[is_needed]))
        samples = np.concatenate((nodes.samples[kept], samples[is_needed]))
        draws = np.concatenate((np.zeros_like(kept), (draws * matters)[is_needed]))
        return numbers[order], nodes.take(order)._replace(samples=samples), draws

    def _skip_uneventful_steps(self, ends: Nodes) -> Indices:
        """Move `ends` past steps that have one outcome and no event. Returns each edge's steps."""
        lengths = np.ones(len(ends.states), dtype=np.int64)
        edges = np.flatnonzero(ends.phases) if self._is_uneventful.any() else lengths[:0]
        for before in range(1, LONGEST_EDGE):
            if not len(edges):
                break
            choices = self.stepper.choices(ends.take(edges))
            is_uneventful = self._is_uneventful[choices]
            edges, choices = edges[is_uneventful], choices[is_uneventful]
            self._note_gaps(edges, choices, before)
            further = self.stepper.after(ends.take(edges), self._model.matrix.starts[choices])
            for part, moved in zip(ends, further):
                part[edges] = moved
            lengths[edges] += 1
            self._work.add(BATCH / 2 + INTEGER * len(is_uneventful))
            edges = edges[further.phases != 0]
        return lengths

    def _note_gaps(self, edges: Indices, choices: Indices, before: int) -> None:
        has_gap = self._has_gap[choices]
        parts = edges[has_gap] + len(self._moves), choices[has_gap], np.full(has_gap.sum(), before)
        for column, part in zip(self._gaps, parts):
            column.extend(part)

    def _number(self, nodes: Nodes) -> Indices:
        entries = self.stepper.entries(nodes)
        # Where no choice depends on the sample any more, it and the phase are forgotten.
        is_forced = self._flags[entries] & int(Unsettled.CHOICE) == 0
        nodes.samples[is_forced], nodes.phases[is_forced] = UNSAMPLED, 0
        fits = (int(nodes.phases.max()) + 1) * self._places < 1 << 63 - _BELIEF_BITS
        phases = nodes.phases if fits else nodes.phases.astype(object)
        places = phases * self._places + nodes.states * self._samples + nodes.samples + 1
        numbers, new = self._numbering.add(places << _BELIEF_BITS | nodes.beliefs)
        for column, part in zip((*self._nodes, self.entries), (*nodes, entries)):
            column.extend(part[new])
        self._work.add(RECORD * len(new))
        for column in (self._is_expanded, self._flows):
            column.extend(np.zeros(len(new)))
        return numbers
