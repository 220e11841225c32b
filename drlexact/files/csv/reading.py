"""From a table with a row for each transition, or for each advised action, to a model."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import count, repeat
from pathlib import Path
from typing import Any, Literal

import numpy as np

from drlexact.build.columns import coded_values
from drlexact.build.mappings import STAY
from drlexact.build.provenance import restore
from drlexact.build.source import Options, Source
from drlexact.build.table import Positions, RewardColumns, Table
from drlexact.errors import InputError, Option, listed, pair_place, quoted, unknown
from drlexact.exact.coded import Coded
from drlexact.exact.matrix import starts_of
from drlexact.exact.rationals import Indices
from drlexact.files.csv import slips
from drlexact.files.csv.cells import name_in
from drlexact.files.csv.header import (
    Columns,
    HeaderError,
    LogNaming,
    Naming,
    end_columns,
    find_layout,
    is_log,
)
from drlexact.files.csv.next_states import from_next_states
from drlexact.files.csv.sheet import MAX_LINE, Sheet, read_sheet, sheet_of
from drlexact.inputs.streams import text_chunks
from drlexact.model.policy import PolicyLike
from drlexact.model.timetable import CLOCKS, Timetable
from drlexact.model.world import Rowless

LABEL_SEPARATOR = ";"
ROUNDING_COLUMNS = {"probability_rounding": "transitions", "reward_rounding": "rewards"}
_ADVISOR_COLUMNS = ("state", "action")
_MODEL_COLUMNS = (*_ADVISOR_COLUMNS, "next_state", "probability")


def read_model(path: Path, options: Options) -> Source:
    """The model in a transition table."""
    return _source(_transitions(partial(read_sheet, path), options.columns))


def source_of(titles: Sequence[str], rows: Iterable[Sequence[object]], options: Options) -> Source:
    """The model in a data frame's header and rows."""
    return _source(_transitions(partial(sheet_of, titles, rows), options.columns))


def _transitions(read: Callable[..., Sheet], columns: Columns | None) -> Sheet:
    try:
        return read(_MODEL_COLUMNS, columns)
    except HeaderError:
        if (sheet := from_next_states(read, columns)) is None:
            raise
    return sheet


def read_advisor(path: Path, columns: Columns | None) -> PolicyLike:
    """`{state: {action: probability}}`, from an advisor's table or a model's `advisor` column; or
    a timetable, if there is a column for the clock."""
    sheet = read_sheet(path, _ADVISOR_COLUMNS, columns)
    _fill_merged_names(sheet)
    column = next((name for name in ("advisor", "probability") if name in sheet.cells), None)
    if column is not None:
        return _advice(sheet, sheet.numbers(column, empty=""), may_repeat=column == "advisor")
    if "count" in sheet.cells:  # Counts become probabilities under `normalize`.
        return _advice(sheet, sheet.numbers("count", empty=""), may_repeat=False)
    if has_log(path, columns):
        raise InputError("this is a log; give it as the model, or to `sanity` as ", Option("log"))
    for title in [*sheet.numeric, *sheet.cells.keys() & {"cost"}]:
        raise InputError(f"is the column {quoted(title)} the probability? If so, name it that")
    return _advice(sheet, ["1"] * len(sheet.lines), may_repeat=False)


def has_log(path: Path, columns: Columns | None) -> bool:
    """Whether a table has records of transitions, and not a model."""
    text, naming = next(text_chunks(path, MAX_LINE)), LogNaming(columns)
    try:
        return is_log(find_layout(text, _ADVISOR_COLUMNS, naming).header)
    except InputError:  # The model's reader says what is missing.
        return False


def kind_of(path: Path) -> Literal["model", "advisor"] | None:
    """Whether a table has a model's header, or just the three columns of a saved advisor."""
    header = find_layout(next(text_chunks(path, MAX_LINE)), _ADVISOR_COLUMNS, Naming()).header
    roles = header.roles
    if not Naming().missing(header, _MODEL_COLUMNS):
        return "model"
    return "advisor" if set(roles) - CLOCKS.keys() == {*_ADVISOR_COLUMNS, "probability"} else None


def _source(sheet: Sheet) -> Source:
    slips.refuse_episode_ends(sheet)
    notes = _fill_merged_names(sheet)
    sources, successors, strangers = _state_names(sheet)
    slips.refuse_comments(sheet, successors)
    slips.refuse_wildcard_states(sheet, successors)
    notes += slips.check_lookalikes(sheet, sources, successors)
    notes += slips.wildcard_actions(sheet)
    states, owners = _numbered(sources)
    ends = dict(zip(strangers, count(len(states))))
    targets = np.fromiter(map((states | ends).__getitem__, successors), np.int64, len(successors))
    actions = sheet.names("action")
    notes += slips.similar_names("action", actions)
    action_index, choices = _numbered(actions)
    _, firsts, pairs = np.unique(
        owners * len(action_index) + choices, return_index=True, return_inverse=True
    )
    # Rows are grouped by state, and then by action in the order of first appearance.
    order = np.lexsort((firsts[pairs], owners))
    is_first = np.diff(pairs[order], prepend=-1) != 0
    rows = order[is_first].tolist()
    if sheet.others:
        slips.refuse_repeats(sheet, pairs * (len(states) + len(ends)) + targets)
    if unread := [*sheet.others, *sheet.cells.keys() & {"count"}]:
        notes.append(f"these columns have unknown names and were not read: {listed(unread)}")

    amounts = [column for column in ("reward", "cost") if _has(sheet, column)]
    notes += [
        f"the {column} is not read in rows that have {' and '.join(end_columns(column))}"
        for column in ("probability", *amounts)
        if _has(sheet, column) and {column, *end_columns(column)} <= sheet.cells.keys()
    ]

    def ordered(values: list[Any]) -> Coded:
        return coded_values(values)[order]

    table = Table(
        states=list(states),
        initial=0,
        first_rows=starts_of(np.bincount(owners[rows])),
        row_actions=[actions[row] for row in rows],
        first_entries=np.append(np.flatnonzero(is_first), len(order)),
        targets=targets[order],
        probabilities=ordered(_numbers_or_ends(sheet, "probability")),
        row_lines=[sheet.lines[row] for row in rows],
        entry_lines=np.array(sheet.lines)[order],
        labels=_labels(sheet.cells.get("labels", ()), owners),
        costs=["cost"] if "cost" in amounts else [],
        notes=notes,
    )
    restore(table, _provenance(sheet, sources, actions, successors))

    if ends:
        table.add_states({state: {STAY: {number: 1}} for state, number in ends.items()})
        first_lines = dict(zip(reversed(successors), reversed(sheet.lines)))
        error = partial(_no_row, table.states, {ends[state]: first_lines[state] for state in ends})
        table.rowless = Rowless(np.arange(len(states), len(table.states)), error)

    def structure(column: str) -> RewardColumns:
        has_ends = end_columns(column)[0] in sheet.cells
        doubts = [] if has_ends else slips.check_empty_amounts(sheet, column, sources)
        by_entry = ordered(_numbers_or_ends(sheet, column, None if has_ends else "0"))
        return RewardColumns(by_entry=by_entry, notes=doubts)

    source = Source(table, {column: partial(structure, column) for column in amounts})
    if any(map(str.strip, sheet.cells.get("advisor", ()))):
        source.advisor = _advice(sheet, sheet.numbers("advisor", empty=""), may_repeat=True)
    return source


def _has(sheet: Sheet, column: str) -> bool:
    """Whether the table has this column of numbers, or the two for its ends."""
    lower, upper = end_columns(column)
    if (lower in sheet.cells) != (upper in sheet.cells):
        raise InputError(f"an interval needs both of the columns {lower} and {upper}")
    return column in sheet.cells or lower in sheet.cells


def _numbers_or_ends(sheet: Sheet, column: str, empty: str | None = None) -> list[Any]:
    """For each row its two ends, or if it has none, its number."""
    lower, upper = end_columns(column)
    if lower not in sheet.cells:
        return sheet.numbers(column, empty)
    numbers: list[Any] = (
        sheet.numbers(column, "") if column in sheet.cells else [""] * len(sheet.lines)
    )
    for row, ends in enumerate(zip(sheet.numbers(lower, ""), sheet.numbers(upper, ""))):
        if all(ends):
            numbers[row] = ends
        elif any(ends) or not numbers[row]:
            raise InputError(
                f"line {sheet.lines[row]}, {upper if ends[0] else lower}: the cell is empty"
            )
    return numbers


def _fill_merged_names(sheet: Sheet) -> list[str]:
    """Give an empty state, or an empty action within a state, the name above it. Returns notes."""
    if all(map(str.strip, [*sheet.distinct("state"), *sheet.distinct("action")])):
        return []
    states, actions = list(sheet.cells["state"]), list(sheet.cells["action"])
    for row in range(1, len(states)):
        if not states[row].strip():
            states[row] = states[row - 1]
        if not actions[row].strip() and states[row] == states[row - 1]:
            actions[row] = actions[row - 1]
    sheet.replace("state", states)
    sheet.replace("action", actions)
    return ["an empty state or action was read as the one above it, as in merged cells"]


def _state_names(sheet: Sheet) -> tuple[list[str], list[str], list[str]]:
    """The state and the next state of each row; and the next states that have no row."""
    sources, successors = sheet.names("state"), sheet.names("next_state")
    states = dict.fromkeys(sources)
    strangers = [state for state in dict.fromkeys(successors) if state not in states]
    if not strangers:
        return sources, successors, []
    # pandas turns a column of integers into floats as soon as it has held one missing value.
    whole = {name: re.sub(r"^(-?[0-9]+)\.0+$", r"\1", name) for name in {*states, *strangers}}
    known = {whole[state] for state in states}
    if len(known) < len(states) or known.isdisjoint(map(whole.__getitem__, strangers)):
        return sources, successors, strangers
    strangers = [
        state for state in dict.fromkeys(map(whole.__getitem__, strangers)) if state not in known
    ]
    return [whole[state] for state in sources], [whole[state] for state in successors], strangers


def _no_row(states: Sequence[str], lines: dict[int, int], state: int) -> InputError:
    """`lines` has the line that first names each state that has no row. Those states come last."""
    cause = unknown("next state", states[state], states[: -len(lines)])
    ways = (Option("reach"), ", ", Option("avoid"), " or ", Option("until"))
    rule = (" (a state needs a row of its own, unless ", *ways, " ends the run there)")
    return InputError(f"line {lines[state]}: {cause}", *rule)


def _numbered(names: list[str]) -> tuple[dict[str, int], Indices]:
    """The number of each name in the order of first appearance, and the names as numbers."""
    column = coded_values(names)
    return dict(zip(column.values, count())), column.codes


def _labels(cells: Sequence[str], owners: Indices) -> dict[str, Positions]:
    """A state has the labels in any of its rows."""
    labels: dict[str, set[int]] = {}
    for cell, state in dict.fromkeys(zip(cells, owners.tolist())):
        for label in filter(None, map(name_in, cell.split(LABEL_SEPARATOR))):
            labels.setdefault(label, set()).add(state)
    return {label: sorted(states) for label, states in labels.items()}


def _provenance(
    sheet: Sheet, sources: list[str], actions: list[str], successors: list[str]
) -> dict[str, Any]:
    """The objective and the rounding, from the columns that `convert` writes for them."""
    entries: dict[str, Any] = {}
    kinds = sorted({cell.strip() for cell in sheet.cells.get("objective_kind", ())} - {""})
    if len(kinds) > 1:
        raise InputError(f"a model has one objective_kind, not {listed(kinds)}")
    if kinds:
        entries["objective"] = {"kind": kinds[0].lower()}
    for column, key in ROUNDING_COLUMNS.items():
        cells = map(name_in, sheet.cells.get(column, ()))
        for state, action, successor, cell in zip(sources, actions, successors, cells):
            if cell:
                row = entries.setdefault("rounding", {}).setdefault(key, {}).setdefault(state, {})
                row.setdefault(action, {})[successor] = cell.replace(",", ".")
    return entries


def _advice(sheet: Sheet, chances: list[str], may_repeat: bool) -> PolicyLike:
    clock = next((CLOCKS[name] for name in CLOCKS if name in sheet.cells), None)
    lefts = sheet.numbers(clock) if clock else repeat("")
    entries: dict[str, dict[str, dict[str, str]]] = {}
    for line, left, state, action, chance in zip(
        sheet.lines, lefts, sheet.names("state"), sheet.names("action"), chances
    ):
        if chance:
            row = entries.setdefault(left, {}).setdefault(state, {})
            if action in row and not (may_repeat and row[action] == chance):
                cause = f"{pair_place(state, action)} is given twice"
                extra = f" (unknown column {listed(sheet.others)})" if sheet.others else ""
                raise InputError(f"line {line}: {cause}{extra}")
            row[action] = chance
    return Timetable(entries, clock) if clock else entries.get("", {})
