"""The two kinds of deadline, steps and cost, behind one interface."""

import heapq
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import chain, groupby, pairwise
from operator import itemgetter
from typing import Any, Protocol

import numpy as np
from gmpy2 import mpq, mpz

from drlexact.exact.pooled import Pooled
from drlexact.exact.rationals import ZERO, Mask, Rationals
from drlexact.model.view import RowView
from drlexact.questions.deadlines import added_starts
from drlexact.solver.deadlines.costs import CostInduction, GainSolver, Phases
from drlexact.solver.deadlines.level import Level, is_narrow, mixture
from drlexact.solver.deadlines.stage import Stage
from drlexact.solver.deadlines.steps import Induction


class Clock(Protocol):
    @property
    def values(self) -> Level:
        """V with the whole allowance."""

    @property
    def whole(self) -> Stage:
        """The stage with the whole allowance."""

    def values_after(self, row: int) -> Level:
        """V after each entry of a row that is taken with the whole allowance."""

    def stages(self) -> Iterator[Stage]:
        """The stages at which a move can be made, by rising allowance. Each holds until the next,
        and the last up to the whole allowance. None is kept."""

    def follow(
        self,
        phases: Phases,
        final: Pooled,
        held: Mask | None = None,
        earning: bool = False,
        horizon: int | None = None,
    ) -> Level:
        """A policy's expectation of `final` at the deadline, or after a `horizon` of steps if that
        is sooner. The rest is as for `steps_before`."""


def in_step(*timelines: Iterable[tuple[mpq, Any]]) -> Iterator[tuple[mpq, tuple[Any, ...]]]:
    """Each reading at which some timeline changes, once all have begun, and what holds in each."""

    def numbered(number: int) -> Iterator[tuple[mpq, int, Any]]:
        return ((left, number, item) for left, item in timelines[number])

    current: dict[int, Any] = {}
    merged = heapq.merge(*map(numbered, range(len(timelines))), key=itemgetter(0))
    for left, changes in groupby(merged, itemgetter(0)):
        current |= {number: item for _, number, item in changes}
        if len(current) == len(timelines):
            yield left, tuple(current[number] for number in range(len(timelines)))


def steps_before(
    view: RowView,
    final: Level | Pooled,
    steps: int,
    *,
    held: Mask | None = None,
    earning: bool = False,
    only_start: bool = False,
) -> Level:
    """The greatest expectation of `final` after this many steps, from each state.

    Args:
        held: States in which the run stops early, with their final values.
        earning: Whether the model's rewards on the way are added.
        only_start: Get only the initial state's value right, which can be much quicker.
    """
    induction = _best_step(view, held, earning)
    wanted = None
    if only_start:
        is_first = added_starts(view)[view.row_states[view.matrix.rows]]
        wanted = np.append(view.matrix.columns[is_first], view.start)
    level = induction.after(final if isinstance(final, Level) else Level.of(final), steps, wanted)
    return with_starts(view, induction, level)


def _best_step(view: RowView, held: Mask | None, earning: bool) -> Induction:
    rewards = Pooled(*view.reward_levels) if earning else None
    return Induction(view.matrix, view.first_rows, rewards, held, is_uncertain=view.is_uncertain)


def _chain_step(view: RowView, chances: Rationals, held: Mask | None, earning: bool) -> Induction:
    """The step of the policy that takes each row with these `chances`."""
    rewards = Pooled.of(view.per_state(np.add, chances * view.row_rewards)) if earning else None
    matrix = mixture(view.matrix, view.first_rows, chances)
    is_needed = matrix.weights != 0
    is_needed[matrix.starts[:-1][matrix.where(is_needed).is_empty]] = True  # No row may be empty.
    return Induction(matrix.where(is_needed), np.arange(len(matrix) + 1), rewards, held)


def with_starts(view: RowView, induction: Induction, level: Level) -> Level:
    """An added start uses up no step, so it is worth as much as what it draws, at the same time."""
    is_added = added_starts(view)
    for _ in range(is_added.sum()):  # One may lead to another.
        level, _ = induction.step(induction.fitted(level), is_added)
        if level.exact is not None:
            level = replace(level, exact=level.exact & ~is_added)
    return level


def final_values(view: RowView) -> Pooled:
    """What a run that ends in each state still gets. Unless they add up, rewards mark that."""
    if not view.objective.is_total:
        return Pooled(*view.reward_levels)[view.first_rows[:-1]]
    return Pooled.constant(len(view.states))


class StepClock:
    """A deadline in steps."""

    def __init__(self, view: RowView) -> None:
        assert view.objective.deadline
        self._view, self._steps = view, int(view.objective.deadline.allowance)
        self._final = Level.of(final_values(view))

    @cached_property
    def values(self) -> Level:
        return self._values_before(self._last) if self._steps else self._drawn(self._final)

    @cached_property
    def whole(self) -> Stage:
        if not self._steps:
            return Stage(self._view, ZERO, self.values, self.values[self._view.row_states])
        return self._stage(self._steps, self._last, self.values)

    def values_after(self, row: int) -> Level:
        view = self._view
        targets = np.array(list(view.matrix.row(row)))
        if added_starts(view)[view.row_states[row]]:
            return self.values[targets]
        if not self._steps:  # The run ends where it is.
            return self.values[np.full(len(targets), view.row_states[row])]
        return self._last[targets]

    def stages(self) -> Iterator[Stage]:
        later = self._final
        if not self._steps:
            yield self.whole
        for left, level in enumerate(self._best.levels(later, self._steps), 1):
            yield self._stage(left, later, self._drawn(level))
            if (steady := self._steady(later, level, self._steps - left)) is not None:
                yield self._stage(left + 1, steady, self._values_before(steady))
                return
            later = level

    def _steady(self, later: Level, level: Level, steps: int) -> Level | None:
        """If all values now grow alike, `level` with the slack to stand for `steps` more steps.

        T commutes with adding a constant, and no loss depends on one. The range of the growth
        never widens from one step to the next."""
        growth = level - later
        amounts = growth.trimmed().numerators
        spread = amounts.max() - amounts.min()
        if not steps or (spread and not (level.slack and later.slack)):
            return None
        slack = level.slack + steps * (spread + 2 * growth.slack)
        return replace(level, slack=slack) if is_narrow(slack, level.denominator) else None

    def follow(
        self,
        phases: Phases,
        final: Pooled,
        held: Mask | None = None,
        earning: bool = False,
        horizon: int | None = None,
    ) -> Level:
        level, last = Level.of(final), self._steps
        least = 1 if horizon is None else max(1, last - horizon + 1)
        for (left, chances), (stop, _) in pairwise(chain(phases, [(mpq(last + 1), final.values)])):
            if self._best.is_uncertain:
                induction = (self._best if earning else self._unpaid).under(chances, held)
            else:
                induction = _chain_step(self._view, chances, held, earning)
            level = induction.after(level, max(0, int(stop) - max(int(left), least)))
        return with_starts(self._view, induction, level)

    def _induction(self, earning: bool) -> Induction:
        return _best_step(self._view, None, earning)

    @cached_property
    def _best(self) -> Induction:
        return self._induction(self._view.objective.is_total)

    @cached_property
    def _unpaid(self) -> Induction:
        return self._induction(False) if self._view.objective.is_total else self._best

    @cached_property
    def _last(self) -> Level:
        """The values after the first step."""
        return self._best.after(self._final, self._steps - 1)

    def _values_before(self, later: Level) -> Level:
        return self._drawn(self._best.after(later, 1))

    def _drawn(self, level: Level) -> Level:
        return with_starts(self._view, self._best, level)

    def _stage(self, left: int, later: Level, values: Level) -> Stage:
        view, induction = self._view, self._best
        rows = np.arange(len(view.matrix))
        row_values = induction.row_values(later, rows)
        if len(drawing := rows[added_starts(view)[view.row_states]]):
            row_values = row_values.replaced(drawing, induction.row_values(values, drawing))
        return Stage(view, mpq(left), values, row_values)


class CostClock:
    """A limit on a reward structure."""

    def __init__(self, view: RowView, solve_gains: GainSolver) -> None:
        self._view, self._solve_gains = view, solve_gains

    @cached_property
    def values(self) -> Level:
        return self._values(self._finished)

    @cached_property
    def whole(self) -> Stage:
        return self._stage(self._finished, self._finished.allowance)

    def values_after(self, row: int) -> Level:
        induction, (first, stop) = self._finished, self._view.matrix.starts[row : row + 2]
        return _level(Pooled.regathered(induction.outcomes[first:stop]), induction, None)

    def stages(self) -> Iterator[Stage]:
        induction = self._started(final_values(self._view))
        return (self._stage(induction, left) for left in induction.rise())

    def follow(
        self,
        phases: Phases,
        final: Pooled,
        held: Mask | None = None,
        earning: bool = False,
        horizon: int | None = None,
    ) -> Level:
        assert not earning and horizon is None
        induction = self._started(final, held)
        deque(induction.rise(phases), maxlen=0)
        return self._values(induction)

    def after_overspending(self, values: Rationals) -> Level:
        """V, if a run gets its value in the state where it first exceeds the allowance."""
        view = self._view
        assert view.entry_costs is not None
        is_free = view.matrix.where(view.entry_costs.astype(bool)).is_empty
        held = view.absorbing_states & view.per_state(np.logical_and, is_free)
        induction = self._induction(final_values(view).expanded(), held)
        induction.pay_overrun(values)
        deque(induction.rise(), maxlen=0)
        return self._values(induction)

    @cached_property
    def _finished(self) -> CostInduction:
        induction = self._started(final_values(self._view))
        deque(induction.rise(), maxlen=0)
        return induction

    def _values(self, induction: CostInduction) -> Level:
        values = Pooled.regathered(induction.values)
        return _level(values, induction, induction.held)

    def _stage(self, induction: CostInduction, left: mpq) -> Stage:
        view = self._view
        rows = induction.row_values(np.arange(len(view.matrix)))
        exact = induction.held[view.row_states]
        row_values = _level(rows, induction, exact)
        return Stage(view, left, self._values(induction), row_values, induction.policy.copy())

    def _started(self, final: Pooled, held: Mask | None = None) -> CostInduction:
        absorbing = self._view.absorbing_states
        return self._induction(final.expanded(), absorbing if held is None else absorbing | held)

    def _induction(self, final: Rationals, held: Mask) -> CostInduction:
        return CostInduction(self._view, final, held, self._solve_gains)


def _level(values: Pooled, induction: CostInduction, exact: Mask | None) -> Level:
    return Level(values.values, values.codes, mpz(1), induction.error, exact, is_rational=True)
