"""Logs of transitions: tables, JSON lines, arrays, data frames, tuples and counts."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from drlexact.build.arrays.entries import entries_of, is_sparse
from drlexact.build.arrays.layouts import axis_order
from drlexact.build.columns import coded_values
from drlexact.build.gym.endings import Terminal
from drlexact.build.samples.estimates import log_source
from drlexact.build.samples.records import AMOUNTS, EPISODE_MARKS, Records
from drlexact.build.source import Options, RewardRange, Source, Support
from drlexact.errors import InputError, Message, Option, described, listed, located, quoted
from drlexact.exact.coded import Coded, zipped
from drlexact.exact.rationals import Indices
from drlexact.files.arrays import load_numpy
from drlexact.files.csv.cells import starts_with_number
from drlexact.files.csv.header import Columns, Header, LogNaming, Naming, lacking
from drlexact.files.csv.sheet import Sheet, sheets_in
from drlexact.files.csv.slips import similar_names
from drlexact.files.logs import BOOKKEEPING
from drlexact.inputs.documents import parse_json
from drlexact.inputs.frames import is_frame, is_list, is_series, with_index_columns
from drlexact.inputs.names import Name
from drlexact.inputs.numbers import Number
from drlexact.inputs.streams import MAX_LINE, text_chunks
from drlexact.model.conditions import Condition
from drlexact.model.mdp import MDP
from drlexact.model.objective import Within
from drlexact.model.policy import PolicyLike

_REQUIRED = ("state", "action")
_NUMBERS = ("count", *AMOUNTS)
_ROLES = (*_REQUIRED, "next_state", *_NUMBERS, *EPISODE_MARKS)
_STEP = ("state", "action", "reward", "next_state")
_ORDERS = {
    3: ("state", "action", "next_state"),
    4: _STEP,
    5: (*_STEP, "done"),
    6: (*_STEP, "terminated", "truncated"),
}


def from_samples(
    records: Any,
    *,
    confidence: Number | None = None,
    support: Support | None = None,
    reward_range: RewardRange | None = None,
    columns: Columns | None = None,
    axes: str | None = None,
    initial: Name | None = None,
    terminal: Terminal | None = None,
    advisor: PolicyLike | None = None,
    reward: str | None = None,
    goal: Condition | None = None,
    reach: Condition | None = None,
    avoid: Condition | None = None,
    until: Condition | None = None,
    minimize: bool = False,
    within: Within | None = None,
) -> MDP:
    """The model that records of transitions show, with a confidence interval round each number.

    With probability `confidence` the true model lies within the intervals, however the records were
    collected or ended, and then every verdict and bound about this model is true of it. The
    recorded policy is the model's advisor. `load` reads the same from a file.

    Args:
        records: Tuples `(s, a, s')`, `(s, a, r, s')`, `(s, a, r, s', done)` or `(s, a, r, s',
            terminated, truncated)`; named tuples or mappings; a data frame, or a mapping of columns
            such as `observations`, `actions` and `terminals`; or counts, as `{(s, a, s'): n}`,
            `{s: {a: {s': n}}}` or an array `N[a, s, s']`.
        confidence: By default, 0.99.
        support: `"seen"` assumes that every outcome of each pair that was tried is in the records.
            By default another may exist, and may be the best or the worst there is.
        reward_range: The least and the greatest possible reward. Rewards that vary need it.
        columns: What the columns are called, as in `{"state": "obs"}`; or the order in a tuple.
        axes: Another order of the axes of an array of counts, such as `"sat"`.
        initial: The initial state. By default it is where the recorded episodes start.
        terminal: What follows the end of an episode, as for `load`. By default, nothing.
        advisor: A policy, in place of the recorded one.
        reward, goal, reach, avoid, until, minimize, within: A question, as for `MDP.ask`.

    Returns:
        The model.

    >>> import drlexact as dx
    >>> cured, lost = ("ill", "pill", "well"), ("ill", "pill", "gone")
    >>> log = [cured] * 90 + [lost] * 10 + [("ill", "rest", "gone")] * 30
    >>> list(dx.traps(from_samples(log, reach="well", avoid="gone")).trap_actions["ill"])
    ['rest']
    """
    options = Options.among(locals())
    if isinstance(records, str | os.PathLike):
        raise InputError(f"expected records, found the text {quoted(records)}; `load` reads a file")
    mdp = source_of(records, options).build(options)
    return mdp if advisor is None else mdp.with_advisor(advisor)


def source_of(data: Any, options: Options) -> Source:
    """The model of records in any of their Python shapes."""
    if _is_array_of_counts(data):
        options.refuse("columns")
        return log_source(_array_counts(data, options.axes), options)
    options.refuse("axes")
    return log_source(_python_records(data, LogNaming(options.columns)), options)


def read_model(path: Path, options: Options) -> Source:
    """The model of a log in a table, in JSON lines, or in the arrays of an .npz file."""
    naming, name = LogNaming(options.columns), path.name.lower().removesuffix(".gz")
    if name.endswith(".npz"):
        return source_of(load_numpy(path), options)
    if name.endswith(".jsonl"):
        return log_source(_joined(_json_pieces(path, naming)), options)
    records = _joined(map(_table_piece, sheets_in(path, _REQUIRED, naming)))
    source = log_source(records, options)
    source.table.notes += similar_names("state", source.table.states)
    source.table.notes += similar_names("action", source.table.row_actions)
    return source


class _Piece(NamedTuple):
    """Some records of a file, the line of each, and a value from each column that is not read."""

    columns: dict[str, Coded]
    lines: Indices
    unread: dict[str, Any]


def _table_piece(sheet: Sheet) -> _Piece:
    columns = {
        role: sheet.coded_numbers(role) if role in _NUMBERS else sheet.coded_names(role)
        for role in sheet.cells
        if role in _ROLES
    }
    others = {**sheet.cells, **sheet.others}
    unread = {title: cells[0] for title, cells in others.items() if title not in columns}
    return _Piece(columns, np.array(sheet.lines), unread)


def _json_pieces(path: Path, naming: Naming) -> Iterator[_Piece]:
    first_line = 1
    for chunk in text_chunks(path, MAX_LINE):
        lines = {n: line for n, line in enumerate(chunk.split("\n"), first_line) if line.strip()}
        first_line += chunk.count("\n")
        if lines:
            # Logs repeat themselves, so each different line is parsed only once.
            texts, numbers = coded_values(list(lines.values())), list(lines)
            places = dict(zip(reversed(lines.values()), reversed(numbers)))
            parsed = [parse_json(text, first_line=places[text]) for text in texts.values]
            with located(f"line {numbers[0]} or later"):
                titled = _columns_of_rows(parsed, naming)
            found, unread = _by_role(titled, naming)
            columns = {role: coded_values(own)[texts.codes] for role, own in found.items()}
            yield _Piece(columns, np.array(numbers), unread)


def _joined(pieces: Iterable[_Piece]) -> Records:
    parts = list(pieces)
    lines = np.concatenate([part.lines for part in parts])

    def column(role: str) -> Coded:
        own = [part.columns.pop(role, Coded.repeated(None, len(part.lines))) for part in parts]
        offsets = np.cumsum([0, *(len(part.values) for part in own)])
        codes = np.concatenate([part.codes + offset for part, offset in zip(own, offsets)])
        return Coded(list(chain.from_iterable(part.values for part in own)), codes)

    roles = dict.fromkeys(role for part in parts for role in part.columns)
    records = Records(
        {role: column(role) for role in roles}, lambda record: f"line {lines[record]}"
    )
    return _checked(records, {k: cell for part in parts for k, cell in part.unread.items()})


def _python_records(data: Any, naming: Naming) -> Records:
    notes: list[str] = []
    if is_frame(data):
        titled = dict(with_index_columns(data).items())
    elif hasattr(data, "items"):
        titled = _columns_of_mapping(data)
    elif isinstance(data, Iterable):
        rows = data if isinstance(data, Sequence | np.ndarray) else list(data)
        titled = _columns_of_rows(rows, naming)
        if not naming.order and len(titled) > 3 and _is_bare(rows[0]):
            notes.append(
                Message(f"records were read as ({', '.join(titled)}); see ", Option("columns"))
            )
    else:
        raise InputError(f"expected records of transitions, found {described(data)}")
    found, unread = _by_role(titled, naming)
    size = len(found["action"])
    if len(found["state"]) == size + 1 and "next_state" not in found:  # as Minari has an episode
        found |= {"state": found["state"][:-1], "next_state": found["state"][1:]}
    for role, column in found.items():
        if len(column) != size:
            raise InputError(f"there are {size:,} actions, but {len(column):,} of the {role}")
    return _checked(Records({k: _coded(own) for k, own in found.items()}, notes=notes), unread)


def _coded(column: Any) -> Coded:
    if not is_series(column):
        return coded_values(column)
    if isinstance(column.dtype, np.dtype):
        return coded_values(column.to_numpy())
    codes, values = column.factorize()  # Texts, categories and columns with gaps; a gap gets −1.
    return Coded([None, *values], codes + 1)


def _by_role(titled: Mapping[Any, Any], naming: Naming) -> tuple[dict[str, Any], dict[str, Any]]:
    """The columns that are read, by role; and the first value of each other one, by title."""
    header = naming.header(list(map(str, titled)))
    if missing := naming.missing(header, _REQUIRED):
        raise lacking(missing, header)
    found, unread = {}, {}
    for title, role, column in zip(*header, titled.values()):
        if role == "probability":
            raise InputError("these records have a probability; `load` reads such a table")
        if role in found:
            raise InputError(f"two columns are both the {role}")
        if role in _ROLES:
            found[str(role)] = column
        else:
            unread[title] = next(iter(column), None) if isinstance(column, Iterable) else None
    return found, unread


def _is_bare(record: Any) -> bool:
    return is_list(record) and not hasattr(record, "_fields")


def _columns_of_rows(rows: Any, naming: Naming) -> dict[Any, Any]:
    """Mappings and named tuples bring their titles. Other tuples have an order."""
    if not len(rows):
        raise InputError("there are no records")
    if isinstance(rows, np.ndarray) and rows.dtype.names:
        return {title: rows[title] for title in rows.dtype.names}
    kinds = {np.ndarray} if getattr(rows, "ndim", 1) == 2 else set(map(type, rows))
    if all(issubclass(kind, Mapping) for kind in kinds):
        titles = dict.fromkeys(chain.from_iterable(rows))
        return {title: [row.get(title) for row in rows] for title in titles}
    if not all(issubclass(kind, tuple | list | np.ndarray) for kind in kinds):
        raise InputError("expected a tuple for every record, or a mapping for every one")
    width, *others = {rows.shape[1]} if getattr(rows, "ndim", 1) == 2 else set(map(len, rows))
    if others:
        raise InputError(f"the records have different lengths: {listed(sorted([width, *others]))}")
    columns = (
        rows.T
        if getattr(rows, "ndim", 1) == 2
        else [list(map(itemgetter(k), rows)) for k in range(width)]
    )
    if naming.order or not _is_bare(rows[0]):
        return dict(zip(getattr(rows[0], "_fields", range(width)), columns))
    if width not in _ORDERS or (width > 3 and _has_next_state_third(columns)):
        usual = f"({', '.join(_ORDERS[min(max(width, 3), 6)])})"
        raise InputError(
            f"these records do not look like {usual}; give their order as ", Option("columns")
        )
    return dict(zip(_ORDERS[width], columns))


def _has_next_state_third(columns: Any) -> bool:
    """Whether the column in the reward's place names more states than that in the next state's."""
    states, third, fourth = (set(coded_values(columns[k][:100_000]).values) for k in (0, 2, 3))
    return len(states & third) > max(len(states & fourth), 2)  # Rewards are often 0 and 1.


def _columns_of_mapping(data: Any) -> dict[Any, Any]:
    """A mapping has columns by title, or else counts."""
    if any(is_list(value) or is_series(value) for _, value in data.items()):
        return {title: np.asarray(own) if is_series(own) else own for title, own in data.items()}

    def flattened(key: tuple[Any, ...], value: Any) -> Iterator[tuple[Any, ...]]:
        if hasattr(value, "items") and len(key) < 3:
            for inner, item in value.items():
                yield from flattened((*key, inner), item)
            return
        parts = key if len(key) == 3 or not isinstance(key[0], tuple) else (*key[0], *key[1:])
        if len(parts) != 3:
            raise InputError(f"{quoted(key[0])}: expected counts by state, action and next state")
        yield *parts, value

    if not (rows := list(flattened((), data))):
        raise InputError("there are no records")
    return dict(zip((*_ORDERS[3], "count"), zip(*rows)))


def _is_array_of_counts(data: Any) -> bool:
    """Whether it has three axes of numbers, or is a matrix for each action."""
    if isinstance(data, np.ndarray):
        return data.ndim == 3
    if not (is_list(data) and len(data)):
        return False
    first = data[0]
    is_nested = isinstance(first, list) and bool(first) and all(map(is_list, first))
    return is_sparse(data[:1]) or getattr(first, "ndim", 0) == 2 or is_nested


def _array_counts(array: Any, axes: str | None) -> Records:
    entries, order = entries_of(array), "ast" if axes is None else axis_order(axes)
    sizes = dict(zip(order, entries.shape))
    if len(entries.shape) != 3 or sizes["s"] != sizes["t"]:
        raise InputError(
            f"the shape {entries.shape} does not fit N[{', '.join(order)}]; give the order of "
            "state (s), action (a) and next state (t) as ",
            Option("axes"),
        )
    places = dict(zip(order, entries.places))
    columns = (*(places[axis] for axis in "sat"), entries.values)
    by_state = np.argsort(places["s"], kind="stable")
    return Records(
        {role: coded_values(own[by_state]) for role, own in zip((*_ORDERS[3], "count"), columns)},
        lambda record: f"N{[int(axis[by_state[record]]) for axis in entries.places]}",
        [f"the counts were read as N[{', '.join(order)}]"]
        * (axes is None and len(set(entries.shape)) == 1),
    )


def _checked(records: Records, unread: Mapping[str, Any]) -> Records:
    """Refuse a summary of a log whose counts or probabilities have an unknown title."""
    columns = records.columns
    if not columns.keys() & {"next_state", *EPISODE_MARKS}:
        raise lacking(["next_state"], Header([*columns, *unread], []))
    unknown = [title for title in unread if title.lower() not in BOOKKEEPING]
    numeric = [title for title in unknown if starts_with_number(unread[title])]
    if numeric and "next_state" in columns and "count" not in columns:
        moves = zipped([columns[role] for role in _ORDERS[3]])
        if len(moves.values) == len(moves):
            cause = "the count, or the probability? If so, name it that; if not, remove it"
            raise InputError(f"is the column {quoted(numeric[0])} {cause}")
    if unknown:
        return replace(
            records, notes=[*records.notes, f"these columns were not read: {listed(unknown)}"]
        )
    return records
