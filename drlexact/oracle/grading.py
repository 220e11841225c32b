"""Grading a policy by what it earns. What only the rounding of the input costs is not counted."""

import numpy as np

from drlexact.exact.rationals import Mask
from drlexact.model.policy import Policy
from drlexact.model.view import RowView
from drlexact.oracle.options import Grade
from drlexact.solver.solution import evaluate_chain, policy_totals, solve
from drlexact.solver.verdicts import possibly_optimal_rows, row_verdicts


def graded(view: RowView, policy: Policy) -> tuple[Grade, Mask]:
    """The policy's grade, and the states that keep it from the next one."""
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
    if len(idle := settled[own_gains < solution.state_gains[settled]]):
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
        if wasteful.any():
            return "trap-free", wasteful
    return "gain-optimal", strays
