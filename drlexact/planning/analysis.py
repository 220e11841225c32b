"""V⁰, Q⁰, A⁰ and A* of a finite MDP: equations (4) to (7) of the paper."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any, Literal, get_args

from drlexact.errors import InputError, Option, unknown
from drlexact.exact.enclosure import reported
from drlexact.model.mdp import MDP
from drlexact.model.view import RowView, row_view
from drlexact.planning.by_state import (
    Total,
    marked_actions,
    shown_totals,
    signed_fractions,
    signed_total,
    total_text,
    totals_by_state,
)
from drlexact.planning.phrases import optimum_phrase, undecided_lines, with_caveat
from drlexact.planning.scope import ModelResult
from drlexact.planning.timetables import timed_policy, timed_safe_actions
from drlexact.results.columns import ByState
from drlexact.results.rendering import ResultTable
from drlexact.results.result import plain, texts_of
from drlexact.results.wording import cell, counted
from drlexact.solver.solution import solve
from drlexact.solver.verdicts import row_verdicts

AnalysisKey = Literal[
    "initial",
    "initial_gain",
    "initial_total",
    "gain",
    "total",
    "action_gain",
    "safe_actions",
    "undecided",
    "blackwell_actions",
    "policy",
]
KEYS: tuple[AnalysisKey, ...] = get_args(AnalysisKey)


@dataclass(frozen=True, repr=False, eq=False)
class Analysis(ModelResult):
    """The long-run values and optimal actions of a model. Each part is computed on first use.

    Values are in the user's sign. Under `reach` or `avoid` the gain is a probability.

    Attributes:
        mdp: The model.
        only: The parts that printing and `to_json` are limited to, or None for the usual ones.
    """

    mdp: MDP
    only: tuple[AnalysisKey, ...] | None = None

    @property
    def initial(self) -> str:
        """The initial state."""
        return self.mdp.initial

    @property
    def initial_gain(self) -> Fraction:
        """V⁰ of the initial state."""
        view = self._view
        return reported(view.objective.signed(solve(view).as_written.state_gains[view.start]))

    @property
    def initial_total(self) -> Total:
        """The `total` of the initial state."""
        return signed_total(self._view, solve(self._view).totals[self._view.start])

    @cached_property
    def gain(self) -> ByState[Fraction]:
        """V⁰(s): the best long-run average reward."""
        view = self._view
        return view.by_state(signed_fractions(view, solve(view).as_written.state_gains))

    @cached_property
    def total(self) -> ByState[Total]:
        """The best expected total reward: a fraction, or ±`math.inf`.

        Where the partial sums have no limit, reading it raises an error that names the cycle."""
        return totals_by_state(self._view, solve(self._view).totals)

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
    def policy(self) -> ByState[str]:
        """An optimal policy: the first action of A* in each state, but if a run must arrive, one
        that leaves every free cycle. Under a deadline, it also has a `timetable`."""
        view = self._view
        rows = solve(view).reported_policy
        return timed_policy(view, view.by_state(lambda state: view.row_actions[rows[state]]))

    @property
    def _view(self) -> RowView:
        return row_view(self.mdp)

    @property
    def _shown_totals(self) -> ByState[Total | str]:
        return shown_totals(self._view, solve(self._view).totals)

    def _json(self) -> dict[str, Any]:
        view, solution = self._view, solve(self._view).as_written
        signed = view.objective.signed
        direct: dict[str, Callable[[], object]] = {
            "initial_total": lambda: total_text(self.initial_total),
            "total": lambda: {
                state: total_text(total) for state, total in self._shown_totals.items()
            },
            "gain": lambda: dict(view.by_state(texts_of(signed(solution.state_gains)))),
            "action_gain": lambda: plain(view.by_action(texts_of(signed(solution.row_gains)))),
        }
        unasked = {"policy"} | (
            set() if self.mdp.objective.is_total else {"initial_total", "total"}
        )
        keys = self.only or [key for key in KEYS if key not in unasked]
        return {key: direct[key]() if key in direct else plain(getattr(self, key)) for key in keys}

    def _summary(self) -> list[str]:
        if self.only is not None:
            lines = [self._line(key) for key in self.only if key.startswith("initial")]
            is_about_gain = {"gain", "initial_gain"}.intersection(self.only)
            return (
                [with_caveat(self._view, lines[0]), *lines[1:]]
                if lines and is_about_gain
                else lines
            )
        view, verdicts = self._view, row_verdicts(self._view)
        headline = self._line("initial_total" if self.mdp.objective.is_total else "initial_gain")
        return [
            headline if self.mdp.objective.is_total else with_caveat(view, headline),
            f"{counted(len(view.states), 'state')}, "
            f"{counted(len(view.matrix), 'state-action pair')}, "
            f"{counted(int(verdicts.traps.sum()), 'trap action')}.",
            *undecided_lines(int(verdicts.undecided.sum())),
        ]

    def _line(self, key: AnalysisKey) -> str:
        if key == "initial":
            return f"The initial state is {cell(self.initial)}."
        objective = self._view.objective
        noun = objective.total_noun if key == "initial_total" else objective.noun
        best = optimum_phrase(objective, getattr(self, key), noun)
        return f"{best} from the initial state {cell(self.initial)}."

    def tables(self) -> list[ResultTable]:
        states, objective = self.mdp.states, self._view.objective
        judges_arrival = solve(self._view).judges_arrival
        titles = {
            "gain": objective.noun,
            "total": objective.total_noun,
            "action_gain": f"{objective.noun} by action",
            "safe_actions": "safe actions",
            "undecided": "undecided",
            "blackwell_actions": f"{'optimal' if judges_arrival else 'Blackwell'} actions",
            "policy": "policy",
        }
        keys = self.only or [
            "total" if self.mdp.objective.is_total else "gain",
            "safe_actions",
            *(["undecided"] if self.undecided else []),
            *([] if objective.deadline else ["blackwell_actions"]),
        ]
        columns = {
            titles[key]: self._shown_totals if key == "total" else getattr(self, key)
            for key in keys
            if key in titles
        }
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


def _checked_keys(only: Iterable[str] | str) -> tuple[AnalysisKey, ...]:
    is_list = isinstance(only, Iterable) and not isinstance(only, str)
    given = only if is_list else str(only).split(",")
    names = {name for part in given if (name := str(part).strip())}
    if not names:
        raise InputError(Option("only"), " needs at least one of ", ", ".join(KEYS))
    if strays := sorted(names.difference(KEYS)):
        raise InputError(Option("only"), ": ", unknown("key", strays[0], KEYS).message)
    return tuple(key for key in KEYS if key in names)
