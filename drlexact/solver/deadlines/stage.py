"""A model's values and verdicts at one reading of its deadline's clock."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from gmpy2 import mpq

from drlexact.exact.pooled import Pooled
from drlexact.exact.rationals import ZERO, Indices, Mask
from drlexact.model.view import RowView
from drlexact.solver.deadlines.level import Level


@dataclass(frozen=True, eq=False)
class Stage:
    """V by state and Q by row with `left` of the allowance to go, in the solver's sign.

    Attributes:
        chosen: The rows of an optimal policy, if not every choice among the best rows makes one.
        later: For one side of an uncertain model, the values that moves lead to.
    """

    view: RowView
    left: mpq
    values: Level
    row_values: Level
    chosen: Indices | None = None
    later: Level | None = None

    @property
    def worst_case(self) -> "Stage":
        """What can be relied on, whichever possible model is the true one."""
        return self

    @property
    def best_case(self) -> "Stage":
        return self

    @cached_property
    def losses(self) -> Level:
        """V − Q of each row."""
        losses = self.gaps(self)
        return self._settled(losses) if losses.slack else losses

    @cached_property
    def loss_bounds(self) -> tuple[Level, Level]:
        """At most and at least the loss of each row, in every possible model."""
        return self.losses, self.losses

    def verdicts(self, min_loss: mpq = ZERO) -> tuple[Mask, Mask]:
        """The rows that surely lose more than `min_loss`, and those of which that is not known."""
        least, most = self.loss_bounds
        traps = least.exceeds(min_loss)[0]
        return traps, most.exceeds(min_loss)[1] & ~traps

    @cached_property
    def safe_rows(self) -> Mask:
        """The rows that surely lose nothing."""
        return ~self.loss_bounds[1].exceeds(ZERO)[1]

    @cached_property
    def policy(self) -> Indices:
        """The row of each state under a policy that is optimal, by the rounded numbers if any."""
        if self.chosen is not None:
            return self.chosen
        if not self.row_values.slack:
            return self.view.first_best_rows(self.safe_rows)
        return self.view.first_best_rows(self.row_values.ranks())

    def worse_states(self, start: int, min_loss: mpq) -> Mask:
        """The states whose value is surely below that of `start` by more than `min_loss`."""
        worst, best = self.worst_case, self.best_case
        drops = worst.values[np.full(len(self.view.states), start)] - best.values
        return drops.exceeds(min_loss)[0]

    def gaps(self, other: "Stage") -> Level:
        """By row, V here less Q in the other stage."""
        return self.values[self.view.row_states] - other.row_values

    def _settled(self, losses: Level) -> Level:
        """`losses`, with an exact 0 in each state where all rows that may be the best are equal."""
        view, rows = self.view, np.flatnonzero(may_be_best := ~losses.exceeds(ZERO)[0])
        owners = view.row_states[rows]
        differs = ~self._are_equal(rows, view.first_best_rows(may_be_best)[owners])
        is_open = np.bincount(owners[differs], minlength=len(view.states)) > 0
        best = rows[~is_open[owners]]
        return losses.replaced(best, Level.of(Pooled.constant(len(best))))

    def _are_equal(self, rows: Indices, others: Indices) -> Mask:
        view = self.view
        if view.entry_costs is not None or self.later:
            return rows == others
        is_same = (view.matrix.take(rows) - view.matrix.take(others)).is_empty
        return is_same & (view.row_rewards[rows] == view.row_rewards[others])
