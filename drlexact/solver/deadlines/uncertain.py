"""The bounds and verdicts of an uncertain model under a deadline."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice, tee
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
from drlexact.questions.deadlines import added_starts
from drlexact.solver.bounds.box import Box
from drlexact.solver.bounds.frames import SIDES
from drlexact.solver.bounds.proved import Ends, ModelBounds, WorstCase
from drlexact.solver.bounds.symbols import row_kinds, twins
from drlexact.solver.deadlines.clocks import (
    Clock,
    CostClock,
    StepClock,
    final_values,
    in_step,
    with_starts,
)
from drlexact.solver.deadlines.contest import UncertainStage
from drlexact.solver.deadlines.costs import CostInduction, Phases
from drlexact.solver.deadlines.level import Level
from drlexact.solver.deadlines.long_rows import has_long_rows
from drlexact.solver.deadlines.robust import LongBox, RobustCostInduction, RobustInduction
from drlexact.solver.deadlines.stage import Stage
from drlexact.solver.deadlines.steps import Induction
from drlexact.solver.solution import clock_of
from drlexact.solver.stopping import unnamed_view

_KEPT_ROWS = 3 * 10**5  # Stages are kept for the next question if they have no more rows in all.
# Which states have equal values is tracked step by step up to this deadline, if stages are kept.
# Otherwise only states that are equal at every step can prove a tie.
_MOST_CARRIED = 1000
_SPLITTING_ROUNDS, _STEPS_PER_LOOK = 64, 64


class _RobustStepClock(StepClock):
    def __init__(self, view: RowView, induction: Callable[[bool], Induction]) -> None:
        super().__init__(view)
        self._new_induction = induction

    def _induction(self, earning: bool) -> Induction:
        return self._new_induction(earning)

    def _steady(self, later: Level, level: Level, steps: int) -> None:
        """The two sides may grow at different rates, so `UncertainStage.lasting` needs both."""

    def _stage(self, left: int, later: Level, values: Level) -> Stage:
        return replace(super()._stage(left, later, values), later=later)


class _RobustCostClock(CostClock):
    def __init__(self, view: RowView, box: Box, side: int) -> None:
        self._view, self._box, self._side = view, box, side

    def _induction(self, final: Rationals, held: Mask) -> CostInduction:
        return RobustCostInduction(self._view, final, held, self._box, self._side)

    def _stage(self, induction: CostInduction, left: mpq) -> Stage:
        stage, outcomes = super()._stage(induction, left), Pooled.regathered(induction.outcomes)
        later = replace(stage.values, numerators=outcomes.values, codes=outcomes.codes, exact=None)
        return replace(stage, later=later)


class DeadlineBounds(ModelBounds):
    """`ModelBounds` for the whole allowance, and a clock with verdicts for every possible model.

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
    def whole(self) -> UncertainStage:
        clocks = clock_of(self._view), *self._clocks.values()
        stage = self._judged(*(clock.whole for clock in clocks))
        if self._view.entry_costs is not None or self._view.is_sampled or not stage.has_open_ties:
            return stage
        if stage.left <= _MOST_CARRIED and self._kept_stages:
            return replace(stage, blocks=self._kept_stages[-1].blocks)
        states, is_added = np.arange(self._box.size), np.zeros(self._box.size, dtype=bool)
        is_added[: self._size] = added_starts(self._view)
        finals = final_values(self._side_view(-1)).codes
        blocks = grouped(np.where(is_added, finals.max() + 1 + states, finals))[1]
        return replace(stage, blocks=twins(self._box, blocks, _SPLITTING_ROUNDS)[0])

    def stages(self) -> Iterator[UncertainStage]:
        """As for a `Clock`. Values are the nominal model's."""
        return self._all_stages() if self._kept_stages is None else iter(self._kept_stages)

    @cached_property
    def _kept_stages(self) -> list[UncertainStage] | None:
        assert self._view.objective.deadline
        most = _KEPT_ROWS // self._count
        if most < min(int(self._view.objective.deadline.allowance), _MOST_CARRIED):
            return None
        stages = list(islice(self._all_stages(), most + 1))
        return stages if len(stages) <= most else None

    def _all_stages(self) -> Iterator[UncertainStage]:
        assert self._view.objective.deadline
        clocks = clock_of(self._view), *self._clocks.values()
        readings = (((stage.left, stage) for stage in clock.stages()) for clock in clocks)
        stages = (replace(self._judged(*own), left=left) for left, own in in_step(*readings))
        if self._view.entry_costs is not None:
            yield from stages
            return
        yield (stage := next(stages))
        while (steps := self._view.objective.deadline.allowance - stage.left) > 0:
            blocks, following = stage.next_blocks(), next(stages, None)
            if following is None and (blocks == stage.blocks).all():  # They can outlast the values.
                return
            earlier, stage = stage, replace(following or stage, left=stage.left + 1, blocks=blocks)
            if not stage.left % _STEPS_PER_LOOK and (lasting := stage.lasting(earlier, steps)):
                yield lasting
                return
            yield stage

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
        induction = self._induction(side, earning, held)
        return with_starts(self._view, induction, induction.after(final, steps))

    def _under(self, box: Box, chances: object) -> NoReturn:
        refuse_deadline(self._view.objective, "this bound on a policy")

    @property
    def _values(self) -> NoReturn:
        refuse_deadline(self._view.objective, "this bound")

    def _ends(self, lower: Level, upper: Level) -> Ends:
        return self._by_state(_as_bound(lower).ends(-1), _as_bound(upper).ends(1))

    def _judged(self, nominal: Stage, *sides: Stage) -> UncertainStage:
        states, rows = np.arange(self._size), np.arange(self._count)
        lower, upper = (
            Stage(
                self._view,
                side.left,
                _as_bound(side.values[states]),
                _as_bound(side.row_values[rows]),
                None if side.chosen is None else side.chosen[states],
                side.later and _as_bound(side.later),
            )
            for side in sides
        )
        box, blocks = self._moves
        own = nominal.left, nominal.values, nominal.row_values, nominal.chosen
        return UncertainStage(
            self._view,
            *own,
            sides=(lower, upper),
            box=box,
            blocks=blocks,
            kinds=self._kinds,
            waits=self._waits,
        )

    @cached_property
    def _kinds(self) -> Indices:
        return row_kinds(*self._moves)[: self._count]

    @cached_property
    def _waits(self) -> Mask:
        if (costs := self._side_view(-1).entry_costs) is None:
            return np.zeros(self._count, dtype=bool)
        graph = self._box.graph
        return ~self._box.some((graph.sources != graph.targets) | (costs != 0))[: self._count]

    @cached_property
    def _moves(self) -> tuple[Box, Indices]:
        """The `box` and plain `blocks` of a stage. Under a limit on a cost, each entry is a column,
        and its value depends on the next state and on the cost."""
        box, lower = self._box, self._box.lower
        if (costs := self._side_view(-1).entry_costs) is None:
            return box, np.arange(box.size)
        apart = replace(lower, columns=np.arange(len(costs)), width=len(costs))
        blocks = grouped(Pooled.of(costs).codes * box.size + lower.columns)[1]
        return replace(box, lower=apart), blocks

    @cached_property
    def _clocks(self) -> dict[int, Clock]:
        if self._view.entry_costs is not None:
            return {s: _RobustCostClock(self._side_view(s), self._box, s) for s in SIDES}
        return {s: _RobustStepClock(self._side_view(s), partial(self._induction, s)) for s in SIDES}

    def _induction(self, side: int, earning: bool, held: Mask | None = None) -> Induction:
        return RobustInduction(self._box, self._long_box, side, held, earning)

    @cached_property
    def _long_box(self) -> LongBox | None:
        return LongBox(self._box) if has_long_rows(self._box.lower) else None

    def _side_view(self, side: int) -> RowView:
        """The box's states, rows and entries, under the model's question."""
        view, box = self._view, self._box
        rewards = box.rewards(side)[box.lower.starts[:-1]].expanded()
        rows = unnamed_view(box.first_rows, box.lower, rewards, view.objective)
        costs = None if view.entry_costs is None else _costs_of(box.lower, view, view.entry_costs)
        return replace(rows, vocabulary=view.vocabulary, entry_costs=costs)


def _as_bound(level: Level) -> Level:
    """The numbers of one side were rounded outward, so a verdict needs no allowance for that."""
    return replace(level, slack=0, exact=None)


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
