"""A model's values and verdicts at one reading of its deadline's clock."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from gmpy2 import mpq

from drlexact.exact.pooled import Pooled
from drlexact.exact.rationals import ZERO, Indices, Mask
from drlexact.model.view import RowView
from drlexact.solver.deadlines.level import Level, sorted_out


@dataclass(frozen=True, eq=False)
class Stage:
    """V by state and Q by row with `left` of the allowance to go, in the solver's sign.

    Attributes:
        chosen: The rows of an optimal policy, if not every choice among the best rows makes one.
        sides: For an uncertain model, the stages with the worst and with the best numbers.
        kinds: For an uncertain model, a number that only rows share which are surely equal.
    """

    view: RowView
    left: mpq
    values: Level
    row_values: Level
    chosen: Indices | None = None
    sides: "tuple[Stage, Stage] | None" = None
    kinds: Indices | None = None

    @property
    def worst_case(self) -> "Stage":
        """What can be relied on, whichever possible model is the true one."""
        return self.sides[0] if self.sides else self

    @cached_property
    def losses(self) -> Level:
        """V − Q of each row."""
        losses = self._gaps(self)
        return self._settled(losses, losses) if losses.slack else losses

    @cached_property
    def loss_bounds(self) -> tuple[Level, Level]:
        """At most and at least the loss of each row, in every possible model."""
        if not self.sides:
            return self.losses, self.losses
        worst, best = self.sides
        least = worst._gaps(best)
        return least, self._settled(best._gaps(worst), least)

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
        if not self.row_values.slack and not self.sides:
            return self.view.first_best_rows(self.safe_rows)
        ranks = sorted_out(self.row_values.numerators)[1]
        return self.view.first_best_rows(ranks[self.row_values.codes])

    def worse_states(self, start: int, min_loss: mpq) -> Mask:
        """The states whose value is surely below that of `start` by more than `min_loss`."""
        worst, best = self.sides or (self, self)
        drops = worst.values[np.full(len(self.view.states), start)] - best.values
        return drops.exceeds(min_loss)[0]

    def _gaps(self, other: "Stage") -> Level:
        return self.values[self.view.row_states] - other.row_values

    def _settled(self, losses: Level, least: Level) -> Level:
        """`losses`, with an exact 0 in each state where all rows that may be the best are equal."""
        view, rows = self.view, np.flatnonzero(may_be_best := ~least.exceeds(ZERO)[0])
        owners = view.row_states[rows]
        differs = ~self._are_equal(rows, view.first_best_rows(may_be_best)[owners])
        is_open = np.bincount(owners[differs], minlength=len(view.states)) > 0
        best = rows[~is_open[owners]]
        return losses.replaced(best, Level.of(Pooled.constant(len(best))))

    def _are_equal(self, rows: Indices, others: Indices) -> Mask:
        view = self.view
        if view.entry_costs is not None:
            return rows == others
        if self.kinds is not None:
            return self.kinds[rows] == self.kinds[others]
        is_same = (view.matrix.take(rows) - view.matrix.take(others)).is_empty
        return is_same & (view.row_rewards[rows] == view.row_rewards[others])
