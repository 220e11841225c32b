"""Grading a policy by what it earns. Only what it loses in every possible model counts."""

import numpy as np

from drlexact.exact.rationals import ZERO, Mask
from drlexact.model.policy import Policy
from drlexact.model.view import RowView
from drlexact.oracle.options import Grade
from drlexact.planning.timetables import policy_values, timeline
from drlexact.solver.solution import clock_of, evaluate_chain, policy_totals, solve
from drlexact.solver.verdicts import bounds, possibly_optimal_rows, row_verdicts


def graded(view: RowView, policy: Policy) -> tuple[Grade, Mask]:
    """The policy's grade, and the states that keep it from the next one."""
    if view.objective.deadline:
        return _graded_by_the_clock(view, policy)
    taken = policy.row_chances != 0
    if (takes_trap := view.per_state(np.logical_or, taken & row_verdicts(view).traps)).any():
        return "trap-taking", takes_trap
    solution, chain = solve(view), evaluate_chain(*policy.chain())
    strays = view.per_state(np.logical_or, taken & ~possibly_optimal_rows(view))
    leading_to = chain.graph.reversed().reachable
    # With no trap, a policy loses gain only by settling in a class that earns less than V⁰.
    if solution.judges_arrival:  # Optimal actions can do that too, in a free cycle.
        settled = chain.recurrent
        own_gains = solution.measured_rewards(chain.rewards)[settled]
    else:
        settled = chain.recurrent[strays[chain.recurrent]]
        own_gains = chain.term(0)[settled] if len(settled) else settled
    idle = settled[own_gains < solution.state_gains[settled]]
    if len(idle) and view.is_uncertain:
        most = bounds(view).policy_gains(policy.row_chances).upper
        idle = idle[most[idle] < bounds(view).gains.lower[idle]]
    if len(idle):
        return "trap-free", leading_to(idle)
    if not strays.any():
        return "blackwell-optimal", strays
    if view.objective.is_total:
        own, best = policy_totals(view, taken, chain.term), solution.totals
        wasteful = leading_to(np.flatnonzero(strays)) & (best.drifts == 0)
        wasteful[wasteful] = [
            best.exists(s) and (not own.exists(s) or own[s] < best[s])
            for s in np.flatnonzero(wasteful).tolist()
        ]
        if wasteful.any() and view.is_uncertain:
            most = bounds(view).policy_totals(policy.row_chances).upper
            wasteful &= most < bounds(view).totals.lower
        if wasteful.any():
            return "trap-free", wasteful
    return "gain-optimal", strays


def _graded_by_the_clock(view: RowView, policy: Policy) -> tuple[Grade, Mask]:
    """Under a deadline every loss is a trap, so only a cycle of free moves loses without one."""
    traps, doubtful = taken = np.zeros((2, len(view.matrix)), dtype=bool)
    for _, _, stage, chances in timeline(view, policy):
        taken |= np.array(stage.verdicts()) & chances.astype(bool)
    if traps.any():
        return "trap-taking", view.per_state(np.logical_or, traps)
    falls_short = (clock_of(view).values - policy_values(view, policy)).exceeds(ZERO)[0]
    is_wasteful = falls_short.any() and not doubtful.any()
    return "trap-free" if is_wasteful else "blackwell-optimal", falls_short
