"""The solver's arrays as the tables by state that users get."""

import math
from collections.abc import Callable, Mapping
from fractions import Fraction

import numpy as np
from gmpy2 import mpq

from drlexact.exact.rationals import Mask, Rationals, exact_text, to_fraction
from drlexact.model.view import RowView
from drlexact.results.columns import ByState
from drlexact.results.result import ByName, Value, fractions_of

Total = Fraction | float  # The only floats are math.inf and -math.inf.


def signed_fractions(view: RowView, values: Rationals) -> Callable[[int], Fraction]:
    """Each of the solver's values in the user's sign, converted on access."""
    fraction = fractions_of(values)
    return lambda position: view.objective.signed(fraction(position))


def total_of(view: RowView, gain: mpq, bias: Callable[[], mpq]) -> Total:
    """The expected total in the user's sign: the bias if the gain is 0, and otherwise infinite."""
    if gain:
        return view.objective.signed(math.inf if gain > 0 else -math.inf)
    return to_fraction(view.objective.signed(bias()))


def total_text(total: Total) -> str:
    return str(total) if isinstance(total, float) else exact_text(total)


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
