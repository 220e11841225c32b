"""Logs of an advisor: how often it took each action in each state."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from drlexact.build.positions import action_names, is_list, listed_states
from drlexact.errors import InputError, LimitError, Option, described, listed, located, quoted
from drlexact.exact.rationals import Indices
from drlexact.files.arrays import load_arrays
from drlexact.files.csv.header import Columns
from drlexact.files.csv.sheet import Sheet, read_sheet, sheet_of
from drlexact.files.registry import TABLE
from drlexact.inputs.documents import DOCUMENT_SUFFIXES, parse_json, read_document
from drlexact.inputs.streams import FilePath, read_text
from drlexact.model.frames import header_and_rows, is_frame
from drlexact.model.names import name_of
from drlexact.model.numbers import count
from drlexact.model.view import RowView
from drlexact.results.columns import array_order

# A file; `{state: {action: count}}`; (state, action) records; an array of counts; or a data frame.
LogLike = FilePath | Mapping[Any, Any] | Iterable[Any]

MAX_RECORDS = 10**12
_REQUIRED = ("state", "action")
_SUFFIXES = (*TABLE.suffixes, *DOCUMENT_SUFFIXES, ".jsonl", ".npy")
# To take counts for records would turn a count of 0 into a recorded trap, so these are refused.
_COUNT_LIKE = ("n", "num", "number", "freq", "frequency", "times", "visits", "size", "weight")
_STEP_LIKE = ("t", "time", "step", "timestep", "episode", "run", "id", "index", "done")


class Log(NamedTuple):
    """The number of records of each row of a model, and notes on what was not read."""

    row_counts: Indices
    notes: tuple[str, ...]


class _Entry(NamedTuple):
    state: Any
    action: Any
    times: Any
    place: str  # Where an error should point.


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
            return Log(_counted(_table_entries(data), view), (unread,) if data.others else ())
        if columns is not None:
            raise InputError(Option("log_columns"), " is for a table, and this is not one")
        return Log(_counted(_entries(data, view), view), ())


def _about_log(part: str | Option) -> str | Option:
    if isinstance(part, Option) and part.name == "columns":
        return Option("log_columns", part.value)
    return part


def _counted(entries: Iterable[_Entry], view: RowView) -> Indices:
    totals: Counter[tuple[str, str]] = Counter()
    places: dict[tuple[str, str], str] = {}
    for state, action, times, place in entries:
        with located(place):
            pair = name_of(state), name_of(action)
            totals[pair] += times if type(times) is int and times >= 0 else count("count", times)
        places.setdefault(pair, place)
    if not totals.total():
        raise InputError("there are no records")
    if totals.total() > MAX_RECORDS:
        raise LimitError(f"there are more records than the limit of {MAX_RECORDS:,}")
    names = {action: action for _, action in totals}
    if all(action.isdecimal() for action in names):  # These may be positions, as in Gymnasium.
        names = dict(zip(names, action_names(view, names)))
    row_counts = np.zeros(len(view.matrix), dtype=np.int64)
    for (state, action), times in totals.items():
        with located(places[state, action]):
            view.index_of(state)
            if times or names[action] not in view.actions:
                row_counts[view.row_of(state, names[action])] += times
    return row_counts


def _file_contents(path: Path, columns: Columns | None) -> Any:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in TABLE.suffixes:
        return read_sheet(read_text(path), _REQUIRED, columns)
    if suffix == ".jsonl":
        lines = enumerate(read_text(path).split("\n"), 1)
        return (_record(parse_json(t, first_line=n), f"line {n}") for n, t in lines if t.strip())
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
    return (_record(record, f"record {number}") for number, record in enumerate(records, 1))


def _is_array_of_counts(array: np.ndarray[Any, Any], view: RowView) -> bool:
    """Whether it has a row per state and a column per action, and not a row per record.

    It may end before the actions that are never a choice, such as an absorbing state's only one.
    """
    if array.ndim != 2 or array.shape[1] > len(view.actions) or array.dtype.kind not in "iufO":
        return False
    is_choice = (np.diff(view.first_rows) > 1)[view.row_states]
    choices = {view.row_actions[row] for row in np.flatnonzero(is_choice)}
    if choices.intersection(array_order(view.actions)[array.shape[1] :]):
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
                yield _Entry(key, action, times, f"state {quoted(key)}, action {quoted(action)}")
        elif isinstance(key, tuple) and len(key) == 2:
            yield _Entry(key[0], key[1], value, quoted(key))
        else:
            cause = f"expected a count for each action, found {described(value)}"
            raise InputError(f"state {quoted(key)}: {cause}")


def _record(record: Any, place: str) -> _Entry:
    if isinstance(record, _Entry):
        return record
    if isinstance(record, Mapping) and record.keys() >= set(_REQUIRED):
        if "count" not in record and len(record) > len(_REQUIRED):
            with located(place):
                _refuse_as_counts(key for key in record if str(key).lower() in _COUNT_LIKE)
        return _Entry(record["state"], record["action"], record.get("count", 1), place)
    if is_list(record) and len(record) == 2:
        return _Entry(record[0], record[1], 1, place)
    raise InputError(
        f"{place}: expected a (state, action) pair, or a mapping with the keys state and action"
    )


def _table_entries(sheet: Sheet) -> Iterable[_Entry]:
    pairs = list(zip(sheet.names("state"), sheet.names("action")))
    if "count" in sheet.cells:
        rows = zip(pairs, sheet.numbers("count"), sheet.lines)
        return (_Entry(*pair, times, f"line {line}") for pair, times, line in rows)
    totals = Counter(pairs)
    _refuse_as_counts(title for title in sheet.numeric if title.lower() in _COUNT_LIKE)
    if len(totals) == len(pairs):  # With no pair repeated, this may be a summary of a log.
        if "next_state" not in sheet.cells and sheet.cells.keys() & {"probability", "advisor"}:
            raise InputError("this table has probabilities; a log has records, or a column 'count'")
        _refuse_as_counts(title for title in sheet.numeric if title.lower() not in _STEP_LIKE)
    first_lines = dict(zip(reversed(pairs), reversed(sheet.lines)))
    return (_Entry(*pair, times, f"line {first_lines[pair]}") for pair, times in totals.items())


def _refuse_as_counts(titles: Iterable[str]) -> None:
    if (title := next(iter(titles), None)) is not None:
        raise InputError(f"is {quoted(title)} the count? If so, name it that; if not, remove it")
