"""A task in episodes, and the conditions that name its ends."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, compress
from typing import Any, NamedTuple, TypeVar

import numpy as np

from drlexact.build.gym.endings import (
    END,
    Ending,
    add_ending,
    ending_rules,
    is_fallback,
    no_ending,
)
from drlexact.build.mappings import tabulate_labels
from drlexact.build.source import Options
from drlexact.build.uncertain import UncertainNumber
from drlexact.errors import InputError, Message, Option, located, quoted, unknown
from drlexact.inputs.names import is_among, is_mask, members_of, name_of
from drlexact.inputs.numbers import Number
from drlexact.model.conditions import Vocabulary
from drlexact.model.recording import Arrival, Recording

Converted = TypeVar("Converted")
_ONE_EPISODE = Message(
    "the question is about one episode, so the other ends absorb; see ", Option("terminal")
)


class StepOutcome(NamedTuple):
    """One possible result of an action, with its numbers as written, or a chance as read."""

    chance: Number | UncertainNumber
    target: str
    reward: Number
    ends: bool = False


@dataclass
class EpisodicTask:
    """A task whose episodes can end.

    Attributes:
        rows: The outcomes by state and action.
        starts: The probability of each first state.
        values: The Python value of each state.
        recording: What the environment does, which the endings and the question leave alone.
        labels: The user's labels, each with its states or a predicate.
        kinds_of_end: Labels such as `goal`, which hold in a state only once the episode has ended.
    """

    rows: dict[str, dict[str, list[StepOutcome]]]
    starts: Mapping[str, Number | UncertainNumber]
    values: dict[str, Any]
    recording: Recording
    labels: Mapping[str, Any] = field(default_factory=dict)
    kinds_of_end: Mapping[str, set[str]] = field(default_factory=dict)

    def outcomes(self) -> Iterator[StepOutcome]:
        """Those of a row that several actions share are given once."""
        rows = {id(row): row for choices in self.rows.values() for row in choices.values()}
        return chain.from_iterable(rows.values())


def once_per_row(convert: Callable[[Any], Converted]) -> Callable[[Any], Converted]:
    """`convert`, such that the actions which share one list of outcomes share the result too."""
    done: dict[int, tuple[Any, Converted]] = {}  # A row is kept, so that its address stays its own.

    def converted(row: Any) -> Converted:
        if id(row) not in done:
            done[id(row)] = row, convert(row)
        return done[id(row)][1]

    return converted


def moves_of(
    rows: Mapping[str, Mapping[str, list[StepOutcome]]], arrival: Callable[[StepOutcome], Arrival]
) -> dict[str, dict[str, tuple[Arrival, ...]]]:
    """Where each action can lead. Equal arrivals share one object, as a table can be large."""
    shared: dict[Arrival, Arrival] = {}
    arrivals = once_per_row(lambda row: tuple(shared.setdefault(a, a) for a in map(arrival, row)))
    return {
        state: {action: arrivals(outcomes) for action, outcomes in choices.items()}
        for state, choices in rows.items()
    }


class Endings(NamedTuple):
    """What follows the ends of a task.

    Attributes:
        by_state: The ending; or None where the question names the state, and makes it absorbing.
        overruled: The ends at which the question stops a run that `terminal` would not.
        notes: What was assumed.
    """

    by_state: dict[str, Ending | None]
    overruled: set[str]
    notes: list[str]


class EndStates:
    """The end states of a task, and the conditions that name them."""

    def __init__(self, episodes: EpisodicTask) -> None:
        self._names = list(episodes.rows)
        self._index = dict(zip(self._names, range(len(self._names))))
        for outcome in episodes.outcomes():
            if outcome.target not in self._index:
                raise unknown("next state", outcome.target, self._names)
        entered = {outcome.target for outcome in episodes.outcomes() if outcome.ends}
        self.states = dict.fromkeys(state for state in self._names if state in entered)
        self.first_action = [next((a for rows in episodes.rows.values() for a in rows), "0")]
        values = list(episodes.values.values())
        with located("labels"):
            own = tabulate_labels(episodes.labels, self._index, values)
        self._vocabulary = Vocabulary(
            {label: np.array(states, dtype=np.int64) for label, states in own.items()}, None, values
        )
        kinds = {END: set(self.states), **episodes.kinds_of_end}
        self._kinds = {
            label: states & self.states.keys()
            for label, states in kinds.items()
            if states & self.states.keys() and label not in own and label not in self._index
        }

    def _named_by(self, condition: Any) -> tuple[set[str], set[str]]:
        """The ends that `condition` names as kinds of end; and those that it names as states."""
        by_kind, as_states = set[str](), set[str]()
        labels = self._vocabulary.labels
        for part in self._parts(condition):
            if is_among(part, self._kinds):
                by_kind |= self._kinds[name_of(part)]
                continue
            if is_mask(part):  # A mask may also cover states that are added later.
                holds = part
            elif callable(part) or is_among(part, self._index) or is_among(part, labels):
                holds = self._vocabulary.where(part, self._names)
            else:
                known = [*self._kinds, *labels, *self._names]
                raise unknown("label or state", part, known)
            as_states |= self.states.keys() & compress(self._names, holds)
        return by_kind, as_states

    def _parts(self, condition: Any) -> list[Any]:
        """The alternatives that a condition joins. A label may be in quotes, as in PRISM."""
        parts = [condition] if is_mask(condition) else members_of(condition, self._index)
        return [p.strip('"') if isinstance(p, str) and p not in self._index else p for p in parts]

    def _named_by_any(self, conditions: Iterable[Any]) -> tuple[set[str], set[str]]:
        """Like `_named_by`, but a name that is not known yet is skipped.

        It is either a state that is added later, or is reported later.
        """
        by_kind, as_states = set[str](), set[str]()
        for part in (part for condition in conditions for part in self._parts(condition)):
            with suppress(InputError):
                kinds, states = self._named_by(part)
                by_kind, as_states = by_kind | kinds, as_states | states
        return by_kind, as_states

    def own_labels(self) -> dict[str, list[str]]:
        """The states that have each of the user's labels."""
        return {
            label: [self._names[number] for number in numbers.tolist()]
            for label, numbers in self._vocabulary.labels.items()
        }

    def without_predicates(self, condition: Any) -> Any:
        """The same condition, with the states that meet each predicate in its place."""
        if is_mask(condition) or not any(map(callable, parts := self._parts(condition))):
            return condition
        named = (
            compress(self._names, self._vocabulary.where(part, self._names))
            if callable(part)
            else [part]
            for part in parts
        )
        return list(chain.from_iterable(named))

    def named_in(self, options: Options) -> set[str]:
        """The ends that `terminal` or the question names."""
        rules = [condition for condition, _ in ending_rules(options.terminal)]
        return set.union(*self._named_by_any([*rules, *_stops(options)]))

    def endings(self, options: Options) -> Endings:
        """What follows each end. The question comes first, since its states end the run."""
        chosen: dict[str, Ending] = {}
        fallback: dict[str, Ending] = {}
        for condition, ending in ending_rules(options.terminal):
            with located(Option("terminal")):
                if is_fallback(condition):
                    add_ending(fallback, self.states, ending)
                elif states := set.union(*self._named_by(condition)):
                    add_ending(chosen, sorted(states), ending)
                else:
                    raise InputError(f"no episode ends in {quoted(condition)}")
        given = fallback | chosen
        by_kind, as_states = self._named_by_any(_stops(options))
        named = by_kind | as_states
        open_ends = [state for state in self.states if state not in given and state not in named]
        may_end_runs = options.within is not None or options.wanted_properties is not None
        is_one_episode = _stops(options) or may_end_runs
        if open_ends and (not is_one_episode or options.terminal is not None):
            raise no_ending(open_ends, self._kinds)
        endings: dict[str, Ending | None] = {**given}
        endings |= dict.fromkeys([*by_kind, *open_ends], "absorb")
        endings |= dict.fromkeys(as_states)
        overruled = {state for state in named if given.get(state, "absorb") != "absorb"}
        return Endings(endings, overruled, [_ONE_EPISODE] if open_ends else [])

    def require_goal_is_entered(
        self, goal: Any, endings: Mapping[str, Ending | None], copied: set[str]
    ) -> None:
        """A goal earns its reward by being the current state, which some ends never are."""
        by_kind, as_states = self._named_by_any([] if goal is None else [goal])
        restarted = {state for state in by_kind | as_states if endings[state] == "restart"}
        if skipped := restarted | (as_states & copied):
            raise InputError(
                Option("goal"),
                f" would earn nothing when an episode ends in {quoted(min(skipped))}, as a restart "
                "or an absorbing copy takes its place; ask with ",
                Option("reach"),
            )

    def labels(self, originals: Mapping[str, str], resting: set[str]) -> dict[str, list[str]]:
        """All labels, for states that include copies. `originals` says what each stands for."""
        passed = {originals[state] for state in resting} - resting
        ended = [state for state in originals if state not in passed]
        labels = {
            label: [state for state in ended if originals[state] in states]
            for label, states in self._kinds.items()
        }
        for label, names in self.own_labels().items():
            members = set(names)
            labels[label] = [state for state, original in originals.items() if original in members]
        return labels


def _stops(options: Options) -> list[Any]:
    """The conditions at which the question ends a run."""
    return [condition for keyword, condition in options.conditions.items() if keyword != "goal"]
