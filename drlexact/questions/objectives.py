"""Objectives as changes of the model, after which the gain answers the question.

A state is made absorbing by pointing all its transitions back at it. So it keeps its actions, an
advisor still fits, and the numbers of its rows are still checked.
"""

from dataclasses import replace

import numpy as np

from drlexact.build.columns import Column, coded
from drlexact.build.table import Table
from drlexact.errors import InputError, Option, located
from drlexact.exact.coded import Coded
from drlexact.exact.matrix import owners_of
from drlexact.exact.rationals import Indices, Mask
from drlexact.model.conditions import Condition
from drlexact.model.objective import ObjectiveKind


def with_objective(
    table: Table,
    *,
    reach: Condition | None = None,
    avoid: Condition | None = None,
    until: Condition | None = None,
    minimize: bool = False,
) -> Table:
    """The table as the objective changes it. Its numbers are moved, but not read."""
    if until is not None and (reach is not None or avoid is not None):
        other = Option("avoid" if reach is None else "reach")
        raise InputError(
            Option("until"), " asks for a total and ", other, " for a probability; give one of them"
        )
    conditions = {"reach": reach, "avoid": avoid, "until": until}
    sets = {k: states_where(table, k, c) for k, c in conditions.items() if c is not None}
    if not sets:
        return _asking(table, table.objective.kind, minimize or table.objective.minimize)
    row_states = owners_of(np.asarray(table.first_rows, dtype=np.int64))
    entry_states = row_states[owners_of(np.asarray(table.first_entries, dtype=np.int64))]
    ends = np.logical_or.reduce(list(sets.values()))
    table = replace(table, targets=np.where(ends[entry_states], entry_states, table.targets))
    if until is not None:
        table = _unrewarded(table, ends, row_states, entry_states)
        return _asking(table, "until", minimize or table.objective.minimize)
    if reach is not None:
        return _asking(rewarding(table, sets["reach"]), "reach", minimize)
    return _asking(rewarding(table, ~sets["avoid"]), "avoid", minimize)


def states_where(table: Table, option: str, condition: Condition) -> Mask:
    """The states that meet the condition given for an option."""
    with located(Option(option)):
        return table.vocabulary().where(condition, table.states)


def rewarding(table: Table, states: Mask) -> Table:
    """The table with reward 1 in these states and 0 elsewhere, in place of its own rewards."""
    stated = table.stated_rounding
    return replace(
        table,
        state_rewards=Coded([0, 1], states.astype(np.int64)),
        row_rewards=None,
        entry_rewards=None,
        stated_rounding=stated and {"transitions": stated.get("transitions", {})},
    )


def _asking(table: Table, kind: ObjectiveKind, minimize: bool) -> Table:
    return replace(table, objective=replace(table.objective, kind=kind, minimize=bool(minimize)))


def _unrewarded(table: Table, states: Mask, row_states: Indices, entry_states: Indices) -> Table:
    def zeroed(column: Column | None, marked: Mask) -> Coded | None:
        return None if column is None else coded(column).zeroed(marked)

    return replace(
        table,
        state_rewards=zeroed(table.state_rewards, states),
        row_rewards=zeroed(table.row_rewards, states[row_states]),
        entry_rewards=zeroed(table.entry_rewards, states[entry_states]),
    )
