"""Exact bounds on a total for which a run must arrive, where it could miss the goal at no cost.

With a small toll on each step before the goal, a miss has an infinite total, as the question
demands. The extreme model for a small enough toll is also extreme without it. The optimality
equations show whether the toll was small enough.
"""

import math
from dataclasses import replace

import numpy as np
from gmpy2 import mpq

from drlexact.exact.pooled import Pooled
from drlexact.exact.rationals import Indices, Mask, magnitude
from drlexact.model.objective import Objective
from drlexact.model.view import RowView
from drlexact.solver.advantages import Advantages, advantages
from drlexact.solver.bounds.box import Box, ranks
from drlexact.solver.bounds.corners import extreme, in_order
from drlexact.solver.bounds.fixed_point import FixedPoint
from drlexact.solver.bounds.gains import staying_gains
from drlexact.solver.bounds.values import Totals, with_infinities
from drlexact.solver.solution import evaluate_chain, solve

_FIRST_TOLL = mpq(1, 2**24)  # As a share of the largest reward.


def arriving_totals(box: Box, has_arrived: Mask, miss: int, side: int) -> tuple[Totals, Indices]:
    """The extreme totals, and for the least a policy that attains them.

    Where a run may reach a cycle of negative cost, there may be no total, and the bound is ±∞.
    """
    (least, most), is_running = box.reward_ends, ~has_arrived[box.owners]
    scale = FixedPoint.resolving(box.reward_ends)
    staying, can_stay, _ = staying_gains(box.take(np.flatnonzero(is_running)), scale, -miss)
    is_undefined = box.reaching(can_stay & (miss * staying < 0))
    kinds = box.kinds + len(least) * is_running[box.lower.rows]
    keys, share = np.zeros(len(kinds), dtype=np.int64), _FIRST_TOLL
    while True:
        toll = miss * share * mpq(2) ** magnitude(np.concatenate((least, most)))
        ends = np.concatenate((least, least + toll)), np.concatenate((most, most + toll))
        tolled, policy, keys = extreme(
            replace(box, kinds=kinds, reward_ends=ends), side, keys, total=True
        )
        drifts, model = Pooled.of(solve(tolled).state_gains), box.model(keys, side, Objective())
        totals = evaluate_chain(model.matrix.take(policy), model.row_rewards[policy]).pooled_term(1)
        criteria = drifts[box.lower.columns], totals[box.lower.columns] + box.rewards(side)
        sharper = in_order(*(side * ranks(criterion) for criterion in criteria), keys)
        rows = np.flatnonzero((~drifts.nonzero() & ~is_undefined)[box.owners])
        own, other = (
            _advantages(view, rows, drifts, totals)
            for view in (model, box.model(sharper, side, Objective()))
        )
        if (
            (own.sizes <= 0).all()
            and (other.sizes <= 0).all()
            and not np.isin(policy, other.losing).any()
        ):
            found = with_infinities(totals.expanded(), drifts.expanded())
            return np.where(is_undefined, side * math.inf, found), policy
        share *= share


def _advantages(model: RowView, rows: Indices, drifts: Pooled, totals: Pooled) -> Advantages:
    """Of those rows after which the total stays finite."""
    rows = advantages(model, rows, drifts).tied
    return advantages(model, rows, totals, Pooled(*model.reward_levels)[rows])
