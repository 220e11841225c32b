"""From nested mappings by name, as in a native file or a call to `MDP`, to a table."""

from collections.abc import Collection, Container, Mapping, Sequence
from functools import partial
from itertools import compress
from typing import Any

from drlexact.build.source import Options, Source
from drlexact.build.starts import set_start
from drlexact.build.table import Positions, RewardColumns, Table
from drlexact.errors import InputError, described, located, pair_place, quoted, unknown
from drlexact.inputs.names import (
    MAPPINGS,
    is_among,
    is_mask,
    members_of,
    name_list,
    name_of,
    named,
    names_of,
    require_distinct,
    state_values,
    weighted,
)
from drlexact.inputs.numbers import Number
from drlexact.model.mdp import MDP
from drlexact.model.rewards import UNNAMED

STAY = "stay"  # the action of an absorbing state, if no actions are declared
_TABULATED = (
    "transitions",
    "rewards",
    "initial",
    "absorbing",
    "states",
    "actions",
    "grid",
    "labels",
)


def mdp_from_mappings(arguments: Mapping[str, Any]) -> MDP:
    """The model that the arguments of `MDP` describe."""
    return mapping_source(arguments).build(Options.among(arguments, but="initial"))


def mapping_source(entries: Mapping[str, Any]) -> Source:
    """The model in a native file's entries, or in the arguments of `MDP`."""
    table = tabulate(**{key: entries[key] for key in _TABULATED if key in entries})
    given = entries.get("reward_structures")
    with located("reward_structures"):
        structures = {} if given is None else named("reward structure", given)
    if not structures:
        return Source(table, advisor=entries.get("advisor"))
    index = dict(zip(table.states, range(len(table.states))))
    has_unnamed = entries.get("rewards") is not None or table.entry_rewards is not None
    columns = {UNNAMED: table.rewards} if has_unnamed else {}
    for name, rewards in structures.items():
        with located("reward structure", name):
            columns[name] = _reward_columns(table, index, rewards)
    makers = {name: partial(columns.__getitem__, name) for name in columns}
    return Source(table, makers, advisor=entries.get("advisor"))


def tabulate(
    transitions: Any,
    rewards: Any = None,
    initial: Any = None,
    absorbing: Any = None,
    states: Any = None,
    actions: Any = None,
    grid: Any = None,
    *,
    labels: Any = None,
    as_given: bool = False,
) -> Table:
    """The table of a model, from the arguments of `MDP`.

    Each state's actions follow the order of `actions`, or with `as_given` their own order.
    """
    with located("actions"):
        declared = None if actions is None else name_list("action", actions)
    choices, values = _choices(transitions, absorbing, declared)
    with located("states"):
        states = list(choices) if states is None else name_list("state", states)
    index = {state: position for position, state in enumerate(states)}
    for state in choices:
        if state not in index:
            with located("transitions"):
                raise unknown("state", state, states)
    if declared is None:
        declared = list(dict.fromkeys(action for rows in choices.values() for action in rows))
    table = _table(choices, index, declared, as_given)
    table.state_values = state_values(values.get(state, state) for state in states)
    with located("grid"):
        table.grid = None if grid is None else tabulate_grid(grid, index)
    add_labels(table, labels)
    with located("rewards"):
        own = _reward_columns(table, index, {} if rewards is None else rewards)
        if own.by_entry is None:
            own = own._replace(by_entry=table.entry_rewards)
        elif table.entry_rewards is not None:
            raise InputError("give rewards by next state here or in the outcomes, not both")
    table.set_rewards(own)
    if not _is_null(initial, index):
        set_start(table, initial)
    return table


def _is_null(value: object, states: Container[str]) -> bool:
    """Whether `value` is None, or YAML's word for it and the name of no state."""
    is_word = isinstance(value, str) and value in ("null", "Null", "NULL", "~")
    return value is None or (is_word and value not in states)


def _choices(
    transitions: Any, absorbing: Any, actions: list[str] | None
) -> tuple[dict[str, Mapping[str, Any]], dict[str, Any]]:
    """The outcomes by state and action; and the value that each state was given as."""
    with located("transitions"):
        choices = dict(named("state", transitions))
    values = dict(zip(choices, transitions.keys()))
    for state, rows in choices.items():
        with located("state", state):
            choices[state] = named("action", rows)
    with located("absorbing"):
        members = members_of(() if absorbing is None else absorbing, choices)
        for state, value in zip(names_of("state", members), members):
            if choices.setdefault(state, {}):
                raise InputError(f"{quoted(state)} also has transitions; give it one or the other")
            values.setdefault(state, value)
    for state, rows in choices.items():
        if not rows:
            choices[state] = dict.fromkeys(actions or [STAY], state)
    return choices, values


def _table(
    choices: Mapping[str, Mapping[str, Any]],
    index: Mapping[str, int],
    actions: list[str],
    as_given: bool,
) -> Table:
    rank = {action: position for position, action in enumerate(actions)}
    first_rows, first_entries = [0], [0]
    row_actions: list[str] = []
    targets: list[int] = []
    probabilities: list[Number] = []
    earned: dict[int, Number] = {}  # by entry
    for state in index:
        rows = choices.get(state, {})
        for action in rows if as_given else sorted(rows, key=lambda action: rank.get(action, -1)):
            try:
                if action not in rank:
                    raise unknown("action", action, rank)
                row = rows[action]
                if type(row) is dict or type(row) is str:
                    outcomes = weighted("next state", row)
                    names: Collection[str] = outcomes
                    probabilities += outcomes.values()
                else:
                    chances, values, amounts = zip(*outcomes_of(row, index))
                    names = list(map(name_of, values))
                    probabilities += chances
                    earned.update(pair for pair in enumerate(amounts, len(targets)) if pair[1] != 0)
                for target in names:
                    if target not in index:
                        raise _unknown_target(target, index)
                    targets.append(index[target])
            except InputError:
                with located(pair_place(state, action)):
                    raise
            row_actions.append(action)
            first_entries.append(len(targets))
        first_rows.append(len(row_actions))
    table = Table(list(index), 0, first_rows, row_actions, first_entries, targets, probabilities)
    table.actions = actions
    if earned:
        table.entry_rewards = [earned.get(entry, 0) for entry in range(len(targets))]
    return table


def outcomes_of(row: Any, states: Container[str]) -> list[tuple[Number, Any, Number]]:
    """The probability, next state and reward of each outcome of an action.

    `row` is a next state, `{next state: probability}`, or a list of `(probability, next state)`
    or `(probability, next state, reward)`. A tuple is such a list unless it is one of `states`.
    """
    if is_among(row, states):
        return [(1, row, 0)]
    outcomes: list[tuple[Number, Any, Number]]
    if isinstance(row, MAPPINGS):
        outcomes = [(chance, target, 0) for target, chance in row.items()]
    elif isinstance(row, list) or (isinstance(row, tuple) and all(map(_is_outcome, row))):
        if (odd := next((item for item in row if not _is_outcome(item)), row)) is not row:
            raise InputError(
                "expected outcomes (probability, next state) or (probability, next state, reward), "
                f"found {f'{len(odd)} items' if isinstance(odd, tuple | list) else described(odd)}"
            )
        outcomes = [(item[0], item[1], item[2] if len(item) == 3 else 0) for item in row]
    else:
        outcomes = [(chance, target, 0) for target, chance in weighted("next state", row).items()]
    if not outcomes:
        raise InputError("there is no next state")
    return outcomes


def _is_outcome(item: object) -> bool:
    return isinstance(item, tuple | list) and len(item) in (2, 3)


def _unknown_target(target: str, states: Collection[str]) -> InputError:
    return InputError(
        f"{unknown('state', target, states)} (a state needs transitions, or a place in `absorbing`)"
    )


def add_labels(table: Table, labels: Any) -> None:
    """Add `{label: a state, a collection of states or a predicate}` to the labels of `table`."""
    if labels is not None:
        index = dict(zip(table.states, range(len(table.states))))
        with located("labels"):
            table.labels |= tabulate_labels(labels, index, table.state_values)


def tabulate_labels(
    labels: Any, index: Mapping[str, int], values: Sequence[Any] | None = None
) -> dict[str, Positions]:
    """The states of each label, as ascending numbers. A predicate gets `values`, or the names."""
    numbered: dict[str, Positions] = {}
    for label, members in named("label", labels).items():
        if callable(members):
            subjects = index if values is None else values
            numbered[label] = [state for state, value in enumerate(subjects) if members(value)]
            continue
        with located("label", label):
            if is_mask(members):
                if members.shape != (len(index),):
                    raise InputError(f"there are {members.size} booleans for {len(index)} states")
                members = list(compress(index, members))
            states = name_list("state", members, index)
            for state in states:
                if state not in index:
                    raise unknown("state", state, index)
        numbered[label] = sorted(index[state] for state in states)
    return numbered


def tabulate_grid(rows: Any, index: Collection[str]) -> list[list[str | None]]:
    """The name of the state in each cell, or None for an empty cell."""
    if not (isinstance(rows, list | tuple) and all(isinstance(r, list | tuple) for r in rows)):
        raise InputError("expected a list of rows, each a list of states")
    if len({len(row) for row in rows}) != 1 or not rows[0]:
        raise InputError("the rows must have one length")
    grid = [[None if _is_null(n, index) or n == "" else name_of(n) for n in row] for row in rows]
    names = [name for row in grid for name in row if name is not None]
    require_distinct("state", names)
    for name in names:
        if name not in index:
            raise unknown("state", name, index)
    return grid


def _reward_columns(table: Table, index: Mapping[str, int], rewards: Any) -> RewardColumns:
    by_state: list[Number] = [0] * len(table.states)
    by_row: list[Number] = [0] * len(table.row_actions)
    by_entry: list[Number] = [0] * len(table.targets)
    has_entries = False
    for state, reward in named("state", rewards).items():
        if state not in index:
            raise unknown("state", state, index)
        if not isinstance(reward, MAPPINGS):
            by_state[index[state]] = reward
            continue
        span = range(table.first_rows[index[state]], table.first_rows[index[state] + 1])
        rows = {table.row_actions[row]: row for row in span}
        with located("state", state):
            for action, earned in named("action", reward).items():
                if action not in rows:
                    raise unknown("action", action, rows)
                if not isinstance(earned, MAPPINGS):
                    by_row[rows[action]] = earned
                    continue
                has_entries = True
                span = range(*table.first_entries[rows[action] : rows[action] + 2])
                targets = [table.states[table.targets[entry]] for entry in span]
                amounts = named("next state", earned)
                by_entry[span.start : span.stop] = [amounts.get(target, 0) for target in targets]
                for target in amounts:
                    if target not in index:
                        with located("action", action):
                            raise unknown("next state", target, targets)
    return RewardColumns(by_state, by_row, by_entry if has_entries else None)
