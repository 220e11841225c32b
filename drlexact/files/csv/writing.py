"""Models and advisors as tables of exact fractions."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from drlexact.build.listing import WrittenRows
from drlexact.build.stated_rounding import statements
from drlexact.build.uncertain import UncertainNumber
from drlexact.errors import InputError, quoted
from drlexact.exact.rationals import ZERO, Indices, exact_text, objects
from drlexact.files.csv.cells import escaped
from drlexact.files.csv.header import end_columns
from drlexact.files.csv.reading import LABEL_SEPARATOR, ROUNDING_COLUMNS
from drlexact.files.csv.slips import lookalikes
from drlexact.files.metadata import labels_by_state
from drlexact.model.mdp import MDP
from drlexact.model.timetable import Timetable
from drlexact.model.view import RowView, row_view

_ROWS_AT_ONCE = 10_000
_ADVICE_TITLES = ("state", "action", "probability")


def model_files(mdp: MDP, path: Path) -> dict[Path, Iterable[str]]:
    """The text of the transition table."""
    if deadline := row_view(mdp).objective.deadline:
        raise InputError(f"a table cannot keep the deadline, {deadline}; write .json or .yaml")
    return {path: _text(_model_rows(mdp), path)}


def advisor_lines(advice: Mapping[str, Mapping[str, Fraction]], path: Path) -> Iterator[str]:
    """The text of the advisor's table."""
    return _text(iter([list(_ADVICE_TITLES), *_advice_rows(advice)]), path)


def timetable_lines(timetable: Timetable, path: Path) -> Iterator[str]:
    """The text of an advisor's table with one more column, for the clock."""
    entries = timetable.entries.items()
    rows = [[exact_text(left), *row] for left, choices in entries for row in _advice_rows(choices)]
    return _text(iter([[timetable.clock, *_ADVICE_TITLES], *rows]), path)


def _advice_rows(advice: Mapping[str, Mapping[str, Fraction]]) -> Iterator[list[object]]:
    for state, row in advice.items():
        for action, chance in row.items():
            yield [escaped(state), escaped(action), exact_text(chance)]


def _text(rows: Iterator[list[object]], path: Path) -> Iterator[str]:
    separator = "," if path.suffix.lower() == ".csv" else "\t"
    while batch := list(islice(rows, _ROWS_AT_ONCE)):
        csv.writer(text := io.StringIO(), delimiter=separator).writerows(batch)
        yield text.getvalue()


def _model_rows(mdp: MDP) -> Iterator[list[object]]:
    """The initial state comes first, as that is how a table says which it is."""
    view = row_view(mdp)
    objective, written = view.objective, WrittenRows(view, merged=False)
    rows, targets, numbers = _transitions(view, written)
    if view.is_sampled:
        raise InputError("a table cannot keep a model from samples; keep its log, or use .json")
    stated = statements(view)
    entered = (mdp.states[state] for state in np.flatnonzero(np.bincount(targets)).tolist())
    marked = lookalikes([mdp.initial, *mdp.states], entered)
    names = objects([escaped(state, always=state in marked) for state in mdp.states])
    actions = {action: escaped(action) for action in mdp.actions}
    owners = view.row_states[rows]
    columns: dict[str, NDArray[Any]] = {
        "state": names[owners],
        "action": objects([actions[action] for action in view.row_actions])[rows],
        "next_state": names[targets],
        **_number_columns("probability", numbers[0]),
        **_number_columns("cost" if objective.minimize else "reward", numbers[1]),
    }
    if mdp.advisor:
        columns["advisor"] = mdp.advisor.row_chances[rows]
    if labels := _label_cells(mdp):
        columns["labels"] = objects([labels.get(state, "") for state in range(len(names))])[owners]
    if objective.kind != "average":
        columns["objective_kind"] = np.full(len(owners), objective.kind, dtype=object)
    for column, key in ROUNDING_COLUMNS.items() if any(stated.values()) else ():
        columns[column] = objects(map(partial(_statement, view, stated[key]), rows, targets))
    order = np.lexsort((rows, owners != view.start))
    yield list(columns)
    yield from map(list, zip(*(column[order] for column in columns.values())))


def _transitions(
    view: RowView, written: WrittenRows
) -> tuple[Indices, Indices, tuple[NDArray[Any], NDArray[Any]]]:
    """The row and the next state of each line, and its probability and reward."""
    rows, targets = written.rows, written.targets
    chances, rewards = written.chances(), written.entry_rewards()
    if view.intervals is None or written.has_intervals:
        return rows, targets, (chances, rewards)
    # A zero that may be positive needs a line for its rounding.
    listed, width = view.intervals.lower, len(view.states)
    zeros = np.setdiff1d(listed.rows * width + listed.columns, rows * width + targets)
    chances = np.append(chances, [ZERO] * len(zeros))
    rewards = np.append(rewards, rewards[written.starts[zeros // width]])
    return np.append(rows, zeros // width), np.append(targets, zeros % width), (chances, rewards)


def _number_columns(column: str, numbers: NDArray[Any]) -> dict[str, NDArray[Any]]:
    if UncertainNumber not in map(type, numbers):
        return {column: numbers}
    intervals = list(map(UncertainNumber.of, numbers))
    ends = objects(own.lower for own in intervals), objects(own.upper for own in intervals)
    return dict(zip(end_columns(column), ends))


def _statement(view: RowView, stated: Mapping[str, Any], row: int, target: int) -> str:
    own = stated.get(view.states[view.row_states[row]], {}).get(view.row_actions[row], "")
    return escaped(own if isinstance(own, str) else own.get(view.states[target], ""))


def _label_cells(mdp: MDP) -> dict[int, str]:
    labels = row_view(mdp).vocabulary.labels
    for label in labels:
        if LABEL_SEPARATOR in label:
            raise InputError(f"a table cannot keep the semicolon in the label {quoted(label)}")
    by_state = labels_by_state({escaped(label): states for label, states in labels.items()})
    return {state: LABEL_SEPARATOR.join(own) for state, own in by_state.items()}
