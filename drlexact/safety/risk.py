"""How risky a stationary policy is: its chance of a trap or a bad state, and what it loses."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from drlexact.errors import InputError, Option, located
from drlexact.exact.enclosure import Enclosure, reported
from drlexact.exact.rationals import (
    Indices,
    to_fraction,
)
from drlexact.inputs.numbers import Number, count
from drlexact.model.conditions import Condition, Selection
from drlexact.model.mdp import MDP, advisor_of, question_notes
from drlexact.model.memory import MixedPolicy, unfolded
from drlexact.model.policy import Policy, PolicyLike
from drlexact.model.view import RowView, row_view
from drlexact.planning.analysis import analyze
from drlexact.planning.by_state import marked_actions
from drlexact.planning.figures import Bounded, nominal_title
from drlexact.planning.phrases import loss_unit, undecided_lines, with_caveat
from drlexact.planning.scope import ModelResult
from drlexact.results.columns import ByState
from drlexact.results.rendering import ResultTable
from drlexact.results.result import plain
from drlexact.results.wording import cell, counted
from drlexact.safety.course import Course
from drlexact.safety.timed_course import course_of
from drlexact.solver.solution import solve

_JSON_KEYS = (
    *("initial", "best_gain", "gain", "trap_probability"),
    *("trap_loss", "idle_loss", "undecided_loss", "contributions", "undecided"),
    *("bad_probability", "horizon", "notes"),
)
_BOUNDS_KEYS = (
    "best_gain_bounds",
    "gain_bounds",
    "trap_probability_bounds",
    "bad_probability_bounds",
)


@dataclass(frozen=True, repr=False)
class Contribution:
    """What one trap action costs a policy.

    Attributes:
        state: The state.
        action: The trap action.
        visits: The expected number of times that the policy takes it.
        loss: The gain that is lost each time.
        share: `visits` times `loss`.
    """

    state: str
    action: str
    visits: Fraction
    loss: Fraction
    share: Fraction

    def __repr__(self) -> str:
        return f"<In {cell(self.state)}, {cell(self.action)} costs {cell(self.share)}>"


@dataclass(frozen=True, repr=False, eq=False)
class Risk(ModelResult):
    """The risk of following a policy from the initial state. Each part is computed on first use.

    `trap_loss`, `idle_loss` and `undecided_loss` add up to the distance of `gain` from `best_gain`.
    If a run must arrive and could miss the goal at no cost, they add up to that of
    `miss_probability` from the best one. On uncertain numbers they are those of the nominal model,
    and the bounds are over all possible models, and all that a rounded policy may stand for.

    Attributes:
        mdp: The model.
        policy: The policy.
        horizon: The number of steps that `bad_probability` covers, or None for all time.
        notes: The policy's numbers that were not read as written.
    """

    mdp: MDP
    policy: Policy
    horizon: int | None
    notes: tuple[str, ...] = field(compare=False)
    _course: Course = field(compare=False)
    _is_advisor: bool = field(compare=False)
    _bad_states: tuple[int, ...] | None
    _as_written: MDP | None = field(default=None, compare=False)

    @property
    def initial(self) -> str:
        """The state from which the policy is followed."""
        return self.mdp.initial

    @property
    def best_gain(self) -> Fraction:
        """V⁰ of the initial state, in the user's sign."""
        return analyze(self.mdp).initial_gain

    @property
    def gain(self) -> Fraction:
        """The policy's own gain, in the user's sign."""
        return reported(self._view.objective.signed(self._course.gain))

    @cached_property
    def bad_probability(self) -> Fraction | None:
        """The probability of being in a bad state at some time, or within `horizon` steps; None if
        no bad states were given."""
        chance = self._bad_chance(self._course)
        return None if chance is None else chance.nominal(self._view.start)

    @property
    def best_gain_bounds(self) -> Enclosure:
        """Of `best_gain`."""
        return analyze(self.mdp).initial_gain_bounds

    @property
    def gain_bounds(self) -> Enclosure:
        """Of `gain`. For given intervals both ends are attained."""
        return self._bounding.own_gain.bounds(self._view.start)

    @property
    def bad_probability_bounds(self) -> Enclosure | None:
        """Of `bad_probability`. For given intervals and no horizon, both ends are attained."""
        chance = self._bad_chance(self._bounding)
        return None if chance is None else chance.bounds(self._view.start)

    @property
    def trap_probability_bounds(self) -> Enclosure:
        """Of `trap_probability`. The upper end counts the undecided actions as traps."""
        return self._bounding.trap_chance.bounds(self._view.start)

    @property
    def _bounding(self) -> Course:
        """Bounds need every digit only where they are attained."""
        is_given = (own := self._view.intervals) is not None and own.origin == "given"
        return self._course.shown if self._is_uncertain and not is_given else self._course

    @property
    def _is_uncertain(self) -> bool:
        return self._view.is_uncertain or self.policy.is_rounded

    def _bad_chance(self, course: Course) -> Bounded | None:
        if self._bad_states is None:
            return None
        # A probability within a horizon is always exact, and so is computed only once.
        course = course if self.horizon is None else self._course
        if course not in self._bad_chances:
            is_bad = np.isin(np.arange(len(self._view.states)), self._bad_states)
            self._bad_chances[course] = course.bad_chance(is_bad, self.horizon)
        return self._bad_chances[course]

    @cached_property
    def _bad_chances(self) -> dict[Course, Bounded]:
        return {}

    @cached_property
    def trap_probability(self) -> Fraction:
        """The probability of ever taking a trap action."""
        return reported(self._course.trap_probability)

    @cached_property
    def trap_loss(self) -> Fraction:
        """The gain that is lost to trap actions: the sum of the shares of `contributions`."""
        return reported(self._course.trap_loss)

    @cached_property
    def undecided_loss(self) -> Fraction:
        """The gain that is lost to undecided actions. It is 0 in a model of exact numbers."""
        return reported(self._course.undecided_loss)

    @cached_property
    def idle_loss(self) -> Fraction:
        """The gain that is lost by taking only safe actions, but never collecting it."""
        return reported(self._course.idle_loss)

    @property
    def miss_probability(self) -> Fraction | None:
        """The policy's probability of never arriving, if losses are in that; otherwise None."""
        if not solve(self._view).judges_arrival:
            return None
        return reported(self._view.objective.signed(self._course.measured_gain))

    @cached_property
    def contributions(self) -> tuple[Contribution, ...]:
        """Each trap action that the policy can come to take, in declared order.

        It is empty, whatever the `trap_loss`, if a deadline is too far off to split that."""
        return tuple(map(self._contribution, self._trap_rows))

    @cached_property
    def undecided(self) -> ByState[list[str]]:
        """The undecided actions that the policy can come to take."""
        return marked_actions(self._view, self._course.shown.undecided_rows)

    @property
    def _view(self) -> RowView:
        return row_view(self.mdp)

    @cached_property
    def _trap_rows(self) -> Indices:
        rows = self._course.shown.trap_rows
        return rows if len(rows) and self._course.shown.figures(rows[0]) else rows[:0]

    def _contribution(self, row: int) -> Contribution:
        view, numbers = self._view, map(to_fraction, self._course.figures(row) or ())
        return Contribution(view.states[view.row_states[row]], view.row_actions[row], *numbers)

    def _json(self) -> dict[str, Any]:
        keys = _JSON_KEYS + (() if self.miss_probability is None else ("miss_probability",))
        data = {key: plain(getattr(self, key)) for key in keys}
        return data | self._bounds_json(*_BOUNDS_KEYS, policy=self.policy)

    def _summary(self) -> list[str]:
        who = "advisor" if self._is_advisor else "policy"
        start, course = self._view.start, self._course.shown
        trapped = cell(course.trap_chance.shown(start))
        headline = f"The {who} takes a trap with probability {trapped}."
        if (bad_chance := self._bad_chance(course)) is not None:
            when = "" if self.horizon is None else f" within {counted(self.horizon, 'step')}"
            headline = (
                f"The {who} reaches a bad state{when} with probability "
                f"{cell(bad_chance.shown(start))}, and ever takes a trap with probability "
                f"{trapped}."
            )
        lines = [with_caveat(self._view, headline), course.comparison(who)]
        if course.falls_short:
            losses = course.trap_loss, course.undecided_loss, course.idle_loss
            traps, undecided, idling = (cell(reported(loss)) for loss in losses)
            unit = loss_unit(self._view)
            rest = f", {undecided} to undecided actions" if self.undecided else ""
            subject = "With its numbers as read it" if self.policy.is_rounded else "It"
            subject = "In the nominal model it" if self._view.is_uncertain else subject
            lines.append(f"{subject} loses {traps}{unit} to traps{rest} and {idling} to idling.")
        if len(self._trap_rows) < len(course.trap_rows):
            lines.append("The deadline is too far off to split that among the traps.")
        return [*lines, *undecided_lines(sum(map(len, self.undecided.values())))]

    def tables(self) -> list[ResultTable]:
        def rows() -> Iterable[tuple[object, ...]]:
            view, course = self._view, self._course.shown
            for row in self._trap_rows[course.worst_first(self._trap_rows)]:
                visits, loss, share = map(reported, course.figures(row) or ())
                yield view.states[view.row_states[row]], view.row_actions[row], share, visits, loss

        figures = ("share", "times taken", "loss each time")
        header = (
            "state",
            "trap action",
            *(nominal_title(self._view, name, self.policy) for name in figures),
        )
        return [ResultTable("Traps taken, worst first", header, rows, len(self._trap_rows))]


def risk(
    mdp: MDP,
    policy: PolicyLike | MixedPolicy | None = None,
    *,
    bad: Condition | None = None,
    horizon: Number | None = None,
) -> Risk:
    """How likely a stationary policy is to go wrong from the initial state, and what that costs.

    The gain that the policy loses is split exactly. Each trap action has a share, which is its loss
    times the expected number of times that it is taken. The rest is lost by idling. Under a
    deadline the policy may follow the clock, and an action counts as a trap while it is one.

    Args:
        mdp: The model.
        policy: Anything that `Policy` takes, or a `MixedPolicy`; by default, the advisor.
        bad: States whose probability of being reached is wanted: a label, a state, an expression,
            a collection of them, or a predicate.
        horizon: Count a bad state only if it is reached within this many steps.

    Returns:
        The `Risk`.

    >>> ledge = MDP({"s": {"walk": "home", "jump": {"home": "1/2", "pit": "1/2"}}}, {"home": 1},
    ...             absorbing=["home", "pit"])
    >>> found = risk(ledge, {"s": {"walk": "4/5", "jump": "1/5"}}, bad="pit")
    >>> found.trap_probability, found.bad_probability, found.trap_loss
    (Fraction(1, 5), Fraction(1, 10), Fraction(1, 10))
    """
    if isinstance(policy, MixedPolicy):
        whole = unfolded(mdp, policy)
        with located(Option("bad")):
            bad = None if bad is None else Selection(whole.copies.lifted(row_view(mdp).where(bad)))
        return replace(risk(whole.mdp, whole.policy, bad=bad, horizon=horizon), _as_written=mdp)
    is_advisor = policy is None
    followed = advisor_of(mdp, policy, partial=True)
    view = row_view(mdp)
    course, steps = (
        course_of(view, followed),
        None if horizon is None else count("horizon", horizon),
    )
    bad_states = None
    if bad is not None:
        with located(Option("bad")):
            bad_states = tuple(np.flatnonzero(view.where(bad)).tolist())
    elif steps is not None:
        raise InputError(Option("horizon"), " needs ", Option("bad"), ", the states to look for")
    notes = (*question_notes(mdp), *followed.notes)
    found = Risk(mdp, followed, steps, notes, course, is_advisor, bad_states)
    if steps is not None:
        found._bad_chance(course)  # A horizon that cannot be met is refused by this call.
    return found
