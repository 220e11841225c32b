"""A model's values and verdicts at each reading of its deadline's clock."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np
from gmpy2 import mpq, mpz

from drlexact.exact.pooled import Pooled
from drlexact.exact.rationals import ZERO, Indices, Mask
from drlexact.model.view import RowView
from drlexact.questions.deadlines import added_starts
from drlexact.solver.deadlines.costs import CostInduction, GainSolver
from drlexact.solver.deadlines.level import Level, sorted_out
from drlexact.solver.deadlines.steps import Induction


@dataclass(frozen=True, eq=False)
class Stage:
    """V by state and Q by row with `left` of the allowance to go, in the solver's sign.

    Attributes:
        chosen: The rows of an optimal policy, if not every choice among the best rows makes one.
    """

    view: RowView
    left: mpq
    values: Level
    row_values: Level
    chosen: Indices | None = None

    @cached_property
    def losses(self) -> Level:
        """V − Q of each row."""
        losses = self.values[self.view.row_states] - self.row_values
        if not losses.slack:
            return losses
        is_best = self._sole_candidates(~losses.exceeds(ZERO)[0])
        codes = np.where(is_best, len(losses.numerators), losses.codes)
        numerators, exact = np.append(losses.numerators, mpz(0)), is_best | ~losses.inexact
        return replace(losses, numerators=numerators, codes=codes, exact=exact)

    def verdicts(self, min_loss: mpq = ZERO) -> tuple[Mask, Mask]:
        """The rows that surely lose more than `min_loss`, and those of which that is not known."""
        surely, maybe = self.losses.exceeds(min_loss)
        return surely, maybe & ~surely

    @cached_property
    def safe_rows(self) -> Mask:
        """The rows that surely lose nothing."""
        return ~self.losses.exceeds(ZERO)[1]

    @cached_property
    def policy(self) -> Indices:
        """The row of each state under a policy that is optimal, by the rounded numbers if any."""
        if self.chosen is not None:
            return self.chosen
        ranks = sorted_out(self.row_values.numerators)[1]
        return self.view.first_best_rows(ranks[self.row_values.codes])

    def worse_states(self, start: int, min_loss: mpq) -> Mask:
        """The states whose value is surely below that of `start` by more than `min_loss`."""
        drops = self.values[np.full(len(self.view.states), start)] - self.values
        return drops.exceeds(min_loss)[0]

    def _sole_candidates(self, may_be_best: Mask) -> Mask:
        """The rows that may be the best, in states where all such rows are the same."""
        view, rows = self.view, np.flatnonzero(may_be_best)
        firsts = view.first_best_rows(may_be_best)[view.row_states[rows]]
        is_same = rows == firsts
        if view.entry_costs is None:
            is_same = (view.matrix.take(rows) - view.matrix.take(firsts)).is_empty
            is_same &= view.row_rewards[rows] == view.row_rewards[firsts]
        is_open = np.bincount(view.row_states[rows[~is_same]], minlength=len(view.states)) > 0
        return may_be_best & ~is_open[view.row_states]


class Clock(Protocol):
    @property
    def values(self) -> Level:
        """V with the whole allowance."""

    @property
    def whole(self) -> Stage:
        """The stage with the whole allowance."""

    def stages(self) -> Iterator[Stage]:
        """The stages at which a move can be made, by rising allowance. Each holds until the next,
        and the last up to the whole allowance. None is kept."""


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
    induction = _induction(view, earning, held)
    wanted = None
    if only_start:
        is_first = added_starts(view)[view.row_states[view.matrix.rows]]
        wanted = np.append(view.matrix.columns[is_first], view.start)
    level = induction.after(final if isinstance(final, Level) else Level.of(final), steps, wanted)
    return _with_starts(view, induction, level)


def _induction(view: RowView, earning: bool, held: Mask | None = None) -> Induction:
    rewards = Pooled(*view.reward_levels) if earning else None
    return Induction(view.matrix, view.first_rows, rewards, held)


def _with_starts(view: RowView, induction: Induction, level: Level) -> Level:
    """An added start uses up no step, so it is worth as much as what it draws, at the same time."""
    is_added = added_starts(view)
    for _ in range(is_added.sum()):  # One may lead to another.
        level, _ = induction.step(induction.fitted(level), is_added)
        if level.exact is not None:
            level = replace(level, exact=level.exact & ~is_added)
    return level


def final_values(view: RowView) -> Pooled:
    """What a run that ends in each state still gets. A probability's rewards mark the outcome."""
    if view.objective.is_probability:
        return Pooled(*view.reward_levels)[view.first_rows[:-1]]
    return Pooled.constant(len(view.states))


class StepClock:
    """A deadline in steps."""

    def __init__(self, view: RowView) -> None:
        assert view.objective.deadline
        self._view, self._steps = view, int(view.objective.deadline.allowance)
        self._induction = _induction(view, earning=view.objective.is_total)
        self._final = Level.of(final_values(view))

    @cached_property
    def values(self) -> Level:
        return self._values_before(self._last) if self._steps else self._drawn(self._final)

    @cached_property
    def whole(self) -> Stage:
        if not self._steps:
            return Stage(self._view, ZERO, self.values, self.values[self._view.row_states])
        return self._stage(self._steps, self._last, self.values)

    def stages(self) -> Iterator[Stage]:
        later = self._final
        for left, level in enumerate(self._induction.levels(later, self._steps), 1):
            yield self._stage(left, later, self._drawn(level))
            later = level
        if later.slack and left < self._steps:  # Rounded values that stand still grow less sure.
            later = replace(later, slack=later.slack + self._steps - left)
            yield self._stage(left + 1, later, self._values_before(later))

    @cached_property
    def _last(self) -> Level:
        """The values after the first step."""
        return self._induction.after(self._final, self._steps - 1)

    def _values_before(self, later: Level) -> Level:
        return self._drawn(self._induction.after(later, 1))

    def _drawn(self, level: Level) -> Level:
        return _with_starts(self._view, self._induction, level)

    def _stage(self, left: int, later: Level, values: Level) -> Stage:
        view, induction = self._view, self._induction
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

    def stages(self) -> Iterator[Stage]:
        induction = self._induction()
        return (self._stage(induction, left) for left in induction.rise())

    @cached_property
    def _finished(self) -> CostInduction:
        induction = self._induction()
        for _ in induction.rise():
            pass
        return induction

    def _values(self, induction: CostInduction) -> Level:
        values = Pooled.regathered(induction.values)
        return Level(values.values, values.codes, mpz(1), induction.error, induction.held)

    def _stage(self, induction: CostInduction, left: mpq) -> Stage:
        view = self._view
        rows = induction.row_values(np.arange(len(view.matrix)))
        exact = induction.held[view.row_states]
        row_values = Level(rows.values, rows.codes, mpz(1), induction.error, exact)
        return Stage(view, left, self._values(induction), row_values, induction.policy.copy())

    def _induction(self) -> CostInduction:
        view = self._view
        assert view.objective.deadline and view.entry_costs is not None
        costs, allowance = (
            Pooled.regathered(view.entry_costs),
            mpq(view.objective.deadline.allowance),
        )
        final = final_values(view).expanded()
        return CostInduction(
            view, costs, allowance, final, view.absorbing_states, self._solve_gains
        )
