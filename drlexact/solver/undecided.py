"""The verdicts that the rounding of the input leaves open.

A trap is proved for the model as read. It is reported as undecided instead if numbers that round to
the same digits could make its loss vanish. That needs no proof, so it is judged in floats.
"""

from itertools import count
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from gmpy2 import mpq

from drlexact.exact.digraph import Digraph
from drlexact.exact.rationals import ZERO, Floats, Indices, Mask, distinct, size_of
from drlexact.exact.sharing import read_only
from drlexact.model.view import RowView
from drlexact.solver.solution import clock_of, solve

if TYPE_CHECKING:
    from drlexact.solver.gain_errors import GainErrors
    from drlexact.solver.sensitivity import Sensitivity

_LAST_ORDER = 3  # Rounded numbers decide no difference that first shows at a higher order.
_MIXING_STEPS = 64


class RowVerdicts(NamedTuple):
    """Of the rows that lose gain in the model as read, each is a trap or is undecided."""

    traps: Mask
    undecided: Mask


def row_verdicts(view: RowView, min_loss: mpq = ZERO) -> RowVerdicts:
    """The rows that lose more than `min_loss`, split by whether rounding could explain that."""
    return _row_verdicts(view, min_loss) if min_loss else view.cached(_row_verdicts)


def _row_verdicts(view: RowView, min_loss: mpq = ZERO) -> RowVerdicts:
    if view.objective.deadline:
        return RowVerdicts(*clock_of(view).whole.verdicts(min_loss))
    losing = ~solve(view).safe_rows
    if min_loss:
        losing[losing] = solve(view).row_losses[losing] > min_loss
    undecided = np.zeros_like(losing)
    if view.rounding is not None and losing.any():
        errors = view.cached(_gain_errors)
        undecided[losing] = errors.could_explain(np.flatnonzero(losing), size_of(min_loss))
    return RowVerdicts(read_only(losing & ~undecided), read_only(undecided))


def _gain_errors(view: RowView) -> "GainErrors":
    from drlexact.solver.gain_errors import GainErrors  # Exact models never pay for the import.

    return GainErrors(view)


def worse_states(view: RowView, start: int, min_loss: mpq = ZERO) -> Mask:
    """The states whose gain is below that of `start` by more than `min_loss` and rounding."""
    if view.objective.deadline:
        return clock_of(view).whole.worse_states(start, min_loss)
    levels, codes = distinct(solve(view).state_gains)
    drops = levels[codes[start]] - min_loss - levels
    is_worse = (drops > 0)[codes]
    if view.rounding is None or not is_worse.any():
        return is_worse
    errors = view.cached(_gain_errors)
    possible = errors.below[start] + errors.above
    return is_worse & (np.array(list(map(size_of, drops)))[codes] >= possible)


def possibly_optimal_rows(view: RowView) -> Mask:
    """A*, and the rows that miss it by no more than the rounding of the input could explain."""
    return solve(view).blackwell_rows if view.rounding is None else view.cached(_possibly_optimal)


def _possibly_optimal(view: RowView) -> Mask:
    from drlexact.solver.sensitivity import MARGIN

    solution, errors = solve(view), view.cached(_gain_errors)
    model, policy, orders = errors.model, solution.policy, solution.losing_orders
    undecided = row_verdicts(view).undecided
    possible = undecided | (orders > _LAST_ORDER)
    lower_terms, lower_errors = solution.state_gains, errors.above
    for order in count(1):
        compared = np.flatnonzero((orders == order) | (undecided & (order == 1)))
        if not (len(compared) or ((orders > order) & ~possible).any()):
            break
        term, owners = solution.term(order), view.row_states[compared]
        shifts = model.shifts(term) + MARGIN * model.rounding.rewards
        term_errors = _term_errors(model, policy, shifts + lower_errors[view.row_states])
        gaps = model.shortfalls(compared, term, view.row_rewards[compared], -lower_terms[owners])
        changes = view.matrix.floats[compared] - view.matrix.floats[policy[owners]]
        bounds = shifts[compared] + shifts[policy[owners]] + abs(changes) @ term_errors
        possible[compared[(gaps <= bounds) & (bounds > 0)]] = True
        if order == 1:
            possible |= _leading_to(view, owners[undecided[compared] & (gaps < -bounds)])
        lower_terms, lower_errors = lower_terms + term, lower_errors + term_errors
    return read_only(possible)


def _term_errors(model: "Sensitivity", policy: Indices, by_row: Floats) -> Floats:
    """The error in a term of the series: what adds up until a run reaches its class's likeliest
    state, and with several classes, the error in the constant of each."""
    from drlexact.solver.sensitivity import Runs

    chain = model.view.matrix.take(policy)
    graph, visits = Digraph.of(chain), np.ones(len(policy))
    for _ in range(_MIXING_STEPS):
        visits = (visits + visits @ chain.floats) / 2
    recurrent = np.flatnonzero(graph.closed())
    recurrent = recurrent[np.argsort(-visits[recurrent], kind="stable")]
    _, firsts, classes = np.unique(
        graph.components[recurrent], return_index=True, return_inverse=True
    )
    ends, at_end = np.zeros(len(policy), dtype=bool), np.zeros(len(policy))
    ends[recurrent[firsts]] = True
    runs = Runs(model, policy, ends, by_row[policy] > 0)
    totals = np.abs(runs.totals(model.per_stay(by_row), at_end))
    np.maximum.at(at_end, recurrent[firsts][classes], totals[recurrent])
    if len(firsts) == 1 or not at_end.any():
        return totals
    return np.abs(runs.totals(model.per_stay(by_row), at_end))


def _leading_to(view: RowView, states: Indices) -> Mask:
    """The rows that move on toward these states without a trap.

    In those states an undecided action would be the best if it were a tie. The way there might then
    be the best too, although it is a detour in the model as read.
    """
    allowed = np.flatnonzero(~row_verdicts(view).traps)
    taken = view.matrix.take(allowed)
    graph = Digraph.of(taken, view.row_states[allowed])
    moves_on = graph.reversed().reachable(states)[graph.targets] & (graph.targets != graph.sources)
    leading = np.zeros(len(view.matrix), dtype=bool)
    leading[allowed[taken.rows[moves_on]]] = True
    return leading
