"""The expected total reward as a function of the parameter, which may be infinite."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Literal

import numpy as np

from drlexact.exact.polynomial.algebraic import Algebraic
from drlexact.exact.polynomial.rational_functions import RationalFunction
from drlexact.parametric.function_model import FunctionModel
from drlexact.parametric.signs import Place, vanishes
from drlexact.solver.solution import can_miss_cheaply, refuse_discounting, require_limit

if TYPE_CHECKING:
    import sympy

# A total is infinite where the gain is not 0. It is None if the gain is 0 at only some values.
Total = RationalFunction | Literal["inf", "-inf"] | None


def total_between(
    model: FunctionModel,
    gain: RationalFunction,
    bias: Callable[[], RationalFunction],
    lower: Algebraic,
    upper: Algebraic,
) -> Total:
    """The total in the user's sign, on an open interval; or at a point, if the ends are equal."""
    chart = model.chart(model.signed(gain))
    if not (sign := chart.sign(Place(lower, lower < upper))):
        return model.signed(bias())
    if (root := chart.next_root(lower)) is not None and root < upper:
        return None
    return "inf" if sign > 0 else "-inf"


def require_costly_misses(model: FunctionModel) -> None:
    """Refuse a total that must arrive, if for some value a run could miss the goal at no cost."""
    if not model.view.objective.must_arrive:
        return
    charts = [model.chart(model.signed(row.reward)) for row in model.rows]
    is_zero = np.array([bool(chart.roots) or 0 in chart.signs for chart in charts])
    if can_miss_cheaply(model.view, is_zero, np.array([-1 in chart.signs for chart in charts])):
        refuse_discounting("the analysis of a parameter")


def require_settling(
    model: FunctionModel, rows: list[int], gain: RationalFunction, place: Place
) -> None:
    """Refuse the total of the policy that takes `rows`, if its partial sums have no limit."""
    view = model.view
    if not vanishes(gain.top, place):
        return
    differs = view.rewards_by_entry() != view.row_rewards[view.matrix.rows]
    is_paying = ~view.matrix.where(differs).is_empty
    is_paying[rows] |= [not vanishes(model.rows[row].reward.top, place) for row in rows]
    require_limit(view, np.array(rows), is_paying)


def total_formula(model: FunctionModel, total: Total) -> "sympy.Expr | None":
    import sympy

    if isinstance(total, RationalFunction):
        return model.formula(total)
    return {"inf": sympy.oo, "-inf": -sympy.oo, None: None}[total]


def total_text(model: FunctionModel, total: Total) -> str:
    if isinstance(total, RationalFunction):
        return model.text(total)
    return total or "infinite, except where the gain is 0"
