"""The series of V and Q in powers of 1 − γ, and the action sets that lead from A⁰ down to A*."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, partial
from typing import Any

import numpy as np

from drlexact.errors import LimitError
from drlexact.exact.rationals import Rationals, to_fraction
from drlexact.inputs.numbers import Number, count
from drlexact.model.mdp import MDP
from drlexact.model.view import row_view
from drlexact.planning.scope import NominalResult
from drlexact.progress import announce
from drlexact.results.columns import ByState
from drlexact.results.rendering import ResultTable
from drlexact.results.result import plain
from drlexact.results.wording import cell
from drlexact.solver.solution import TIED, require_blackwell, solve

# Term k has about k times the digits of the gain, so the whole grows as rows × order².
MAX_SERIES_SIZE = 10**8
MAX_ORDER = 5000
_TERMS_SHOWN = 6


@dataclass(frozen=True, repr=False, eq=False)
class Series(NominalResult):
    """V = c₀ + c₁(1−γ) + … near γ = 1. Each part is computed on first use.

    If the model minimises, the terms are those of its least discounted cost.

    Attributes:
        mdp: The model.
        order: The highest power of 1 − γ whose coefficient is given.
    """

    mdp: MDP
    order: int

    @cached_property
    def laurent(self) -> ByState[list[Fraction]]:
        """For each state, the coefficients of V(s, ·): c₀ is the gain, and c₁ the bias."""
        view = row_view(self.mdp)
        return view.by_state(self._coefficients(solve(view).term))

    @cached_property
    def action_laurent(self) -> ByState[Mapping[str, list[Fraction]]]:
        """For each state and action, the coefficients of Q(s, a, ·)."""
        view = row_view(self.mdp)
        rows = np.arange(len(view.matrix))
        return view.by_action(self._coefficients(partial(solve(view).action_terms, rows)))

    @cached_property
    def losing_order(self) -> ByState[Mapping[str, int | None]]:
        """The first order at which Q is worse than V, however high; None for the actions of A*."""
        view = row_view(self.mdp)
        orders = solve(view).losing_orders.tolist()
        return view.by_action(lambda row: None if orders[row] == TIED else orders[row])

    @cached_property
    def optimal_by_order(self) -> ByState[list[list[str]]]:
        """For each state, a list whose entry k holds the actions whose Q agrees with V through
        order k. The first is A⁰, and the list runs past `order` if it must, to end in A*.

        A policy drawn from entry k has the terms of V through order k − 1. So it is (k−2)-discount
        optimal, and in general no more: one drawn from A⁰ can lose all its gain.
        """
        view = row_view(self.mdp)
        orders = solve(view).losing_orders

        def sets(state: int) -> list[list[str]]:
            own = {view.row_actions[row]: orders[row] for row in view.rows_of(state)}
            last = max(self.order, *(order for order in own.values() if order != TIED), 0)
            return [[action for action in own if own[action] > k] for k in range(last + 1)]

        return view.by_state(sets)

    def _coefficients(self, term: Callable[[int], Rationals]) -> Callable[[int], list[Fraction]]:
        """A function that gives the terms of one state or row, in the user's sign."""
        signed, terms = row_view(self.mdp).objective.signed, []
        for order in range(self.order + 1):
            announce(f"term {order} of {self.order}")
            terms.append(term(order))
        return lambda index: [to_fraction(signed(values[index])) for values in terms]

    def _json(self) -> dict[str, Any]:
        parts = ("order", "laurent", "action_laurent", "losing_order", "optimal_by_order")
        return {part: plain(getattr(self, part)) for part in parts}

    def _summary(self) -> list[str]:
        initial = self.mdp.initial
        powers = ["", "·(1−γ)", *(f"·(1−γ)^{k}" for k in range(2, _TERMS_SHOWN))]
        lead = " + ".join(cell(c) + power for c, power in zip(self.laurent[initial], powers))
        lines = [f"V({cell(initial)}) = {lead.replace('+ -', '- ')} + …"]
        if self.order >= _TERMS_SHOWN:
            lines.append(
                f"The first {_TERMS_SHOWN} terms are shown; the JSON has all up to c{self.order}."
            )
        return lines

    def tables(self) -> list[ResultTable]:
        shown = min(self.order + 1, _TERMS_SHOWN)

        def rows() -> Iterator[tuple[object, ...]]:
            for state, terms in self.laurent.items():
                orders = self.losing_order[state].items()
                losers = [f"{action} at {order}" for action, order in orders if order is not None]
                yield state, *terms[:shown], losers

        header = ("state", *(f"c{k}" for k in range(shown)), "loses at order")
        return [ResultTable("Terms of the series", header, rows, len(self.laurent))]


def laurent(mdp: MDP, order: Number) -> Series:
    """The series of V and Q in powers of 1 − γ, exactly.

    Near γ = 1, V(s, γ) = c₀ + c₁(1−γ) + c₂(1−γ)² + …. This is the Laurent series of the
    unnormalised value, multiplied by 1 − γ.

    Args:
        mdp: The model.
        order: The highest power of 1 − γ to give, at least 0.

    Returns:
        The series, which is computed when it is first read.

    >>> cycle = MDP({"a": {"go": "b"}, "b": {"go": "a"}}, {"a": 1})
    >>> laurent(cycle, 2).laurent["a"]
    [Fraction(1, 2), Fraction(1, 4), Fraction(1, 8)]
    """
    rows, highest = len(row_view(mdp).matrix), count("order", order)
    if highest > (most := min(math.isqrt(MAX_SERIES_SIZE // rows), MAX_ORDER)):
        raise LimitError(f"for a model of this size the series is limited to order {most:,}")
    require_blackwell(row_view(mdp), "the series")
    return Series(mdp, highest)
