"""A total of rewards until the run would overspend another, as in `R=? [ C{"fuel"}<=B ]`.

What is left of the allowance becomes part of the state. Cycles that cost nothing can earn without
end, so this is a question about totals, and not one for the induction of a deadline.
"""

import math
from dataclasses import replace

import numpy as np
from gmpy2 import mpq

from drlexact.errors import InputError, LimitError
from drlexact.exact.matrix import Matrix, starts_of
from drlexact.exact.pooled import Pooled, product
from drlexact.exact.rationals import ZERO, Indices, over_common_denominator
from drlexact.model.objective import Deadline, Objective
from drlexact.model.view import RowView
from drlexact.model.world import World
from drlexact.questions.asking import with_rewards
from drlexact.questions.deadlines import counted_costs, inclusive
from drlexact.solver.solution import Totals, solve, unnamed_view

MOST_TRANSITIONS = 10**7


def totals_within(world: World, view: RowView, allowance: Deadline) -> Totals:
    """The best totals of `view`. A move that costs too much ends the run, and earns nothing.

    The model's own states, with the whole allowance, keep their numbers.
    """
    if view.is_uncertain:
        raise InputError("a total that is bounded by a reward needs exact numbers")
    matrix, size = view.matrix, len(view.states)
    costs, layers = _whole_costs(world, allowance)
    # Layer k is a copy of the model in which k units are spent. One last state ends the run.
    layer, entries = np.divmod(np.arange(layers * len(costs)), len(costs))
    spent, end = layer + costs[entries], layers * size
    fits, rows = spent < layers, layer * len(matrix) + matrix.rows[entries]
    weights, scales = matrix.weights[entries], np.tile(matrix.scales, layers)
    places = np.arange(len(entries))
    paid = Matrix.from_entries(rows, places, weights * fits, scales, len(entries))
    rewards = product(paid, Pooled.of(view.rewards_by_entry())[entries]).expanded()
    targets = np.where(fits, spent * size + matrix.columns[entries], end)
    moves = Matrix.from_entries(
        np.append(rows, len(scales)),
        np.append(targets, end),
        np.append(weights, 1),
        np.append(scales, 1),
        end + 1,
    )
    first_rows = starts_of(np.append(np.tile(np.diff(view.first_rows), layers), 1))
    unrolled = unnamed_view(first_rows, moves, np.append(rewards, ZERO), view.objective)
    return solve(replace(unrolled, states=(*tuple(view.states) * layers, ""))).totals


def _whole_costs(world: World, allowance: Deadline) -> tuple[Indices, int]:
    """The cost of each entry in the largest common unit, and how many amounts a run can spend."""
    assert allowance.structure is not None
    paying = with_rewards(world.view, counted_costs(world, allowance.structure), Objective())
    costs = Pooled.of(paying.rewards_by_entry())
    ticks, ticks_per_unit = over_common_denominator(costs.values)
    unit = math.gcd(*ticks)
    most = mpq(inclusive(allowance, costs.values).allowance) * ticks_per_unit
    layers = int(most // unit) + 1 if unit else 1
    if layers * len(costs) > MOST_TRANSITIONS:
        raise LimitError(
            f"with a copy for each amount that can be spent, the model has more than "
            f"{MOST_TRANSITIONS:,} transitions"
        )
    return np.array([int(min(own // (unit or 1), layers)) for own in ticks])[costs.codes], layers
