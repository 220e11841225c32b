"""From the columns of a log to numbered transitions, and the states in which its episodes start."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import count as counter
from typing import Any, NamedTuple

import numpy as np

from drlexact.build.samples.sampling import MAX_RECORDS
from drlexact.build.starts import unused_name
from drlexact.errors import InputError, LimitError, Message, Option, described, located, quoted
from drlexact.exact.coded import Coded
from drlexact.exact.rationals import Floats, Indices, Mask, first_of, size_of
from drlexact.inputs.names import Name, name_of
from drlexact.inputs.numbers import count, parse

AMOUNTS = ("reward", "cost")
EPISODE_MARKS = ("done", "terminated", "truncated", "episode")
UNRECORDED_END = "end"  # the state after a last step whose next state is not in the log
_WHOLE = re.compile(r"(-?[0-9]+)(?:\.0*)?")
_FLAGS = dict.fromkeys(("1", "1.0", "true", "t", "yes"), True) | dict.fromkeys(
    ("0", "0.0", "false", "f", "no", ""), False
)


@dataclass
class Records:
    """A log as a reader finds it.

    Attributes:
        columns: The values of each role, such as "state". An empty one is None, NaN or "".
        place: Names a record, for messages.
        notes: What was assumed, or not read.
    """

    columns: dict[str, Coded]
    place: Callable[[int], str] = lambda record: f"record {record + 1}"
    notes: list[str] = field(default_factory=list)

    def read(self, role: str, meaning: Callable[[Any], Any], dtype: type) -> Any:
        """An array with the meaning of each value of a column."""
        column, meanings = self.columns[role], []
        try:
            for value in column.values:
                meanings.append(meaning(value))
        except InputError:
            with located(f"{self.place(int(np.argmax(column.codes == len(meanings))))}, {role}"):
                raise
        return np.array(meanings, dtype=dtype)[column.codes]

    def flags(self, role: str) -> Mask:
        if role not in self.columns:
            return np.zeros(len(self.columns["state"]), dtype=bool)
        return self.read(role, _flag, bool)

    def require(self, role: str, is_empty: Mask) -> None:
        if (record := first_of(is_empty)) is not None:
            raise InputError(f"{self.place(record)}: the {role.replace('_', ' ')} is empty")


class RecordedAmounts(NamedTuple):
    """The reward or cost of each transition, as written and as a float."""

    written: Coded
    sizes: Floats


class RecordedSteps(NamedTuple):
    """The records that show one step each.

    Attributes:
        states: The Python value of each state, by name.
        ends: Whether the step ends an episode.
        counts: How many times each step was made.
        starts: How many episodes start in each state, by its number.
        hidden: How many more steps each pair made, with outcomes that the log does not show. A
            pair's number is its state's times the number of actions, plus its action's.
    """

    states: dict[str, Any]
    actions: list[str]
    sources: Indices
    choices: Indices
    targets: Indices
    ends: Mask
    counts: Indices
    amounts: dict[str, RecordedAmounts]
    starts: dict[int, int]
    hidden: Counter[int]
    notes: list[str]


def transitions_of(records: Records, initial: Name | None) -> RecordedSteps:
    """A record with no action only shows the state in which its episode stopped."""
    columns, notes = records.columns, list(records.notes)
    if not len(columns["state"]):
        raise InputError("there are no records")
    states, (sources, *given) = _numbered(
        columns[r] for r in ("state", "next_state") if r in columns
    )
    actions, (choices,) = _numbered([columns["action"]])
    records.require("state", sources < 0)
    counts = _counts(records)
    episodes = _Episodes(records, choices < 0)
    if given:
        (targets,), is_step = given, choices >= 0
        is_reached = np.isin(sources, targets, kind="table") | (np.roll(targets, 1) < 0)
        records.require("action", ~is_step & ((targets >= 0) | ~is_reached))
        records.require("next_state", is_step & (targets < 0) & ~episodes.is_last)
    else:
        targets, is_step = episodes.next_states(sources), choices >= 0
    ends = episodes.ends(targets)
    is_unknown = is_step & ~ends & (targets < 0)
    at_limit = episodes.at_time_limit(is_unknown)
    is_step &= ~is_unknown & ~at_limit & (counts > 0)
    # Other steps that were cut off would have been kept if they were ends, so they still count as
    # trials. The last one need not: the bounds hold wherever a log stops.
    unshown = np.flatnonzero((is_unknown & ~at_limit & ends.any())[:-1])
    hidden = Counter((sources[unshown] * len(actions) + choices[unshown]).tolist())
    if dropped := int((~is_step & (choices >= 0) & (counts > 0)).sum()):
        notes.append(f"{dropped:,} records at which episodes were cut off were left out")
    if not is_step.any():
        raise InputError("there are no records of a whole step")
    starts = episodes.starts(sources, targets)
    if initial is not None:  # An unknown one is refused later, as in any model.
        starts = {list(states).index(name) if (name := name_of(initial)) in states else 0: 1}
    if (is_unrecorded := is_step & (targets < 0)).any():
        targets = np.where(is_unrecorded, len(states), targets)
        end = unused_name(UNRECORDED_END, states)
        states[end] = end
    if starts is None:
        starts = {int(sources[0]): 1}
        first = quoted(list(states)[sources[0]])
        notes.append(
            Message(f"the start is the first record's state, {first}; see ", Option("initial"))
        )
    steps = np.flatnonzero(is_step)
    amounts = {role: _amounts(records, role, is_step) for role in AMOUNTS if role in columns}
    sources, choices, targets, counts = (own[steps] for own in (sources, choices, targets, counts))
    return RecordedSteps(
        states,
        list(actions),
        sources,
        choices,
        targets,
        ends[steps],
        counts,
        amounts,
        starts,
        hidden,
        notes,
    )


class _Episodes:
    """Where the episodes of a log begin and stop, if its records are in order.

    Attributes:
        is_last: The records after which no step of the same episode follows.
    """

    def __init__(self, records: Records, is_final: Mask) -> None:
        self._records, self._is_final = records, is_final
        self._is_told_apart = "terminated" in records.columns
        self._is_done = records.flags("terminated" if self._is_told_apart else "done")
        self._is_cut = records.flags("truncated") | (records.flags("done") & ~self._is_done)
        is_marked = self._is_done | self._is_cut
        # The mark of an episode's last step may stand on the record of the final state instead.
        self._has_final = np.append(is_final[1:], False) & ~is_final
        self._is_done = self._is_done | (self._has_final & np.roll(self._is_done, -1))
        self._stops = (is_marked & ~self._has_final) | is_final
        self._unmarked = np.zeros(0, dtype=np.int64)
        self._is_in_order = "count" not in records.columns
        if "episode" in records.columns:
            episodes = _numbered([records.columns["episode"]])[1][0]
            changes = np.flatnonzero(episodes[1:] != episodes[:-1])
            self._unmarked = changes[~self._stops[changes]]
            self._stops[changes] = True
            last_seen = np.zeros(episodes.max() + 2, dtype=np.int64)
            last_seen[episodes] = np.arange(len(episodes))
            self._is_in_order &= bool((last_seen[episodes[self._unmarked]] == self._unmarked).all())
        self._stops[-1] = True
        self.is_last = self._stops | self._has_final

    def next_states(self, sources: Indices) -> Indices:
        """The state of the next record of the same episode, or else −1."""
        if not self._is_in_order:
            raise InputError(
                "with no column for the next state, each episode's records must be together and in "
                "order, and have no count"
            )
        if len(self._unmarked) and not self._records.columns.keys() & {"done", "terminated"}:
            raise InputError(
                f"{self._records.place(self._unmarked[0])}: did this episode end, or was it cut "
                "off? Add a column done, or a record with the last state and no action"
            )
        return np.where(self._stops, -1, np.roll(sources, -1))

    def ends(self, targets: Indices) -> Mask:
        """The steps that end an episode. A time limit is no end, though `done` may be set at one.

        A step that is both done and truncated is an end if others end in the same state."""
        if self._is_told_apart:
            return self._is_done
        plain_ends = targets[self._is_done & ~self._is_cut & (targets >= 0)]
        return self._is_done & (~self._is_cut | np.isin(targets, plain_ends))

    def at_time_limit(self, is_unknown: Mask) -> Mask:
        """The last steps of the longest episodes, if one of them has an unknown next state.

        There the log shows a step's outcome only if it is an end. Keeping just those would make
        ends look too likely, so all steps at the limit are left out.
        """
        if not is_unknown[:-1].any():
            return np.zeros_like(is_unknown)
        places = np.arange(len(is_unknown))
        ages = places - np.maximum.accumulate(places * np.roll(self._stops, 1))
        is_oldest: Mask = ages == ages.max()
        return is_oldest & (is_unknown & is_oldest).any()

    def starts(self, sources: Indices, targets: Indices) -> dict[int, int] | None:
        """How often each state is the first; or None, unless the records are whole episodes."""
        goes_on = ~self._stops[:-1]
        if not self._is_in_order or (targets[:-1] != sources[1:])[goes_on].any():
            return None
        counts = np.bincount(sources[np.roll(self._stops, 1)])
        return {state: int(counts[state]) for state in np.flatnonzero(counts).tolist()}


def _numbered(columns: Iterable[Coded]) -> tuple[dict[str, Any], list[Indices]]:
    """The value that has each name, and the columns as numbers. An empty cell is −1.

    Whole numbers are sorted, and lose the ".0" that arrays and data frames give them.
    """
    columns = list(columns)
    names = [["" if _is_empty(v) else name_of(v) for v in column.values] for column in columns]
    values: dict[str, Any] = {}
    for own, column in zip(names, columns):
        values |= {name: value for name, value in zip(own, column.values) if name}
    meant = {name: name for name in values}
    if all(matches := list(map(_WHOLE.fullmatch, values))):
        meant = {match[0]: match[1] for match in matches if match}
        values = {name: int(name) for name in sorted(set(meant.values()), key=_by_size)}
    positions = dict(zip(values, counter()))
    numbers = {name: positions[own] for name, own in meant.items()} | {"": -1}
    lookups = (np.array([numbers[name] for name in own], dtype=np.int64) for own in names)
    return values, [lookup[column.codes] for lookup, column in zip(lookups, columns)]


def _by_size(name: str) -> tuple[int, str]:
    return int(name), name


def _is_empty(value: Any) -> bool:
    return value is None or value != value or value == ""


def _flag(value: Any) -> bool:
    text = "" if _is_empty(value) else str(value).strip().lower()
    if text not in _FLAGS:
        raise InputError(f"expected true or false, or 1 or 0, found {described(value)}")
    return _FLAGS[text]


def _counts(records: Records) -> Indices:
    if "count" not in records.columns:
        return np.ones(len(records.columns["state"]), dtype=np.int64)
    counts = records.read("count", lambda n: min(count("a count", n), MAX_RECORDS + 1), np.int64)
    if counts.sum(dtype=float) > MAX_RECORDS:
        raise LimitError(f"there are more records than the limit of {MAX_RECORDS:,}")
    return counts


def _amounts(records: Records, role: str, is_step: Mask) -> RecordedAmounts:
    column = records.columns[role]
    try:
        sizes = np.array(column.values, dtype=float).reshape(len(column.values))[column.codes]
    except (ValueError, TypeError, OverflowError):  # There are fractions, gaps or faults.
        sizes = records.read(
            role, lambda v: np.nan if _is_empty(v) else size_of(parse(v).value), float
        )
    if (record := first_of(is_step & ~np.isfinite(sizes))) is not None:
        found = described(column.at(record))
        raise InputError(f"{records.place(record)}, {role}: expected a number, found {found}")
    return RecordedAmounts(column[np.flatnonzero(is_step)], sizes[is_step])
