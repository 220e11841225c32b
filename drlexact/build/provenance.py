"""What a file must keep beside a model's fractions, so that it gives the same answers again."""

from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction
from typing import Any, get_args

from drlexact.build.samples.stored import SAMPLING_KEYS, read_sampling, sampling_entries
from drlexact.build.stated_rounding import statements
from drlexact.build.table import Table
from drlexact.errors import InputError, Option, described, located, unknown
from drlexact.inputs.names import name_list, named
from drlexact.inputs.numbers import count
from drlexact.model.objective import Deadline, Objective, ObjectiveKind
from drlexact.model.view import RowView

PROVENANCE_KEYS = ("objective", "costs", "rounding", "samples")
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
    if any((stated := statements(view)).values()):
        entries["rounding"] = stated
    for name, own in (structures or {}).items():
        if own.objective.minimize:
            entries.setdefault("costs", []).append(name)
        if earned := statements(own)["rewards"]:
            entries.setdefault("rounding", {}).setdefault("reward_structures", {})[name] = earned
    if view.is_sampled:
        entries["samples"] = sampling_entries(view) | entries.pop("rounding", {})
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
    if "samples" in entries:
        with located("samples"):
            table.stated_rounding = _with_keys(entries["samples"], (*SAMPLING_KEYS, *_ROUNDED))
            table.sampling = read_sampling(table.stated_rounding, table)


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


def stated_rewards(stated: Mapping[str, Any], default: str | None) -> dict[str | None, Any]:
    """What a file states of the rounding of each reward structure."""
    structures: dict[Any, Any] = {**named("reward structure", stated.get("reward_structures", {}))}
    return structures | ({default: stated["rewards"]} if "rewards" in stated else {})
