"""The bounds and verdicts of an uncertain model under a deadline."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import tee
from typing import NoReturn

import numpy as np
from gmpy2 import mpq

from drlexact.errors import InputError, Option
from drlexact.exact.matrix import Matrix
from drlexact.exact.pooled import Pooled
from drlexact.exact.rationals import ONE, ZERO, Indices, Mask, Rationals, filled, grouped, objects
from drlexact.model.objective import refuse_deadline
from drlexact.model.policy import Policy
from drlexact.model.view import RowView
from drlexact.solver.bounds.box import Box
from drlexact.solver.bounds.frames import SIDES
from drlexact.solver.bounds.proved import Bounds, Ends, WorstCase
from drlexact.solver.bounds.symbols import row_kinds, twins
from drlexact.solver.deadlines.clocks import (
    Clock,
    CostClock,
    StepClock,
    added_starts,
    final_values,
    in_step,
    with_starts,
)
from drlexact.solver.deadlines.costs import CostInduction, Phases
from drlexact.solver.deadlines.level import Level, sorted_out
from drlexact.solver.deadlines.robust import RobustCostInduction, RobustInduction
from drlexact.solver.deadlines.stage import Stage
from drlexact.solver.deadlines.steps import Induction
from drlexact.solver.solution import clock_of
from drlexact.solver.stopping import unnamed_view

_SPLITTING_ROUNDS = 64


class _RobustStepClock(StepClock):
    def __init__(self, view: RowView, box: Box, side: int) -> None:
        super().__init__(view)
        self._box, self._side = box, side

    def _induction(self, chances: Rationals | None, held: Mask | None, earning: bool) -> Induction:
        return RobustInduction(self._box, self._side, chances, held, earning)


class _RobustCostClock(CostClock):
    def __init__(self, view: RowView, box: Box, side: int) -> None:
        self._view, self._box, self._side = view, box, side

    def _induction(self, final: Rationals, held: Mask) -> CostInduction:
        return RobustCostInduction(self._view, final, held, self._box, self._side)


class DeadlineBounds(Bounds):
    """`Bounds` for the whole allowance, and a clock whose verdicts hold in every possible model.

    If outcomes may be unseen, the box has two more states, which all results here leave out.
    """

    @cached_property
    def gains(self) -> Ends:
        return self._ends(*map(self.values, SIDES))

    def values(self, side: int) -> Level:
        """The least or the greatest V with the whole allowance."""
        return self._clocks[side].values

    @property
    def totals(self) -> Ends:
        return self.gains

    @cached_property
    def losses(self) -> Ends:
        least, most = self.whole.loss_bounds
        return Ends(np.maximum(least.ends(-1), ZERO), most.ends(1))

    @cached_property
    def row_gains(self) -> Ends:
        assert self.whole.sides
        worst, best = self.whole.sides
        return Ends(worst.row_values.ends(-1), best.row_values.ends(1))

    @property
    def traps(self) -> Mask:
        return self.whole.verdicts()[0]

    @property
    def safe_rows(self) -> Mask:
        return self.whole.safe_rows

    @property
    def optimal_rows(self) -> tuple[Mask, Mask]:
        return self.safe_rows, ~self.traps

    @property
    def cautious_policy(self) -> Indices:
        return self.worst_case.policy

    @cached_property
    def worst_case(self) -> WorstCase:
        worst = self.whole.worst_case
        return WorstCase(self.gains.lower, worst.policy, worst.losses.ends(1))

    @cached_property
    def whole(self) -> Stage:
        clocks = clock_of(self._view), *self._clocks.values()
        return self._judged(*(clock.whole for clock in clocks))

    def stages(self) -> Iterator[Stage]:
        """As for a `Clock`. Values are the nominal model's."""
        clocks = clock_of(self._view), *self._clocks.values()
        readings = (((stage.left, stage) for stage in clock.stages()) for clock in clocks)
        return (replace(self._judged(*stages), left=left) for left, stages in in_step(*readings))

    def followed(
        self, phases: Phases, meeting: Mask | None = None, horizon: int | None = None
    ) -> Ends:
        """Of a policy's answer; or of its probability of `meeting` some states, as in `follow`."""
        added, found = self._box.size - self._size, []
        for side, own in zip(SIDES, tee(phases)):
            padded = ((left, np.append(chances, filled(added, ONE))) for left, chances in own)
            final, held = final_values(self._side_view(side)), None
            if meeting is not None:
                held = np.append(meeting, np.array([False, True])[:added])
                final = Pooled(objects([ZERO, ONE]), held.astype(np.int64))
            earning = meeting is None and self._view.objective.is_total
            found.append(self._clocks[side].follow(padded, final, held, earning, horizon))
        return self._ends(*found)

    def gains_under(self, policy: Policy, nominal: Rationals) -> Ends:
        return self.totals_under(policy)

    def totals_under(self, policy: Policy) -> Ends:
        assert self._view.objective.deadline
        return self.followed(policy.phases(self._view.objective.deadline.allowance))

    def remaining(self, phases: Phases, side: int) -> Rationals:
        """A bound on the probability that is left at the end, if a policy's rows sum to less than
        1. After an unseen outcome, all or none of it may be."""
        unseen = objects([ZERO, ONE])[: self._box.size - self._size]
        padded = ((left, np.append(chances, filled(len(unseen), ONE))) for left, chances in phases)
        final = Pooled.of(np.append(filled(self._size, ONE), unseen))
        return self._clocks[side].follow(padded, final).ends(side)[: self._size]

    @property
    def span(self) -> tuple[mpq, mpq]:
        """The least and the most that one run can have by the deadline."""
        objective, (least, most) = self._view.objective, self._box.reward_ends
        assert objective.deadline
        steps = mpq(objective.deadline.allowance) if objective.is_total else ONE
        return steps * min(least.min(), ZERO), steps * max(most.max(), ZERO)

    def steps_before(
        self, side: int, final: Level, steps: int, held: Mask | None = None, earning: bool = False
    ) -> Level:
        """`steps_before` with the worst or the best numbers. It needs all outcomes to be seen."""
        assert self._box.size == self._size
        induction = RobustInduction(self._box, side, None, held, earning)
        return with_starts(self._view, induction, induction.after(final, steps))

    def _under(self, box: Box, chances: object) -> NoReturn:
        refuse_deadline(self._view.objective, "this bound on a policy")

    @property
    def _values(self) -> NoReturn:
        refuse_deadline(self._view.objective, "this bound")

    def _ends(self, lower: Level, upper: Level) -> Ends:
        return self._by_state(lower.ends(-1), upper.ends(1))

    def _judged(self, nominal: Stage, *sides: Stage) -> Stage:
        states, rows = np.arange(self._size), np.arange(self._count)
        lower, upper = (
            replace(
                nominal,
                values=side.values[states],
                row_values=side.row_values[rows],
                chosen=None if side.chosen is None else side.chosen[states],
                kinds=self._kinds,
            )
            for side in sides
        )
        return replace(nominal, sides=(lower, upper), kinds=self._kinds)

    @cached_property
    def _kinds(self) -> Indices:
        """By row, a number that only rows share which have one value in every possible model."""
        box, view = self._box, self._view
        blocks = np.arange(box.size)
        if box.has_shared_symbols and view.entry_costs is None:
            # Twins have the same nominal value. They must also end alike, and use the clock alike.
            values, final = clock_of(view).values, final_values(view)
            hint = sorted_out(values.numerators)[1][values.codes] * len(final.values) + final.codes
            hint = np.append(2 * hint + added_starts(view), -1 - blocks[: box.size - self._size])
            blocks = twins(box, grouped(hint)[1], _SPLITTING_ROUNDS)[0]
        return row_kinds(box, blocks)[: self._count]

    @cached_property
    def _clocks(self) -> dict[int, Clock]:
        kind = _RobustStepClock if self._view.entry_costs is None else _RobustCostClock
        return {side: kind(self._side_view(side), self._box, side) for side in SIDES}

    def _side_view(self, side: int) -> RowView:
        """The box's states, rows and entries, under the model's question."""
        view, box = self._view, self._box
        rewards = box.rewards(side)[box.lower.starts[:-1]].expanded()
        rows = unnamed_view(box.first_rows, box.lower, rewards, view.objective)
        costs = None if view.entry_costs is None else _costs_of(box.lower, view, view.entry_costs)
        return replace(rows, vocabulary=view.vocabulary, entry_costs=costs)


def _costs_of(possible: Matrix, view: RowView, costs: Rationals) -> Rationals:
    """The cost of each possible move, given those of the nominal model's moves."""
    matrix, width = view.matrix, possible.width
    keys, wanted = matrix.rows * width + matrix.columns, possible.rows * width + possible.columns
    rows, places = np.minimum(possible.rows, len(matrix) - 1), np.searchsorted(keys, wanted)
    is_known = np.append(keys, -1)[places] == wanted
    firsts = costs[matrix.starts[:-1]]
    varies = ~matrix.where(costs != firsts[matrix.rows]).is_empty
    is_unseen = possible.columns >= matrix.width  # At no cost, it is as good or as bad as can be.
    if (varies[rows] & ~is_known & ~is_unseen).any():
        raise InputError(Option("within"), ": a move that the intervals allow has no known cost")
    others = np.where(varies[rows], ZERO, firsts[rows])
    return np.where(is_known, np.append(costs, ZERO)[places], others)
