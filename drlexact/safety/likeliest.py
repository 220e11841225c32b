"""The optimal action that an advisor prefers, which sanity, repair and the agent all look at."""

import numpy as np

from drlexact.exact.rationals import Indices, Rationals
from drlexact.model.view import RowView
from drlexact.solver.solution import solve


def likeliest_optimal_rows(view: RowView, chances: Rationals) -> Indices:
    """For each state, the optimal row to which `chances` gives most.

    A tie goes to the reported policy, which leaves free cycles, and otherwise to the first row.
    """
    solution = solve(view)
    likeliest = view.first_best_rows(np.where(solution.blackwell_rows, chances, -1))
    preferred = solution.reported_policy
    return np.where(chances[preferred] == chances[likeliest], preferred, likeliest)
