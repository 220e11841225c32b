"""Models and advisors as tables of exact fractions."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from drlexact.errors import InputError, quoted
from drlexact.exact.rationals import Floats, exact_text, objects
from drlexact.files.csv.cells import escaped
from drlexact.files.csv.reading import LABEL_SEPARATOR
from drlexact.files.csv.slips import lookalikes
from drlexact.files.metadata import labels_by_state
from drlexact.model.mdp import MDP
from drlexact.model.timetable import Timetable
from drlexact.model.view import row_view

_ROWS_AT_ONCE = 10_000


def model_files(mdp: MDP, path: Path) -> dict[Path, Iterable[str]]:
    """The text of the transition table."""
    if deadline := row_view(mdp).objective.deadline:
        raise InputError(f"a table cannot keep the deadline, {deadline}; write .json or .yaml")
    return {path: _text(_model_rows(mdp), path)}


def advisor_lines(advice: Mapping[str, Mapping[str, Fraction]], path: Path) -> Iterator[str]:
    """The text of the advisor's table."""
    rows: list[list[object]] = [
        [escaped(state), escaped(action), exact_text(chance)]
        for state, row in advice.items()
        for action, chance in row.items()
    ]
    return _text(iter([["state", "action", "probability"], *rows]), path)


def timetable_lines(timetable: Timetable, path: Path) -> Iterator[str]:
    """The text of an advisor's table with one more column, for the clock."""
    rows: list[list[object]] = [
        [exact_text(left), escaped(state), escaped(action), exact_text(chance)]
        for left, choices in timetable.entries.items()
        for state, row in choices.items()
        for action, chance in row.items()
    ]
    return _text(iter([[timetable.clock, "state", "action", "probability"], *rows]), path)


def _text(rows: Iterator[list[object]], path: Path) -> Iterator[str]:
    separator = "," if path.suffix.lower() == ".csv" else "\t"
    while batch := list(islice(rows, _ROWS_AT_ONCE)):
        csv.writer(text := io.StringIO(), delimiter=separator).writerows(batch)
        yield text.getvalue()


def _model_rows(mdp: MDP) -> Iterator[list[object]]:
    """The initial state comes first, as that is how a table says which it is."""
    view = row_view(mdp)
    matrix, objective = view.matrix, view.objective
    entered = (mdp.states[state] for state in np.unique(matrix.columns))
    marked = lookalikes([mdp.initial, *mdp.states], entered)
    names = objects([escaped(state, always=state in marked) for state in mdp.states])
    actions = {action: escaped(action) for action in mdp.actions}
    owners = view.row_states[matrix.rows]
    columns: dict[str, NDArray[Any]] = {
        "state": names[owners],
        "action": objects([actions[action] for action in view.row_actions])[matrix.rows],
        "next_state": names[matrix.columns],
        "probability": matrix.entries(),
        "cost" if objective.minimize else "reward": objective.signed(view.rewards_by_entry()),
    }
    if mdp.advisor:
        columns["advisor"] = mdp.advisor.row_chances[matrix.rows]
    if labels := _label_cells(mdp):
        columns["labels"] = objects([labels.get(state, "") for state in range(len(names))])[owners]
    if objective.kind != "average":
        columns["objective_kind"] = np.full(len(owners), objective.kind, dtype=object)
    if view.rounding is not None:
        columns["probability_rounding"] = _radius_cells(view.rounding.entries)
        columns["reward_rounding"] = _radius_cells(view.rounding.rewards)[matrix.rows]
    order = np.argsort(owners != view.start, kind="stable")
    yield list(columns)
    yield from map(list, zip(*(column[order] for column in columns.values())))


def _radius_cells(radii: Floats) -> NDArray[Any]:
    return objects([f"{radius:.3g}" if radius else "" for radius in radii.tolist()])


def _label_cells(mdp: MDP) -> dict[int, str]:
    labels = row_view(mdp).vocabulary.labels
    for label in labels:
        if LABEL_SEPARATOR in label:
            raise InputError(f"a table cannot keep the semicolon in the label {quoted(label)}")
    by_state = labels_by_state({escaped(label): states for label, states in labels.items()})
    return {state: LABEL_SEPARATOR.join(own) for state, own in by_state.items()}
