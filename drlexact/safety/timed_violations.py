"""Definition 8 under a deadline: it must hold at every reading of the clock."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import get_args

import numpy as np
from gmpy2 import mpq

from drlexact.exact.enclosure import reported
from drlexact.exact.pooled import Pooled
from drlexact.exact.rationals import ONE, ZERO, Indices, Mask, Rationals, to_fraction
from drlexact.model.policy import Policy
from drlexact.model.view import RowView
from drlexact.planning.figures import nominal_title
from drlexact.planning.timetables import timeline
from drlexact.results.wording import cell
from drlexact.safety.occupancy import Occupancy
from drlexact.safety.timed_course import TimedCourse
from drlexact.safety.violations import (
    Evidence,
    Findings,
    Reach,
    Violation,
    counted_states,
    faults_among,
)
from drlexact.solver.deadlines import Level, Stage
from drlexact.solver.verdicts import RowVerdicts, possible_moves, sure_entries

_REACHES: tuple[Reach, ...] = get_args(Reach)
_NEVER = _REACHES.index("never")


@dataclass(frozen=True, repr=False)
class TimedViolation(Violation):
    """A `Violation` with `left` of the deadline to go. Of the readings at which it occurs, that is
    the greatest of those that are reached most directly. It has no path."""

    left: Fraction

    @property
    def loss_bounds(self) -> None:
        """A loss has bounds only with the whole allowance: see `Traps.loss_bounds`."""
        return None

    def _loss_text(self, row: int) -> str:
        return f"{nominal_title(self._evidence.view, 'loss')} {cell(self.loss)}"

    def __str__(self) -> str:
        deadline = self._evidence.view.objective.deadline
        assert deadline
        return f"{super().__str__()}, with {deadline.amount(self.left)} left"


class TimedEvidence(Evidence):
    """A shortest path would ignore the clock, so there are no `routes`."""

    def __init__(self, view: RowView, advisor: Policy) -> None:
        self.view, self.advisor, self.routes = view, advisor, {}
        self.course: TimedCourse = TimedCourse(view, advisor)

    def findings(self, epsilon: Fraction, reachable_only: bool, min_loss: Fraction) -> Findings:
        view, anyhow, latest = self.view, Occupancy(self.view), _Latest(self.view)
        undecided, ends = np.zeros(len(view.matrix), dtype=bool), (ONE, ONE)
        is_rounded = self.advisor.is_rounded or self.advisor.is_recorded
        for left, stop, stage, chances in timeline(view, self.advisor):
            reaches = np.where(anyhow.between(left, stop), 1, _NEVER)
            reaches[self.course.occupancy.between(left, stop)] = 0
            levels, ranks = _ranked(
                np.concatenate(self.advisor.ends_at(to_fraction(left))) if is_rounded else chances
            )
            least, most = np.split(ranks, 2) if is_rounded else (ranks, ranks)
            faults = faults_among(
                view,
                (least, most),
                np.searchsorted(levels, mpq(epsilon), "right") - 1,
                RowVerdicts(*stage.verdicts(mpq(min_loss))),
                (stage.safe_rows, ~stage.verdicts()[0]),
                self._counted(reaches != _NEVER, reachable_only),
            )
            cases = np.concatenate((faults.trap_rows, faults.rare_states))
            latest.record(cases, reaches, left, stage, chances)
            undecided |= faults.undecided_rows
            lower, upper = levels[list(faults.epsilon_range)]
            ends = min(ends[0], lower), min(ends[1], upper)
        return Findings(tuple(latest.violations(self)), undecided, ends)

    def _counted(self, reached: Mask, reachable_only: bool) -> tuple[Mask, Mask]:
        """The states that surely count, and those that may, given the nominal model's `reached`."""
        if not reachable_only:
            return np.ones_like(reached), np.ones_like(reached)
        if self._has_fixed_moves:
            return reached, reached
        return np.zeros_like(reached), counted_states(self.view, reachable_only)

    @cached_property
    def _has_fixed_moves(self) -> bool:
        """Whether all possible models have the same moves."""
        view = self.view
        return len(possible_moves(view)[0]) == np.count_nonzero(sure_entries(view))


class _Latest:
    """The occurrence to report of each case: a row that fails clause i, or after all rows, a state
    that fails clause ii."""

    def __init__(self, view: RowView) -> None:
        self._view, self._count = view, len(view.matrix)
        self._states = np.append(view.row_states, np.arange(len(view.states)))
        self._reaches = np.full(len(self._states), _NEVER + 1)
        self._occurrences = np.empty(len(self._states), dtype=object)

    def record(
        self, cases: Mask, reaches: Indices, left: mpq, stage: Stage, chances: Rationals
    ) -> None:
        found = np.flatnonzero(cases & (reaches[self._states] <= self._reaches))
        self._reaches[found] = reaches[self._states[found]]
        rows = found[found < self._count]
        losses = stage.losses[rows].trimmed()
        self._occurrences[found] = _Occurrence(left, chances, ~stage.verdicts()[0], rows, losses)

    def violations(self, evidence: Evidence) -> Iterator[Violation]:
        view, cases = self._view, np.flatnonzero(self._reaches <= _NEVER)
        for case in cases[np.argsort(self._states[cases], kind="stable")].tolist():
            state, seen = self._states[case], self._occurrences[case]
            optimal = [row for row in view.rows_of(state) if seen.may_be_optimal[row]]
            row = case if case < self._count else None
            yield TimedViolation(
                state=view.states[state],
                kind="optimal_too_rare" if row is None else "trap_action",
                action=None if row is None else view.row_actions[row],
                probability=to_fraction(seen.chances[optimal if row is None else [row]].max()),
                loss=None if row is None else reported(seen.losses.at(seen.rows.searchsorted(row))),
                optimal_actions=[view.row_actions[row] for row in optimal],
                reached=_REACHES[self._reaches[case]],
                left=to_fraction(seen.left),
                _row=row,
                _evidence=evidence,
            )


@dataclass(frozen=True)
class _Occurrence:
    left: mpq
    chances: Rationals
    may_be_optimal: Mask
    rows: Indices
    losses: Level  # of those rows


def _ranked(chances: Rationals) -> tuple[Rationals, Indices]:
    """The different probabilities in ascending order from 0, and the rank of each row's."""
    pooled = Pooled.regathered(chances)
    levels, ranks = np.unique(np.append(pooled.values, ZERO), return_inverse=True)
    return levels, ranks[pooled.codes]
