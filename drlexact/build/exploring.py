"""The model that a successor function describes, found by a breadth-first search."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import repeat
from typing import Any, overload

import numpy as np

from drlexact.build.columns import coded
from drlexact.build.mappings import STAY, add_labels, outcomes_of
from drlexact.build.parameters import RangesLike
from drlexact.build.parametric_model import ParametricMDP, build_parametric
from drlexact.build.source import Options, Source
from drlexact.build.starts import is_zero, set_start
from drlexact.build.table import Table
from drlexact.errors import InputError, LimitError, Option, described, located, pair_place, quoted
from drlexact.exact.matrix import gather
from drlexact.exact.rationals import Indices, objects
from drlexact.inputs.names import MAPPINGS, integers_first, is_hashable, name_of, names_of
from drlexact.inputs.numbers import Number, count
from drlexact.model.conditions import Condition
from drlexact.model.mdp import MDP
from drlexact.model.objective import Within
from drlexact.model.policy import PolicyLike
from drlexact.progress import announce
from drlexact.results.naming import text_of

Successors = Callable[[Any], Mapping[Any, Any]]
_STATES_PER_REPORT = 10_000
_LONGEST_NAME = 10_000  # in characters, unless the first state is nearly as long
_STATES_PER_SIZE_CHECK = 8  # Naming every state twice would slow the search.


@overload
def explore(
    start: Hashable | Mapping[Any, Number],
    successors: Successors,
    *,
    ranges: None = None,
    limit: int = 10**6,
    advisor: PolicyLike | None = None,
    labels: Mapping[str, Condition] | None = None,
    reach: Condition | None = None,
    avoid: Condition | None = None,
    until: Condition | None = None,
    minimize: bool = False,
    within: Within | None = None,
    normalize: bool = False,
    literal: bool = False,
) -> MDP: ...


@overload
def explore(
    start: Hashable | Mapping[Any, Number],
    successors: Successors,
    *,
    ranges: RangesLike,
    limit: int = 10**6,
    advisor: PolicyLike | None = None,
    labels: Mapping[str, Condition] | None = None,
    reach: Condition | None = None,
    avoid: Condition | None = None,
    until: Condition | None = None,
    minimize: bool = False,
    within: Within | None = None,
    normalize: bool = False,
    literal: bool = False,
) -> ParametricMDP: ...


def explore(
    start: Hashable | Mapping[Any, Number],
    successors: Successors,
    *,
    ranges: RangesLike | None = None,
    limit: int = 10**6,
    advisor: PolicyLike | None = None,
    labels: Mapping[str, Condition] | None = None,
    reach: Condition | None = None,
    avoid: Condition | None = None,
    until: Condition | None = None,
    minimize: bool = False,
    within: Within | None = None,
    normalize: bool = False,
    literal: bool = False,
) -> MDP | ParametricMDP:
    """The model of all states that can be reached from `start`.

    States and actions are any hashable values, and each is named by its text. Predicates and an
    advisor that is a function get the values. `successors` is called once for each state.
    Integers are listed first, in ascending order, and the others in breadth-first order.

    Args:
        start: The initial state, or `{state: probability}`. A hashable mapping is one state.
        successors: Gives `{action: [(probability, next state, reward), ...]}` for a state, or `{}`
            if it is absorbing. The reward may be left out, and an action may also have
            `{next state: probability}` or just a next state.
        ranges: `{parameter: (low, high)}`, if the numbers are expressions in parameters.
        limit: The most states to accept. One more raises `LimitError`.
        advisor: A policy, in any shape that `Policy` takes.
        labels: `{label: states or a predicate}`, for use in conditions.
        reach: Ask for the probability of reaching these states. See `MDP`, also for the next five.
        avoid: Ask for the probability of never entering these states.
        until: Ask for the total reward up to these states.
        minimize: The rewards are costs.
        within: A deadline, as for `MDP.ask`.
        normalize: Divide each row of probabilities by its sum.
        literal: Take every number as exact.

    Returns:
        The model, which with `ranges` is a parametric one.

    >>> import drlexact as dx
    >>> def bets(money):
    ...     stakes = range(1, min(money, 4 - money) + 1)
    ...     return {bet: [("2/5", money + bet), ("3/5", money - bet)] for bet in stakes}
    >>> gambler = explore(2, bets, reach=lambda money: money == 4)
    >>> dx.analyze(gambler).gain[2]
    Fraction(2, 5)
    """
    options = Options.among(locals())
    table = _explored_table(start, successors, count("limit", limit, 1))
    add_labels(table, labels)
    source = Source(table, advisor=advisor)
    return source.build(options) if ranges is None else build_parametric(source, options, ranges)


class StateLimit:
    """Stops a search that finds too many states, or states that grow without end."""

    def __init__(self, most: int, advice: str) -> None:
        self._most, self._advice = most, advice
        self._longest_name = _LONGEST_NAME

    def admit(self, state: object, number: int) -> None:
        """Check the state that was found after `number` others."""
        if number < self._most and number % _STATES_PER_SIZE_CHECK:
            return
        name = self.name_of(state)
        if not number:
            self._longest_name = max(_LONGEST_NAME, 10 * len(name))
        if len(name) > self._longest_name:
            raise self.too_large()
        if number >= self._most:
            raise LimitError(
                f"more than {self._most:,} states can be reached, the latest being {quoted(name)}; "
                f"{self._advice}, or raise ",
                Option("limit"),
            )

    def name_of(self, state: object) -> str:
        try:
            return text_of(state)
        except (ValueError, RecursionError):  # Python prints no huge integer or deep nesting.
            raise self.too_large() from None

    def too_large(self) -> LimitError:
        return LimitError(
            "the states keep growing: one has passed the limit on the length or the nesting of a "
            f"name; {self._advice}"
        )


def _explored_table(start: Any, successors: Successors, limit: int) -> Table:
    """The table of the reachable states, with numbers as `successors` gave them."""
    if not callable(successors):
        raise InputError(f"successors: expected a function, found {described(successors)}")
    if not (isinstance(start, Mapping) or is_hashable(start)):
        raise InputError(f"start: {_unhashable(start)}")
    starts = {start: 1} if is_hashable(start) else start
    starts = {state: chance for state, chance in starts.items() if not is_zero(chance)}
    if not starts:
        raise InputError("start: the probabilities sum to 0, not 1")
    state_limit = StateLimit(limit, "give {} for states where the search may stop")
    search = _Search(list(starts), state_limit)
    search.run(successors)
    table = search.table()
    if not is_hashable(start):
        set_start(table, {name_of(state): chance for state, chance in starts.items()})
    return table


class _Search:
    """The states found so far, and the columns of the table for those that have been expanded."""

    def __init__(self, starts: list[Any], limit: StateLimit) -> None:
        limit.admit(starts[0], 0)
        self.states, self.limit = starts, limit
        self.index = dict(zip(starts, range(len(starts))))
        self.first_rows, self.first_entries = [0], [0]
        self.actions: list[Any] = []
        self.targets: list[int] = []
        self.chances: list[Number] = []
        self.rewards: list[Number] = []

    def run(self, successors: Successors) -> None:
        # The inner loop runs once for each transition, so all that it needs is held in locals, and
        # the usual shapes of a row are taken without a check. A faulty one fails, and is retried.
        states, index, first_entries = self.states, self.index, self.first_entries
        targets, chances, rewards = self.targets, self.chances, self.rewards
        no_rewards = repeat(0)
        for number, state in enumerate(states):  # The list grows as states are found.
            if number and not number % _STATES_PER_REPORT:
                announce(f"exploring: {number:,} states done, {len(states):,} found")
            try:
                choices = successors(state)
            except Exception as error:
                error.add_note(f"This happened in `successors`, for state {quoted(state)}.")
                raise
            if type(choices) is not dict or not choices:
                choices = _as_choices(state, choices)
            self.actions += choices
            for action, row in choices.items():
                try:
                    outcomes: Iterable[tuple[Number, Any, Number]]
                    if type(row) is list and type(row[0]) is tuple:
                        outcomes = row if len(row[0]) == 3 else [(p, t, 0) for p, t in row]
                    elif type(row) is dict:
                        outcomes = zip(row.values(), row, no_rewards)
                    elif type(row) is type(state) and row in index:
                        outcomes = ((1, row, 0),)
                    else:
                        row = list(row) if isinstance(row, Iterator) else row
                        outcomes = _as_outcomes(row, state)
                    for chance, target, reward in outcomes:
                        if (found := index.get(target)) is None:
                            if is_zero(chance):
                                continue
                            found = self._add(target)
                        targets.append(found)
                        chances.append(chance)
                        rewards.append(reward)
                except LimitError:
                    raise
                except RecursionError:
                    raise self.limit.too_large() from None
                except (ValueError, TypeError, IndexError):
                    with located(pair_place(text_of(state), action)):
                        self._retry(row, state)
                first_entries.append(len(targets))
            self.first_rows.append(len(self.actions))

    def _add(self, state: Any) -> int:
        self.limit.admit(state, len(self.states))
        self.index[state] = number = len(self.states)
        self.states.append(state)
        return number

    def _retry(self, row: Any, state: Any) -> None:
        """Take a row again with every check: it is faulty, or mixes outcomes of both lengths."""
        for column in (self.targets, self.chances, self.rewards):
            del column[self.first_entries[-1] :]
        for chance, target, reward in _as_outcomes(row, state):
            if not is_hashable(target):
                raise InputError(_unhashable(target))
            if not is_zero(chance):
                self.targets.append(
                    self.index[target] if target in self.index else self._add(target)
                )
                self.chances.append(chance)
                self.rewards.append(reward)

    def table(self) -> Table:
        """The table of all that was found. It starts in the first state that was searched."""
        found = list(dict.fromkeys(self.actions))
        actions = [found[place] for place in integers_first(found)]
        names = dict(zip(actions, names_of("action", actions)))
        order = integers_first(self.states)
        states, numbers = [self.states[place] for place in order], np.argsort(order)
        rows, first_rows = gather(_array(self.first_rows), _array(order))
        entries, first_entries = gather(_array(self.first_entries), rows)
        chances, rewards = coded(self.chances), coded(self.rewards)
        return Table(
            states=self._names(states),
            initial=int(numbers[0]),
            first_rows=first_rows,
            row_actions=objects(map(names.__getitem__, self.actions))[rows].tolist(),
            first_entries=first_entries,
            targets=numbers[_array(self.targets)[entries]],
            probabilities=replace(chances, codes=chances.codes[entries]),
            entry_rewards=replace(rewards, codes=rewards.codes[entries]),
            actions=list(names.values()),
            state_values=states,
            distinct_names=True,
        )

    def _names(self, states: list[Any]) -> tuple[str, ...]:
        try:
            return tuple(names_of("state", states))
        except InputError:
            raise
        except (ValueError, RecursionError):
            raise self.limit.too_large() from None


def _array(integers: list[int]) -> Indices:
    return np.fromiter(integers, np.int64, len(integers))


def _as_choices(state: Any, choices: Any) -> Mapping[Any, Any]:
    if not isinstance(choices, MAPPINGS):
        raise InputError(
            f"state {quoted(text_of(state))}: `successors` must give a mapping by action, or {{}} "
            f"for an absorbing state, but gave {described(choices)}"
        )
    return choices or {STAY: [(1, state, 0)]}


def _as_outcomes(row: Any, state: Any) -> list[tuple[Number, Any, Number]]:
    """The outcomes of an action in `state`. A tuple is a next state if it is built like `state`.

    A mapping is a next state if it can be hashed, and `state` is a mapping too.
    """
    if not is_hashable(row) or (isinstance(row, MAPPINGS) and not isinstance(state, MAPPINGS)):
        return outcomes_of(row, ())
    if row is not None and (not isinstance(row, tuple) or _has_form_of(row, state)):
        return [(1, row, 0)]
    if row and not isinstance(state, tuple) and all(isinstance(item, tuple) for item in row):
        return outcomes_of(row, ())
    raise InputError(
        f"it is not clear whether {quoted(row)} is a next state; "
        "give a list of (probability, next state, reward)"
    )


def _has_form_of(value: Any, state: Any) -> bool:
    """Whether both nest tuples of the same lengths in the same way."""
    if not (isinstance(value, tuple) and isinstance(state, tuple)):
        return not (isinstance(value, tuple) or isinstance(state, tuple))
    return len(value) == len(state) and all(map(_has_form_of, value, state))


def _unhashable(state: object) -> str:
    return (
        f"the state {quoted(state)} cannot be hashed; "
        "use tuples and frozensets in place of lists, arrays and sets"
    )
