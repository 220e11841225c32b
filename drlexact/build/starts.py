"""Where a model starts: in one state, or in an added state that draws the first one."""

from collections.abc import Container, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from drlexact.build.table import Table
from drlexact.build.uncertain import UncertainNumber
from drlexact.errors import InputError, located, unknown
from drlexact.inputs.frames import is_list, is_series, is_unlabelled
from drlexact.inputs.names import Name, Numbering, is_among, name_of, named
from drlexact.inputs.numbers import Number, parse
from drlexact.model.conditions import ADDED_START_LABEL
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
        is_interval = isinstance(chance, UncertainNumber) or is_list(chance)
        if not (others or is_interval) and parse(chance).value == 1:
            table.initial = table.states.index(first)
            return
    index = dict(zip(table.states, range(len(table.states))))
    name = add_start(table, {START: {index[state]: chance for state, chance in chances.items()}})
    table.notes.append(
        f"an added state, {name}, draws the first state; that takes a step with reward 0, "
        "which no deadline counts"
    )


def add_start(table: Table, rows: Mapping[str, Mapping[int, Number]], name: str = START) -> str:
    """Add a last state with these actions and no reward, start there, and give its name.

    `rows` is `{action: {next state's number: probability}}`. The state has no value, so it meets no
    predicate and no expression.
    """
    if table.state_values is None:
        table.state_values = Numbering(table.states)
    table.initial = len(table.states)
    added = [*table.labels.get(ADDED_START_LABEL, ()), table.initial]
    table.labels = {**table.labels, ADDED_START_LABEL: added}
    table.add_states({unused_name(name, tuple(table.states)): rows})
    return table.states[-1]


def unused_name(name: str, taken: Container[str]) -> str:
    """`name`, with as many primes after it as make it new."""
    while name in taken:
        name += "'"
    return name
