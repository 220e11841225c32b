"""The exact least or greatest value over the possible models, by strategy iteration.

Nature picks a corner of each row, and the solver finds the best policy of that model. Nature then
changes the corners that it can strictly improve, judged by the terms of V in order: gain, bias, and
the next. That improves Q for every γ near 1, so no model comes twice. Judging by the gain alone
would stall in an end component, where all corners keep the gain.

The result is proved by the optimality equations. For the greatest value no row of any possible
model beats it; for the least, some policy keeps it in every possible model.
"""

from itertools import count
from typing import NamedTuple

import numpy as np
from gmpy2 import mpq

from drlexact.exact.linear.inverses import Unstable
from drlexact.exact.pooled import Pooled
from drlexact.exact.rationals import Floats, Indices, Mask, magnitude
from drlexact.model.objective import Objective
from drlexact.model.view import RowView
from drlexact.progress import announce
from drlexact.solver.advantages import advantages
from drlexact.solver.bounds.box import Box, ranks
from drlexact.solver.proposals.discounted import guess_values
from drlexact.solver.proposals.policy_iteration import NEAREST_TO_ONE
from drlexact.solver.solution import Solution, solve

_ROUGH_ROUNDS = 8
_SETTLED = 1e-12  # In floats, values that move by less than this share of the rewards are final.


class Extreme(NamedTuple):
    """A possible model whose value is the least, or the greatest, in every state at once.

    For the least, `policy` earns at least that value in every possible model.
    """

    model: RowView
    policy: Indices
    keys: Indices  # They give its corners.


def extreme(box: Box, side: int, keys: Indices | Floats, *, total: bool = False) -> Extreme:
    """For the gain, or for the gain and then the bias. The first model has `box.corner(keys)`."""
    keys = in_order(keys)
    model, rounds = box.model(keys, side, Objective("until" if total else "average")), count(1)
    while True:
        announce(f"finding the {'best' if side > 0 else 'worst'} model: round {next(rounds)}")
        sharper, better, policy = _improved(box, side, keys, model)
        if policy is not None:
            return Extreme(model, policy, keys)
        keys, model = sharper, better


def _improved(
    box: Box, side: int, keys: Indices, model: RowView
) -> tuple[Indices, RowView, Indices | None]:
    """Nature's next keys and their model; and an optimal policy, if they change no value."""
    solution, criteria, asked = solve(model), [], int(model.objective.is_total)
    tied, earlier = np.arange(len(box)), Pooled.constant(box.size)
    for order in range(asked + 2):
        term = _term(solution, order)
        by_entry = term[box.lower.columns]
        criteria.append(side * ranks(by_entry + box.rewards(side) if order else by_entry))
        # The present keys come last, so that a corner changes only if it is strictly improved.
        sharper = in_order(*criteria, keys)
        better = box.model(sharper, side, model.objective)
        extras = (Pooled(*better.reward_levels)[tied], earlier[box.owners[tied]] * -1)
        test = advantages(better, tied, term, *(extras if order else ()))
        tied, earlier = test.tied, earlier + term
        scores = np.bincount(tied, minlength=len(box))
        if (test.sizes > 0).any() or not box.states_of(scores > 0).all():
            return sharper, better, None
        scores[solution.gain_policy] *= 2
        policy = model.first_best_rows(scores)
        if order == asked and not _may_linger(
            box.take(tied if side > 0 else policy), side, term, order
        ):
            break
    return sharper, better, policy


def in_order(*criteria: Indices | Floats) -> Indices:
    """A different key for each entry. The first criterion counts most."""
    keys = np.empty(len(criteria[0]), dtype=np.int64)
    keys[np.lexsort(criteria[::-1])] = np.arange(len(keys))
    return keys


def _term(solution: Solution, order: int) -> Pooled:
    if order > 1:
        return Pooled.regathered(solution.term(order)).merged()
    return Pooled.regathered(solution.biases if order else solution.state_gains).merged()


def _may_linger(rows: Box, side: int, term: Pooled, order: int) -> bool:
    """Whether nature might change the term by keeping a run for ever on these rows, which all tie.

    The gain then becomes an average of their rewards. The bias loses its own average.
    """
    change = term[rows.graph.sources] * -1
    change = change if order else change + rows.rewards(side)
    is_tempting: Mask = rows.some((side * change.values > 0)[change.codes])
    if not is_tempting.any():
        return False
    return bool(is_tempting[rows.end_components()[0]].any())


def rough_keys(box: Box, side: int, keys: Indices | Floats) -> Indices | Floats:
    """Keys that are likely to give the extreme model, from the same iteration in floats."""
    scale = mpq(2) ** -magnitude(np.concatenate(box.reward_ends))
    rewards, before = (box.rewards(side).values * scale).astype(float)[box.kinds], np.inf
    for _ in range(_ROUGH_ROUNDS):
        try:
            exact = guess_values(box.model(keys, side, Objective()), NEAREST_TO_ONE)
        except Unstable:
            break
        values = (exact * scale).astype(float)
        sharper = side * (values[box.lower.columns] + NEAREST_TO_ONE * rewards)
        is_same = np.array_equal(box.rough_corner(sharper), box.rough_corner(keys.astype(float)))
        if is_same or np.abs(values - before).max() < _SETTLED:
            return sharper
        keys, before = sharper, values
    return keys
