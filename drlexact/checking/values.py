"""The value of one P, R or S operator in each state."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from gmpy2 import mpq

from drlexact.checking.allowances import totals_within
from drlexact.checking.filters import Value, between, ends_of, holds
from drlexact.errors import InputError, Option
from drlexact.exact.digraph import Digraph
from drlexact.exact.pooled import Pooled
from drlexact.exact.rationals import Indices, Mask, Rationals
from drlexact.graph.components import lasting_rows, surely_reaching
from drlexact.model.conditions import Selection
from drlexact.model.view import RowView
from drlexact.model.world import World
from drlexact.questions.asking import Asked, Question, asked
from drlexact.questions.deadlines import added_starts
from drlexact.questions.properties import Measure, question_of
from drlexact.solver import deadlines
from drlexact.solver.solution import Totals, after_overspending, clock_of, solve
from drlexact.solver.verdicts import bounds, deadline_bounds


class StateValues(NamedTuple):
    """Functions of the state, in the user's sign. They may raise the reason why it has no value.

    Attributes:
        bounds: If numbers are rounded or sampled, `at` is about the nominal model, and this
            encloses the values in all possible models.
    """

    at: Callable[[int], Value | bool]
    bounds: Callable[[int], Value] | None = None
    notes: tuple[str, ...] = ()


def rows_for(world: World, measure: Measure[Mask]) -> Asked:
    measure = replace(measure, within=None) if measure.allowance else measure
    return asked(world, question_of(measure, ~added_starts(world.view)))


def values_of(world: World, measure: Measure[Mask], *, only_start: bool) -> StateValues:
    """The values, or the verdicts of a comparison. With `only_start`, others may be wrong."""
    view, notes = rows_for(world, measure)
    solver = partial(_Solver, world, view, measure, only_start)
    comparison, enclosed = measure.comparison, None
    used = world.view if measure.starts_late else view  # A delay may pass through the goal.
    is_given = used.intervals is not None and used.intervals.origin == "given"
    if is_given and (side := _side_of_nature(measure)):
        at = solver(view.objective.signed(side)).values()
    elif used.is_uncertain:
        at = _enclosing(solver(-1).values(), solver(1).values())
        if not (is_given or comparison):
            at, enclosed = solver(0).values(), at
    else:
        at = solver(0).values()
    notes = () if measure.starts_late else notes
    if comparison:
        return StateValues(lambda state: holds(at(state), comparison), None, notes)
    return StateValues(at, enclosed, notes)


def _side_of_nature(measure: Measure[Mask]) -> int:
    """A bound must hold for all the numbers within given intervals, as in PRISM."""
    symbol = measure.comparison.symbol[0] if measure.comparison else ""
    return {"min": -1, "max": 1, ">": -1, "<": 1}.get(measure.nature or symbol, 0)


def _enclosing(*sides: Callable[[int], Value]) -> Callable[[int], Value]:
    def at(state: int) -> Value:
        ends = [end for side in sides for end in ends_of(side(state))]
        return between(min(ends), max(ends))

    return at


@dataclass(frozen=True)
class _Solver:
    """Finds a measure's values for one choice of the model's numbers.

    Attributes:
        view: The rows of the measure's question.
        side: 0 for the nominal numbers, −1 for the worst for the policy, and 1 for the best.
    """

    world: World
    view: RowView
    measure: Measure[Mask]
    only_start: bool
    side: int

    def values(self) -> Callable[[int], Value]:
        """Where the graph decides the comparison, any value between 0 and 1 is given as 1/2."""
        view, measure, signed = self.view, self.measure, self.view.objective.signed
        if measure.allowance:
            totals = totals_within(self.world, view, measure.allowance)
            return lambda state: signed(totals[state])
        if measure.starts_late or measure.within:
            level = self._late_level() if measure.starts_late else self._level(self.only_start)
            return lambda state: signed(level.at(state))
        is_qualitative = measure.comparison and measure.comparison.bound in (0, 1)
        if measure.is_probability and is_qualitative and not self.side:
            halves = _halves(view, measure)
            return lambda state: mpq(int(halves[state]), 2)
        values = self._totals() if measure.is_total else self._gains()
        return lambda state: signed(values[state])

    def _varies(self, view: RowView) -> bool:
        return bool(self.side) and view.is_uncertain

    def _gains(self) -> Rationals:
        if not self._varies(self.view):
            return solve(self.view).state_gains
        return bounds(self.view).one_end(self.side, of_totals=False)

    def _totals(self) -> Rationals | Totals:
        if not self.side:
            return solve(self.view).totals
        return bounds(self.view).one_end(self.side, of_totals=True)

    def _level(self, only_start: bool) -> "deadlines.Level":
        """The values of a probability, or of any question with a deadline."""
        view, deadline = self.view, self.view.objective.deadline
        if deadline is None:
            return deadlines.Level.of(Pooled.regathered(self._gains()))
        if self._varies(view):
            return deadline_bounds(view).values(self.side)
        if only_start and deadline.structure is None:
            steps, earning = int(deadline.allowance), view.objective.is_total
            return deadlines.steps_before(
                view, deadlines.final_values(view), steps, earning=earning, only_start=True
            )
        return clock_of(view).values

    def _late_level(self) -> "deadlines.Level":
        """The run first goes on as if there were no goal, and then gets its value in `view`."""
        measure = self.measure
        nowhere = Selection(np.zeros(len(self.view.states), dtype=bool))
        is_reach, fails = measure.kind == "reach", nowhere
        if is_reach and measure.forbidden is not None:
            fails = Selection(measure.forbidden)
        question = Question(
            reach=nowhere if is_reach else None,
            avoid=fails,
            minimize=measure.minimize,
            within=measure.after,
            is_property=True,
        )
        first_part = asked(self.world, question).view
        if measure.after and self._varies(first_part):
            raise InputError("a lower bound on a reward needs exact numbers")
        if measure.after:
            return after_overspending(first_part, self._gains())
        # A forbidden state that is also a goal counts as the goal only once the delay is over.
        level = self._before(first_part, self._level(only_start=False), 1, only_start=False)
        if len(failed := np.flatnonzero(fails.states)):
            level = level.replaced(failed, deadlines.Level.of(Pooled.constant(len(failed))))
        return self._before(first_part, level, measure.delay - 1, self.only_start)

    def _before(
        self, view: RowView, final: "deadlines.Level", steps: int, only_start: bool
    ) -> "deadlines.Level":
        if not self._varies(view):
            return deadlines.steps_before(view, final, steps, only_start=only_start)
        if deadline_bounds(view).intervals.unseen is not None:
            raise InputError("it starts to count late, which needs ", Option("support", "seen"))
        return deadline_bounds(view).steps_before(self.side, final, steps)


def _halves(view: RowView, measure: Measure[Mask]) -> Indices:
    """For each state 0 or 2 if the probability is 0 or 1, and otherwise 1."""
    matrix, owners = view.matrix, view.row_states
    is_reach = measure.kind == "reach"
    is_target = measure.goal if is_reach else measure.forbidden
    assert is_target is not None
    backward, targets = Digraph.of(matrix, owners).reversed(), np.flatnonzero(is_target)
    if measure.minimize == is_reach:  # The policy keeps away from the targets.
        never = np.zeros(len(is_target), dtype=bool)
        never[owners[lasting_rows(matrix, owners, np.flatnonzero(~is_target[owners]))]] = True
        surely = ~backward.reachable(np.flatnonzero(never))
    else:
        never = ~backward.reachable(targets)
        surely = surely_reaching(matrix, owners, np.arange(len(matrix)), targets)
    halves = 1 + surely - never.astype(np.int64)
    return halves if is_reach else 2 - halves
