"""Checks for likely mistakes in a transition table, such as a mistyped state or merged cells."""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np

from drlexact.errors import InputError, listed, quoted
from drlexact.exact.rationals import Indices
from drlexact.files.csv.cells import WILDCARDS
from drlexact.files.csv.sheet import Sheet

_EPISODE_ENDS = ("done", "terminated", "terminal")
_ZERO = re.compile(r"[+-]?[0.]*(e[+-]?[0-9]+)?", re.IGNORECASE)
# What pasting leaves in a cell: colour codes, HTML, bold marks, or text after a tab or a break.
_DECORATION = re.compile(r"\x1b\[[0-9;]*m|</?[a-z]{1,6}>|&nbsp;|^\*\*|\*\*$|[\t\n].*", re.DOTALL)
_AS_NAME = "If it is a name, put an apostrophe in front of it"


def refuse_episode_ends(sheet: Sheet) -> None:
    """Refuse a column such as `done`, since the table does not say what follows an episode."""
    for title in sheet.others:
        if title.lower() in _EPISODE_ENDS:
            raise InputError(
                f"the column {quoted(title)} ends episodes, and what follows decides the answer: "
                "remove it, and give the end states rows of their own"
            )


def twins(states: Iterable[str], entered: Iterable[str]) -> dict[str, str]:
    """The states that nothing leads to, each with the state that it looks like a slip for.

    That is a state which something leads to, or else the initial one, which comes first.
    """
    states, names = list(dict.fromkeys(states)), dict.fromkeys(entered)
    unentered = [state for state in states if state not in names]
    likenesses = {_likeness(name): name for name in (states[0], *names)} if unentered else {}
    found = ((state, likenesses.get(_likeness(state), state)) for state in unentered)
    return {state: twin for state, twin in found if twin != state}


def refuse_twins(sheet: Sheet, sources: list[str], successors: list[str]) -> None:
    """Refuse a state that looks like a slip for another, unless an apostrophe marks it."""
    slips = twins(sources, successors)
    if sheet.is_export and slips:  # Exports may lack the apostrophe on the initial state's twin.
        entered = set(successors)
        slips = {state: twin for state, twin in slips.items() if twin in entered}
    for row, state in enumerate(sources if slips else ()):
        if (twin := slips.pop(state, None)) and not sheet.cells["state"][row].startswith("'"):
            raise InputError(
                f"line {sheet.lines[row]}: nothing leads to the state {quoted(state)}; did you "
                f"mean {quoted(twin)}? If not, put an apostrophe in front of it"
            )


def similar_actions(actions: list[str]) -> list[str]:
    """A note if two actions look like one. No value depends on it, so it is no error."""
    firsts: dict[str, str] = {}
    for action in dict.fromkeys(actions):
        if (twin := firsts.setdefault(_likeness(action), action)) != action:
            return [f"{quoted(twin)} and {quoted(action)} were read as two different actions"]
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
            raise _wildcard_error(sheet, "state", cells.index(cell))


def check_wildcard_actions(sheet: Sheet, sources: list[str]) -> list[str]:
    """Refuse `*` as one of several actions of a state. In an export it is a name, with a note."""
    cells = sheet.cells["action"]
    for cell in [cell for cell in sheet.distinct("action") if cell.strip() in WILDCARDS]:
        owners = {state for state, other in zip(sources, cells) if other != cell}
        for row, state in enumerate(sources):
            if cells[row] == cell and state in owners:
                if sheet.is_export:
                    return [f"{quoted(cell)} was read as one action's name, not as every action"]
                raise _wildcard_error(sheet, "action", row)
    return []


def _wildcard_error(sheet: Sheet, column: str, row: int) -> InputError:
    return InputError(
        f"line {sheet.lines[row]}: {quoted(sheet.cells[column][row].strip())} cannot stand for "
        f"every {column}; write a row for each. {_AS_NAME}"
    )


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


def _likeness(name: str) -> str:
    bare = _DECORATION.sub("", name) or name  # A name such as <end> is no HTML tag.
    folded = "".join(unicodedata.normalize("NFKC", bare).casefold().split())
    return folded.strip(".,;:!?") or folded
