"""The totals that the series near γ = 1 does not give, and that are therefore refused."""

import numpy as np

from drlexact.exact.polynomial.rational_functions import RationalFunction
from drlexact.exact.polynomial.signs import Place, vanishes
from drlexact.parametric.function_model import FunctionModel
from drlexact.solver.solution import can_miss_cheaply, refuse_discounting, require_limit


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
