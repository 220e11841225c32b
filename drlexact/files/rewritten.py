"""Policies that release 0.2.0 wrote under a property, in actions that the model does not have.

It gave each goal state the one action `0`. For a least total it drew each free cycle together: its
moves led to its first state, which had the exits of all under names such as `ferry at at=1`.
"""

from collections import defaultdict
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

import numpy as np

from drlexact.errors import located
from drlexact.exact.rationals import to_fraction
from drlexact.graph.components import end_components, heading_rows
from drlexact.inputs.names import weighted
from drlexact.inputs.numbers import parse
from drlexact.model.view import RowView

_TRANSLATED = (
    "release 0.2.0 wrote this policy with actions such as 'go at x=3', which the model lacks; each "
    "was read as heading for that exit, so a policy that is not optimal may have another total now"
)


def in_own_actions(view: RowView, choices: Any) -> tuple[Any, tuple[str, ...]]:
    """The same choices with such actions replaced, and a note if that could change a total."""
    if view.vocabulary.variables is None or not isinstance(choices, Mapping):
        return choices, ()
    changed, exits = dict(choices), {}
    for state, choice in choices.items():
        if (index := view.state_index.get(state)) is None:
            continue
        own = view.actions_of(index)
        with located("state", state):
            given = weighted("action", choice)
            foreign = {a: parse(p).value for a, p in given.items() if a not in own}
        for action, chance in foreign.items():
            if action == "0" and view.absorbing_states[index]:
                changed[state] = own[0]
            elif (
                chance
                and view.objective.must_arrive
                and (row := _exit_named(view, action)) is not None
            ):
                exits[row] = to_fraction(chance)
    return (_through_exits(view, changed, exits), (_TRANSLATED,)) if exits else (changed, ())


def _exit_named(view: RowView, name: str) -> int | None:
    action, _, state = name.partition(" at ")
    index = view.state_index.get(state)
    is_known = index is not None and action in view.actions_of(index)
    return view.row_of(state, action) if is_known else None


def _through_exits(
    view: RowView, choices: dict[str, Any], exits: dict[int, Fraction]
) -> dict[str, Any]:
    """In a cycle with such exits, each choice to move on heads for the nearest one, or takes it."""
    matrix, owners = view.matrix, view.row_states
    inner, _ = end_components(matrix, owners, np.flatnonzero(view.row_rewards == 0))
    onward: dict[int, dict[int, Fraction]] = defaultdict(dict)
    for row, chance in exits.items():
        onward[owners[row]][row] = chance
    heading = heading_rows(matrix, owners, inner, np.array(list(onward)))
    onward |= {
        state: {heading[state]: Fraction(1)} for state in np.flatnonzero(heading >= 0).tolist()
    }
    is_inner = np.isin(np.arange(len(matrix)), inner)
    for index, shares in onward.items():
        if (state := view.states[index]) not in choices:
            continue
        own = {view.row_actions[row]: row for row in view.rows_of(index)}
        chances: dict[str, Fraction] = defaultdict(Fraction)
        for action, number in weighted("action", choices[state]).items():
            chance = to_fraction(parse(number).value)
            moves_on = (
                is_inner[own[action]] if action in own else _exit_named(view, action) in exits
            )
            if moves_on:
                for row, share in shares.items():
                    chances[view.row_actions[row]] += chance * share / sum(shares.values())
            else:
                chances[action] += chance
        choices[state] = dict(chances)
    return choices
