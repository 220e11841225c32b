"""Where a model starts: in one state, or in an added state that draws the first one."""

from collections.abc import Container, Mapping, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from drlexact.build.positions import is_list
from drlexact.build.table import Table
from drlexact.errors import InputError, located, unknown
from drlexact.exact.coded import Coded
from drlexact.exact.rationals import objects
from drlexact.model.frames import is_series, is_unlabelled
from drlexact.model.names import Name, is_among, name_of, named
from drlexact.model.numbers import Number, parse
from drlexact.results.columns import array_order

START = "start"
# A state, `{state: probability}`, or a list with a probability for each state.
Start = Name | Mapping[Any, Number] | Sequence[Number] | NDArray[Any]


def start_chances(initial: Any, states: Sequence[str]) -> dict[str, Number]:
    """`{state: probability}` for the possible first states, with the numbers still as written.

    `initial` is a state, a mapping by state, or a list with a probability for each state.
    """
    known = dict.fromkeys(states)
    if isinstance(initial, np.ndarray) and not initial.ndim:
        initial = initial[()]
    if is_series(initial) and is_unlabelled(initial.index) and "0" not in known:
        initial = initial.to_numpy()
    if is_among(initial, known):
        return {name_of(initial): 1}
    if isinstance(initial, Mapping) or is_series(initial):
        chances = named("state", initial)
    elif is_list(initial) and len(initial) == len(states):
        chances = dict(zip(array_order(states), initial))
    elif is_list(initial) and not isinstance(initial, tuple):
        raise InputError(f"there are {len(initial)} probabilities for {len(states)} states")
    else:
        chances = {name_of(initial): 1}
    for state in chances:
        if state not in known:
            raise unknown("state", state, states)
    if not (possible := {state: p for state, p in chances.items() if not is_zero(p)}):
        raise InputError("the probabilities sum to 0, not 1")
    return possible


def is_zero(number: Number) -> bool:
    """Whether a number as written is 0. What is no number is left for the table to refuse."""
    if isinstance(number, str):
        return _is_zero_text(number)
    return not is_list(number) and bool(number == 0)


@lru_cache(maxsize=256)
def _is_zero_text(text: str) -> bool:
    try:
        return not parse(text).value
    except InputError:
        return False


def set_start(table: Table, initial: Any) -> None:
    """Start `table` as `initial` says. A distribution adds a last state, with one action."""
    with located("initial"):
        chances = start_chances(initial, table.states)
        (first, chance), *others = chances.items()
        if not others and parse(chance).value == 1:
            table.initial = table.states.index(first)
            return
    index = dict(zip(table.states, range(len(table.states))))
    name = unused_name(START, index)
    if table.state_values is None:
        table.state_values = table.states  # The added state has no value, and meets no predicate.
    table.initial, table.states = len(index), (*index, name)
    table.first_rows = np.append(table.first_rows, len(table.row_actions) + 1)
    table.row_actions = [*table.row_actions, START]
    if table.actions is not None and START not in table.actions:
        table.actions = [*table.actions, START]
    table.first_entries = np.append(table.first_entries, len(table.targets) + len(chances))
    table.targets = np.append(table.targets, [index[state] for state in chances])
    table.probabilities = _extended(table.probabilities, list(chances.values()))
    for field, count in (("state_rewards", 1), ("row_rewards", 1), ("entry_rewards", len(chances))):
        if (rewards := getattr(table, field)) is not None:
            zero = rewards.dtype.type(0) if isinstance(rewards, np.ndarray) else 0
            setattr(table, field, _extended(rewards, [zero] * count))
    table.notes.append(
        f"an added state, {name}, draws the first state; that takes a step with reward 0"
    )


def unused_name(name: str, taken: Container[str]) -> str:
    """`name`, with as many primes after it as make it new."""
    while name in taken:
        name += "'"
    return name


def _extended(numbers: Any, more: list[Number]) -> Any:
    """An array stays one where that changes the type of no number, as arrays are read in bulk."""
    if isinstance(numbers, Coded):
        codes = len(numbers.values) + np.arange(len(more))
        return Coded(_extended(numbers.values, more), np.append(numbers.codes, codes))
    if not isinstance(numbers, np.ndarray):
        return [*numbers, *more]
    if all(np.dtype(type(number)) == numbers.dtype for number in more):
        return np.append(numbers, np.array(more, dtype=numbers.dtype))
    return objects(chain(numbers, more))
