"""The section on a deadline: how the verdicts change as the allowance runs out."""

from collections import defaultdict
from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from drlexact.display.pages.page import Page
from drlexact.errors import CommandName, Message
from drlexact.exact.rationals import Indices, to_fraction
from drlexact.model.objective import Deadline
from drlexact.model.view import RowView
from drlexact.results.rendering import ResultTable
from drlexact.results.wording import cell, counted
from drlexact.solver.verdicts import judged_clock

MOST_READINGS, _MOST_CHANGES = 1000, 100_000
_TITLES = ("safe actions", "undecided", "trap actions")
# For each state, the readings at which a verdict changes, and then each action's place in _TITLES.
_Changes = dict[int, list[tuple[Fraction, Indices]]]


def add_deadline(page: Page, view: RowView, deadline: Deadline) -> None:
    lines: list[str] = [
        f"The picture, the panel, and the tables of traps and states are for a run with "
        f"{deadline.amount(deadline.allowance)} left."
    ]
    if (changes := _changes(view, deadline)) is None:
        cause = "The verdicts with less left are too costly for this page; "
        lines.append(Message(cause, CommandName("analyze"), " writes a timetable."))
    elif changes:
        lines.append(
            f"In {counted(len(changes), 'state')} the verdicts depend on what is left. "
            "A row holds from its amount upward, until the state's next row."
        )
    else:
        lines.append("No verdict depends on what is left.")
    page.add_section(
        "deadline", "The deadline", lines, tables=[_table(view, deadline, changes or {})]
    )


def _changes(view: RowView, deadline: Deadline) -> _Changes | None:
    """Only the states whose verdicts change; or None if there are too many readings or changes."""
    if deadline.structure is None and deadline.allowance > MOST_READINGS:
        return None
    changes: _Changes = defaultdict(list)
    before, count = np.full(len(view.matrix), -1), -len(view.states)
    for reading, stage in enumerate(judged_clock(view).stages()):
        traps, undecided = stage.verdicts()
        places, left = 2 * traps + undecided, to_fraction(stage.left)
        states = np.flatnonzero(view.per_state(np.logical_or, places != before)).tolist()
        before, count = places, count + len(states)
        if reading > MOST_READINGS or count > _MOST_CHANGES:
            return None
        for state in states:
            changes[state].append((left, places[view.rows_of(state)]))
    return {state: own for state, own in changes.items() if len(own) > 1}


def _table(view: RowView, deadline: Deadline, changes: _Changes) -> ResultTable:
    has_undecided = any(1 in places for own in changes.values() for _, places in own)
    shown = (0, 1, 2) if has_undecided else (0, 2)

    def rows() -> Iterator[tuple[object, ...]]:
        for state, own in changes.items():
            for left, places in own:
                pairs = list(zip(view.actions_of(state), places.tolist()))
                sets = ([action for action, place in pairs if place == k] for k in shown)
                yield view.states[state], left, *sets

    clock = f"{cell(deadline.structure or 'steps')} left"
    header = ("state", clock, *(_TITLES[k] for k in shown))
    return ResultTable("Verdicts by what is left", header, rows, sum(map(len, changes.values())))
