"""From the sweep's stretches to cells: each gets a verdict, and equal neighbours are joined."""

from collections import Counter
from collections.abc import Iterable
from fractions import Fraction
from itertools import chain
from typing import NamedTuple

import numpy as np

from drlexact.exact.polynomial.algebraic import Algebraic
from drlexact.exact.polynomial.rational_functions import RationalFunction
from drlexact.exact.rationals import Mask
from drlexact.parametric.advisor_functions import AdvisorFunctions
from drlexact.parametric.breakpoints import Interval, told_apart
from drlexact.parametric.cells import Cell, CellViolation
from drlexact.parametric.chain import Functions
from drlexact.parametric.function_model import FunctionModel
from drlexact.parametric.sweep import Stretch, sweep
from drlexact.safety.violations import counted_states, failed_clauses

Fault = tuple[int, int | None]  # A state, with the trap row that is taken there or else None.


class _Judge:
    """Applies Definition 8 to the advisor, on one stretch at a time."""

    def __init__(
        self, model: FunctionModel, epsilon: Fraction | None, reachable_only: bool
    ) -> None:
        view, level = model.view, RationalFunction.constant(epsilon or 0)
        self._view, self._states = view, counted_states(view, reachable_only)
        # For each row that the advisor takes, the sign of its probability less ε.
        self._margins = {
            row: model.chart(chance - level)
            for row, chance in enumerate(model.advisor or ())
            if chance
        }

    def marks(self) -> list[Algebraic]:
        """The values of the parameter at which some probability of the advisor equals ε."""
        return [root for chart in self._margins.values() for root in chart.roots]

    def faults(self, stretch: Stretch) -> list[Fault]:
        view, margins, orders = self._view, self._margins, stretch.losing_orders

        def marked(rows: Iterable[int]) -> Mask:
            return np.isin(np.arange(len(view.matrix)), list(rows))

        traps, is_rare = failed_clauses(
            view,
            self._states,
            taken=marked(margins),
            frequent=marked(row for row in margins if margins[row].sign(stretch.place) > 0),
            traps=marked(row for row in orders if not orders[row]),
            optimal=~marked(orders),
        )
        found: list[Fault] = list(zip(view.row_states[traps].tolist(), traps.nonzero()[0].tolist()))
        return found + [(state, None) for state in is_rare.nonzero()[0].tolist()]


class _CellDraft(NamedTuple):
    """What is kept of a stretch, or of several adjacent ones that have the same answers."""

    lower: Algebraic
    upper: Algebraic
    trap_rows: frozenset[int]
    worse_rows: frozenset[int]
    faults: list[list[Fault]]  # Those of each stretch.
    gains: Functions
    biases: Functions | None

    def answers(self) -> tuple[object, ...]:
        return self.trap_rows, self.worse_rows, not self.faults[0]


def partition(
    model: FunctionModel,
    advisor: AdvisorFunctions | None = None,
    epsilon: Fraction | None = None,
    reachable_only: bool = False,
) -> tuple[Cell, ...]:
    """Intervals and the points between them. Each point differs from an interval beside it."""
    model.require_costly_misses()
    judge, parts = _Judge(model, epsilon, reachable_only), list[_CellDraft]()
    for stretch in sweep(model, judge.marks()):
        orders, values = stretch.losing_orders, stretch.series.chain
        if model.view.objective.is_total:
            gain = values.term(0)[model.view.start]
            model.require_settling(stretch.series.policy, gain, stretch.place)
        parts.append(
            _CellDraft(
                stretch.place.point,
                stretch.upper,
                frozenset(row for row, order in orders.items() if not order),
                frozenset(orders),
                [[] if model.advisor is None else judge.faults(stretch)],
                values.term(0),
                values.term(1) if model.view.objective.is_total else None,
            )
        )
        last = parts[-3:]
        if stretch.place.above and len(last) == 3 and len({part.answers() for part in last}) == 1:
            # Equal Blackwell sets have the same optimal policies, and so the same functions.
            faults = [found for part in last for found in part.faults]
            parts[-3:] = [last[0]._replace(upper=stretch.upper, faults=faults)]
    ends, cells = told_apart([parts[0].lower, *(part.upper for part in parts[::2])]), []
    for position, part in enumerate(parts):
        is_point = bool(position % 2)
        lower, upper = ends[(position + 1) // 2], ends[position // 2 + 1]
        cells.append(
            Cell(
                Interval(model.variable, lower, upper, is_point, is_point),
                None if model.advisor is None else not part.faults[0],
                tuple(_violations(model, part)),
                part.trap_rows,
                part.worse_rows,
                part.gains,
                part.biases,
                model,
                advisor,
            )
        )
    return tuple(cells)


def _violations(model: FunctionModel, part: _CellDraft) -> Iterable[CellViolation]:
    view, counts = model.view, Counter(chain.from_iterable(part.faults))
    for state, row in sorted(counts, key=lambda fault: (fault[0], fault[1] is None, fault[1])):
        optimal = (view.row_actions[r] for r in view.rows_of(state) if r not in part.worse_rows)
        yield CellViolation(
            view.states[state],
            "optimal_too_rare" if row is None else "trap_action",
            None if row is None else view.row_actions[row],
            tuple(optimal),
            counts[state, row] == len(part.faults),
        )
