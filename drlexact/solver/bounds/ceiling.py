"""Bounds on a total over all possible models and policies: proposed in floats, proved in integers.

Let x satisfy x(s) ≤ a + Σ p(t)·x(t) under one row of each state, where a is the row's amount, and
let u satisfy u(s) ≥ a + Σ p(t)·u(t) for all rows and all possible p. Then x − u is at most its mean
after a step. So it is greatest where a run ends, or on a recurrent class, where both inequalities
are equalities. We require u's to be strict unless a is exactly 0, and in an end component of such
*free* rows we require u to be at least the value of staying there. Then x ≤ u.
"""

from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import numpy as np

from drlexact.exact.digraph import Digraph
from drlexact.exact.linear.inverses import Unstable
from drlexact.exact.matrix import compressed, starts_of
from drlexact.exact.rationals import Floats, Indices, Integers, Mask, objects
from drlexact.solver.bounds.box import Box
from drlexact.solver.bounds.fixed_point import rough
from drlexact.solver.proposals.policy_iteration import FloatProcess

# Each amount is raised by the first of these shares that covers the errors of floats. Values get a
# larger share, since policy iteration ignores improvements below about 2⁻⁴².
_SLACKS = (2.0**-48, 2.0**-42)
_VALUE_SLACK = 2**8
_SPARE_UNITS = 8  # This covers the rounding to whole units.
_CORNER_ROUNDS = 12
_POLICY_ROUNDS = 30


class Total(NamedTuple):
    """What is added up, in fixed point.

    Attributes:
        amounts: By entry. Where the run ends, it includes the value of the end.
        is_end: By entry, whether the run ends there.
        is_free: By row, whether its amount is exactly 0 apart from the ends.
        staying: By state, at least the value of staying for ever on free rows.
        base: By state, a guess. The bound is found as a difference from it, to keep its digits.
        lowest: No bound is sought that is less than the guess plus this.
    """

    amounts: Integers
    is_end: Mask
    is_free: Mask
    staying: Integers
    base: Integers
    lowest: int = 0

    def __neg__(self) -> "Total":
        return self._replace(amounts=-self.amounts, staying=-self.staying, base=-self.base)


def outer_bound(box: Box, total: Total, side: int) -> tuple[Integers, Mask]:
    """By state, an upper (`side` 1) or lower (−1) bound, and whether it is proved.

    Each entry must be an end, or lead to a state that has a row. The others get no bound.
    """
    if side < 0:
        bounds, is_proved = outer_bound(box, -total, 1)
        return -bounds, is_proved
    # The states of a free end component share a bound, and become one node. The last is the end.
    free_rows, nodes = box.end_components(total.is_free[box.lower.rows] & ~total.is_end)
    count, stayers = int(nodes.max()) + 1, box.owners[free_rows]
    base, floors = np.zeros((2, count + 1), dtype=object)
    base[nodes], floors[nodes[box.owners]] = total.base, total.lowest
    np.maximum.at(floors, nodes[stayers], total.staying[stayers] - base[nodes[stayers]])
    sources = nodes[box.graph.sources]
    targets = np.where(total.is_end, count, nodes[box.graph.targets])
    steps = total.amounts + (base[targets] - base[sources])
    proposal = _Proposal(box, nodes[box.owners], targets, steps, total.is_free, rough(floors))
    for slack in _SLACKS:
        excess = np.maximum(objects(map(int, proposal.excess(slack).tolist())), floors)
        sums = box.extreme_sums(steps + (excess[targets] - excess[sources]))
        fails = np.where(total.is_free, sums > 0, sums >= 0)
        if not fails.any() or not proposal.has_settled:
            break
    backward = Digraph(targets, sources, count + 1)
    is_proved = ~backward.reachable(nodes[box.owners[fails]])[nodes]
    return (base + excess)[nodes], is_proved & (np.diff(box.first_rows) > 0)


class _Proposal:
    """The greatest total of the `steps`, in floats. A run may stop at any node, for its floor."""

    def __init__(
        self,
        box: Box,
        owners: Indices,
        targets: Indices,
        steps: Integers,
        is_free: Mask,
        floors: Floats,
    ) -> None:
        self._box, self._targets, self._floors = box, targets, floors
        self._sources, self._steps = owners[box.lower.rows], rough(steps)
        self._is_strict = ~is_free[box.lower.rows]
        # After the rows of the box, there is one that stops for each node.
        nodes = np.concatenate((owners, np.arange(len(floors))))
        self._order, self._first_rows = (
            np.argsort(nodes, kind="stable"),
            starts_of(np.bincount(nodes)),
        )
        self._values = np.maximum(floors, 0)
        self._policy: Indices | None = None
        self.has_settled = False

    @np.errstate(all="ignore")
    def excess(self, slack: float) -> Floats:
        """Values that meet every inequality with room to spare, if floats can find them."""
        box, sources, targets = self._box, self._sources, self._targets
        self.has_settled = False
        with suppress(Unstable):
            for _ in range(_CORNER_ROUNDS):
                values = self._values
                sizes = np.where(
                    sources == targets, 0, np.abs(values[sources]) + np.abs(values[targets])
                )
                sizes = np.abs(self._steps) + _VALUE_SLACK * sizes
                room = slack * sizes + _SPARE_UNITS * ((sizes > 0) | self._is_strict)
                scores = self._steps + (values[targets] - values[sources])
                chances = box.rough_corner(scores + room)
                needed = np.bincount(box.lower.rows, chances * (scores + room / 2), len(box))
                # The first values may meet every inequality, and yet be far too high.
                if (needed <= 0).all() and (self._policy is not None or self._floors.min() >= 0):
                    self.has_settled = True
                    break
                self._solve(chances, self._steps + room)
        return np.nan_to_num(self._values)

    def _solve(self, chances: Floats, steps: Floats) -> None:
        """Policy iteration for one corner. Each row is repeated until the node changes."""
        rows, count, size = self._box.lower.rows, len(self._box), len(self._floors)
        moves = np.flatnonzero((self._sources != self._targets) & (chances > 0))
        lengths = np.bincount(rows[moves], minlength=count + size)
        leaving = np.bincount(rows[moves], chances[moves], count)
        jumps = chances[moves] / leaving[rows[moves]]
        matrix = compressed(jumps, self._targets[moves], starts_of(lengths), size)[self._order]
        earned = np.where(leaving > 0, np.bincount(rows, chances * steps, count) / leaving, -np.inf)
        rewards = np.concatenate((earned, self._floors))[self._order]
        process, stops = FloatProcess(matrix, self._first_rows), self._first_rows[1:] - 1
        policy = process.greedy(rewards, self._values) if self._policy is None else self._policy
        taken = matrix[policy].tocoo()
        is_endless = Digraph(taken.row, taken.col, size).closed() | np.isinf(rewards[policy])
        policy = np.where(is_endless, stops, policy)
        try:
            process.evaluate(rewards, policy)
        except Unstable:
            policy = stops
        for found in islice(process.iterate(rewards, policy), _POLICY_ROUNDS):
            self._policy, self._values = found
