"""The intervals round a rounded model's fractions, as its file states them by name.

A statement is `LOWER..UPPER`, with `#SYMBOL` after it if other numbers may be the same. A next
state that is listed several times has one for each, joined by ` + `. A single number is a radius.
"""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from gmpy2 import mpq

from drlexact.build.columns import coded
from drlexact.build.listing import (
    Outcome,
    by_target,
    has_one_reward,
    listed_intervals,
    listed_outcomes,
    mean_reward,
)
from drlexact.build.uncertain import UncertainNumber
from drlexact.errors import InputError, located, quoted
from drlexact.exact.matrix import Matrix, gather, owners_of, starts_of
from drlexact.exact.rationals import (
    ZERO,
    Indices,
    Rationals,
    by_identity,
    distinct,
    first_of,
    grouped,
    objects,
    positions_in,
)
from drlexact.inputs.names import named
from drlexact.inputs.numbers import ALIKE_DIGITS, PLAIN_FRACTION, parse
from drlexact.model.intervals import Intervals, RewardIntervals
from drlexact.model.view import RowView

RANGE = ".."
_STATEMENT = re.compile(r"([^#]+?)\.\.([^#]+)(?:#([0-9]{1,18}))?")
# Two plain fractions, which GMP can read by itself.
_AS_SAVED = re.compile(rf"({PLAIN_FRACTION})\.\.({PLAIN_FRACTION})(?:#([0-9]{{1,18}}))?")
_RADIUS = -1  # In place of a symbol, this marks a radius.
_RADIUS_MARGIN = mpq(101, 100)  # A radius is written with three digits.
_CHANGED = "its number is outside these ends; if that was changed, delete this entry"


def statements(view: RowView) -> dict[str, Any]:
    """For the probabilities and the rewards of a model. There are none for given intervals."""
    transitions: dict[str, Any] = {}
    rewards: dict[str, Any] = {}
    if view.intervals is not None and view.intervals.origin != "given":
        signed, states, owners = view.objective.signed, view.states, view.row_states.tolist()
        for row, outcomes in enumerate(listed_outcomes(view)):
            state, action, groups = states[owners[row]], view.row_actions[row], by_target(outcomes)
            if chances := {
                states[target]: _text([own.chance for own in group])
                for target, group in groups.items()
                if any(own.chance.is_wide for own in group)
            }:
                transitions.setdefault(state, {})[action] = chances
            if has_one_reward(outcomes):
                if outcomes[0].reward.is_wide:
                    rewards.setdefault(state, {})[action] = _text([signed(outcomes[0].reward)])
            elif chances or any(own.reward.is_wide for own in outcomes):
                rewards.setdefault(state, {})[action] = {
                    states[target]: _text(list(map(signed, _rewards_in_file(group))))
                    for target, group in groups.items()
                }
    return {"transitions": transitions, "rewards": rewards}


def _text(numbers: Sequence[UncertainNumber]) -> str:
    marks = (f"#{symbol}" if (symbol := min(own.symbols, default=0)) else "" for own in numbers)
    return " + ".join(f"{own.lower}{RANGE}{own.upper}{mark}" for own, mark in zip(numbers, marks))


def _rewards_in_file(group: Sequence[Outcome]) -> list[UncertainNumber]:
    """Outcomes with one next state and exact probabilities are one outcome in a file."""
    if len(group) == 1 or any(own.chance.is_wide for own in group):
        return [own.reward for own in group]
    mean = mean_reward(group)
    return [mean if has_one_reward(group) else UncertainNumber.between(mean.lower, mean.upper)]


class _Numbers(NamedTuple):
    """Intervals in columns. Each is for a *cell*, which is `row * width + next state`."""

    cells: Indices
    lower: Rationals
    upper: Rationals
    symbols: Indices

    def take(self, chosen: Indices) -> "_Numbers":
        return _Numbers._make(column[chosen] for column in self)

    def joined(self, other: "_Numbers") -> "_Numbers":
        """These and then the others, with no symbol in common."""
        symbols = (other.symbols > 0) * (other.symbols + self.symbols.max(initial=0))
        return _Numbers._make(map(np.concatenate, zip(self, other._replace(symbols=symbols))))


def with_stated_chances(view: RowView, transitions: object) -> RowView:
    """The view with the intervals that a file states in place of their probabilities."""
    own, nominal, width = listed_intervals(view), view.matrix, view.matrix.width
    cells, texts = list[int](), list[Any]()
    for row, by_name in _by_row(transitions, view):
        with located(view.place_of(row)):
            by_name = named("next state", by_name)
            cells += [row * width + target for target in _state_numbers(view, by_name)]
        texts += by_name.values()

    def values(chosen: Indices) -> Rationals:
        return np.append(nominal.entries(), ZERO)[positions_in(_cells(nominal), chosen)]

    stated, old = _read(view, cells, texts, values, least=ZERO), _cells(own.lower)
    kept = np.flatnonzero(positions_in(stated.cells, old) < 0)
    chances = _Numbers(old[kept], *_ends(own, kept), _symbols_or_zeros(own.symbols, old)[kept])
    chances = chances.joined(stated)
    chances = chances.take(order := np.argsort(chances.cells, kind="stable"))
    (rows, targets), rewards = np.divmod(chances.cells, width), own.rewards
    if rewards.by_entry:  # A stated entry has the reward of its cell, or else of its row.
        places = positions_in(old, stated.cells)
        places = np.where(places < 0, own.lower.starts[stated.cells // width], places)
        rewards = rewards.taken(np.concatenate((kept, places))[order])
    found = Intervals.between(starts_of(np.bincount(rows)), targets, chances[1:3], rewards, width)
    _require_nominal_inside(view, found)
    found = replace(found, origin=own.origin, symbols=chances.symbols).where(found.upper != 0)
    return view.with_same_rows(intervals=found.if_uncertain())


def _ends(intervals: Intervals, entries: Indices) -> tuple[Rationals, Rationals]:
    scales = intervals.lower.scales[intervals.lower.rows[entries]].tolist()
    lower, upper = (ends[entries].tolist() for ends in (intervals.lower.weights, intervals.upper))
    return objects(map(mpq, lower, scales)), objects(map(mpq, upper, scales))


def _require_nominal_inside(view: RowView, intervals: Intervals) -> None:
    for excess in (intervals.lower - view.matrix, view.matrix - intervals.upper_matrix):
        if (entry := first_of(excess.weights > 0)) is not None:
            place, target = view.place_of(excess.rows[entry]), view.states[excess.columns[entry]]
            raise InputError(f"{place}: next state {quoted(target)}: {_CHANGED}")


def with_stated_rewards(view: RowView, rewards: object) -> Intervals | None:
    """The intervals of a view whose rewards are in the user's sign, with those a file states."""
    own, by_row, width = listed_intervals(view), _by_row(rewards, view), view.matrix.width
    earned, starts, old = own.rewards, own.lower.starts, _cells(own.lower)
    if not earned.by_entry and any(isinstance(stated, Mapping) for _, stated in by_row):
        earned = replace(earned.taken(own.lower.rows), by_entry=True)
    if not earned.by_entry:  # The first cell of each row then stands for the row.
        starts, old = np.arange(len(starts)), old[starts[:-1]]
    cells, texts = [], []
    for row, stated in by_row:
        for cell in dict.fromkeys(old[starts[row] : starts[row + 1]].tolist()):
            text = stated.get(view.states[cell % width]) if isinstance(stated, Mapping) else stated
            if text is not None:
                cells.append(cell)
                texts.append(text)

    def values(chosen: Indices) -> Rationals:
        places = positions_in(old, chosen)
        return (earned.lower[places] + earned.upper[places]) / 2

    found = _read(view, cells, texts, values)
    found = found.take(np.argsort(found.cells, kind="stable"))
    places = _reward_places(view, found.cells, old)
    earlier = _Numbers(old, earned.lower, earned.upper, _symbols_or_zeros(earned.symbols, old))
    _, lower, upper, symbols = earlier.joined(found).take(
        np.where(places < 0, np.arange(len(old)), len(old) + places)
    )
    least, most = np.minimum.reduceat(lower, starts[:-1]), np.maximum.reduceat(upper, starts[:-1])
    if (outside := first_of((view.row_rewards < least) | (view.row_rewards > most))) is not None:
        raise InputError(f"{view.place_of(outside)}: reward: {_CHANGED}")
    return own.with_rewards(RewardIntervals(lower, upper, earned.by_entry, symbols)).if_uncertain()


def _reward_places(view: RowView, stated: Indices, outcomes: Indices) -> Indices:
    """For the cell of each outcome, its place among the sorted `stated` ones, or −1.

    A cell has one reward for all its outcomes, or one for each in their order.
    """
    cells = outcomes[order := np.argsort(outcomes, kind="stable")]
    first, stop = (np.searchsorted(stated, cells, side) for side in ("left", "right"))
    own_first, own_stop = (np.searchsorted(cells, cells, side) for side in ("left", "right"))
    counts, needed = stop - first, own_stop - own_first
    if (k := first_of((counts > 1) & (counts != needed))) is not None:
        place = view.place_of(cells[k] // view.matrix.width)
        raise InputError(f"{place}: there are {counts[k]} rewards for {needed[k]} outcomes")
    places = first + (counts > 1) * (np.arange(len(cells)) - own_first)
    return np.where(counts, places, -1)[np.argsort(order)]


def _by_row(by_state: object, view: RowView) -> list[tuple[int, Any]]:
    return [
        (view.row_of(state, action), value)
        for state, by_action in named("state", by_state).items()
        for action, value in named("action", by_action).items()
    ]


def _state_numbers(view: RowView, names: Collection[str]) -> Iterator[int]:
    is_known = all(map(view.state_index.__contains__, names))
    return map(view.state_index.__getitem__ if is_known else view.index_of, names)


def _cells(matrix: Matrix) -> Indices:
    return matrix.rows * matrix.width + matrix.columns


def _symbols_or_zeros(symbols: Indices | None, cells: Indices) -> Indices:
    return np.zeros_like(cells) if symbols is None else symbols


def _read(
    view: RowView,
    cells: list[int],
    texts: list[Any],
    values: Callable[[Indices], Rationals],
    least: mpq | None = None,
) -> _Numbers:
    """The intervals that `texts` state, none below `least`. A radius is round its cell's value."""
    column, parts = coded(texts), []
    try:
        for text in column.values:
            parts.append(_intervals(text, least))
    except InputError:
        row = cells[int(np.argmax(column.codes == len(parts)))] // view.matrix.width
        with located(view.place_of(row)):
            raise
    lengths, flat = np.array(list(map(len, parts)), dtype=np.int64), list(chain(*parts))
    places, starts = gather(starts_of(lengths), column.codes)
    lower, upper = (objects(map(itemgetter(end), flat))[places] for end in (0, 1))
    marks = np.fromiter(map(itemgetter(2), flat), np.int64, len(flat))[places]
    owners = np.array(cells, dtype=np.int64)[owners_of(starts)]
    if len(near := np.flatnonzero(marks == _RADIUS)):
        centres, radii = values(owners[near]), upper[near]
        is_long = radii * 10 ** (ALIKE_DIGITS - 1) < np.abs(centres)
        marks[near] = is_long & radii.astype(bool)
        lower[near], upper[near] = centres - radii, centres + radii
        if least is not None:
            lower[near[~is_long]] = np.maximum(lower[near[~is_long]], least)
    return _Numbers(owners, lower, upper, _symbols(marks, lower, upper))


def _symbols(marks: Indices, lower: Rationals, upper: Rationals) -> Indices:
    """Numbers are the same only if their marks and their centres are."""
    groups = grouped(marks)[1]
    shared = np.flatnonzero((marks > 0) & (np.bincount(groups)[groups] > 1))
    samples, alike = by_identity(upper[shared])  # A statement that repeats was read only once.
    centres = np.zeros_like(marks)
    centres[shared] = distinct(lower[shared[samples]] + upper[shared[samples]])[1][alike]
    return (marks > 0) * (1 + grouped(groups * len(marks) + centres)[1])


def _intervals(statement: Any, least: mpq | None) -> list[tuple[mpq, mpq, int]]:
    """The ends and the mark of each interval in a statement."""
    if not (isinstance(statement, str) and RANGE in statement):
        if (radius := parse(statement).value * _RADIUS_MARGIN) < 0:
            raise InputError(f"{quoted(statement)} is no radius")
        return [(-radius, radius, _RADIUS)]
    found = []
    for text in statement.split(" + "):
        if match := _AS_SAVED.fullmatch(text):
            lower, upper = mpq(match[1]), mpq(match[2])
        elif match := _STATEMENT.fullmatch(text.strip()):
            lower, upper = parse(match[1]).value, parse(match[2]).value
        else:
            raise InputError(f"expected two ends such as 1/4..1/3, found {quoted(text)}")
        if least is not None and lower < least:
            raise InputError(f"{quoted(statement)} reaches below {least}")
        if not (is_wide := lower < upper) and lower != upper:
            raise InputError(f"the ends of {quoted(text)} are reversed")
        found.append((lower, upper, int(match[3] or 0) * is_wide))
    return found
