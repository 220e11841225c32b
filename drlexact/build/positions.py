"""What the positions in a list or an array stand for, and the Python shapes of a policy."""

from collections.abc import Iterable, Mapping, Sequence, Set
from fractions import Fraction
from numbers import Real
from typing import Any

import numpy as np
from scipy.sparse import issparse

from drlexact.errors import InputError, located, quoted, unknown
from drlexact.inputs.frames import header_and_rows, is_frame, is_list, is_series, is_unlabelled
from drlexact.inputs.names import Numbering, is_among, name_of, named, names_of
from drlexact.model.memory import MixedPolicy
from drlexact.model.view import RowView, Viewed, outline
from drlexact.results.columns import ByState, array_order

_CHANCE_TITLES = ("probability", "prob", "p")


def _view(model: Viewed | RowView) -> RowView:
    return model if isinstance(model, RowView) else outline(model)


def listed_states(model: Viewed | RowView, count: int) -> Sequence[str]:
    """The states that a list of `count` entries stands for.

    The list may end before states that have no choice, such as those added to a Gymnasium model.
    """
    view = _view(model)
    states = array_order(view.states)
    if not 0 < count <= len(states) or any(
        len(view.rows_of(view.index_of(state))) > 1 or state.isdecimal() for state in states[count:]
    ):
        raise InputError(f"there are {count} entries for {len(states)} states")
    return array_order(states[:count])


def _listed_actions(view: RowView, count: int) -> Sequence[str]:
    """The actions that a row of `count` probabilities stands for.

    The row may end before actions that are never a choice, such as that of an added start state.
    """
    actions = array_order(view.actions)
    if count < len(actions) and covers_choices(view, count):
        return array_order(actions[:count])
    if count != len(actions):
        raise InputError(f"there are {count} probabilities for {len(actions)} actions")
    return actions


def covers_choices(view: RowView, count: int) -> bool:
    """Whether the first `count` columns of an array have every action that is ever a choice."""
    has_choice = np.diff(view.first_rows)[view.row_states] > 1
    chosen = {view.row_actions[row] for row in np.flatnonzero(has_choice).tolist()}
    return chosen.isdisjoint(array_order(view.actions)[count:])


def action_names(model: Viewed | RowView, given: Iterable[Any]) -> list[str]:
    """The actions in a list. They are names if they all can be, and otherwise all positions."""
    view = _view(model)
    known = set(view.actions)
    entries = [_whole(entry, known) for entry in given]
    names = list(map(name_of, entries))
    by_position = {str(place): action for place, action in enumerate(array_order(view.actions))}
    placed = [by_position.get(name, "") for name in names]
    if not known.issuperset(names):
        if all(placed):
            return placed
        raise unknown("action", next(name for name in names if name not in known), view.actions)
    if all(placed) and placed != names and not any(type(entry) is str for entry in entries):
        raise InputError(
            "these numbers could be names of actions or positions; put names in quotes"
        )
    return names


def _whole(entry: Any, names: set[str]) -> Any:
    """A whole float as the integer that it stands for, unless it is itself one of `names`."""
    is_whole = isinstance(entry, float | np.floating) and entry % 1 == 0
    return int(entry) if is_whole and str(entry) not in names else entry


def choices_by_state(view: RowView, choices: Any) -> Mapping[str, Any]:
    """A policy in any of its Python shapes, as `{state: action or {action: probability}}`."""
    if isinstance(choices, MixedPolicy):
        raise InputError("the policy is not stationary, and only a stationary one will do here")
    if isinstance(choices, ByState):
        return built_part(view, choices.as_advice())
    if callable(choices):
        values = view.vocabulary.values
        subjects = view.states if values is None or isinstance(values, Numbering) else values
        asked = np.flatnonzero(view.choosing_states).tolist()
        by_state = {view.states[state]: choices(subjects[state]) for state in asked}
    elif is_frame(choices) or is_series(choices):
        return choices_by_state(view, _without_pandas(view, choices))
    elif is_list(choices) or issparse(choices):
        return _by_position(view, choices.toarray() if issparse(choices) else choices)
    else:
        by_state = dict(built_part(view, named("state", choices)))
    return _with_named_rows(view, by_state | _sets_of_actions(view, by_state))


def built_part(view: RowView, by_state: Mapping[str, Any]) -> Mapping[str, Any]:
    """A policy for a whole PRISM or JANI model, without the states past a property's goal."""
    if (variables := view.vocabulary.variables) is None:
        return by_state
    return {
        state: choice
        for state, choice in by_state.items()
        if state in view.state_index or not variables.may_lie_past_goal(state)
    }


def _sets_of_actions(view: RowView, by_state: Mapping[str, Any]) -> dict[str, Any]:
    """A uniform choice for each state that is given a set of actions, or a list of them.

    A list could also be a row of probabilities. So lists are sets only if all of them hold
    different actions, none of which is given as a number, and some list holds more than 0 and 1.
    """
    known = set(view.actions)
    lists = {state: choice for state, choice in by_state.items() if isinstance(choice, list)}
    sets = {
        state: choice
        for state, choice in by_state.items()
        if isinstance(choice, Set | list)
        and not is_among(choice, known)
        and (state not in lists or all(is_among(item, known) for item in choice))
    }
    could_be_rows = (
        lists.keys() - sets.keys()
        or any(isinstance(item, Real) for choice in lists.values() for item in choice)
        or any(len(set(choice)) < len(choice) for choice in lists.values())
        or all(set(choice) == {"0", "1"} for choice in lists.values())
    )
    if could_be_rows and (state := next((state for state in lists if state in sets), None)):
        raise InputError(
            f"state {quoted(state)}: this could be a list of actions or of probabilities; "
            "give {action: probability}"
        )
    return {s: {action: Fraction(1, len(own)) for action in own} for s, own in sets.items()}


def _by_position(view: RowView, choices: Any) -> dict[str, Any]:
    # Samples may have missed some of the numbered states.
    is_numbered = view.is_sampled and view.states[0].isdecimal()
    states = map(str, range(len(choices))) if is_numbered else listed_states(view, len(choices))
    by_state = _with_named_rows(view, dict(zip(states, choices)))
    single = {s: c for s, c in by_state.items() if not (isinstance(c, Mapping) or is_series(c))}
    return by_state | dict(zip(single, action_names(view, single.values())))


def _with_named_rows(view: RowView, by_state: dict[str, Any]) -> dict[str, Any]:
    """Replace each row of probabilities by `{action: probability}`."""
    known = set(view.actions)
    columns: dict[int, Sequence[str]] = {}
    for state, choice in by_state.items():
        if is_list(choice) and not is_among(choice, known):
            if isinstance(choice, tuple) and any(name.startswith("(") for name in known):
                continue  # The model's actions are tuples, so this is an unknown action.
            if len(choice) not in columns:
                with located("state", state):
                    columns[len(choice)] = _listed_actions(view, len(choice))
            by_state[state] = dict(zip(columns[len(choice)], choice))
    return by_state


def _without_pandas(view: RowView, table: Any) -> Any:
    """A series or a data frame as a mapping by its labels, or as a list if it has none."""
    if is_frame(table):
        header, rows = header_and_rows(table)
        titles = [title.strip().lower() for title in header]
        if "state" in titles and "action" in titles:
            return _from_records(titles, rows)
        if "state" in table.columns:
            table = table.set_index("state")
        if list(map(str, table.columns)) == ["action"]:
            table = table["action"]
    elif table.index.nlevels == 2 and len(table) and not is_among(table.index[0], view.state_index):
        return _from_records(["state", "action", "p"], [(*k, p) for k, p in table.items()])
    entries = list(table.to_numpy() if is_series(table) else table.fillna(0).to_numpy())
    if is_frame(table) and not is_unlabelled(table.columns):
        actions = names_of("action", table.columns)
        entries = [dict(zip(actions, row)) for row in entries]
    if is_unlabelled(table.index) and "0" not in view.state_index:
        return entries
    return dict(zip(names_of("state", table.index), entries))


def _from_records(titles: list[str], rows: Iterable[Sequence[Any]]) -> dict[str, dict[str, Any]]:
    """A policy from rows that each hold a state, an action and perhaps its probability."""
    state_at, action_at = titles.index("state"), titles.index("action")
    chance_at = next((titles.index(title) for title in _CHANCE_TITLES if title in titles), None)
    by_state: dict[str, dict[str, Any]] = {}
    for row in rows:
        state, action = name_of(row[state_at]), name_of(row[action_at])
        chances = by_state.setdefault(state, {})
        if action in chances or (chances and chance_at is None):
            cause = "no column `probability`" if chance_at is None else f"{quoted(action)} twice"
            raise InputError(f"state {quoted(state)} has several rows, with {cause}")
        chances[action] = 1 if chance_at is None else row[chance_at]
    return by_state
