"""The models that release 0.2.0 made its certificates about, where they are not today's.

Under a property it gave each goal state the one action `0`. For an expected total it drew each free
cycle together into its first state, and charged 1 for a step that could miss the goal for free.
Under `until` with `minimize` it let a run stay away. Only the totals of a property are the same in
the model as written.
"""

from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import Any

import numpy as np

from drlexact.exact.digraph import Digraph
from drlexact.exact.rationals import Indices
from drlexact.graph.components import end_components
from drlexact.model.view import RowView
from drlexact.oracle.checker import Action, Model
from drlexact.questions.dead_ends import arrived_states
from drlexact.solver.solution import paying_rows

Rows = dict[str, dict[str, Action]]


def released_models(view: RowView, model: Model, claims: Mapping[str, Any]) -> Iterator[Model]:
    """Those that a certificate with these claims may be about."""
    rows, advisor = dict(model.rows), dict(model.advisor or {})
    for state, actions in model.rows.items():
        first, *others = actions.values()
        is_final = first.weights.keys() == {state} and all(row == first for row in others)
        if is_final and claims["safe_actions"][state] == ["0"]:
            rows[state] = {"0": first}
            if advisor:
                advisor[state] = {"0": Fraction(1)}
    objective = model.objective | ({"kind": "until"} if view.objective.is_total else {})
    yield (model := Model(rows, model.initial, objective, advisor or None, goal=None))
    if view.objective.must_arrive:
        yield model._replace(rows=_without_free_cycles(view, rows, model.sign), advisor=None)


def _without_free_cycles(view: RowView, rows: Rows, sign: int) -> Rows:
    matrix, owners, has_arrived = view.matrix, view.row_states, arrived_states(view)
    free = np.flatnonzero(~paying_rows(view) & ~has_arrived[owners])
    moves = ~matrix.where(matrix.columns != owners[matrix.rows]).is_empty
    can_arrive = Digraph.of(matrix, owners).reversed().reachable(np.flatnonzero(has_arrived))
    endless, _ = end_components(matrix, owners, free)
    is_drawn = moves & can_arrive[owners] & view.objective.minimize
    inner, components = end_components(matrix, owners, endless[is_drawn[endless]])
    _, firsts, codes = np.unique(components, return_index=True, return_inverse=True)
    hubs = np.arange(len(view.states))
    hubs[owners[inner]] = owners[inner[firsts]][codes]

    def places(chosen: Indices) -> Iterator[tuple[str, str, str]]:
        for row in chosen.tolist():
            yield view.states[owners[row]], view.row_actions[row], view.states[hubs[owners[row]]]

    changed = {state: dict(actions) for state, actions in rows.items()}
    exits = np.setdiff1d(np.flatnonzero(moves & (hubs[owners] != owners)), inner)
    for state, action, hub in places(exits):
        changed[hub][f"{action} at {state}"] = rows[state][action]
    for state, action, hub in places(inner):
        changed[state][action] = Action((0, 1), {hub: 1}, 1, pays=False)
    is_charged = ~np.isin(endless, inner) | (hubs[owners] == owners)[endless]
    for state, action, _ in places(endless[is_charged]):
        changed[state][action] = changed[state][action]._replace(reward=(sign, 1), pays=True)
    return changed
