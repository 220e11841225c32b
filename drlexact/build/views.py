"""From tables to row views: the one place where a model of any format is checked."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from drlexact.build.columns import coded
from drlexact.build.number_rules.distributions import Distributions, Draft, Place, read_drafts
from drlexact.build.rewards import read_rewards
from drlexact.build.table import Table
from drlexact.errors import InputError, located, quoted
from drlexact.exact.matrix import owners_of
from drlexact.exact.rationals import first_of, size_of
from drlexact.model.names import named, require_distinct
from drlexact.model.numbers import parse
from drlexact.model.rounding import Rounding, StatedRounding
from drlexact.model.view import RowView


class WrittenModel(NamedTuple):
    """A model whose numbers are still as written."""

    table: Table
    draft: Draft


class ReadModel(NamedTuple):
    view: RowView
    notes: tuple[str, ...]
    could_change: bool  # Whether reading it together with other models could change its numbers.


def written_model(table: Table, *, normalize: bool = False) -> WrittenModel:
    """Check the shape of a table, and gather its numbers."""
    if not len(table.states):
        raise InputError("the model has no states")
    first_rows, starts, targets = (
        np.array(column, dtype=np.int64)
        for column in (table.first_rows, table.first_entries, table.targets)
    )
    if (idle := first_of(first_rows[1:] == first_rows[:-1])) is not None:
        raise InputError(f"state {quoted(table.states[idle])} has no actions")
    if (row := first_of(starts[1:] == starts[:-1])) is not None:
        raise InputError(f"{table.place(row)}: there is no next state")
    if (entry := first_of((targets < 0) | (targets >= len(table.states)))) is not None:
        raise InputError(f"{table.entry_place(entry)}: there is no state {targets[entry]}")
    probabilities = coded(table.probabilities)
    by_state, by_row, by_entry = (
        None if column is None else coded(column)
        for column in (table.state_rewards, table.row_rewards, table.entry_rewards)
    )
    table = replace(
        table,
        first_rows=first_rows,
        first_entries=starts,
        targets=targets,
        probabilities=probabilities,
        state_rewards=by_state,
        row_rewards=by_row,
        entry_rewards=by_entry,
    )
    places: tuple[Place, ...] = (
        lambda state: f"state {quoted(table.states[state])}, reward",
        lambda row: f"{table.place(row)}, reward",
        lambda entry: f"{table.entry_place(entry)}, reward",
    )
    draft = Draft(
        probabilities,
        starts,
        targets,
        len(table.states),
        table.place,
        table.entry_place,
        lambda entry: quoted(table.states[targets[entry]]),
        [(c, place) for c, place in zip((by_state, by_row, by_entry), places) if c is not None],
        normalize,
    )
    return WrittenModel(table, draft)


def read_models(
    models: Sequence[WrittenModel], *, beside: Sequence[Draft] = (), literal: bool = False
) -> list[ReadModel]:
    """Read models together, so that a number has one reading in all, and in the drafts `beside`."""
    read = read_drafts([*(model.draft for model in models), *beside], literal=literal)
    return [
        ReadModel(_view(model.table, numbers, literal), numbers.notes, numbers.could_change)
        for model, numbers in zip(models, read)
    ]


def _view(table: Table, numbers: Distributions, literal: bool) -> RowView:
    first_rows, matrix = np.asarray(table.first_rows), numbers.matrix.tidied()
    if table.entry_radii is not None:
        own = 0 if numbers.radii is None else numbers.radii
        numbers = numbers._replace(radii=table.entry_radii + own)
    rewards = read_rewards(table, numbers, owners_of(first_rows))
    view = RowView(
        table.states if table.distinct_names else tuple(table.states),
        tuple(table.actions or dict.fromkeys(table.row_actions)),
        int(table.initial),
        first_rows,
        tuple(table.row_actions),
        matrix,
        rewards.by_row,
        rewards.by_entry,
        table.objective,
        table.vocabulary(),
    )
    if not table.distinct_names:
        _require_distinct_names(view)
    stated = None if literal else table.stated_rounding
    if numbers.radii is None and not (stated or numbers.coarseness):
        return view
    rounding = Rounding(np.zeros(len(matrix.columns)), rewards.radii)
    if numbers.radii is not None:
        given = numbers.matrix
        kept = np.flatnonzero(given.weights != 0)
        keys = (given.rows * given.width + given.columns)[kept]
        merged = np.searchsorted(matrix.rows * matrix.width + matrix.columns, keys)
        rounding.entries[:] = np.bincount(merged, numbers.radii[kept], len(matrix.columns))
    if stated:
        with located("rounding"):
            _add_stated(rounding, stated, view)
    # If a row has only one rounded probability, it is 1 minus the others, and so exact too.
    inexact = np.add.reduceat((rounding.entries > 0).astype(np.int64), matrix.starts[:-1])
    rounding.entries[(inexact == 1)[matrix.rows]] = 0
    is_exact = not (rounding.entries.any() or rounding.rewards.any())
    return replace(view, rounding=None if is_exact else rounding, coarseness=numbers.coarseness)


def _add_stated(rounding: Rounding, stated: StatedRounding, view: RowView) -> None:
    def by_row(key: str) -> list[tuple[int, Any]]:
        by_state: Mapping[str, Any] = named("state", stated.get(key, {}))
        return [
            (view.row_of(state, action), value)
            for state, by_action in by_state.items()
            for action, value in named("action", by_action).items()
        ]

    def radius(number: object) -> float:
        if not 0 <= (size := size_of(parse(number).value)) < np.inf:
            raise InputError(f"{quoted(number)} is no radius")
        return size

    for row, number in by_row("rewards"):
        rounding.rewards[row] += radius(number) if view.row_rewards[row] else 0
    for row, by_target in by_row("transitions"):
        first, stop = view.matrix.starts[row : row + 2].tolist()
        entries = dict(zip(view.matrix.columns[first:stop].tolist(), range(first, stop)))
        for target, number in named("next state", by_target).items():
            # An objective may have made the state absorbing since the file was written.
            if (entry := entries.get(view.index_of(target))) is not None:
                rounding.entries[entry] += radius(number)


def _require_distinct_names(view: RowView) -> None:
    if len(view.state_index) < len(view.states):
        require_distinct("state", view.states)
    rank = {action: position for position, action in enumerate(view.actions)}
    ranks = np.fromiter(map(rank.__getitem__, view.row_actions), np.int64)
    pairs = np.sort(view.row_states * len(rank) + ranks)
    if (repeat := first_of(pairs[1:] == pairs[:-1])) is not None:
        state = int(pairs[repeat] // len(rank))
        with located("state", view.states[state]):
            require_distinct("action", view.actions_of(state))
