"""Backward induction over intervals, in which each step takes the worst or the best numbers.

The numbers may differ from step to step, as in model checkers. So the results bound those of every
possible model. A `side` is −1 for the least value, and 1 for the greatest. Long numbers are
rounded to that side, so that they are bounds as they stand, and a sure 0 or 1 stays so.
"""

from dataclasses import replace

import numpy as np

from drlexact.exact.digits import DigitMatrix
from drlexact.exact.matrix import Matrix, segment_sums, starts_of
from drlexact.exact.pooled import Pooled, alike_rows
from drlexact.exact.rationals import ONE, Indices, Integers, Mask, Rationals, bit_length, filled
from drlexact.model.view import RowView
from drlexact.solver.bounds.box import Box, under_policy
from drlexact.solver.bounds.values import ValueBounds
from drlexact.solver.deadlines.costs import CostInduction, FreeModel
from drlexact.solver.deadlines.level import Level, sorted_out, weighted_means
from drlexact.solver.deadlines.long_rows import LongRows
from drlexact.solver.deadlines.steps import Induction


class LongBox(LongRows):
    """The lower ends stay the same, so only the spare weight is shared out at each step."""

    def __init__(self, box: Box) -> None:
        alike = alike_rows(replace(box.lower, weights=box.widths), np.arange(box.size))[1]
        super().__init__(box.lower, alike, box.kinds[box.lower.starts[:-1]])
        box = box.take(self.originals.rows)
        wide = box.where(box.is_wide)
        kind = np.int64 if bit_length(box.spare) < 63 else object
        none = replace(wide.lower, weights=np.zeros(len(wide.widths), kind), scales=box.spare)
        self._spare = replace(wide, lower=none)
        self._last: dict[int, tuple[Indices, DigitMatrix]] = {}

    def _sums(self, values: Integers, side: int) -> Integers:
        ranks, last = sorted_out(values)[1], self._last.get(side)
        if last is None or (last[0] != ranks).any():  # The order of the states soon settles.
            shares = self._spare.corner(side * ranks[self._spare.lower.columns])
            last = self._last[side] = ranks, DigitMatrix(shares)
        return super()._sums(values, side) + last[1].weighted_sums(values)


class RobustInduction(Induction):
    """The step T of a box of models. If its rows are long, it needs its `long_box`."""

    def __init__(
        self, box: Box, long_box: LongBox | None, side: int, held: Mask | None, earning: bool
    ) -> None:
        firsts = box.kinds[box.lower.starts[:-1]]
        rewards = Pooled(box.rewards(side).values, firsts) if earning else None
        super().__init__(box.lower, box.first_rows, rewards, held, is_uncertain=True)
        self._box, self._side, self._is_small = box, side, False
        self._is_convex_or_concave = side > 0 or len(box) == box.size
        varies = earning and (box.kinds != firsts[box.lower.rows]).any()
        self._long_rows = None if varies else long_box  # It has one reward for each row.

    def _prefers_words(self, done: int, remaining: int) -> bool:
        return False  # They have one probability for each entry.

    def row_values(self, level: Level, rows: Indices) -> Level:
        return self._pooled_rows(self.fitted(level), rows)

    def _leap(self, level: Level, period: int, steps: int) -> tuple[Level, int] | None:
        """A leap may err either way, so its result is moved outward."""
        if not (leap := super()._leap(level, period, steps)):
            return None
        guess, rest = leap
        moved = guess.expanded() + self._side * guess.slack * guess.inexact.astype(object)
        return replace(guess, numerators=moved, slack=2 * guess.slack), rest

    def _means(self, level: Level, rows: Indices) -> Level:
        box = self._box.take(rows)
        by_entry = Pooled(level.numerators, level.codes[box.lower.columns])
        if self._pays:
            by_entry += Pooled(self._earned(level.denominator), box.kinds)
        ascending, ranks = sorted_out(by_entry.values)
        ranks = ranks[by_entry.codes]
        corner = replace(box.corner(self._side * ranks), columns=np.arange(len(ranks)))
        ahead = replace(level, numerators=ascending, codes=ranks)
        means, _ = weighted_means(corner, ahead, side=self._side)
        return means.with_numerators_of(level)


class RobustCostInduction(CostInduction):
    """The values of a box of models as the allowance rises. The view has the box's entries."""

    def __init__(self, view: RowView, final: Rationals, held: Mask, box: Box, side: int) -> None:
        super().__init__(view, final, held, None)
        self._box, self._side = box, side

    def row_values(self, rows: Indices) -> Pooled:
        outcomes = Pooled.regathered(self.outcomes[self._box.entries_of(rows)])
        return self._box.take(rows).expectations(outcomes, self._side)

    def _gains(self, model: FreeModel) -> tuple[Rationals, Indices]:
        box, rewards = self._box.take(model.rows), model.rewards
        lower, ends = box.lower, np.arange(model.owners[-1] + 1, len(rewards))
        targets, chances = ends, None
        if self._chances is not None:  # What a state's rows leave over leads to the last state.
            taken = self._chances[model.rows]
            lost = ONE - segment_sums(taken, starts_of(np.bincount(model.owners)))
            chances = np.concatenate((taken, lost, filled(len(ends), ONE)))
            targets, ends = np.append(np.full(len(lost), ends[-1]), ends), np.arange(len(rewards))
        ones, owners = np.ones(len(ends), dtype=np.int64), np.append(model.owners, ends)
        matrix = Matrix(
            starts_of(np.append(np.diff(lower.starts), ones)),
            np.append(model.columns, targets),
            np.append(lower.weights, ones),
            np.append(lower.scales, ones),
            len(rewards),
        )
        widths, symbols = np.append(box.widths, 0 * ones), np.append(box.symbols, ones)
        box = Box(owners, matrix, widths, symbols, owners[matrix.rows], (rewards, rewards))
        if chances is not None:
            order = np.argsort(owners, kind="stable")
            box = under_policy(box.take(order), chances[order])
        values = ValueBounds(box, None, is_exact=True)
        return values.exact_gains(self._side), values.extreme(self._side).policy
