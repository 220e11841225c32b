"""V and Q of one policy as rational functions of γ.

V solves (I − γP)V = (1−γ)r. States that behave alike are merged, and the strongly connected
components are solved one at a time, each after those that it leads to. So a state's denominator
holds only the determinants of the components that it can reach.
"""

from typing import Any

import numpy as np
from flint import fmpz_poly
from gmpy2 import mpq

from drlexact.exact.digraph import Digraph
from drlexact.exact.matrix import Matrix
from drlexact.exact.polynomial.rational_functions import (
    RationalFunction,
    over_one_denominator,
    reduced_together,
    weighted_sum,
)
from drlexact.exact.polynomial.resolvent import solve_in_gamma
from drlexact.exact.rationals import Indices
from drlexact.graph.lumping import Lumped
from drlexact.model.view import RowView
from drlexact.progress import announce

_ZERO = RationalFunction.constant(0)


class PolicyFunctions:
    """The values of a policy, given as one row for each state, in the solver's sign.

    Attributes:
        block_values: V for each block of states that behave alike.
    """

    def __init__(self, view: RowView, policy: Indices, chain: Lumped | None = None) -> None:
        self.view, self.policy = view, policy
        self._chain = chain = chain or Lumped(view.matrix.take(policy), view.row_rewards[policy])
        self._rows = chain.merged(view.matrix)
        self.block_values = [_ZERO] * len(chain.matrix)
        for blocks in Digraph.of(chain.matrix).component_nodes():
            # The component's own values are still 0, so these sums hold only what leaves it.
            sides, outside = over_one_denominator(
                [self._backup(chain.matrix, block, chain.rewards[block]) for block in blocks]
            )
            if len(blocks) == 1:
                scale, loop = int(chain.matrix.scales[blocks[0]]), chain.matrix.row(blocks[0])
                tops, bottom = sides, fmpz_poly([scale, -int(loop.get(blocks[0], 0) * scale)])
            else:
                tops, bottom = solve_in_gamma(chain.matrix.on(blocks), sides)
            for block, value in zip(blocks, reduced_together(tops, bottom * outside)):
                self.block_values[block] = value

    def __reduce__(self) -> tuple[Any, ...]:
        return PolicyFunctions, (self.view, self.policy)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, PolicyFunctions)
            and self.view == other.view
            and np.array_equal(self.policy, other.policy)
        )

    @property
    def digits(self) -> int:
        """About how many digits the longest of the functions has."""
        parts = (part for value in self.block_values for part in (value.top, value.bottom))
        return max(2 * part.length() * part.height_bits() * 3 // 10 for part in parts)

    def value(self, state: int) -> RationalFunction:
        """V(state, ·)."""
        return self.block_values[self._chain.blocks[state]]

    def action_value(self, row: int) -> RationalFunction:
        """Q(row, ·)."""
        scaled = self._backup(self._rows, row, self.view.row_rewards[row])
        return RationalFunction(scaled.top, scaled.bottom * int(self._rows.scales[row]))

    def gaps(self) -> dict[int, fmpz_poly]:
        """By row, a polynomial with the sign of V − Q on [0, 1). Rows that tie are left out."""
        gaps, rivals = {}, np.setdiff1d(np.arange(len(self._rows)), self.policy).tolist()
        for done, row in enumerate(rivals):
            announce(f"finding V − Q as a function of γ: {done:,} of {len(rivals):,} actions")
            value = self.value(self.view.row_states[row])
            if excess := self._backup(self._rows, row, self.view.row_rewards[row], less=value):
                gaps[row] = -excess.top if excess.bottom[0] > 0 else excess.top
        return gaps

    def _backup(
        self, rows: Matrix, row: int, reward: mpq, less: RationalFunction = _ZERO
    ) -> RationalFunction:
        """(1−γ)·reward + γ·Σ P·V − `less` for one row, times that row's scale."""
        span, scale = slice(rows.starts[row], rows.starts[row + 1]), int(rows.scales[row])
        values = map(self.block_values.__getitem__, rows.columns[span].tolist())
        future = weighted_sum(zip(map(int, rows.weights[span].tolist()), values))
        later = RationalFunction(future.top.left_shift(1), future.bottom)
        rest = weighted_sum([(1, later), (-scale, less)])
        if not reward:
            return rest
        now, divisor = map(int, (reward * scale).as_integer_ratio())
        paid = rest.bottom * now
        top = rest.top * divisor + paid - paid.left_shift(1)
        return RationalFunction(top, rest.bottom * divisor if divisor > 1 else rest.bottom)
