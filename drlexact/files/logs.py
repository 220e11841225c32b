"""Logs of an advisor: how often it took each action in each state."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from drlexact.build.positions import action_names, built_part, covers_choices, listed_states
from drlexact.build.samples.sampling import MAX_RECORDS
from drlexact.errors import (
    InputError,
    LimitError,
    Option,
    described,
    listed,
    located,
    pair_place,
    quoted,
)
from drlexact.exact.rationals import Indices
from drlexact.files.arrays import load_arrays
from drlexact.files.csv.cells import starts_with_number
from drlexact.files.csv.header import Columns, Naming
from drlexact.files.csv.sheet import Sheet, read_sheet, sheet_of
from drlexact.files.registry import TABLE
from drlexact.inputs.documents import DOCUMENT_SUFFIXES, parse_json, read_document
from drlexact.inputs.frames import header_and_rows, is_frame, is_list
from drlexact.inputs.names import name_of
from drlexact.inputs.numbers import count
from drlexact.inputs.streams import FilePath, text_lines
from drlexact.model.view import RowView
from drlexact.results.columns import array_order

# A file; `{state: {action: count}}`; (state, action) records; an array of counts; or a data frame.
LogLike = FilePath | Mapping[Any, Any] | Iterable[Any]
_Pair = tuple[str, str]  # a state and an action

_REQUIRED = ("state", "action")
_SUFFIXES = (*TABLE.suffixes, *DOCUMENT_SUFFIXES, ".jsonl", ".npy")
# Columns that say where in the log a record stands. The manual lists them.
BOOKKEEPING = ("episode", "run", "step", "timestep", "t", "time", "id", "index", "done")


class Log(NamedTuple):
    """The number of records of each row of a model, and notes on what was not read."""

    row_counts: Indices
    notes: tuple[str, ...]


class _Entry(NamedTuple):
    state: Any
    action: Any
    times: Any
    place: str  # Where an error should point.


class _Records(NamedTuple):
    """The records of a file, each after its place."""

    placed: Iterable[tuple[str, Any]]


def read_log(log: LogLike, view: RowView, columns: Columns | None = None) -> Log:
    """Count the records in a log. `columns` says what a table calls its columns."""
    is_file = isinstance(log, str | os.PathLike)
    with located(log if is_file else "log"):
        try:
            data = _file_contents(Path(str(log)), columns) if is_file else log
            if is_frame(data):
                data = _frame_contents(data, view, columns)
        except InputError as error:  # Messages must name the log's option for columns.
            raise type(error)(*map(_about_log, error.message.parts)) from None
        if isinstance(data, Sheet):
            unread = f"these columns of the log were not read: {listed(data.others)}"
            return _counted(_table_entries(data), view, (unread,) if data.others else ())
        if columns is not None:
            raise InputError(Option("log_columns"), " is for a table, and this is not one")
        return _counted(_entries(data, view), view, ())


def _about_log(part: str | Option) -> str | Option:
    if isinstance(part, Option) and part.name == "columns":
        return Option("log_columns", part.value)
    return part


def _counted(entries: Iterable[_Entry], view: RowView, notes: tuple[str, ...]) -> Log:
    totals: Counter[_Pair] = Counter()
    places: dict[_Pair, str] = {}
    for state, action, times, place in entries:
        with located(place):
            pair = name_of(state), name_of(action)
            totals[pair] += times if type(times) is int and times >= 0 else count("count", times)
        places.setdefault(pair, place)
    if not totals.total():
        raise InputError("there are no records")
    if totals.total() > MAX_RECORDS:
        raise LimitError(f"there are more records than the limit of {MAX_RECORDS:,}")
    states = dict.fromkeys(state for state, _ in totals)
    built = built_part(view, states)
    if past := [state for state in states if state not in built]:
        cause = "which lie past the property's goal or are no states"
        notes += (f"the log's records in {listed(past)}, {cause}, were skipped",)
        totals = Counter({pair: n for pair, n in totals.items() if pair[0] in built})
    names = {action: action for _, action in totals}
    if all(action.isdecimal() for action in names):  # These may be positions, as in Gymnasium.
        names = dict(zip(names, action_names(view, names)))
    row_counts = np.zeros(len(view.matrix), dtype=np.int64)
    for (state, action), times in totals.items():
        with located(places[state, action]):
            view.index_of(state)
            if times or names[action] not in view.actions:
                row_counts[view.row_of(state, names[action])] += times
    return Log(row_counts, notes)


def _file_contents(path: Path, columns: Columns | None) -> Any:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in TABLE.suffixes:
        return read_sheet(path, _REQUIRED, columns)
    if suffix == ".jsonl":
        lines = (line for line in text_lines(path) if line[1].strip())
        return _Records((f"line {n}", parse_json(text, first_line=n)) for n, text in lines)
    if path.suffix.lower() not in _SUFFIXES:
        raise InputError(f"the name must end in one of {', '.join(_SUFFIXES)}")
    return load_arrays(path) if suffix == ".npy" else read_document(path)


def _frame_contents(frame: Any, view: RowView, columns: Columns | None) -> Any:
    """A frame has a row per record, unless its columns are actions, as in a cross-tabulation."""
    if columns is None and set(map(name_of, frame.columns)) <= set(view.actions):
        if list(frame.columns) == [0, 1] and frame.columns.name is None:
            raise InputError(
                "the columns 0 and 1 could be actions, or a state and an action; "
                "name them state and action, or give counts as a mapping"
            )
        return frame.fillna(0).to_dict("index")
    return sheet_of(*header_and_rows(frame), _REQUIRED, columns)


def _entries(log: Any, view: RowView) -> Iterable[_Entry]:
    if isinstance(log, _Records):
        return _record_entries(log.placed)
    if hasattr(log, "items"):
        return _mapping_entries(log)
    is_scalar = isinstance(log, str | bytes) or getattr(log, "ndim", None) == 0
    if is_scalar or not isinstance(log, Iterable):
        raise InputError(f"expected counts or (state, action) records, found {described(log)}")
    if isinstance(log, np.ndarray) and log.dtype.kind == "f":
        log = np.frompyfunc(lambda x: int(x) if float(x).is_integer() else x, 1, 1)(log)
    if isinstance(log, np.ndarray) and _is_array_of_counts(log, view):
        states, actions = listed_states(view, len(log)), array_order(view.actions)
        return _mapping_entries(
            {s: dict(zip(actions, row)) for s, row in zip(states, log.tolist())}
        )
    records = log.tolist() if isinstance(log, np.ndarray) else log
    return _record_entries((f"record {number}", record) for number, record in enumerate(records, 1))


def _is_array_of_counts(array: np.ndarray[Any, Any], view: RowView) -> bool:
    """Whether it has a row per state and a column per action, and not a row per record.

    It may end before the actions that are never a choice, such as an absorbing state's only one.
    """
    if array.ndim != 2 or array.shape[1] > len(view.actions) or array.dtype.kind not in "iufO":
        return False
    if not covers_choices(view, array.shape[1]):
        return False
    if array.shape[1] != 2:
        return True
    try:
        listed_states(view, len(array))
    except InputError:
        return False
    raise InputError(
        "this array could hold counts by state and action, or (state, action) records; "
        "give counts as a mapping, or records as a list"
    )


def _mapping_entries(log: Any) -> Iterator[_Entry]:
    for key, value in log.items():
        if hasattr(value, "items"):
            for action, times in value.items():
                yield _Entry(key, action, times, pair_place(key, action))
        elif isinstance(key, tuple) and len(key) == 2:
            yield _Entry(key[0], key[1], value, quoted(key))
        else:
            cause = f"expected a count for each action, found {described(value)}"
            raise InputError(f"state {quoted(key)}: {cause}")


def _record_entries(records: Iterable[tuple[str, Any]]) -> Iterator[_Entry]:
    """A record is a pair, or a mapping whose keys are read as a table's titles are."""
    roles_of = cache(_roles)
    pairs: list[_Pair] = []
    unread: dict[str, list[str]] = defaultdict(list)
    for place, record in records:
        if is_list(record) and len(record) == 2:
            yield _Entry(record[0], record[1], 1, place)
            continue
        roles = roles_of(tuple(record)) if isinstance(record, Mapping) else {}
        if "state" not in roles or "action" not in roles:
            raise InputError(
                f"{place}: expected a (state, action) pair, or a mapping with the keys state and "
                "action"
            )
        state, action = record[roles["state"]], record[roles["action"]]
        yield _Entry(state, action, record[roles["count"]] if "count" in roles else 1, place)
        if len(record) > len(roles) and "count" not in roles:
            pairs.append((name_of(state), name_of(action)))
            for key in record.keys() - roles.values():
                if isinstance(record[key], str | Real):
                    unread[str(key)].append(str(record[key]))
    for title, cells in sorted(unread.items()):
        if len(cells) == len(pairs):
            _refuse_if_counts(title, pairs, cells)


def _roles(keys: tuple[Any, ...]) -> dict[str, Any]:
    """The key that has each role. A key such as `state` goes before its other spellings."""
    roles = Naming().header(list(map(str, keys))).roles
    return {role: role if role in keys else key for role, key in zip(roles, keys) if role}


def _table_entries(sheet: Sheet) -> Iterable[_Entry]:
    pairs = list(zip(sheet.names("state"), sheet.names("action")))
    if "count" in sheet.cells:
        rows = zip(pairs, sheet.numbers("count"), sheet.lines)
        return (_Entry(*pair, times, f"line {line}") for pair, times, line in rows)
    totals = Counter(pairs)
    has_chances = sheet.cells.keys() & {"probability", "advisor"}
    if has_chances and len(totals) == len(pairs) and "next_state" not in sheet.cells:
        raise InputError("this table has probabilities; a log has records, or a column 'count'")
    for title in sheet.numeric:
        _refuse_if_counts(title, pairs, sheet.others[title])
    first_lines = dict(zip(reversed(pairs), reversed(sheet.lines)))
    return (_Entry(*pair, times, f"line {first_lines[pair]}") for pair, times in totals.items())


def _refuse_if_counts(title: str, pairs: Sequence[_Pair], cells: Sequence[str]) -> None:
    """Refuse an unread column of numbers where it matters whether they are counts.

    That is so if no pair repeats, as in a summary of a log. It is also so if a pair has only zeros:
    taking its rows for records could prove a trap that was never taken. A 0/1 flag is no count.
    """
    texts = [cell.strip().removesuffix(".0") for cell in cells]
    if title.lower() in BOOKKEEPING or not starts_with_number(texts[0]):
        return
    listed_pairs, taken = set(pairs), {pair for pair, text in zip(pairs, texts) if text != "0"}
    is_flag = set(texts) <= {"0", "1"}
    if len(listed_pairs) == len(pairs) or (taken != listed_pairs and not is_flag):
        raise InputError(f"is {quoted(title)} the count? If so, name it that; if not, remove it")
