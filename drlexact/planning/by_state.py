"""The solver's arrays as the tables by state that users get."""

from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import partial

import numpy as np
from gmpy2 import mpq

from drlexact.exact.enclosure import reported
from drlexact.exact.rationals import Mask, Rationals
from drlexact.model.view import RowView
from drlexact.results.columns import ByState
from drlexact.results.result import ByName, Value, fractions_of, plain
from drlexact.solver.solution import Totals

Total = Fraction | float  # The only floats are math.inf and -math.inf.
UNDEFINED = "undefined"


def signed_fractions(view: RowView, values: Rationals) -> Callable[[int], Fraction]:
    """Each of the solver's values in the user's sign, converted on access."""
    fraction = fractions_of(values)
    return lambda position: view.objective.signed(fraction(position))


def signed_total(view: RowView, total: mpq | float) -> Total:
    """A total of the solver's in the user's sign."""
    return view.objective.signed(total if isinstance(total, float) else reported(total))


def totals_by_state(view: RowView, totals: Totals) -> ByState[Total]:
    """Reading a total that does not exist raises the error that names its cycle."""
    return view.by_state(lambda state: signed_total(view, totals[state]))


def shown_totals(view: RowView, totals: Totals) -> ByState[Total | str]:
    """The totals for a table, in which one that does not exist is `UNDEFINED`.

    Without a total from the initial state there is no answer, so that is refused."""
    totals[view.start]
    return view.by_state(partial(shown_total, view, totals))


def shown_total(view: RowView, totals: Totals, state: int) -> Total | str:
    return signed_total(view, totals[state]) if totals.exists(state) else UNDEFINED


def total_text(total: Total | str) -> str | None:
    """A total as JSON has it."""
    if isinstance(total, str):
        return None
    return str(total) if isinstance(total, float) else plain(total)


def marked_actions(view: RowView, marked: Mask) -> ByState[list[str]]:
    """`{state: its marked actions}`, for the states that have any."""

    def actions(state: int) -> list[str]:
        return [view.row_actions[row] for row in view.rows_of(state) if marked[row]]

    return ByState(_owners(view, marked), actions, view.states, view.actions, blank=[])


def marked_values(
    view: RowView, marked: Mask, make: Callable[[int], Value]
) -> ByState[Mapping[str, Value]]:
    """`{state: {action: make(its row)}}` for the marked rows, and the states that have any."""

    def values(state: int) -> Mapping[str, Value]:
        rows = {view.row_actions[row]: row for row in view.rows_of(state) if marked[row]}
        return ByName(rows, make)

    return ByState(_owners(view, marked), values, view.states, view.actions, blank={})


def _owners(view: RowView, marked: Mask) -> dict[str, int]:
    return {view.states[state]: state for state in np.unique(view.row_states[marked]).tolist()}
