"""Optimal actions, and given policies, at every reading of a deadline's clock."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import partial
from itertools import chain, pairwise
from typing import Any

import numpy as np
from gmpy2 import mpq

from drlexact.errors import CommandName, LimitError
from drlexact.exact.pooled import Pooled
from drlexact.exact.rationals import ONE, Mask, Rationals, to_fraction
from drlexact.model.policy import Policy
from drlexact.model.timetable import TimedActions, Timetable, clock_name
from drlexact.model.view import RowView
from drlexact.results.columns import ByState
from drlexact.results.result import Value
from drlexact.solver import deadlines
from drlexact.solver.solution import clock_of
from drlexact.solver.verdicts import deadline_bounds, judged_clock


def timed_policy(view: RowView, whole: ByState[Value]) -> ByState[Value]:
    """The optimal policy for the whole allowance, with its timetable if there is a deadline."""
    return _timed(view, whole, _policy_rows)


def timed_safe_actions(view: RowView, whole: ByState[Value]) -> ByState[Value]:
    """The same for the safe actions. Where none is proved safe, the policy's action stands in."""
    return _timed(view, whole, lambda stage: stage.safe_rows | _policy_rows(stage))


def _timed(
    view: RowView, whole: ByState[Value], choose: Callable[["deadlines.Stage"], Mask]
) -> ByState[Value]:
    if not view.objective.deadline:
        return whole
    return TimedActions(whole, partial(_timetable, view, choose))


def _policy_rows(stage: "deadlines.Stage") -> Mask:
    return np.bincount(stage.policy, minlength=len(stage.view.matrix)) > 0


def _timetable(view: RowView, choose: Callable[["deadlines.Stage"], Mask]) -> Timetable:
    assert view.objective.deadline
    entries: dict[Fraction, dict[str, dict[str, Fraction]]] = {}
    before = np.zeros(len(view.matrix), dtype=bool)
    for stage in judged_clock(view).stages():
        chosen = choose(stage)
        for state in np.flatnonzero(view.per_state(np.logical_or, chosen != before)).tolist():
            actions = [view.row_actions[row] for row in view.rows_of(state) if chosen[row]]
            choice = dict.fromkeys(actions, Fraction(1, len(actions)))
            entries.setdefault(to_fraction(stage.left), {})[view.states[state]] = choice
        before = chosen
    return Timetable(entries, clock_name(view.objective.deadline))


def timeline(
    view: RowView, policy: Policy
) -> Iterator[tuple[mpq, mpq | None, "deadlines.Stage", Rationals]]:
    """The verdicts and the policy's chances from one reading up to the next, which is None at the
    end. Readings at which neither changes are left out."""
    assert view.objective.deadline
    stages = ((stage.left, stage) for stage in judged_clock(view).stages())
    changes = deadlines.in_step(stages, policy.phases(view.objective.deadline.allowance))
    ends: list[Any] = [(None, ())]
    for (left, (stage, chances)), (stop, _) in pairwise(chain(changes, ends)):
        yield left, stop, stage, chances


def policy_values(view: RowView, policy: Policy) -> "deadlines.Level":
    """The policy's own answer from each state, with the whole allowance."""
    assert view.objective.deadline
    phases = policy.phases(view.objective.deadline.allowance)
    return clock_of(view).follow(
        phases, deadlines.final_values(view), earning=view.objective.is_total
    )


def departure_chances(view: RowView, policy: Policy) -> Rationals:
    """By state, the most probability that a rounded policy ever chooses otherwise than its reading.

    Both take each action with at least its lower end, and only the rest can differ.
    """
    assert view.objective.deadline
    shared = policy.phases(view.objective.deadline.allowance, -1)
    if view.is_uncertain:
        return ONE - deadline_bounds(view).remaining(shared, -1)
    return ONE - clock_of(view).follow(shared, Pooled.constant(len(view.states), ONE)).ends(-1)


def require_exact_values(view: RowView, job: str) -> None:
    """Refuse a job that cannot do with the enclosures of a far deadline."""
    if view.objective.deadline and clock_of(view).values.slack:
        raise LimitError(
            f"{job} needs exact values, which are too long {view.objective.deadline}; ",
            CommandName("analyze"),
            " gives enclosures",
        )
