"""Making a better policy from the advantages of the actions.

Switching only where an action is better can take a round for each state of a corridor. `spread`
and `propagated` carry an improvement further in the same round.
"""

import heapq
from itertools import count

import numpy as np
from gmpy2 import mpfr, mpq
from scipy.sparse import eye_array

from drlexact.exact.digraph import Digraph
from drlexact.exact.linear.inverses import factorize
from drlexact.exact.matrix import Matrix
from drlexact.exact.rationals import Floats, Indices, Rationals
from drlexact.model.view import RowView
from drlexact.solver.advantages import Advantages
from drlexact.solver.proposals.policy_iteration import NEAREST_TO_ONE

# A state is visited at most this often, which keeps the work linear in the size of the model.
_VISITS = 4
LEAST_SWING = 4  # Fewer switches than this that undo earlier ones are no sign of a swing.
_LEAST_EFFECT = 1.5  # Where damping works, each swing is about a third of the last.


def switched(view: RowView, policy: Indices, test: Advantages) -> Indices | None:
    """`policy` with the best row wherever one is better than its own; None if none is."""
    if not (test.sizes > 0).any():
        return None
    scores = np.zeros(len(view.matrix))
    scores[test.rows] = test.sizes
    best = view.first_best_rows(scores)
    return np.where(scores[best] > 0, best, policy)


def spread(view: RowView, policy: Indices, test: Advantages) -> Indices | None:
    """`switched`; and states that would not benefit are sent toward those that do, along tied rows.

    Such a row can lose only at a higher order than the improvement that it leads to.
    """
    better = switched(view, policy, test)
    if better is None or not len(test.tied):
        return better
    improved = np.flatnonzero(better != policy)
    benefits = Digraph.of(view.matrix.take(better)).reversed().reachable(improved)
    rows = np.concatenate((better, test.tied))
    rows = rows[~benefits[view.row_states[rows]]]
    taken = view.matrix.take(rows)
    graph = Digraph.of(taken, view.row_states[rows])
    onward = graph.reversed().parents(np.flatnonzero(benefits))
    edges = np.flatnonzero(onward[graph.sources] == graph.targets)[::-1]
    better[graph.sources[edges]] = rows[taken.rows[edges]]
    return better


class Damper:
    """Stops policy iteration from swinging between two far policies, each a little better.

    If most switches of a round would undo earlier ones, only the half of those that the policy
    visits most are made. Any part of a round's switches improves the policy. That should make the
    next swing far smaller. If it does not, the switches have another cause, and damping ends.
    """

    def __init__(self, moves: Matrix) -> None:
        self._moves, self._rows_left = moves, np.full(moves.width, -1)
        self._last_swing, self._has_failed = 0, False

    @property
    def is_active(self) -> bool:
        return self._last_swing > 0 and not self._has_failed

    def damped(self, policy: Indices, better: Indices) -> Indices:
        """The policy to try next: `better`, or one on the way there."""
        returning = np.flatnonzero(better == self._rows_left)
        returning = returning[better[returning] != policy[returning]]
        is_swing = len(returning) >= max(LEAST_SWING, (better != policy).sum() / 2)
        self._has_failed |= is_swing and 0 < self._last_swing < len(returning) * _LEAST_EFFECT
        if is_swing and not self._has_failed:
            rarest_first = returning[np.argsort(self._visits(policy)[returning])]
            held, better = rarest_first[: len(returning) // 2], better.copy()
            better[held], self._last_swing = policy[held], len(returning)
        self._rows_left = np.where(better != policy, policy, self._rows_left)
        return better

    def _visits(self, policy: Indices) -> Floats:
        system = eye_array(len(policy)) - self._moves.take(policy).floats * (1 - NEAREST_TO_ONE)
        return factorize(system).solve(np.ones(len(policy)), "T")


def propagated(
    view: RowView,
    policy: Indices,
    values: Rationals,
    gamma: mpq | mpfr,
    seeds: Indices,
    noise: mpfr | int = 0,
) -> Indices:
    """Gauss–Seidel steps from `seeds` back along the edges, given the `values` of `policy` at γ.

    A value only rises, and never above what its row earns, so the new policy is worth no less.
    Each strong component is finished before those that lead to it. The arithmetic is that of γ.
    """
    matrix, policy, number = view.matrix, policy.copy(), type(gamma)
    bounds, columns, weights, scales = (
        part.tolist() for part in (matrix.starts, matrix.columns, matrix.weights, matrix.scales)
    )
    order, arrivals = matrix.by_column()
    sources = view.row_states[matrix.rows[order]].tolist()
    components = Digraph.of(matrix, view.row_states).components.tolist()
    levels, codes = view.reward_levels
    earned = (levels * (1 - gamma))[codes].tolist()
    current, visits = list(map(number, values)), [0] * len(policy)

    def worth(state: int, row: int) -> mpq | mpfr:
        """The value of repeating this action until the state changes."""
        stays = onward = 0
        for entry in range(bounds[row], bounds[row + 1]):
            if columns[entry] == state:
                stays = weights[entry]
            else:
                onward += weights[entry] * current[columns[entry]]
        return (earned[row] * scales[row] + gamma * onward) / (scales[row] - gamma * stays)

    turns, waiting = count(), set(seeds.tolist())
    queue = sorted((components[state], next(turns), state) for state in seeds.tolist())
    while queue:
        waiting.remove(state := heapq.heappop(queue)[2])
        visits[state] += 1
        worths = {row: worth(state, row) for row in view.rows_of(state)}
        best = max(worths, key=worths.__getitem__)
        if worths[best] > current[state] + noise:
            if worths[best] > worths[policy[state]] + noise:
                policy[state] = best
            current[state] = worths[policy[state]]
            for source in sources[arrivals[state] : arrivals[state + 1]]:
                if source not in waiting and visits[source] < _VISITS:
                    waiting.add(source)
                    heapq.heappush(queue, (components[source], next(turns), source))
    return policy
