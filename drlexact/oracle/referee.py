"""Comparing another program's answers with the right ones, entry by entry."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from drlexact.build.positions import action_names, listed_states
from drlexact.errors import InputError, described, located, unknown
from drlexact.exact.enclosure import Enclosure
from drlexact.inputs.frames import is_list
from drlexact.inputs.names import named
from drlexact.inputs.numbers import Number
from drlexact.model.mdp import MDP
from drlexact.model.policy import Policy
from drlexact.model.timetable import CLOCKS, Timetable
from drlexact.model.view import row_view
from drlexact.oracle.grading import graded
from drlexact.oracle.options import GRADES, Grade
from drlexact.oracle.reported import Reported
from drlexact.oracle.right_answers import right_answer
from drlexact.planning.analysis import analyze
from drlexact.planning.discounted import Values, values
from drlexact.planning.figures import best_gains, best_totals, row_gains
from drlexact.planning.policy_evaluation import evaluate
from drlexact.results.columns import array_order
from drlexact.results.wording import cell, counted
from drlexact.safety.sanity import check_sanity
from drlexact.solver.verdicts import possibly_optimal_rows, row_verdicts, surely_optimal_rows

Place = tuple[str, ...]  # Nothing, a state, or a state and an action.
_QUANTITIES = {"gain": best_gains, "total": best_totals, "action_gain": row_gains}


@dataclass(frozen=True)
class Mistake:
    """One wrong entry among a program's answers.

    Attributes:
        answer: The key that it stands under, such as `"gain"`.
        place: Its state and action, where it has them.
        given: What the program said, as text.
        right: The right number, verdict or list of actions.
    """

    answer: str
    place: str
    given: str
    right: Fraction | float | bool | str | list[str]

    def __str__(self) -> str:
        subject = f"{self.answer} at {self.place}" if self.place else self.answer
        return f"{subject} is {self.given}, but should be {cell(self.right)}"


class Referee:
    """Collects the mistakes. An answer is right if uncertain numbers may explain it."""

    def __init__(
        self, mdp: MDP, gamma: Fraction | None, epsilon: Number | None, tolerance: Fraction
    ) -> None:
        self._mdp, self._view = mdp, row_view(mdp)
        self._gamma, self._epsilon, self._tolerance = gamma, epsilon, tolerance
        self._action_order = array_order(mdp.actions)
        self.checked: dict[str, int] = {}
        self.mistakes: list[Mistake] = []
        self.grade: Grade | None = None

    def check(self, key: str, given: Any) -> None:
        """Judge the answer under one key, other than a policy."""
        self._compare(key, (), given, right_answer(self._mdp, key, self._gamma, self._epsilon))

    def check_policy(self, given: Any, required: Grade) -> None:
        """With a γ, a policy must earn the optimal value there; without, it needs the grade."""
        if self._view.objective.deadline and isinstance(given, Mapping):
            given = next(
                (Timetable(given[key], CLOCKS[key]) for key in CLOCKS if key in given), given
            )
        mdp, policy = self._mdp, Policy(self._mdp, given)
        policy.require_complete()
        self.grade, falls_short = graded(self._view, policy)
        if self._gamma is not None:
            value, best = evaluate(mdp, policy, self._gamma).value, values(mdp, self._gamma).value
            assert value is not None
            for state in mdp.states:
                is_right = Reported(value[state], True).meets(best[state], self._tolerance)
                told = f"{cell(list(policy[state]))}, worth {cell(value[state])}"
                self._record("policy", (state,), is_right, told, best[state])
            return
        self.checked["policy"] = len(mdp.states)
        if GRADES.index(self.grade) >= GRADES.index(required):
            return
        earned, analysis = evaluate(mdp, policy), analyze(mdp)
        own, most = (earned.total, analysis.total) if earned.total else (earned.gain, analysis.gain)
        noun = self._view.objective.answer_noun
        for state in compress(mdp.states, falls_short):
            earns = f"{noun} {cell(own[state])} against {cell(most[state])}"
            told = f"{cell(list(policy[state]))}, with {earns}"
            optimal = analysis.blackwell_actions[state]
            self.mistakes.append(Mistake("policy", cell(state), told, optimal))

    def _compare(self, key: str, place: Place, given: Any, right: Any) -> None:
        if isinstance(right, Mapping):
            kind = "action" if place else "state"
            for name, part in self._entries(kind, given, right):
                with located(kind, name):
                    self._compare(key, (*place, name), part, right[name])
        elif isinstance(right, list):
            actions = self._action_set(given)
            is_right = actions == set(right) or self._is_in_doubt(key, place[0], actions)
            self._record(key, place, is_right, cell(sorted(actions)) or "none", right)
        elif key == "sane":
            verdicts = {"true": True, "false": False} | ({"none": None} if right is None else {})
            if str(given).lower() not in verdicts:
                raise InputError(f"expected true or false, found {described(given)}")
            is_right = right is None or verdicts[str(given).lower()] == right
            self._record(key, place, is_right, str(given), right)
        else:
            number = Reported.of(given)
            is_right = number.meets(self._bounds(key, place) or right, self._tolerance)
            self._record(key, place, is_right, str(number), right)

    def _is_in_doubt(self, key: str, state: str, given: set[str]) -> bool:
        """Whether uncertain numbers could make `given` the right set of actions."""
        view = self._view
        if key == "optimal_actions":
            return view.is_uncertain and bool(given) and given <= self._near_best(state)
        rows = view.rows_of(view.index_of(state))
        span = slice(rows.start, rows.stop)
        if key == "safe_actions":
            marks = row_verdicts(view).safe, ~row_verdicts(view).traps
        else:
            marks = surely_optimal_rows(view), possibly_optimal_rows(view)
        sure, possible = (set(compress(view.row_actions[span], own[span])) for own in marks)
        return bool(given) and sure <= given <= possible

    def _near_best(self, state: str) -> set[str]:
        """The actions that are optimal at γ within the tolerance, as noise can break a tie."""
        best = self._discounted
        return {
            action
            for action, value in best.action_value[state].items()
            if Reported(value, True).meets(best.value[state], self._tolerance)
        }

    @cached_property
    def _discounted(self) -> Values:
        assert self._gamma is not None
        return values(self._mdp, self._gamma)

    def _bounds(self, key: str, place: Place) -> Enclosure | None:
        """The bounds of a number over the possible models, if it has any."""
        view, kind = self._view, key.removeprefix("initial_")
        if key == "epsilon_bound":
            return check_sanity(self._mdp).epsilon_range
        if not view.is_uncertain or kind not in _QUANTITIES:
            return None
        state = view.index_of(place[0]) if place else view.start
        return _QUANTITIES[kind](view).bounds(view.row_of(*place) if place[1:] else state)

    def _record(self, key: str, place: Place, is_right: bool, given: str, right: Any) -> None:
        self.checked[key] = self.checked.get(key, 0) + 1
        if not is_right:
            self.mistakes.append(Mistake(key, cell(place), given, right))

    def _entries(
        self, kind: str, given: Any, right: Mapping[str, Any]
    ) -> Iterable[tuple[str, Any]]:
        """The parts of a table by state or by action, whether it is a mapping or an array."""
        if not is_list(given):
            entries = named(kind, given)
            for name in entries:
                if name not in right:
                    raise unknown(kind, name, right)
            return entries.items()
        if kind == "state":
            return zip(listed_states(self._mdp, len(given)), given)
        actions = self._action_order
        if len(given) == len(actions):
            return ((action, part) for action, part in zip(actions, given) if action in right)
        if len(given) == len(right):
            return zip(right, given)
        raise InputError(f"there are {len(given)} entries for {counted(len(actions), kind)}")

    def _action_set(self, given: Any) -> set[str]:
        if not (is_list(given) or isinstance(given, set | frozenset)):
            raise InputError(f"expected a list of actions, found {described(given)}")
        actions = self._action_order
        if len(given) == len(actions) and all(isinstance(mark, bool | np.bool_) for mark in given):
            return set(compress(actions, given))
        return set(action_names(self._mdp, given))
