"""From tables to worlds: the one place where a model of any format is checked and read."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from drlexact import build
from drlexact.build.number_rules.distributions import (
    Distributions,
    Draft,
    read_amounts,
    read_drafts,
)
from drlexact.build.rewards import ParsedRewards, parsed_rewards, summed_rewards
from drlexact.build.table import RewardColumns, Table
from drlexact.errors import InputError, located, quoted, unknown
from drlexact.exact.rationals import filled, first_of, objects
from drlexact.inputs.names import require_distinct
from drlexact.model.intervals import Intervals, RewardIntervals
from drlexact.model.objective import Objective
from drlexact.model.rewards import UNNAMED, Rewards, Structures
from drlexact.model.view import RowView
from drlexact.model.world import World
from drlexact.questions.asking import with_rewards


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
    parsed = [_parsed_structures(world, literal) for world in worlds]
    drafts = []
    for world, structures in zip(worlds, parsed):
        at_hand = {} if world.is_lazy else structures.faultless()
        others = [column for rewards in at_hand.values() for column in rewards.numbers]
        with located(world.origin):
            draft = _draft(world.table)
        drafts.append(replace(draft, others=others, normalize=normalize, origin=world.origin))
    read = read_drafts(drafts, literal=literal)
    return [_world(*parts, literal) for parts in zip(worlds, parsed, read)]


def _parsed_structures(world: WrittenWorld, literal: bool) -> Structures[ParsedRewards]:
    def parse(name: str) -> ParsedRewards:
        columns = world.table.padded(world.rewards[name]())
        return parsed_rewards(world.table, columns, literal=literal)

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
        table.probabilities,
        starts,
        targets,
        len(table.states),
        table.place,
        table.entry_place,
        lambda entry: quoted(table.states[targets[entry]]),
        takes_intervals=True,
    )


def _world(
    written: WrittenWorld, parsed: Structures[ParsedRewards], numbers: Distributions, literal: bool
) -> World:
    table, default, is_lazy = written.table, written.default, written.is_lazy
    sampling, nothing = table.sampling, RewardIntervals.exact(filled(len(numbers.matrix)))
    stated = {} if literal and not sampling else table.stated_rounding or {}
    if sampling and sampling.ends:
        numbers = numbers._replace(intervals=sampling.intervals_round(numbers.matrix, nothing))
    with located(written.origin):
        for name in table.costs:
            if name not in parsed:
                with located("costs"):
                    raise unknown("reward structure", name, parsed)
        view = as_read = as_stated = _view(table, numbers)
        with located("rounding"):
            by_structure = build.provenance.stated_rewards(stated, default) if stated else {}
            if transitions := stated.get("transitions"):
                view = as_stated = build.stated_rounding.with_stated_chances(view, transitions)
    if sampling:
        chances = view.intervals or Intervals.exact(view.matrix, nothing)
        view = view.with_same_rows(intervals=sampling.completed(chances))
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
        found = summed_rewards(own, amounts.pop(name), numbers, view.row_states, meaning)
        earned = by_structure.get(name, {})
        # Such rewards bring entries of their own, to which the statements must apply too.
        has_entries = bool(transitions and (found.intervals or found.by_entry is not None))
        if not (earned or has_entries):
            return found
        with located(written.origin), located("rounding"):
            rewarded = with_rewards(as_read if has_entries else as_stated, found, Objective())
            if has_entries:
                rewarded = build.stated_rounding.with_stated_chances(rewarded, transitions)
            return replace(
                found, intervals=build.stated_rounding.with_stated_rewards(rewarded, earned)
            )

    def read_sampled(name: str) -> Rewards:
        assert sampling
        own = (found := read(name)).intervals
        if own is None and found.by_entry is not None:  # Then the probabilities are exact too.
            own = Intervals.exact(
                view.matrix, RewardIntervals(found.by_entry, found.by_entry, True)
            )
        own = own or chances.with_rewards(RewardIntervals.exact(found.by_row.expanded()))
        return replace(found, intervals=sampling.completed(own))

    rewards = Structures(
        {name: partial(read_sampled if sampling else read, name) for name in parsed}
    )
    notes = (*table.notes, *numbers.notes)
    world = World(view, rewards, default, table.rowless, notes, written.origin, table.for_question)
    if sampling and sampling.has_policy:
        from drlexact.build.samples.advisor import recorded_chances  # It loads FLINT.

        return replace(world, recorded_policy=recorded_chances(view))
    return world


def _view(table: Table, numbers: Distributions) -> RowView:
    matrix, intervals = numbers.matrix.tidied(), numbers.intervals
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
        intervals=intervals and intervals.where(intervals.upper != 0),
    )
    if not table.distinct_names:
        _require_distinct_names(view)
    return view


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
    """The same table with a fraction or an `Interval` for each number.

    This is for a reader that goes on to multiply them, since a product would hide how its factors
    were rounded. The number rules leave both alone, so nothing is read twice.
    """
    rewards = parsed_rewards(table, table.rewards, literal=literal)
    draft = replace(_draft(table), others=rewards.numbers, normalize=normalize)
    (read,) = read_drafts([draft], literal=literal)
    columns: dict[str, Any] = {kind: own.numbers() for kind, own in zip(rewards.kinds, read.others)}
    return replace(
        table.with_rewards(RewardColumns(**columns)),
        probabilities=objects(number.plain() for number in read.numbers()),
        notes=[*table.notes, *read.notes],
    )
