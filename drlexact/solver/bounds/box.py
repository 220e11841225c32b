"""The possible models as a box: each row is its lower ends, plus spare weight to be shared out.

The best row for some values gives the spare weight to the next states in order of value. It is a
*corner* of the box.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from gmpy2 import mpq
from numpy.typing import NDArray

from drlexact.exact.digraph import Digraph
from drlexact.exact.matrix import Matrix, gather, ratios, segment_sums, starts_of
from drlexact.exact.pooled import Pooled, product
from drlexact.exact.rationals import (
    Floats,
    Indices,
    Integers,
    Mask,
    Rationals,
    bit_length,
    distinct,
    filled,
    floors,
    grouped,
    magnitude,
    narrowed,
    objects,
)
from drlexact.graph.components import end_components
from drlexact.model.intervals import Intervals, RewardIntervals
from drlexact.model.objective import Objective
from drlexact.model.view import RowView
from drlexact.solver.bounds.fixed_point import rough, zeros
from drlexact.solver.stopping import unnamed_view

_LONGEST_ROW = 2**12  # Up to here, the widths of a row can be added up in a machine word.
_LEADING_BITS, _SUM_BITS = 256, 63
_WHOLE = 2**48  # In floats, the spare weight of a row is shared out in this many parts.


@dataclass(frozen=True, eq=False)
class Box:
    """Rows of intervals, in which every end is attained by some distribution.

    Attributes:
        owners: The state of each row, in ascending order.
        widths: By entry, the weight between its lower and its upper end.
        symbols: By entry, a positive number that only equal probabilities share.
        kinds: By entry, a number that only equal rewards share.
        reward_ends: The lower and the upper end of each kind of reward.
    """

    owners: Indices
    lower: Matrix
    widths: Integers
    symbols: Indices
    kinds: Indices
    reward_ends: tuple[Rationals, Rationals]

    def __len__(self) -> int:
        return len(self.owners)

    @property
    def size(self) -> int:
        """The number of states."""
        return self.lower.width

    @cached_property
    def graph(self) -> Digraph:
        """An edge for each entry."""
        return Digraph.of(self.lower, self.owners)

    @cached_property
    def first_rows(self) -> Indices:
        return starts_of(np.bincount(self.owners, minlength=self.size))

    @cached_property
    def spare(self) -> Integers:
        """By row, the weight that the lower ends leave over."""
        return narrowed(self.lower.scales - segment_sums(self.lower.weights, self.lower.starts))

    @cached_property
    def is_wide(self) -> Mask:
        """The entries whose probability is uncertain."""
        return self.widths != 0

    @cached_property
    def is_sure(self) -> Mask:
        """The entries whose probability is positive in every possible model."""
        return self.lower.weights != 0

    @cached_property
    def has_shared_symbols(self) -> bool:
        """Whether some uncertain probabilities are known to be equal."""
        return bool(np.bincount(self.symbols[self.is_wide]).max(initial=0) > 1)

    @cached_property
    def has_wide_reward(self) -> Mask:
        """By entry."""
        return (self.reward_ends[0] != self.reward_ends[1])[self.kinds]

    def rewards(self, side: int) -> Pooled:
        """By entry, the upper end of the reward if `side` is 1, and the lower end if it is −1."""
        return Pooled(self.reward_ends[side > 0], self.kinds)

    def some(self, by_entry: Mask) -> Mask:
        """The rows that have a marked entry."""
        return np.bincount(self.lower.rows[by_entry], minlength=len(self)) > 0

    def states_of(self, by_row: Mask) -> Mask:
        """The states that have a marked row."""
        return np.bincount(self.owners[by_row], minlength=self.size) > 0

    def reaching(self, states: Mask) -> Mask:
        """The states from which some possible model has a path to these."""
        return self.graph.reversed().reachable(np.flatnonzero(states))

    def entries_of(self, rows: Indices) -> Indices:
        return gather(self.lower.starts, rows)[0]

    def take(self, rows: Indices) -> "Box":
        return self._part(self.owners[rows], self.lower.take(rows), self.entries_of(rows))

    def where(self, kept: Mask) -> "Box":
        """Only these entries. The others must have the lower end 0, and must not be needed."""
        return self._part(self.owners, self.lower.where(kept), np.flatnonzero(kept))

    def _part(self, owners: Indices, lower: Matrix, entries: Indices) -> "Box":
        by_entry = self.widths[entries], self.symbols[entries], self.kinds[entries]
        return Box(owners, lower, *by_entry, self.reward_ends)

    def corner(self, keys: Indices | Floats) -> Matrix:
        """The rows that favour the entries with the highest keys, entry for entry."""
        return self._filled(self._ordered(keys))

    def _filled(self, order: Indices) -> Matrix:
        rows, weights = self.lower.rows[order], self.lower.weights.copy()
        widths, spare = self._in_words
        weights[order] = weights[order] + _shares(widths[order], spare[rows], rows)
        return replace(self.lower, weights=weights)

    @cached_property
    def _in_words(self) -> tuple[Integers, Integers]:
        """`widths` and `spare`, as machine words if the widths of each row add up within one."""
        bits = bit_length(self.widths) + bit_length(np.diff(self.lower.starts))
        if max(bits, bit_length(self.spare)) >= _SUM_BITS:
            return self.widths, self.spare
        return self.widths.astype(np.int64, copy=False), self.spare.astype(np.int64, copy=False)

    def rough_corner(self, keys: Floats) -> Floats:
        """The probabilities of `corner` in floats, for proposals."""
        order, (lower, spare, parts) = self._ordered(keys), self._rough
        rows, chances = self.lower.rows[order], lower.copy()
        chances[order] += _shares(parts[order], _WHOLE, rows) * (spare[rows] / _WHOLE)
        return chances

    @cached_property
    def _rough(self) -> tuple[Floats, Floats, Indices]:
        lower, wide = self.lower, np.flatnonzero(self.is_wide)
        parts = np.zeros(len(self.widths), dtype=np.int64)
        parts[wide] = np.ceil(ratios(self.widths[wide], self.spare[lower.rows[wide]]) * _WHOLE)
        return lower.floats.data, ratios(self.spare, lower.scales), parts

    def _ordered(self, keys: Indices | Floats) -> Indices:
        """The uncertain entries, row after row, by falling key."""
        wide = np.flatnonzero(self.is_wide)
        falling = wide[np.argsort(-keys[wide])]
        places = np.sort(self.lower.rows[falling] * len(wide) + np.arange(len(wide)))
        return falling[places % max(len(wide), 1)]

    def extreme_sums(self, values: Integers, side: int = 1) -> Integers:
        """By row, the greatest (`side` 1) or least (−1) expectation of `values`, times the row's
        scale. The values are given by entry."""
        keys, rows = side * rough(values), self.lower.rows
        if not keys.any():
            return zeros(len(self))
        order = self._ordered(keys)
        earlier, later = order[:-1], order[1:]
        alike = np.flatnonzero((keys[earlier] == keys[later]) & (rows[earlier] == rows[later]))
        blurred = earlier[alike][values[earlier[alike]] != values[later[alike]]]
        if len(again := self.entries_of(np.unique(rows[blurred]))):  # Floats could not order these.
            keys[again] = side * np.unique(values[again], return_inverse=True)[1]
            order = self._ordered(keys)
        return segment_sums(self._filled(order).weights * values, self.lower.starts)

    def expectations(self, values: Pooled, side: int) -> Pooled:
        """By row, the greatest or least expectation of exact `values`, which are given by entry."""
        return expected(self.corner(side * ranks(values)), values)

    def model(self, keys: Indices | Floats, side: int, objective: Objective) -> RowView:
        """The possible model with `corner(keys)`, and with the rewards at one end."""
        corner, firsts = self.corner(keys), self.kinds[self.lower.starts[:-1]]
        rewards = self.rewards(side).values[firsts]
        if len(mixed := np.flatnonzero(self.some(self.kinds != firsts[corner.rows]))):
            earned = self.rewards(side)[self.entries_of(mixed)]
            rewards[mixed] = expected(corner.take(mixed), earned).expanded()
        return unnamed_view(self.first_rows, corner.tidied(), rewards, objective)

    def end_components(self, usable: Mask | None = None) -> tuple[Indices, Indices]:
        """The rows that some possible model can repeat for ever by the `usable` entries, and a
        label for each state that only the states of one maximal end component share."""
        rows, graph = np.arange(len(self)), self.graph
        usable = np.ones(len(self.widths), dtype=bool) if usable is None else usable
        while True:
            room = segment_sums(np.where(usable, self.widths, 0), self.lower.starts)
            rows = rows[((room >= self.spare) & ~self.some(self.is_sure & ~usable))[rows]]
            if self.is_sure[self.entries_of(rows)].all():  # Then all possible models agree.
                rows = end_components(self.lower, self.owners, rows)[0]
            kept = self.entries_of(rows)
            kept = kept[usable[kept]]
            labels = Digraph(graph.sources[kept], graph.targets[kept], self.size).components
            is_inside = labels[graph.sources] == labels[graph.targets]
            if is_inside[kept].all():
                return rows, labels
            usable = usable & is_inside

    def sure_components(self) -> Indices:
        """A label for each state that only the states of one end component of every possible model
        share: its rows cannot leave it, and probabilities that cannot be 0 connect it."""
        box = self.take(self.end_components()[0])
        while True:
            graph, is_sure = box.graph, box.is_sure
            labels = Digraph(graph.sources[is_sure], graph.targets[is_sure], self.size).components
            if not (leaves := box.some(labels[graph.sources] != labels[graph.targets])).any():
                return labels
            box = box.take(np.flatnonzero(~leaves))


def ranks(values: Pooled) -> Indices:
    """Integers in the same order as the values."""
    merged = values.merged()
    # Comparing long fractions costs two long products, so their leading bits go first.
    leading = floors(merged.values, mpq(2) ** (_LEADING_BITS - magnitude(merged.values)))
    return np.argsort(np.argsort(objects(zip(leading, merged.values))))[merged.codes]


def expected(rows: Matrix, values: Pooled) -> Pooled:
    """The expectation under each row of `values`, which are given by entry."""
    return product(replace(rows, columns=np.arange(len(values)), width=len(values)), values)


def _shares(widths: Integers, spare: Integers | int, rows: Indices) -> Integers:
    """What each entry gets of its row's `spare`, if the entries are served in order."""
    taken = np.cumsum(widths) - widths  # This may wrap around, but its differences are right.
    is_first = np.diff(rows, prepend=-1) != 0
    taken -= taken[is_first][np.cumsum(is_first) - 1]
    return np.minimum(np.maximum(spare - taken, 0), widths)


def model_box(view: RowView) -> Box:
    """For `view.cached`."""
    assert view.intervals is not None
    return box_of(view.intervals, view.row_states)


def box_of(intervals: Intervals, owners: Indices) -> Box:
    """The box of a model. If outcomes may be unseen, it has two more states at the end: absorbing
    ones with the worst and with the best reward, to which the unseen weight may go."""
    lower, rewards = intervals.lower, intervals.rewards
    kinds, ends = _kinds(rewards.lower, rewards.upper, rewards.symbols)
    symbols = _own_if_none(intervals.symbols, len(lower.columns))
    kinds = kinds if rewards.by_entry else kinds[lower.rows]
    box = Box(owners, lower, intervals.upper - lower.weights, symbols, kinds, ends)
    return _tightened(box if intervals.unseen is None else _with_unseen(box, intervals))


def _own_if_none(symbols: Indices | None, count: int) -> Indices:
    symbols = np.zeros(count, dtype=np.int64) if symbols is None else symbols
    return np.where(symbols > 0, symbols, symbols.max() + 1 + np.arange(count))


def _kinds(
    lower: Rationals, upper: Rationals, symbols: Indices | None
) -> tuple[Indices, tuple[Rationals, Rationals]]:
    levels, codes = distinct(np.concatenate((lower, upper)))
    least, most = np.split(codes, 2)
    names = np.where(least == most, 0, _own_if_none(symbols, len(least)))
    samples, kinds = grouped(grouped(least * len(levels) + most)[1] + names * len(names))
    return kinds, (lower[samples], upper[samples])


def _with_unseen(box: Box, intervals: Intervals) -> Box:
    assert intervals.unseen is not None
    lower, (least, most), count = box.lower, box.reward_ends, len(box)
    span = (least.min(), most.max(), *(intervals.reward_range or ()))
    extremes = objects([min(span), max(span)])
    # Each row gets an entry for either new state, and each new state a row that stays.
    rows = np.concatenate((np.repeat(np.arange(count), 2), [count, count + 1]))
    which = np.tile([0, 1], count + 1)
    kinds = len(least) + which
    if not intervals.rewards.by_entry:
        kinds[:-2] = np.repeat(box.kinds[lower.starts[:-1]], 2)
    order = np.argsort(all_rows := np.concatenate((lower.rows, rows)), kind="stable")

    def joined(old: NDArray[Any], new: NDArray[Any]) -> NDArray[Any]:
        return np.concatenate((old, new))[order]

    matrix = Matrix(
        starts_of(np.bincount(all_rows)),
        joined(lower.columns, box.size + which),
        joined(lower.weights, (rows >= count).astype(np.int64)),
        np.append(lower.scales, [1, 1]),
        box.size + 2,
    )
    return Box(
        np.append(box.owners, [box.size, box.size + 1]),
        matrix,
        joined(box.widths, np.append(np.repeat(intervals.unseen, 2), [0, 0])),
        joined(box.symbols, box.symbols.max() + 1 + np.arange(len(rows))),
        joined(box.kinds, kinds),
        (np.concatenate((least, extremes)), np.concatenate((most, extremes))),
    )


def _tightened(box: Box) -> Box:
    """Without the parts of intervals that no row with the sum 1 can use."""
    lower, rows = box.lower, box.lower.rows
    widths = np.minimum(box.widths, box.spare[rows])
    is_short = np.diff(lower.starts).max() <= _LONGEST_ROW
    widths = narrowed(widths) if is_short else widths.astype(object)
    reduced = np.minimum(widths, (segment_sums(widths, lower.starts) - box.spare)[rows])
    weights = lower.weights.astype(np.result_type(lower.weights, lower.scales, reduced))
    raised = np.flatnonzero(reduced != widths)
    weights[raised] += (widths - reduced)[raised]
    box = replace(box, lower=replace(lower, weights=weights), widths=reduced)
    return box.where(box.is_sure | box.is_wide)


def under_policy(box: Box, chances: Rationals) -> Box:
    """The box of a stochastic policy, in which each state has one row.

    The rows that a state mixes vary on their own, so each becomes a state. A step then takes two,
    and earns twice as much: gains stay the same, and totals are doubled.
    """
    taken = box.take(rows := np.flatnonzero(chances != 0))
    levels, codes = distinct(chances[rows])
    steps = box.size + np.arange(len(rows))
    choices = Matrix.from_codes(taken.first_rows, steps, codes, levels, box.size + len(rows))
    return _in_two_steps(choices, np.zeros(len(rows), dtype=np.int64), taken)


def under_uncertain_policy(
    box: Box, ends: tuple[Rationals, Rationals], unseen: Rationals | None = None
) -> Box:
    """As `under_policy`, with these ends for each row's probability. Each state may also give up to
    `unseen` to the box's last two states, which stand for unseen outcomes."""
    unseen = filled(box.size) if unseen is None else unseen
    owners = np.concatenate((box.owners, np.repeat(np.arange(box.size), 2)))
    steps = np.concatenate((np.arange(len(box)), np.tile([-2, -1], box.size))) + box.size
    lower, upper = np.append(ends[0], filled(2 * box.size)), np.append(ends[1], unseen.repeat(2))
    order, starts = np.argsort(owners, kind="stable"), starts_of(np.bincount(owners))
    nothing = RewardIntervals.exact(filled(box.size))
    own = Intervals.between(
        starts, steps[order], (lower[order], upper[order]), nothing, box.size + len(box)
    )
    found = _in_two_steps(own.lower, own.upper - own.lower.weights, box)
    return _tightened(replace(found, symbols=_own_if_none(None, len(found.widths))))


def _in_two_steps(choices: Matrix, widths: Integers, taken: Box) -> Box:
    """A row of `choices` for each state, and then a state for each row that they lead to."""
    lower, (least, most), count = taken.lower, taken.reward_ends, len(choices.columns)
    matrix = Matrix(
        np.concatenate((choices.starts, count + lower.starts[1:])),
        np.concatenate((choices.columns, lower.columns)),
        np.concatenate((choices.weights, lower.weights)),
        np.concatenate((choices.scales, lower.scales)),
        choices.width,
    )
    none, nothing = np.zeros(count, dtype=np.int64), objects([mpq(0)])
    # An absorbing state earns its one reward in both steps. Then it needs no bias to show its gain.
    owners, own = taken.graph.sources, taken.kinds[lower.starts[taken.first_rows[:-1]]]
    varies = (taken.graph.targets != owners) | (taken.kinds != own[owners]) | taken.has_wide_reward
    is_steady = ~taken.states_of(taken.some(varies))
    is_steady[choices.rows[widths != 0]] = False
    first, second = np.where(is_steady, own, 2 * len(least)), ~is_steady[owners] * len(least)
    return Box(
        np.arange(matrix.width),
        matrix,
        np.concatenate((widths, taken.widths)),
        np.concatenate((none + 1, taken.symbols)),
        np.concatenate((first[choices.rows], taken.kinds + second)),
        (np.concatenate((least, 2 * least, nothing)), np.concatenate((most, 2 * most, nothing))),
    )
