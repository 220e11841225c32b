"""What a file must keep beside a model's fractions, so that it gives the same answers again."""

from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction
from typing import Any, get_args

import numpy as np

from drlexact.build.table import Table
from drlexact.errors import InputError, Option, described, located, quoted, unknown
from drlexact.exact.rationals import Floats, size_of
from drlexact.model.names import name_list, named
from drlexact.model.numbers import count, parse
from drlexact.model.objective import Deadline, Objective, ObjectiveKind
from drlexact.model.view import RowView

PROVENANCE_KEYS = ("objective", "costs", "rounding")
_ROUNDED = ("transitions", "rewards", "reward_structures")
_SENSES = ("maximize", "minimize")


def provenance(view: RowView, structures: Mapping[str, RowView] | None = None) -> dict[str, Any]:
    """A model's objective and rounding as plain data. An ordinary exact model has neither.

    `structures` has its rows with each of the reward structures that are saved beside it.
    """
    entries: dict[str, Any] = {}
    if (objective := view.objective) != Objective():
        entries["objective"] = {"kind": objective.kind, "sense": _SENSES[objective.minimize]}
    if deadline := objective.deadline:
        if deadline.is_instant:
            raise InputError(f"a file cannot keep a question about the state {deadline}")
        if deadline.structure is not None:
            cause = f"a file cannot keep the limit {deadline}; save the model without a question, "
            raise InputError(cause, "and give ", Option("within"), " on reading it")
        entries["objective"]["within"] = int(deadline.allowance)
    if view.rounding is not None:
        entries["rounding"] = _radii_by_name(view)
    for name, own in (structures or {}).items():
        if own.objective.minimize:
            entries.setdefault("costs", []).append(name)
        if own.rounding is not None and (radii := _radii_by_name(own)["rewards"]):
            entries.setdefault("rounding", {}).setdefault("reward_structures", {})[name] = radii
    return entries


def restore(table: Table, entries: Mapping[str, Any]) -> None:
    """Put into `table` what `provenance` gave, if it is among the entries of a file."""
    if "objective" in entries:
        with located("objective"):
            stated = _with_keys(entries["objective"], ("kind", "sense", "within"))
            kind = _one_of("kind", stated.get("kind", "average"), get_args(ObjectiveKind))
            minimize = _one_of("sense", stated.get("sense", _SENSES[0]), _SENSES) == _SENSES[1]
            deadline = (
                Deadline(Fraction(count("within", stated["within"])))
                if "within" in stated
                else None
            )
        table.objective = replace(table.objective, kind=kind, minimize=minimize, deadline=deadline)
    if "costs" in entries:
        with located("costs"):
            table.costs = name_list("reward structure", entries["costs"])
    if "rounding" in entries:
        with located("rounding"):
            table.stated_rounding = _with_keys(entries["rounding"], _ROUNDED)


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


def stated_entry_radii(stated: Mapping[str, Any], view: RowView) -> Floats:
    """The radius that a file states for each probability."""
    radii = np.zeros(len(view.matrix.columns))
    for row, by_target in _by_row(stated.get("transitions", {}), view):
        first, stop = view.matrix.starts[row : row + 2].tolist()
        entries = dict(zip(view.matrix.columns[first:stop].tolist(), range(first, stop)))
        for target, number in named("next state", by_target).items():
            if (entry := entries.get(view.index_of(target))) is not None:
                radii[entry] += _radius(number)
    return radii


def stated_reward_radii(
    stated: Mapping[str, Any], view: RowView, default: str | None
) -> dict[str | None, Floats]:
    """The radius that a file states for each row's reward, by reward structure."""
    structures: dict[Any, Any] = {**named("reward structure", stated.get("reward_structures", {}))}
    if "rewards" in stated:
        structures[default] = stated["rewards"]
    radii = {name: np.zeros(len(view.matrix)) for name in structures}
    for name, by_state in structures.items():
        for row, number in _by_row(by_state, view):
            radii[name][row] += _radius(number)
    return radii


def _by_row(by_state: object, view: RowView) -> list[tuple[int, Any]]:
    return [
        (view.row_of(state, action), value)
        for state, by_action in named("state", by_state).items()
        for action, value in named("action", by_action).items()
    ]


def _radius(number: object) -> float:
    if not 0 <= (size := size_of(parse(number).value)) < np.inf:
        raise InputError(f"{quoted(number)} is no radius")
    return size
