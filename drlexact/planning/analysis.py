"""V⁰, Q⁰, A⁰ and A* of a finite MDP: equations (4) to (7) of the paper."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, partial
from typing import Any, Literal, get_args

import numpy as np

from drlexact.errors import InputError, Message, Option, unknown
from drlexact.exact.enclosure import Enclosure
from drlexact.model.mdp import MDP
from drlexact.model.view import RowView, row_view
from drlexact.planning.by_state import Total, marked_actions, signed_fractions, total_text
from drlexact.planning.figures import best_gains, best_totals, nominal_title, row_gains
from drlexact.planning.phrases import optimal_names, optimum_phrase, undecided_lines, with_caveat
from drlexact.planning.scope import ModelResult
from drlexact.planning.timetables import timed_policy, timed_safe_actions
from drlexact.results.columns import ByState
from drlexact.results.rendering import ROWS_SHOWN, ResultTable
from drlexact.results.result import plain, texts_of
from drlexact.results.wording import cell, counted
from drlexact.solver.solution import solve
from drlexact.solver.verdicts import bounds, row_verdicts, undecided_optimal_rows

AnalysisKey = Literal[
    "initial",
    "initial_gain",
    "initial_gain_bounds",
    "initial_total",
    "initial_total_bounds",
    "gain",
    "gain_bounds",
    "total",
    "total_bounds",
    "action_gain",
    "safe_actions",
    "undecided",
    "blackwell_actions",
    "undecided_blackwell",
    "policy",
    "robust_policy",
]
KEYS: tuple[AnalysisKey, ...] = get_args(AnalysisKey)
MANY_TRANSITIONS = 10_000
_TOO_LARGE = Message("For the optimal actions, give ", Option("only"), " blackwell_actions.")


@dataclass(frozen=True, repr=False, eq=False)
class Analysis(ModelResult):
    """The long-run values and optimal actions of a model. Each part is computed on first use.

    Values are in the user's sign. Under `reach` or `avoid` the gain is a probability. On
    uncertain numbers, values and A* are those of the nominal model; their bounds, and the safe
    actions, hold in every possible model.

    Attributes:
        mdp: The model.
        only: The parts that printing and `to_json` are limited to, or None for the usual ones.
    """

    mdp: MDP
    only: tuple[AnalysisKey, ...] | None = None
    _is_whole: bool = False  # Whether every row of its table will be shown.

    @property
    def initial(self) -> str:
        """The initial state."""
        return self.mdp.initial

    @property
    def initial_gain(self) -> Fraction:
        """V⁰ of the initial state."""
        return best_gains(self._view).nominal(self._view.start)

    @property
    def initial_gain_bounds(self) -> Enclosure:
        """The `gain_bounds` of the initial state."""
        return best_gains(self._view).bounds(self._view.start)

    @property
    def initial_total(self) -> Total:
        """The `total` of the initial state."""
        return self._existing_total(self._view.start)

    @property
    def initial_total_bounds(self) -> Enclosure:
        """The `total_bounds` of the initial state."""
        return best_totals(self._view).bounds(self._view.start)

    @cached_property
    def gain(self) -> ByState[Fraction]:
        """V⁰(s): the best long-run average reward."""
        view = self._view
        return view.by_state(signed_fractions(view, solve(view).as_written.state_gains))

    @cached_property
    def gain_bounds(self) -> ByState[Enclosure]:
        """V⁰(s) over all possible models. For given intervals both ends are attained."""
        return self._view.by_state(best_gains(self._view).bounds)

    @cached_property
    def total(self) -> ByState[Total]:
        """The best expected total reward: a fraction, or ±`math.inf`.

        Where the partial sums have no limit, reading it raises an error that names the cycle. Where
        it is infinite in the nominal model but not in all, it is the finite end of its bounds."""
        return self._view.by_state(self._existing_total)

    @cached_property
    def total_bounds(self) -> ByState[Enclosure]:
        """The best total over all possible models. For given intervals both ends are attained."""
        return self._view.by_state(best_totals(self._view).bounds)

    @cached_property
    def action_gain(self) -> ByState[Mapping[str, Fraction]]:
        """Q⁰(s, a): the best long-run average reward after taking a."""
        view = self._view
        return view.by_action(signed_fractions(view, solve(view).as_written.row_gains))

    @cached_property
    def safe_actions(self) -> ByState[list[str]]:
        """A⁰(s): the actions that lose no gain, in any possible model."""
        return timed_safe_actions(self._view, self._view.action_sets(row_verdicts(self._view).safe))

    @cached_property
    def undecided(self) -> ByState[list[str]]:
        """The actions that are not shown to be safe in every possible model, nor traps in every
        one. Only the states that have any are listed."""
        return marked_actions(self._view, row_verdicts(self._view).undecided)

    @cached_property
    def blackwell_actions(self) -> ByState[list[str]]:
        """A*(s): all the actions that are optimal for every γ near enough to 1.

        If a run must arrive and could miss the goal at no cost, they are all those that keep the
        best total."""
        view = self._view
        return timed_safe_actions(view, view.action_sets(solve(view).blackwell_rows))

    @cached_property
    def undecided_blackwell(self) -> ByState[list[str]]:
        """The actions that are not shown to be in A* in every possible model, nor in none. Only
        the states that have any are listed."""
        return marked_actions(self._view, undecided_optimal_rows(self._view))

    @cached_property
    def policy(self) -> ByState[str]:
        """An optimal policy: the first action of A* in each state, but if a run must arrive, one
        that leaves every free cycle. Under a deadline, it also has a `timetable`."""
        view = self._view
        if self._has_unproved_infinity():
            return self.robust_policy  # The nominal one would circle to collect noise.
        rows = solve(view).reported_policy
        return timed_policy(view, view.by_state(lambda state: view.row_actions[rows[state]]))

    @cached_property
    def robust_policy(self) -> ByState[str]:
        """The policy with the best worst case: in every possible model it does at least as well as
        the worse end of the bounds. In an exact model it is `policy`."""
        view = self._view
        if view.objective.deadline or not view.is_uncertain:
            return self.policy
        rows = bounds(view).cautious_policy
        return view.by_state(lambda state: view.row_actions[rows[state]])

    def _has_unproved_infinity(self) -> bool:
        view = self._view
        if not (view.is_uncertain and view.objective.is_total):
            return False
        is_infinite = solve(view).totals.drifts != 0
        return bool(is_infinite.any() and np.not_equal(*bounds(view).totals)[is_infinite].any())

    @property
    def _view(self) -> RowView:
        return row_view(self.mdp)

    def _existing_total(self, state: int) -> Total:
        solve(self._view).totals[state]  # This refuses one that does not exist.
        return best_totals(self._view).nominal(state)

    def _total_column(self, form: Callable[[int], Any]) -> ByState[Any]:
        """Without a total from the initial state there is no answer, so that is refused."""
        self._existing_total(self._view.start)
        return self._view.by_state(form)

    def _json(self) -> dict[str, Any]:
        view, solution = self._view, solve(self._view).as_written
        signed = view.objective.signed
        direct: dict[str, Callable[[], object]] = {
            "initial_total": lambda: total_text(self.initial_total),
            "total": lambda: {
                state: total_text(total)
                for state, total in self._total_column(best_totals(view).nominal).items()
            },
            "gain": lambda: dict(view.by_state(texts_of(signed(solution.state_gains)))),
            "action_gain": lambda: plain(view.by_action(texts_of(signed(solution.row_gains)))),
        }
        keys = self.only or filter(self._is_usual, KEYS)
        return {key: direct[key]() if key in direct else plain(getattr(self, key)) for key in keys}

    def _is_usual(self, key: AnalysisKey) -> bool:
        if key.endswith("policy") or ("total" in key and not self._view.objective.is_total):
            return False
        return self._view.is_uncertain or not (
            key.endswith("bounds") or key == "undecided_blackwell"
        )

    @property
    def _printed_keys(self) -> list[str]:
        """Text has one figure for a value and its bounds."""
        return list(dict.fromkeys(key.removesuffix("_bounds") for key in self.only or ()))

    def _summary(self) -> list[str]:
        if self.only is not None:
            lines = [self._line(key) for key in self._printed_keys if key.startswith("initial")]
            if lines and {"gain", "initial_gain"}.intersection(self._printed_keys):
                lines[0] = with_caveat(self._view, lines[0])
            return lines + (self._blackwell_lines() if "blackwell_actions" in self.only else [])
        view, verdicts = self._view, row_verdicts(self._view)
        headline = self._line("initial_total" if self.mdp.objective.is_total else "initial_gain")
        return [
            headline if self.mdp.objective.is_total else with_caveat(view, headline),
            f"{counted(len(view.states), 'state')}, "
            f"{counted(len(view.matrix), 'state-action pair')}, "
            f"{counted(int(verdicts.traps.sum()), 'trap action')}.",
            *undecided_lines(int(verdicts.undecided.sum())),
            *([_TOO_LARGE] if self._is_large else self._blackwell_lines()),
        ]

    @property
    def _is_large(self) -> bool:
        """Whether A* is left out of the usual text. Its few rows would need that of every state."""
        view = self._view
        is_cut = len(view.states) > ROWS_SHOWN and not (view.objective.deadline or self._is_whole)
        return is_cut and len(view.matrix.columns) > MANY_TRANSITIONS

    def _blackwell_lines(self) -> list[str]:
        if self._view.objective.deadline or not self.undecided_blackwell:
            return []
        states = counted(len(self.undecided_blackwell), "state")
        return [f"In {states} the optimal actions are undecided: those marked ? may be optimal."]

    def _line(self, key: str) -> str:
        objective = self._view.objective
        if key == "initial":
            return f"The initial state is {cell(self.initial)}."
        noun = objective.total_noun if key == "initial_total" else objective.noun
        best = optimum_phrase(
            objective, self._column(key.removeprefix("initial_"))[self.initial], noun
        )
        return f"{best} from the initial state {cell(self.initial)}."

    def _column(self, key: str) -> ByState[Any]:
        """One part as text shows it."""
        view = self._view
        if key == "gain":
            return view.by_state(best_gains(view).shown)
        if key == "total":
            return self._total_column(best_totals(view).shown)
        if key == "action_gain":
            return view.by_action(row_gains(view).shown)
        if key == "blackwell_actions":
            return view.by_state(partial(optimal_names, view))
        return getattr(self, key)

    def tables(self) -> list[ResultTable]:
        view, states, objective = self._view, self.mdp.states, self._view.objective
        optimal = "optimal" if solve(view).judges_arrival else "Blackwell"
        titles = {
            "gain": objective.noun,
            "total": objective.total_noun,
            "action_gain": f"{objective.noun} by action",
            "safe_actions": "safe actions",
            "undecided": "undecided",
            "blackwell_actions": f"{optimal} actions",
            "undecided_blackwell": f"may be {optimal}",
            "policy": nominal_title(view, "policy"),
            "robust_policy": "robust policy",
        }
        keys = self._printed_keys or [
            "total" if self.mdp.objective.is_total else "gain",
            "safe_actions",
            *(["undecided"] if self.undecided else []),
            *([] if objective.deadline or self._is_large else ["blackwell_actions"]),
        ]
        columns = {titles[key]: self._column(key) for key in keys if key in titles}
        if not columns:
            return []

        def rows() -> Iterable[list[object]]:
            for state in states:
                yield [state, *(column.get(state, []) for column in columns.values())]

        return [ResultTable("States", ("state", *columns), rows, len(states))]


def analyze(mdp: MDP, *, only: Iterable[AnalysisKey] | str | None = None) -> Analysis:
    """The gain, the safe actions and the Blackwell optimal actions of every state, exactly.

    The gain V⁰(s) is the best long-run average reward from s. An action is safe if it keeps that
    gain, and Blackwell optimal if it is optimal for every discount γ near enough to 1.

    Args:
        mdp: The model.
        only: The parts to print or convert to JSON, as names or as one text with commas. Nothing
            is computed for the others unless they are read.

    Returns:
        An `Analysis`.

    >>> doors = MDP({"s": {"a": "s", "b": "pit"}}, {"s": 1}, absorbing=["pit"])
    >>> analyze(doors).safe_actions["s"]
    ['a']
    >>> analyze(doors, only="initial_gain,total").to_json()
    {'initial_gain': '1', 'total': {'s': 'inf', 'pit': '0'}}
    """
    row_view(mdp)
    return Analysis(mdp, None if only is None else _checked_keys(only))


def whole_analysis(mdp: MDP) -> Analysis:
    """For a page that shows every state, and so A* however large the model is."""
    return Analysis(mdp, _is_whole=True)


def _checked_keys(only: Iterable[str] | str) -> tuple[AnalysisKey, ...]:
    is_list = isinstance(only, Iterable) and not isinstance(only, str)
    given = only if is_list else str(only).split(",")
    names = {name for part in given if (name := str(part).strip())}
    if not names:
        raise InputError(Option("only"), " needs at least one of ", ", ".join(KEYS))
    if strays := sorted(names.difference(KEYS)):
        raise InputError(Option("only"), ": ", unknown("key", strays[0], KEYS).message)
    return tuple(key for key in KEYS if key in names)
