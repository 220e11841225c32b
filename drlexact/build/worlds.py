"""From tables to worlds: the one place where a model of any format is checked and read."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from drlexact.build.columns import coded
from drlexact.build.number_rules.distributions import (
    Distributions,
    Draft,
    read_amounts,
    read_drafts,
)
from drlexact.build.provenance import stated_entry_radii, stated_reward_radii
from drlexact.build.rewards import ParsedRewards, parsed_rewards, summed_rewards
from drlexact.build.table import RewardColumns, Table
from drlexact.errors import InputError, located, quoted, unknown
from drlexact.exact.coded import Coded
from drlexact.exact.matrix import Matrix
from drlexact.exact.rationals import Floats, filled, first_of
from drlexact.model.names import require_distinct
from drlexact.model.objective import Objective
from drlexact.model.rewards import UNNAMED, Rewards, Structures
from drlexact.model.rounding import Rounding
from drlexact.model.view import RowView
from drlexact.model.world import World


class WrittenWorld(NamedTuple):
    """A world whose numbers are still as written. `Source` explains the fields."""

    table: Table
    rewards: Mapping[str, Callable[[], RewardColumns]]
    default: str | None = UNNAMED
    is_lazy: bool = False
    origin: str = ""


def read_worlds(
    worlds: Sequence[WrittenWorld], *, literal: bool = False, normalize: bool = False
) -> list[World]:
    """Read worlds together, so that a number has one reading in all of them."""
    parsed = list(map(_parsed_structures, worlds))
    drafts = []
    for world, structures in zip(worlds, parsed):
        at_hand = {} if world.is_lazy else structures.faultless()
        others = [column for rewards in at_hand.values() for column in rewards.numbers]
        with located(world.origin):
            draft = _draft(world.table)
        drafts.append(replace(draft, others=others, normalize=normalize, origin=world.origin))
    read = read_drafts(drafts, literal=literal)
    return [_world(*parts, literal) for parts in zip(worlds, parsed, read)]


def _parsed_structures(world: WrittenWorld) -> Structures[ParsedRewards]:
    def parse(name: str) -> ParsedRewards:
        return parsed_rewards(world.table, world.table.padded(world.rewards[name]()))

    return Structures({name: partial(parse, name) for name in world.rewards})


def _draft(table: Table) -> Draft:
    """The probabilities of a table, once its shape is checked."""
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
    return Draft(
        coded(table.probabilities),
        starts,
        targets,
        len(table.states),
        table.place,
        table.entry_place,
        lambda entry: quoted(table.states[targets[entry]]),
    )


def _world(
    written: WrittenWorld, parsed: Structures[ParsedRewards], numbers: Distributions, literal: bool
) -> World:
    table, default, is_lazy = written.table, written.default, written.is_lazy
    if table.entry_radii is not None:
        own = 0 if numbers.radii is None else numbers.radii
        numbers = numbers._replace(radii=table.entry_radii + own)
    stated = {} if literal else table.stated_rounding or {}
    with located(written.origin):
        for name in table.costs:
            if name not in parsed:
                with located("costs"):
                    raise unknown("reward structure", name, parsed)
        view = _view(table, numbers, stated)
        with located("rounding"):
            stated_radii = stated_reward_radii(stated, view, default)
    if np.array_equal(numbers.matrix.columns, view.matrix.columns):
        numbers = numbers._replace(matrix=view.matrix)  # Tidying changed nothing: keep one copy.
    unused = iter(numbers.others)
    at_hand = {} if is_lazy else parsed.faultless()
    amounts = {name: [next(unused) for _ in own.numbers] for name, own in at_hand.items()}
    objective, costs = table.objective, table.costs

    def read(name: str) -> Rewards:
        own = parsed[name]
        if is_lazy:
            amounts[name], notes = read_amounts(own.numbers, numbers.coarseness, literal=literal)
            own = own._replace(notes=(*own.notes, *notes))
        # A stated objective is about the unnamed rewards, or if there are none, about all.
        is_stated = name == UNNAMED or UNNAMED not in parsed
        meaning = objective if is_stated else Objective(episodic=objective.episodic)
        meaning = replace(meaning, minimize=meaning.minimize or name in costs)
        given = [] if literal else [own.radii, stated_radii.get(name)]
        known = [radii for radii in given if radii is not None]
        return summed_rewards(own, amounts.pop(name), numbers, view.row_states, meaning, known)

    rewards = Structures({name: partial(read, name) for name in parsed})
    notes = (*table.notes, *numbers.notes)
    return World(view, rewards, default, table.rowless, notes, written.origin)


def _view(table: Table, numbers: Distributions, stated: Mapping[str, Any]) -> RowView:
    matrix = numbers.matrix.tidied()
    view = RowView(
        table.states if table.distinct_names else tuple(table.states),
        tuple(table.actions or dict.fromkeys(table.row_actions)),
        int(table.initial),
        np.array(table.first_rows, dtype=np.int64),
        tuple(table.row_actions),
        matrix,
        filled(len(matrix)),
        None,
        table.objective,
        table.vocabulary(),
        coarseness=numbers.coarseness,
    )
    if not table.distinct_names:
        _require_distinct_names(view)
    if numbers.radii is None and not stated:
        return view
    with located("rounding"):
        radii = _merged_radii(numbers, matrix) + stated_entry_radii(stated, view)
    # If a row has only one rounded probability, it is 1 minus the others, and so exact too.
    inexact = np.add.reduceat((radii > 0).astype(np.int64), matrix.starts[:-1])
    radii[(inexact == 1)[matrix.rows]] = 0
    return view.with_same_rows(rounding=Rounding.of(matrix, radii, None))


def _merged_radii(numbers: Distributions, matrix: Matrix) -> Floats:
    """The radius of each entry of `matrix`, in which a row's repeated targets are one entry."""
    if numbers.radii is None:
        return np.zeros(len(matrix.columns))
    given = numbers.matrix
    kept = np.flatnonzero(given.weights != 0)
    keys = (given.rows * given.width + given.columns)[kept]
    merged = np.searchsorted(matrix.rows * matrix.width + matrix.columns, keys)
    return np.bincount(merged, numbers.radii[kept], len(matrix.columns)).astype(float)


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


def with_numbers_read(table: Table, *, literal: bool = False, normalize: bool = False) -> Table:
    """The same table with exact fractions for numbers, and their radii beside them.

    This is for a reader that goes on to multiply them, since a product would hide how its factors
    were rounded. The number rules leave fractions alone, so nothing is read twice.
    """
    parsed = parsed_rewards(table, table.rewards)
    draft = replace(_draft(table), others=parsed.numbers, normalize=normalize)
    (numbers,) = read_drafts([draft], literal=literal)
    row_states = np.repeat(np.arange(len(table.states)), np.diff(table.first_rows))
    rewards = summed_rewards(parsed, numbers.others, numbers, row_states, table.objective, [])
    columns: dict[str, Any] = {
        kind: Coded(own.values, own.codes) for kind, own in zip(parsed.kinds, numbers.others)
    }
    radii = numbers.radii
    if table.entry_radii is not None:
        radii = table.entry_radii + (0 if radii is None else radii)
    return replace(
        table.with_rewards(RewardColumns(**columns, radii=rewards.radii)),
        probabilities=numbers.matrix.entries(),
        entry_radii=radii,
        notes=[*table.notes, *numbers.notes],
    )
