"""What a file must keep beside a model's fractions, so that it gives the same answers again."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, get_args

import numpy as np

from drlexact.build.table import Table
from drlexact.errors import InputError, described, located, unknown
from drlexact.model.names import named
from drlexact.model.objective import Objective, ObjectiveKind
from drlexact.model.view import RowView, Viewed, row_view

PROVENANCE_KEYS = ("objective", "rounding")
_SENSES = ("maximize", "minimize")


def provenance(mdp: Viewed) -> dict[str, Any]:
    """The model's objective and rounding as plain data. An ordinary exact model has neither."""
    view = row_view(mdp)
    entries: dict[str, Any] = {}
    if (objective := view.objective) != Objective():
        entries["objective"] = {"kind": objective.kind, "sense": _SENSES[objective.minimize]}
    if view.rounding is not None:
        entries["rounding"] = _radii_by_name(view)
    return entries


def restore(table: Table, entries: Mapping[str, Any]) -> None:
    """Put into `table` what `provenance` gave, if it is among the entries of a file."""
    if "objective" in entries:
        with located("objective"):
            stated = _with_keys(entries["objective"], ("kind", "sense"))
            kind = _one_of("kind", stated.get("kind", "average"), get_args(ObjectiveKind))
            minimize = _one_of("sense", stated.get("sense", _SENSES[0]), _SENSES) == _SENSES[1]
        table.objective = replace(table.objective, kind=kind, minimize=minimize)
    if "rounding" in entries:
        with located("rounding"):
            table.stated_rounding = _with_keys(entries["rounding"], ("transitions", "rewards"))


def _with_keys(value: object, known: tuple[str, ...]) -> Mapping[str, Any]:
    entries = named("key", value)
    for key in entries:
        _one_of("key", key, known)
    return entries


def _one_of(kind: str, value: Any, known: tuple[str, ...]) -> Any:
    if not isinstance(value, str):
        raise InputError(f"expected a {kind}, found {described(value)}")
    if value not in known:
        raise unknown(kind, value, known)
    return value


def _radii_by_name(view: RowView) -> dict[str, Any]:
    assert view.rounding is not None
    states, actions, owners = view.states, view.row_actions, view.row_states.tolist()
    transitions: dict[str, Any] = {}
    rewards: dict[str, Any] = {}
    entries = np.flatnonzero(view.rounding.entries)
    rows, targets = view.matrix.rows[entries].tolist(), view.matrix.columns[entries].tolist()
    for row, target, radius in zip(rows, targets, view.rounding.entries[entries].tolist()):
        by_target = transitions.setdefault(states[owners[row]], {}).setdefault(actions[row], {})
        by_target[states[target]] = f"{radius:.3g}"
    for row in np.flatnonzero(view.rounding.rewards).tolist():
        radius = view.rounding.rewards[row]
        rewards.setdefault(states[owners[row]], {})[actions[row]] = f"{radius:.3g}"
    return {"transitions": transitions, "rewards": rewards}
