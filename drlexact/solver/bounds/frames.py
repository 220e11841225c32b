"""Bounds on one term of V, and on its differences from the value of an *anchor* state.

Bounds on two states' values say little about their difference, since each counts all the errors
that follow. Measured from an anchor that both lead to, the errors beyond it cancel.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import eye_array

from drlexact.exact.digraph import Digraph
from drlexact.exact.linear.inverses import Unstable, factorize
from drlexact.exact.matrix import compressed, segment_sums
from drlexact.exact.rationals import Indices, Integers, Mask, grouped
from drlexact.solver.bounds.box import Box
from drlexact.solver.bounds.ceiling import Total, outer_bound
from drlexact.solver.bounds.fixed_point import zeros
from drlexact.solver.proposals.policy_iteration import NEAREST_TO_ONE

SIDES = (-1, 1)


class Range(NamedTuple):
    """Lower and upper bounds in fixed point. Where there are none, the numbers mean nothing."""

    lower: Integers
    upper: Integers
    is_bounded: Mask

    @classmethod
    def between(cls, lower: Integers, upper: Integers) -> "Range":
        return cls(lower, upper, np.ones(len(lower), dtype=bool))

    @classmethod
    def zero(cls, count: int) -> "Range":
        return cls.between(zeros(count), zeros(count))

    @classmethod
    def unbounded(cls, count: int) -> "Range":
        return cls(zeros(count), zeros(count), np.zeros(count, dtype=bool))

    def __neg__(self) -> "Range":
        return Range(-self.upper, -self.lower, self.is_bounded)

    def end(self, side: int) -> Integers:
        return self.upper if side > 0 else self.lower

    def at(self, places: Indices) -> "Range":
        return Range(*(part[places] for part in self))

    def minus(self, other: "Range") -> "Range":
        is_bounded = self.is_bounded & other.is_bounded
        return Range(self.lower - other.upper, self.upper - other.lower, is_bounded)

    def put(self, places: Indices, other: "Range") -> None:
        for own, new in zip(self, other):
            own[places] = new

    def narrow(self, places: Indices, other: "Range") -> None:
        """Take in other bounds on the numbers at `places`, which may repeat."""
        places, other = places[other.is_bounded], other.at(np.flatnonzero(other.is_bounded))
        fresh = np.flatnonzero(~self.is_bounded[places])
        self.put(places[fresh], other.at(fresh))
        np.maximum.at(self.lower, places, other.lower)
        np.minimum.at(self.upper, places, other.upper)

    def shared(self, groups: Indices) -> "Range":
        """The bounds that hold if the numbers of each group are equal."""
        best = Range.unbounded(int(groups.max()) + 1)
        best.narrow(groups, self)
        return best.at(groups)


@dataclass(frozen=True)
class Term:
    """One coefficient x of V. A row's *advantage* is a + Σ p(t)·x(t) − x(s), for its amount a.

    That is 0 for a Blackwell optimal row, and at most 0 for any row that tied at the lower orders.
    For the gain, a is 0. For a later term it is the reward less the earlier terms of the state.

    Attributes:
        amounts: By entry.
        shared_width: By state, how much of its amounts' width is common to all its rows.
        nominal: By state, the nominal model's term, rounded. It may be a guess unless `is_exact`.
        levels: By state, a code that equal nominal terms share.
        is_exact: The states in which every possible model has the nominal term.
        staying: By state, bounds on the term if the best is to stay for ever on rows whose amount
            is 0; they are missing where that cannot be.
    """

    order: int
    amounts: Range
    is_free: Mask
    shared_width: Integers
    nominal: Integers
    levels: Indices
    is_exact: Mask
    staying: Callable[[], Range]


class Frame(NamedTuple):
    """Bounds on x(s) − x(`anchors[s]`). The states with one anchor are its *region*."""

    anchors: Indices  # It is −1 outside all regions.
    values: Range
    earlier: tuple["Frame", ...] = ()  # They may know better what it is worth to leave a region.

    def ahead(self, absolute: Range, sources: Indices, targets: Indices) -> Range:
        """Bounds on x(target) − x(the anchor of the source)."""
        found = self.values.at(targets)
        exits = np.flatnonzero(self.anchors[sources] != self.anchors[targets])
        ends, anchors = targets[exits], self.anchors[sources[exits]]
        beyond = absolute.at(ends).minus(absolute.at(anchors))
        for regions, values, _ in self.earlier:
            both = np.flatnonzero((regions[ends] == regions[anchors]) & (regions[ends] >= 0))
            beyond.narrow(both, values.at(ends[both]).minus(values.at(anchors[both])))
        found.put(exits, beyond)
        return found


def summed(
    box: Box,
    term: Term,
    rows: dict[int, Mask],
    inner: Mask,
    ends: Callable[[Indices], tuple[Mask, Range]],
    nominal: Integers,
    measured_from: Range,
) -> Range:
    """Bounds on the term in the `inner` states, by adding up amounts until a run ends.

    Args:
        rows: For the upper side, all that may be optimal. For the lower, in each state one that
            surely tied at the lower orders, or else all.
        ends: For some entries, which of them end a run, and the values there.
        nominal: By state, the nominal value of what its term is measured from.
        measured_from: Bounds on that.
    """
    found, staying = Range.unbounded(box.size), term.staying().minus(measured_from)
    found.is_bounded[:] = inner
    for side in SIDES:
        chosen = np.flatnonzero(rows[side] & inner[box.owners])
        part, entries = box.take(chosen), box.entries_of(chosen)
        (is_end, values), amounts = ends(entries), term.amounts.at(entries)
        is_unknown = part.some(~amounts.is_bounded | (is_end & ~values.is_bounded))
        is_unknown |= term.is_free[chosen] & ~measured_from.is_bounded[part.owners]
        is_unknown = part.where(~is_end).reaching(part.states_of(is_unknown))
        kept = np.flatnonzero(~is_unknown[part.owners])
        places, base = part.entries_of(kept), term.nominal - nominal
        total = Total(
            (amounts.end(side) + np.where(is_end, values.end(side), 0))[places],
            is_end[places],
            term.is_free[chosen[kept]],
            np.where(staying.is_bounded, staying.end(side), base),
            base,
        )
        found.end(side)[:], is_proved = outer_bound(part.take(kept), total, side)
        found.is_bounded[~is_proved] = False
    return found


def extended(box: Box, term: Term, rows: dict[int, Mask], policy: Indices, known: Range) -> Range:
    """Bounds on a later term, from the states where it is `known`."""
    is_known, origin = known.is_bounded, Range.zero(box.size)
    # A run that never ends adds up no total, so the term has no bounds where it may do that.
    is_endless = Digraph.of(box.lower.take(policy)).closed() & ~term.is_free[policy] & ~is_known
    inner = ~is_known & ~box.take(np.flatnonzero(rows[1])).reaching(is_endless)

    def ends(entries: Indices) -> tuple[Mask, Range]:
        return is_known[box.graph.targets[entries]], known.at(box.graph.targets[entries])

    found = summed(box, term, rows, inner, ends, origin.lower, origin)
    found.put(np.flatnonzero(is_known), known.at(np.flatnonzero(is_known)))
    return found


def anchored(
    box: Box,
    term: Term,
    absolute: Range,
    rows: dict[int, Mask],
    anchors: Indices,
    blocks: Indices,
    earlier: tuple[Frame, ...] = (),
) -> Frame:
    """The frame with these anchors. States in one block are known to have the same term."""
    is_anchor = (anchors >= 0) & (blocks == blocks[anchors])
    frame = Frame(anchors, absolute.minus(absolute.at(anchors)), earlier)
    frame.values.put(np.flatnonzero(is_anchor), Range.zero(1))

    def ends(entries: Indices) -> tuple[Mask, Range]:
        sources, targets = box.graph.sources[entries], box.graph.targets[entries]
        is_end = is_anchor[targets] | (anchors[sources] != anchors[targets])
        return is_end, frame.ahead(absolute, sources, targets)

    inner = (anchors >= 0) & ~is_anchor
    found = summed(box, term, rows, inner, ends, term.nominal[anchors], absolute.at(anchors))
    frame.values.narrow(np.arange(box.size), found)
    return frame


def joined(*partitions: Indices) -> Indices:
    """The finest partition in which each block of each given one stays together."""
    size = len(partitions[0])
    peers = [samples[groups] for samples, groups in map(grouped, partitions)]
    return linked(Digraph(np.tile(np.arange(size), len(peers)), np.concatenate(peers), size))


def linked(graph: Digraph) -> Indices:
    """A label for each node that the nodes joined by edges, in either direction, share."""
    ends = np.concatenate((graph.sources, graph.targets))
    return Digraph(ends, np.roll(ends, len(graph.sources)), graph.size).components


def likely_anchors(chain: Box, regions: Indices, starts: Mask, is_used: Mask) -> Indices:
    """For each state, the unused state of its region from which most runs leave that region.

    The runs begin in `starts`, and also end at random after very many steps. So in a region that
    they never leave, it is the most visited state. `chain` has one row for each state.
    """
    graph, keys = chain.graph, np.arange(len(chain.widths), dtype=float)
    chances = (chain.rough_corner(keys) + chain.rough_corner(-keys)) / 2
    is_inner = (regions[graph.sources] == regions[graph.targets]) & (regions[graph.sources] >= 0)
    moves = compressed(chances * is_inner, graph.targets, chain.lower.starts, graph.size)
    moves.eliminate_zeros()
    flows = segment_sums(chances * ~is_inner, chain.lower.starts) + NEAREST_TO_ONE
    with suppress(Unstable):
        system = eye_array(graph.size) - moves * (1 - NEAREST_TO_ONE)
        flows = flows * factorize(system).solve(starts.astype(float), "T")
    states = np.flatnonzero((regions >= 0) & ~is_used)
    states = states[np.argsort(flows[states], kind="stable")]
    anchors = np.full(graph.size + 1, -1)
    anchors[regions[states]] = states  # The last one written stays.
    return anchors[regions]
