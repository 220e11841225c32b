"""Checks for likely mistakes in a transition table, such as a mistyped state or merged cells."""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np

from drlexact.errors import InputError, listed, quoted
from drlexact.exact.rationals import Indices
from drlexact.files.csv.cells import WILDCARDS, are_fractions
from drlexact.files.csv.sheet import Sheet

_EPISODE_ENDS = ("done", "terminated", "terminal")
_EXPORT_COLUMNS = ("state", "action", "next_state", "probability", "reward")
_ZERO = re.compile(r"[+-]?[0.]*(e[+-]?[0-9]+)?", re.IGNORECASE)
_AS_NAME = "If it is a name, put an apostrophe in front of it"


def refuse_episode_ends(sheet: Sheet) -> None:
    """Refuse a column such as `done`, since the table does not say what follows an episode."""
    for title in sheet.others:
        if title.lower() in _EPISODE_ENDS:
            raise InputError(
                f"the column {quoted(title)} ends episodes, and what follows decides the answer: "
                "remove it, and give the end states rows of their own"
            )


def lookalikes(states: Iterable[str], entered: Iterable[str]) -> dict[str, str]:
    """The states that nothing leads to, each with the state that it may be a misspelling of.

    That one differs only in case, spacing or punctuation at its ends. Something leads to it, or it
    is the initial state, which comes first.
    """
    states, names = list(dict.fromkeys(states)), dict.fromkeys(entered)
    unentered = [state for state in states if state not in names]
    by_folded = {_folded(name): name for name in (states[0], *names)} if unentered else {}
    found = ((state, by_folded.get(_folded(state), state)) for state in unentered)
    return {state: meant for state, meant in found if meant != state}


def check_lookalikes(sheet: Sheet, sources: list[str], successors: list[str]) -> list[str]:
    """Refuse a state that may be a misspelling of another, unless an apostrophe marks it.

    Stored exports may lack the mark where nothing leads to either state. They get a note.
    """
    suspects, notes = lookalikes(sources, successors), []
    entered = set(successors) if suspects else set()
    for row, state in enumerate(sources if suspects else ()):
        if (meant := suspects.pop(state, None)) and not sheet.cells["state"][row].startswith("'"):
            if meant in entered or not _may_be_export(sheet):
                raise InputError(
                    f"line {sheet.lines[row]}: nothing leads to the state {quoted(state)}; did you "
                    f"mean {quoted(meant)}? If not, put an apostrophe in front of it"
                )
            notes.append(f"{quoted(meant)} and {quoted(state)} were read as two different states")
    return notes


def _may_be_export(sheet: Sheet) -> bool:
    """Whether the table has an export's columns in their order, and only fractions in them."""
    rewards = [cell.removeprefix("-") for cell in sheet.distinct("reward")]
    has_columns = tuple(sheet.cells)[:5] == _EXPORT_COLUMNS and not sheet.others
    return has_columns and are_fractions([*sheet.distinct("probability"), *rewards])


def similar_names(kind: str, names: Iterable[str]) -> list[str]:
    """A note if two names look like one, for where that makes no verdict false."""
    firsts: dict[str, str] = {}
    for name in dict.fromkeys(names):
        if (first := firsts.setdefault(_folded(name), name)) != name:
            return [f"{quoted(first)} and {quoted(name)} were read as two different {kind}s"]
    return []


def refuse_comments(sheet: Sheet, successors: list[str]) -> None:
    """Refuse a row that may be commented out: it starts with #, and nothing leads to its state."""
    cells = sheet.cells["state"]
    if marked := [cell for cell in sheet.distinct("state") if cell.startswith("#")]:
        entered = set(successors)
        has_such_names = any(name.startswith("#") for name in entered)
        states = {*entered, *cells}
        for cell in marked:
            if cell.strip() not in entered and (not has_such_names or cell[1:].strip() in states):
                raise InputError(
                    f"line {sheet.lines[cells.index(cell)]}: is {quoted(cell)} a state, or is its "
                    f"row commented out? Delete such a row. {_AS_NAME}"
                )


def refuse_wildcard_states(sheet: Sheet, successors: list[str]) -> None:
    """Refuse `*` as a state that nothing leads to."""
    cells = sheet.cells["state"]
    for cell in sheet.distinct("state"):
        if cell.strip() in WILDCARDS and cell.strip() not in successors:
            raise InputError(
                f"line {sheet.lines[cells.index(cell)]}: {quoted(cell.strip())} cannot stand for "
                f"every state; write a row for each. {_AS_NAME}"
            )


def wildcard_actions(sheet: Sheet) -> list[str]:
    """A note for an action such as `*`, which is read as a name.

    If it was to stand for the actions that a state does not list, the values are the same. If it
    was to complete the rows of those that it does list, they do not sum to 1 and are refused.
    """
    cells = [cell.strip() for cell in sheet.distinct("action") if cell.strip() in WILDCARDS]
    return [f"{quoted(cell)} was read as one action's name, not as every action" for cell in cells]


def check_empty_amounts(sheet: Sheet, column: str, sources: list[str]) -> list[str]:
    """A spreadsheet saves merged cells as one value above empty cells, which would read as 0.

    An empty cell under an amount is taken as 0 only if it belongs to another state, and the table
    never spells 0 out. A note then says so.
    """
    if all(map(str.strip, sheet.distinct(column))):
        return []
    amounts = sheet.numbers(column, empty="")
    zeros = set(filter(_ZERO.fullmatch, set(amounts)))
    below = [k for k in range(1, len(amounts)) if not amounts[k] and amounts[k - 1] not in zeros]
    for row in below:
        if sources[row] == sources[row - 1] or len(zeros) > 1:
            raise InputError(
                f"line {sheet.lines[row]}: the {column} is empty; is it 0, or "
                f"{quoted(amounts[row - 1])} as above, in merged cells? Write it out"
            )
    return [f"an empty {column} was read as 0, and not as the one above it"] if below else []


def refuse_repeats(sheet: Sheet, transitions: Indices) -> None:
    """Refuse repeated transitions that an unread column may be meant to tell apart.

    `transitions` has a code for each row, and rows for the same transition have the same code.
    """
    order = np.argsort(transitions, kind="stable")
    if len(repeats := order[1:][np.diff(transitions[order]) == 0]):
        raise InputError(
            f"line {sheet.lines[repeats.min()]}: this transition is given again, told apart only "
            f"by the unknown column {listed(sheet.others)}; keep one model in a file"
        )


def _folded(name: str) -> str:
    folded = "".join(unicodedata.normalize("NFKC", name).casefold().split())
    return folded.strip(".,;:!?") or folded
