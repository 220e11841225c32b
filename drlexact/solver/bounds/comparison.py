"""Which rows lose at one order in every possible model, and which tie in every one.

The evidence is of two kinds: frames, which bound the term x; and *blocks*, on each of which x is
constant in every possible model. Four tests use them:

1. A row loses if its greatest advantage is negative, and ties if its least is not.
2. A row loses if it is worse than another of its block. See `rivals`.
3. Some row of each state is optimal. So a row ties if it is as good as each that remains.
4. Likewise an optimal policy leaves a block, unless it is best to stay there.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from drlexact.exact.digraph import Digraph, ends_of
from drlexact.exact.rationals import Indices, Integers, Mask, divided, grouped
from drlexact.solver.bounds.box import Box
from drlexact.solver.bounds.fixed_point import zeros
from drlexact.solver.bounds.frames import (
    Frame,
    Range,
    Term,
    anchored,
    joined,
    likely_anchors,
    linked,
)
from drlexact.solver.bounds.rivals import cancel_shared, least_leads
from drlexact.solver.bounds.symbols import are_alike, outcomes, twins

_DEDUCTIONS = 8  # Each verdict may lead to others. This is the most rounds of that for one frame.
_LOOKALIKE_ROUNDS = 3
_FRAMES, _EARLIER_FRAMES = 48, 4
_IDLE_FRAMES = 2  # After this many frames that decide next to nothing, no more are tried,
_IDLE_ENTRIES = 10_000  # unless they had fewer entries in all.
_NEAR = 2**10  # Two values are near if their difference is at most this many times its error.
_NEARER = 2**5  # That after an idle frame. Smaller regions have anchors that more runs meet.


class Known(NamedTuple):
    """What is known of the rows before they are compared at some order."""

    possible: Mask  # They may be Blackwell optimal.
    tied: Mask  # They tie at all lower orders, in every possible model.
    sure: Mask  # They are Blackwell optimal in every possible model.
    policy: Indices  # It is optimal at this order in the nominal model.
    is_best: Mask  # They tie through this order in the nominal model.


class RowComparison:
    """The rows of a box, compared at one order.

    Args:
        absolute: Bounds on the term.
        known_twins: For the rows that may be optimal, blocks of states with the same V near γ = 1.

    Attributes:
        possible: The rows that were not shown to lose, at this order or before.
        tied: The rows that tie through this order in every possible model.
        anchors: Those of each frame that was used.
    """

    def __init__(
        self,
        box: Box,
        term: Term,
        absolute: Range,
        known: Known,
        known_twins: Callable[[Mask], Indices],
    ) -> None:
        self._box, self.term, self._absolute, self._twins = box, term, absolute, known_twins
        self._tied_before, self.policy, self.is_best = known.tied, known.policy, known.is_best
        self.possible, self.tied = known.possible.copy(), known.sure.copy()
        self._rises = Range.unbounded(len(box.widths))  # By entry, x(next state) − x(state).
        is_wide = (
            box.is_wide | ~term.amounts.is_bounded | (term.amounts.lower != term.amounts.upper)
        )
        self._has_exact_numbers = ~box.some(is_wide)
        self._yields_to = np.full(len(box), -1)  # A row that is as good as this one.
        self._shortfalls = zeros(len(box))  # How much worse than another a row is, times its scale.
        # Under rows that surely tie, x is at least its mean, and so is constant where they recur.
        self._blocks = np.arange(box.size)
        self._merge(box.take(np.flatnonzero(known.tied & term.is_free)).sure_components())
        self._merge(np.where(term.is_exact, term.levels, box.size + np.arange(box.size)))
        self._cores = self._blocks
        self._deduce(None)
        self.anchors: list[Indices] = []
        for frame in self._frames():
            self.anchors.append(frame.anchors)
            self._deduce(frame)

    @property
    def open(self) -> Mask:
        """The rows that are not decided."""
        return self.possible & ~self.tied

    def values(self) -> Range:
        """Bounds on the term, made as narrow as the verdicts allow."""
        if self._blocks.any() and (self._absolute.lower != self._absolute.upper).any():
            self._merge_followers()
        return self._absolute

    def losses(self) -> tuple[Integers, Integers]:
        """Bounds on −advantage, times the scale of each row."""
        rows = np.flatnonzero(~self.tied)
        self._record(self._frame(None), rows)
        least, most = zeros(len(self._box)), zeros(len(self._box))
        least[rows], most[rows] = (-self._advantages(rows, side) for side in (1, -1))
        return np.maximum(least, self._shortfalls), most

    @property
    def is_exact(self) -> Mask:
        """The rows whose advantage is the nominal one."""
        graph, is_exact = self._box.graph, self.is_exact_state
        has_exact_values = ~self._box.some(~is_exact[graph.targets] | ~is_exact[graph.sources])
        return has_exact_values & self._has_exact_numbers & self._tied_before

    @property
    def is_exact_state(self) -> Mask:
        return np.isin(self._blocks, self._blocks[self.term.is_exact])

    def _deduce(self, frame: Frame | None) -> None:
        for _ in range(_DEDUCTIONS):
            before = self.open.sum(), self._blocks.max()
            self._without_numbers()
            if self.open.any():
                self._by_numbers(self._frame(frame))
                self._without_numbers()
            if self.open.any():
                self._merge_followers()
                self._by_elimination()
            if (self.open & self.is_best).any():
                self._merge(self._twins(self.possible))
                if not self.term.order:
                    self._merge_lookalikes()
            if not self.open.any() or (self.open.sum(), self._blocks.max()) == before:
                return

    def _merge(self, blocks: Indices) -> None:
        self._blocks = joined(self._blocks, blocks)
        self._absolute = self._absolute.shared(self._blocks)

    def _merge_lookalikes(self) -> None:
        """States have one gain if their rows are alike up to where a run meets an exact gain, or an
        end component. Unlike for twins, what follows there does not matter."""
        box, cores = self._box, self._cores
        is_end = (np.bincount(cores)[cores] > 1) | self.term.is_exact
        hint = grouped(np.where(is_end, box.size + cores, self.term.levels))[1]
        rows = np.flatnonzero(self.possible & ~is_end[box.owners])
        self._merge(twins(box.take(rows), hint, _LOOKALIKE_ROUNDS)[0])

    def _merge_followers(self) -> None:
        roots = followed_roots(self._box, self.term, self._absolute, self.possible, self._blocks)
        self._merge(self._blocks[roots])

    def _exits(self) -> Mask:
        return exits(self._box, self.term, self._blocks)

    def _without_numbers(self) -> None:
        box, is_exact = self._box, self.is_exact
        self.possible &= self.is_best | ~is_exact
        self.tied |= self._tied_before & (~self._exits() | (is_exact & self.is_best))
        is_alone = np.bincount(box.owners[self.possible], minlength=box.size) == 1
        self.tied |= self.possible & is_alone[box.owners]

    def _frame(self, frame: Frame | None) -> Frame:
        """The frame with all that is known of blocks; by default, the one with no anchor."""
        if frame is None:
            return Frame(np.zeros(self._box.size, dtype=np.int64), self._absolute)
        earlier = tuple(map(self._frame, frame.earlier))
        return Frame(frame.anchors, frame.values.shared(self._groups(frame)), earlier)

    def _groups(self, frame: Frame) -> Indices:
        return grouped(frame.anchors * self._box.size + self._blocks)[1]

    def _record(self, frame: Frame, rows: Indices) -> None:
        """Narrow the rises of these rows."""
        entries, blocks = self._box.entries_of(rows), self._blocks
        sources, targets = self._box.graph.sources[entries], self._box.graph.targets[entries]
        rises = frame.ahead(self._absolute, sources, targets).minus(frame.values.at(sources))
        rises.put(np.flatnonzero(blocks[sources] == blocks[targets]), Range.zero(1))
        self._rises.narrow(entries, rises)

    def _advantages(self, rows: Indices, side: int) -> Integers:
        entries = self._box.entries_of(rows)
        steps = self._rises.end(side)[entries] + self.term.amounts.end(side)[entries]
        return self._box.take(rows).extreme_sums(steps, side)

    def _by_numbers(self, frame: Frame) -> None:
        box, is_framed = self._box, (frame.anchors >= 0)[self._box.owners]
        self._record(frame, np.flatnonzero(self.possible & is_framed))
        is_ready = is_framed & ~box.some(~(self._rises.is_bounded & self.term.amounts.is_bounded))
        rows = np.flatnonzero(self.open & is_ready & ~self.is_best)
        self.possible[rows[self._advantages(rows, 1) < 0]] = False
        self._without_numbers()
        rows = np.flatnonzero(self.open & is_ready & self.is_best & self._tied_before)
        self.tied[rows[self._advantages(rows, -1) >= 0]] = True
        is_exit = self.possible & self._exits()
        leaders = self.leaders(self._blocks, is_exit)
        is_rival = (
            is_exit & self.open & is_framed & (leaders >= 0) & (leaders != np.arange(len(box)))
        )
        is_rival &= frame.anchors[box.owners] == frame.anchors[box.owners[leaders]]
        if len(rows := np.flatnonzero(is_rival)):
            self._compare(frame, rows, leaders[rows])

    def leaders(self, groups: Indices, candidates: Mask) -> Indices:
        """For each row, a candidate in its state's group that is best in the nominal model and
        tied at the lower orders; −1 if there is none."""
        leaders, owners = np.full(self._box.size, -1), self._box.owners
        is_fit = candidates & self.is_best & self._tied_before
        for rows in (np.flatnonzero(is_fit), self.policy[is_fit[self.policy]]):
            leaders[groups[owners[rows]]] = rows
        return leaders[groups[owners]]

    def _compare(self, frame: Frame, rows: Indices, leaders: Indices) -> None:
        """Test 2."""
        box, term = self._box, self.term
        first, second = box.take(leaders), box.take(rows)
        values, amounts, is_bounded = [], [], np.ones(len(rows), dtype=bool)
        for part, chosen in ((first, leaders), (second, rows)):
            values.append(frame.ahead(self._absolute, part.graph.sources, part.graph.targets))
            amounts.append(term.amounts.at(box.entries_of(chosen)))
            is_bounded &= ~part.some(~(values[-1].is_bounded & amounts[-1].is_bounded))
        if not is_bounded.any():
            return
        groups = self._groups(frame)
        if box.has_shared_symbols:
            cancel_shared(box, (leaders, rows), values, groups)
        leads = least_leads((first, second), values, amounts, groups)
        scales = first.lower.scales.astype(object)
        shared = np.where(first.owners == second.owners, term.shared_width[first.owners], 0)
        leads = np.where(is_bounded, leads + shared * scales * second.lower.scales, -1)
        self.possible[rows[leads > 0]] = False
        self._yields_to[rows[leads >= 0]] = leaders[leads >= 0]
        self._shortfalls[rows] = np.maximum(self._shortfalls[rows], divided(leads, scales, -1))

    def _by_elimination(self) -> None:
        """Tests 3 and 4."""
        box, states = self._box, np.arange(self._box.size)
        self._tie_with_leaders(states, self.possible, np.zeros(box.size, dtype=bool))
        is_exit = self.possible & self._exits()
        leaders = self.leaders(self._blocks, is_exit)[box.first_rows[:-1]]
        # Staying is one more rival, unless it cannot be better than the leader.
        may_stay = _may_stay(self.term, self._absolute)
        doubted = np.flatnonzero(may_stay & (leaders >= 0))
        part, entries = box.take(leaders[doubted]), box.entries_of(leaders[doubted])
        ahead, amounts = self._absolute.at(part.graph.targets), self.term.amounts.at(entries)
        least = part.extreme_sums(ahead.lower + amounts.lower, -1)
        may_stay[doubted] = least < self.term.staying().upper[doubted] * part.lower.scales
        may_stay[doubted] |= part.some(~(ahead.is_bounded & amounts.is_bounded))
        self._tie_with_leaders(self._blocks, is_exit, may_stay)

    def _tie_with_leaders(self, groups: Indices, candidates: Mask, is_barred: Mask) -> None:
        """In each group without a barred state, some candidate is optimal."""
        box, leaders = self._box, self.leaders(groups, candidates)
        row_groups, is_alike = groups[box.owners], leaders == np.arange(len(box))
        is_rival = candidates & ~is_alike & (self._yields_to != leaders)

        def is_settled(rivals: Mask) -> Mask:
            contested = np.concatenate((row_groups[rivals], groups[is_barred]))
            return (leaders >= 0) & (~np.isin(row_groups, contested) | self.tied[leaders])

        # Only a row that ties in the nominal model can be like its leader.
        is_asked = candidates & np.isin(row_groups, row_groups[self.open])
        is_asked &= self.is_best & is_settled(is_rival & ~self.is_best)
        if len(rows := np.flatnonzero(is_asked & ~is_alike)):
            labels = self._blocks[box.lower.columns]
            if self.term.order:  # The amounts must be equal too.
                twins, labels = self._twins(self.possible)[box.owners], outcomes(box, self._blocks)
                rows = rows[twins[rows] == twins[leaders[rows]]]
            is_alike[rows] = are_alike(box, rows, leaders[rows], labels)
        self.tied |= is_asked & is_alike & self._tied_before & is_settled(is_rival & ~is_alike)

    def _frames(self) -> Iterator[Frame]:
        """Frames for the states that still have open rows, each with new anchors."""
        box, is_used, idle = self._box, np.zeros(self._box.size, dtype=bool), 0
        near = _NEAR
        earlier: tuple[Frame, ...] = ()
        for _ in range(_FRAMES):
            is_wanted = box.states_of(self.open) & ~self.is_exact_state
            if not is_wanted.any() or idle >= max(_IDLE_FRAMES, _IDLE_ENTRIES // len(box.widths)):
                return
            regions = self._regions(is_wanted, near)
            anchors = likely_anchors(box.take(self.policy), regions, is_wanted, is_used)
            if (anchors < 0).all():
                return
            is_used |= np.isin(self._blocks, self._blocks[anchors[anchors >= 0]]) & (anchors >= 0)
            rows, before = (
                sides(box, self.possible, self._tied_before, self.policy),
                self.open.sum(),
            )
            yield (
                frame := anchored(
                    box, self.term, self._absolute, rows, anchors, self._blocks, earlier
                )
            )
            earlier = (*earlier, frame._replace(earlier=()))[-_EARLIER_FRAMES:]
            idle = idle + 1 if before - self.open.sum() <= before // 50 else 0
            near = _NEARER if idle else near

    def _regions(self, is_wanted: Mask, near: int) -> Indices:
        """The states that the wanted ones reach by steps between near values, in connected sets."""
        box, rises = self._box, self._rises
        entries = box.entries_of(np.flatnonzero(self.possible))
        sources, targets = box.graph.sources[entries], box.graph.targets[entries]
        lower, upper, is_bounded = rises.at(entries)
        is_near = ~is_bounded | (np.abs(upper + lower) <= 2 * near * (upper - lower))
        is_near &= ~self.is_exact_state[sources] & ~self.is_exact_state[targets]
        graph = Digraph(sources[is_near], targets[is_near], box.size)
        is_reached = graph.reachable(np.flatnonzero(is_wanted))
        is_near &= is_reached[sources]
        labels = linked(Digraph(sources[is_near], targets[is_near], box.size))
        return np.where(is_reached, labels, -1)


def sides(box: Box, possible: Mask, tied: Mask, policy: Indices) -> dict[int, Mask]:
    """The rows from which a term's upper (1) and lower (−1) bounds follow. For the lower one the
    policy's row is enough, if it surely `tied` at the lower orders."""
    followed = possible & ~tied[policy][box.owners]
    followed[policy] = True
    return {-1: followed, 1: possible}


def followed_roots(
    box: Box, term: Term, absolute: Range, possible: Mask, blocks: Indices
) -> Indices:
    """For each state, one with the same x: where an optimal run surely goes on to one block by free
    rows, x is that block's.

    A run is followed as far as a *root*: a state where it may stay for ever, or may take a row that
    is not free or that changes the nominal value.
    """
    states, levels = np.arange(box.size), term.levels
    changes = box.some(levels[box.graph.sources] != levels[box.graph.targets])
    is_root = box.states_of(possible & (changes | ~term.is_free)) | _may_stay(term, absolute)
    graph = box.take(np.flatnonzero(possible & ~is_root[box.owners])).graph
    backward = graph.reversed()
    parents = backward.parents(np.flatnonzero(is_root))
    roots = ends_of(np.where(parents < 0, states, parents))
    found = blocks[roots]
    is_mixed = backward.reachable(graph.sources[found[graph.sources] != found[graph.targets]])
    return np.where(is_mixed, states, roots)


def _may_stay(term: Term, absolute: Range) -> Mask:
    """The states in which staying for ever on free rows may be optimal."""
    staying = term.staying()
    return staying.is_bounded & ~(absolute.is_bounded & (staying.upper < absolute.lower))


def exits(box: Box, term: Term, blocks: Indices) -> Mask:
    """The rows that are not free, or may leave their block."""
    return ~term.is_free | box.some(blocks[box.graph.sources] != blocks[box.graph.targets])
